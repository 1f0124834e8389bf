"""Each stage's tasks on other slots and other machines, and how far their time may be off."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from tuning_assistant.model.containers import is_local
from tuning_assistant.model.work import crowding
from tuning_assistant.model.work.durations import Runs, TaskTimes, loading_seconds, runs_python
from tuning_assistant.model.work.episodes import History
from tuning_assistant.model.work.results import FULL_HYPERTHREADS, Capacity
from tuning_assistant.model.work.scheduler import Load
from tuning_assistant.model.work.shuffles import waiting_seconds
from tuning_assistant.model.work.stages.planner import StagePlanner
from tuning_assistant.model.work.stages.plans import StagePlan
from tuning_assistant.spark.settings import Settings

_TASK_BUDGET = 1500  # replayed one by one, and shared among the stages by their time
_MOST_WARM_UP_SECONDS = 6.0  # for each slot, in all stages together
_COLD_LOADING_SECONDS = 0.01  # for each slot: a stage that loads classes for longer shows a new JVM
_PYTHON_START_SECONDS, _PANDAS_START_SECONDS = 0.8, 2.5  # for a new worker to import PySpark, or pandas and Arrow too
ANY_NUMBER = 10**7  # of slots

# The range, as logarithms of ratios: a run differs from its own repeat, and more with each doubling of something.
_REPEAT, _REPEAT_ON_CPU = 0.06, 0.14
_COMPILING, _COMPILING_SECONDS = 0.45, 0.5
_PER_SLOT_DOUBLING, _PER_SLOT_DOUBLING_ON_CPU = 0.04, 0.035
_PER_TASK_DOUBLING, _PER_DATA_DOUBLING = 0.08, 0.04
_OVERHEAD_DOUBT, _SPILL_DOUBT = 0.4, 0.7  # of the seconds that each adds or saves
_WARM_UP_DOUBT = 0.3  # it may have been a wait for the data, which would grow


class _Machines(NamedTuple):
    cores: int
    old_cores: int
    slowing: float

    @classmethod
    def of(cls, capacity: Capacity) -> "_Machines":
        cores = capacity.physical_cores or 1
        return cls(cores, capacity.observed_physical_cores or cores, capacity.slowing)


class StageLoads:
    def __init__(self, planner: StagePlanner, history: History, before: Settings) -> None:
        self._planner, self._history, self._before = planner, history, before
        self._task_cpus = max(before.integer("spark.task.cpus"), 1)
        self._is_one_jvm = is_local(before)
        self._last_loads: dict[int, tuple[object, Load]] = {}

    @cached_property
    def observed_seconds(self) -> tuple[float, ...]:
        spans = (self._history.spans.get(index, (0, 0)) for index in range(len(self._planner.stages)))
        return tuple((end - start) / 1000 for start, end in spans)

    @cached_property
    def times(self) -> list[TaskTimes]:
        planner, seconds = self._planner, self.observed_seconds
        small, total = sum(stage.tasks for stage in planner.stages) <= _TASK_BUDGET, sum(seconds) or 1.0
        times, warm_up_left, python_starts = [], _MOST_WARM_UP_SECONDS, list(self._python_starts())
        for at, (stage, plan, own) in enumerate(
            zip(planner.stages, planner.plan(self._before, None), seconds, strict=True)
        ):
            detail = max(int(_TASK_BUDGET * own / total), stage.tasks + stage.failed_tasks if small else 0, 3)
            slots = planner.cores.at(stage.launched_at) // self._task_cpus or 1
            usual, waits = planner.costs.overheads[at], waiting_seconds(planner.costs.flows[at], stage.tasks, 1)
            times.append(
                TaskTimes(
                    stage,
                    planner.queries[at],
                    divisible=plan.divisible,
                    hot_tasks=planner.hot_tasks[at],
                    detail=detail,
                    usual_overhead=usual,
                    usual_waits=waits,
                    slots=slots,
                    most_warm_up=warm_up_left,
                    python_start=python_starts[at],
                )
            )
            warm_up_left = max(warm_up_left - times[-1].warm_up / max(times[-1].warm_up_slots, 1), 0)
        return times

    def _python_starts(self) -> Iterator[float]:
        """Spark does not measure its Python workers, but those of a new JVM are new too."""
        planner, is_cold, imported = self._planner, False, 0.0
        for stage, query, flow in zip(planner.stages, planner.queries, planner.costs.flows, strict=True):
            slots = min(planner.cores.at(stage.launched_at) // self._task_cpus or 1, stage.tasks)
            is_cold |= loading_seconds(stage) > _COLD_LOADING_SECONDS * slots
            uses_pandas = any("Pandas" in each.name or "Arrow" in each.name for each in flow.operators)
            needed = (_PANDAS_START_SECONDS if uses_pandas else _PYTHON_START_SECONDS) * runs_python(stage, query)
            yield max(needed - imported, 0) * is_cold
            imported = max(imported, needed)

    @cached_property
    def _competitors(self) -> list[int]:
        """For each stage, the most tasks that other stages wanted to run beside it."""
        competitors = [0] * len(self.times)
        for crowd in self._history.crowds:
            tasks = sum(self.times[index].count for index in crowd)
            for index in crowd:
                competitors[index] = max(competitors[index], tasks - self.times[index].count)
        return competitors

    @cached_property
    def observed_slots(self) -> list[int]:
        cores = self._planner.cores
        spans = (self._history.spans.get(index, (0, 0)) for index in range(len(self.times)))
        return [
            max(cores.at(start), cores.at(end - 1)) // self._task_cpus or self.fallback_slots for start, end in spans
        ]

    @cached_property
    def _observed_widths(self) -> list[float]:
        """For each stage, how many tasks were running while one of its own did."""
        return [
            _width(times.count, times.total, times.longest, competitors, slots)
            for times, competitors, slots in zip(self.times, self._competitors, self.observed_slots, strict=True)
        ]

    @cached_property
    def fallback_slots(self) -> int:
        """Where executors were not recorded, the most tasks that a stage kept running stand for them."""
        widths = (times.total / own for times, own in zip(self.times, self.observed_seconds, strict=True) if own)
        return self._planner.cores.peak // self._task_cpus or max(math.ceil(max(widths, default=1)), 1)

    @cached_property
    def warm_up(self) -> float:
        return sum(
            times.warm_up / max(slots, 1) for times, slots in zip(self.times, self._observed_widths, strict=True)
        )

    @cached_property
    def noise(self) -> float:
        total = sum(times.total for times in self.times) or 1.0
        pairs = zip(self.times, self._observed_widths, strict=True)
        return (
            sum(self._repeat(times.cpu_share(1), times.total / width) * times.total for times, width in pairs) / total
        )

    def under(self, plans: Sequence[StagePlan], capacity: Capacity | None, spills: dict[int, float]) -> list[Load]:
        machines = capacity and capacity.physical_cores and _Machines.of(capacity)
        loads = []
        for index, (plan, competitors) in enumerate(zip(plans, self._competitors, strict=True)):
            # More slots than it and its competitors can fill make no difference to a stage.
            most = plan.tasks + competitors + self.times[index].count + len(plan.added) * ANY_NUMBER
            key = (plan, min(capacity.slots, most) if capacity else None, machines or None, spills.get(index, 0.0))
            if self._last_loads.get(index, (None,))[0] != key:
                self._last_loads[index] = key, self._load(index, *key)
            loads.append(self._last_loads[index][1])
        return loads

    def _load(self, index: int, plan: StagePlan, slots: int | None, machines: _Machines | None, spill: float) -> Load:
        times, was = self.times[index], self._observed_widths[index]
        # Each executor warms up for as long however many there are. In one JVM, only fewer tasks make a difference.
        had = max(min(times.count, self.observed_slots[index]), 1)
        warming = min(plan.tasks_with_rows, had if self._is_one_jvm else slots or had) / had
        warming = min(warming, max(plan.tasks / plan.observed_tasks, 1))  # or the same cold tasks would grow longer
        runs, total, longest = times.runs(plan, spill, warming)
        tasks = sum(count for count, _ in runs)
        width = _width(tasks, total, longest, self._competitors[index], slots) if slots else was
        old_load, stretch = was / machines.old_cores if machines else 1.0, 1.0
        on_cpu = times.cpu_share(old_load)
        if machines:
            cores, old_cores, slowing = machines
            stretch = times.stretch(old_load, width / cores)
            if slots and total and not self._competitors[index]:
                runs, stretch = self._sharing_cores(index, runs, slots, cores, old_cores) or (runs, stretch)
            if times.is_cpu_bound(old_load) and not times.runs_python:
                ratio = crowding.filled(width / cores, slowing) / crowding.filled(old_load, slowing)
                # Rented cores that a plan leaves idle go to others or to the autoscaler, so they speed up no task.
                stretch *= max(ratio, 1) if slowing == FULL_HYPERTHREADS else ratio
        doubt = abs(math.log2(width / was)) * (_PER_SLOT_DOUBLING + _PER_SLOT_DOUBLING_ON_CPU * on_cpu)
        doubt += _PER_DATA_DOUBLING * abs(math.log2(plan.growth))
        # Where tasks compute, their overhead is doubted below. The rest may wait for something of their own.
        doubt += _PER_TASK_DOUBLING * (1 - on_cpu) * abs(math.log2(plan.tasks / plan.observed_tasks))
        doubt += _PER_TASK_DOUBLING * math.log2(plan.tasks_high / plan.tasks_low) / 2
        seconds = (
            _OVERHEAD_DOUBT * (abs(times.overhead_change(plan)) + abs(plan.combining_seconds))
            + _SPILL_DOUBT * abs(spill)
            + _WARM_UP_DOUBT * times.warm_up * abs(plan.growth - 1)
            + plan.doubt_seconds
        )
        doubt += math.log1p(seconds / max(total, times.total / 10)) if total else 0
        repeat = self._repeat(on_cpu, total / width)
        up = math.exp(math.hypot(repeat, doubt) + min(_REPEAT, doubt))
        down = 1 / up
        if times.runs_python:  # which may only have been waiting
            down, up = down * min(1 / stretch, 1), up * max(1 / stretch, 1)
        if times.nearly_empty and plan.tasks < plan.observed_tasks:  # a task's whole time may be overhead
            down = min(down, tasks * times.total / times.count / total) if total else down
        may_stay = plan.kind == "other" or (plan.note and plan.note.kind == "may-not-split")
        may_have_few_keys = plan.note and plan.note.kind == "may-have-few-keys"
        if may_have_few_keys or (may_stay and plan.tasks_low == plan.observed_tasks < plan.tasks):
            up = max(up, width / was / stretch)  # the code or the files may allow no more tasks
        if may_have_few_keys and total:  # then the new tasks are empty, and start no Python
            flow = self._planner.costs.flows[index]
            spared = waiting_seconds(flow, plan.tasks, 1) - waiting_seconds(flow, plan.observed_tasks, 1)
            down *= max(1 - spared / total, times.total / total / 2)
        return Load(runs, tasks, stretch, down, up)

    def _repeat(self, on_cpu: float, seconds: float) -> float:
        """A short stage is also at the mercy of the compiler, which may or may not have its code ready."""
        return _REPEAT + on_cpu * (_REPEAT_ON_CPU + _COMPILING * _COMPILING_SECONDS / (_COMPILING_SECONDS + seconds))

    def _sharing_cores(
        self, index: int, runs: Runs, slots: int, cores: int, old_cores: int
    ) -> tuple[Runs, float] | None:
        """Return the tasks of a stage that runs alone, and their mean stretch. None unless they compete for cores."""
        times, old_slots = self.times[index], self.observed_slots[index]
        if slots <= cores and old_slots <= old_cores:
            return None
        seen, seen_total, _ = times.runs(self._planner.plan(self._before, None)[index])
        alone = crowding.uncrowded(seen, old_slots, old_cores)
        old_load = seen_total / crowding.total_seconds(alone)
        if not times.is_cpu_bound(old_load):
            return None
        if runs != seen:
            alone = [(tasks, seconds / old_load) for tasks, seconds in runs]
        shared = crowding.crowded(alone, slots, cores)
        stretch = crowding.total_seconds(shared) / crowding.total_seconds(runs)
        return [(tasks, seconds / stretch) for tasks, seconds in shared], stretch


def _width(tasks: int, total: float, longest: float, competitors: int, slots: int) -> float:
    """Return how many tasks run at once, on average, while a stage does."""
    if not tasks or not longest:
        return 1.0
    alone = min(tasks / math.ceil(tasks / slots), total / longest)
    return max(min(alone + competitors, slots), 1.0)
