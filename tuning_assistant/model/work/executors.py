"""How the run got its executors, and so how a plan would get its own."""

import math
from bisect import bisect_right
from dataclasses import replace
from functools import cached_property
from statistics import median

from tuning_assistant.model.demand import MAXIMUM, initial_executors
from tuning_assistant.model.work.episodes import History
from tuning_assistant.model.work.loads import StageLoads
from tuning_assistant.model.work.results import Capacity
from tuning_assistant.model.work.stages.planner import StagePlanner
from tuning_assistant.model.work.supply import Arriving, Dynamic, Recorded, Supply, keeps_executors, release_times
from tuning_assistant.snapshot.workload import Workload
from tuning_assistant.spark.settings import Settings

_DYNAMIC = "spark.dynamicAllocation."
_ASSUMED_STARTUP_SECONDS = 6.0
_GROWING_MS = 30_000  # in which an executor would have come, if there had been room


class Executors:
    def __init__(
        self, workload: Workload, before: Settings, planner: StagePlanner, history: History, loads: StageLoads
    ) -> None:
        self._workload, self._before, self._history, self._loads = workload, before, history, loads
        self._cores, self._stages = planner.cores, planner.stages
        self._task_cpus = max(before.integer("spark.task.cpus"), 1)

    @cached_property
    def slots_each(self) -> float:
        cores = [executor.cores for executor in self._workload.executors]
        return max(median(cores or [self._before.integer("spark.executor.cores")]) // self._task_cpus, 1)

    @cached_property
    def startup(self) -> tuple[float, bool]:
        """The seconds from asking for an executor to having it, and whether they were measured."""
        before, waits = self._before, []
        if before.flag(_DYNAMIC + "enabled"):
            added = sorted(one.added_at for one in self._workload.executors)[initial_executors(before) :]
            backlog_seconds, cores = before.seconds(_DYNAMIC + "schedulerBacklogTimeout"), self._cores
            # The first backlog since the last arrival is what asked for the next.
            backlogs = sorted(
                start
                for index, (start, end) in self._history.spans.items()
                if end - start > 1000 * backlog_seconds
                and self._loads.times[index].count * self._task_cpus > cores.at(start)
            )
            for previous, arrival in zip([-math.inf, *added], added, strict=False):
                asked = next((start for start in backlogs if previous + 10_000 < start < arrival), None)
                if asked is not None and 1 <= (wait := (arrival - asked) / 1000 - backlog_seconds) <= 120:
                    waits.append(wait)
        return (median(waits), True) if waits else (_ASSUMED_STARTUP_SECONDS, False)

    @cached_property
    def held_back_at(self) -> int | None:
        """The most executors that the run had, if it asked YARN for more and waited in vain."""
        before, cores = self._before, self._cores
        if not before.flag(_DYNAMIC + "enabled") or not 0 < self._peak_executors < before.integer(MAXIMUM):
            return None
        ratio = before.number(_DYNAMIC + "executorAllocationRatio")
        for index, (start, end) in self._history.spans.items():
            stage, middle = self._stages[index], (start + end) / 2
            held, earlier = cores.at(middle) / self._task_cpus, middle - _GROWING_MS
            had_a_backlog = stage.tasks * ratio > 2 * held and stage.totals.run_ms > held * (end - start) / 2
            if had_a_backlog and start < earlier and cores.at(start) <= cores.at(earlier) >= cores.at(middle):
                return self._peak_executors
        return None

    @cached_property
    def peak_hosts(self) -> int:
        at = self._fullest_at
        return len(
            {each.host for each in self._workload.executors if each.added_at <= at < (each.removed_at or math.inf)}
        )

    @cached_property
    def _peak_executors(self) -> int:
        return math.ceil(self._cores.at(self._fullest_at) / self._task_cpus / self.slots_each)

    @property
    def peak_slots(self) -> int:
        return self._cores.at(self._fullest_at) // self._task_cpus

    @cached_property
    def _fullest_at(self) -> int:
        """When this work had the most cores. Other cells of the session may have had more."""
        cores = self._cores
        moments = (cores.fullest(each.started_at, each.ended_at) for each in self._history.episodes)
        return max(moments, key=cores.at, default=0)

    @cached_property
    def capacity(self) -> Capacity:
        most = max(self._peak_executors, 1)
        return Capacity(most, int(self.slots_each), True, min(initial_executors(self._before), most))

    @cached_property
    def were_released(self) -> bool:
        times = release_times(self._workload.executors)
        return self._before.flag(_DYNAMIC + "enabled") and any(
            bisect_right(times, each.started_at) < bisect_right(times, each.ended_at - 1)
            for each in self._history.episodes
        )

    def supply(self, after: Settings, capacity: Capacity | None) -> Supply:
        if capacity is None:
            return Recorded(self._cores, self._task_cpus, self._loads.fallback_slots)
        cores, was_dynamic = self._cores, self._before.flag(_DYNAMIC + "enabled")
        if not capacity.dynamic:
            return Supply(capacity.slots) if was_dynamic else Arriving(cores, capacity.slots)
        # Executors that earlier cells had brought will be there again.
        warm = cores.at(self._history.episodes[0].started_at) // self._task_cpus
        if was_dynamic and warm > initial_executors(self._before) * self.slots_each:
            executors = max(math.ceil(warm / capacity.slots_per_executor), capacity.initial_executors)
            capacity = replace(capacity, initial_executors=executors)
        return Dynamic(capacity, after, self.startup[0], pinned=keeps_executors(after, self._stages))
