"""A recurring job: its trend, and the smallest executors that would have served every one of its runs."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from tuning_assistant.advice.recommender.shapes import HEAP, LEAST_HEAP_PER_SLOT_MB, MOST_CUT, OVERHEAD
from tuning_assistant.advice.survey.recurring import is_interactive
from tuning_assistant.analysis.queue_use import Surveyed
from tuning_assistant.errors import SettingError
from tuning_assistant.model import demand
from tuning_assistant.model.containers import executor_container, is_local, overhead_mb, slots_per_executor
from tuning_assistant.model.shared_queue.running import settings_of, waves
from tuning_assistant.model.yarn.calculator import largest_true, round_up
from tuning_assistant.snapshot.summary import Noted
from tuning_assistant.spark.settings import Settings
from tuning_assistant.units import MIB, spell_size

_SLOWER = 1.1  # the most that a run may be slowed
_WORTH_A_CHANGE = 0.9
_SHAPE = ("spark.executor.cores", "spark.task.cpus", "spark.memory.fraction")


@dataclass(frozen=True)
class Job:
    name: str
    runs: Sequence[Surveyed]  # the oldest first

    @property
    def trend(self) -> float | None:
        """How many times as long the later half of its finished runs took as the earlier half."""
        seconds = [run.seconds for run in self.runs if run.summary.outcome == "finished"]
        half = len(seconds) // 2
        return median(seconds[-half:]) / (median(seconds[:half]) or 1) if half > 1 else None

    @property
    def failed(self) -> int:
        return sum(run.summary.outcome == "failed" for run in self.runs)

    @property
    def is_failing(self) -> bool:
        """Whether its latest run failed. In a notebook, failed actions are a part of the work."""
        last = self.runs[-1]
        return last.summary.outcome == "failed" and not is_interactive(last)

    @property
    def idle_share(self) -> float | None:
        known = [(run.idle_share, run.core_seconds) for run in self.runs if run.idle_share is not None]
        held = sum(seconds for _, seconds in known)
        return sum(share * seconds for share, seconds in known) / held if held else None

    @property
    def findings(self) -> list[tuple[Noted, int]]:
        """The latest wording of each, and in how many runs it was found. The commonest come first."""
        found = [{each.id: each for each in run.summary.findings if each.severity != "info"} for run in self.runs]
        latest = {key: each for own in found for key, each in own.items()}
        return [(latest[key], count) for key, count in Counter(key for own in found for key in own).most_common()]

    @cached_property
    def _logged(self) -> list[tuple[Surveyed, Settings]]:
        runs = [(run, settings_of(run.digest)) for run in self.runs if run.digest.phases]
        return [(run, settings) for run, settings in runs if not is_local(settings)]

    @cached_property
    def settings(self) -> dict[str, str]:
        """Changes to the last run's settings."""
        has_finished = any(run.summary.outcome == "finished" for run, _ in self._logged)
        try:
            return (self._count() if has_finished else {}) | (self._memory() if self._logged else {})
        except SettingError:
            return {}

    def _count(self) -> dict[str, str]:
        last = self._logged[-1][1]
        if last.flag(demand.DYNAMIC) or any(run.digest.lacks for run, _ in self._logged):
            return {}
        each, today = slots_per_executor(last), last.integer(demand.INSTANCES, demand.DEFAULT_INSTANCES)
        # Long pauses earn the work between them no allowance.
        limits = [
            (run, widest, _SLOWER * _seconds(run, today * each, widest) - (_SLOWER - 1) * run.digest.idle_seconds)
            for run, _ in self._logged
            for widest in (True, False)
        ]

        def can_spare(count: int) -> bool:
            slots = (today - count) * each
            return all(_seconds(run, slots, widest) <= limit for run, widest, limit in limits)

        # Fewer executors each hold more of a cache.
        caches = any(run.digest.caches for run, _ in self._logged)
        count = today if caches else today - largest_true(can_spare, today - 1)
        idle = sum(run.digest.idle_seconds for run, _ in self._logged)
        whole = sum(run.seconds for run, _ in self._logged)
        if idle > whole / 4 and not caches and last.flag("spark.shuffle.service.enabled"):
            return {demand.DYNAMIC: "true", demand.INSTANCES: "1", demand.MAXIMUM: str(count)}
        held = max(run.digest.executors for run, _ in self._logged)
        return {demand.INSTANCES: str(count)} if count < min(today, held) else {}

    def _memory(self) -> dict[str, str]:
        last, changes = self._logged[-1][1], {}
        if any(settings.text(key) != last.text(key) for _, settings in self._logged for key in _SHAPE):
            return {}
        digests = [run.digest for run, _ in self._logged]
        is_whole = all(run.summary.outcome == "finished" for run, _ in self._logged)
        is_whole &= not any(each.was_retried or each.lacks for each in digests)
        heaps, overheads = [each.heap_need_mb for each in digests], [each.overhead_need_mb for each in digests]
        lacked = {
            HEAP: max((each.heap_need_mb or 0 for each in digests if each.ran_out_of_heap), default=0),
            OVERHEAD: max((each.overhead_need_mb or 0 for each in digests if each.was_killed), default=0),
        }
        least_mb = max(1024, LEAST_HEAP_PER_SLOT_MB * slots_per_executor(last), last.size_mb(HEAP) // MOST_CUT)
        for key, needs, today_mb, floor_mb in (
            (HEAP, heaps, last.size_mb(HEAP), least_mb),
            (OVERHEAD, overheads, overhead_mb(last, "executor"), math.inf),  # it is only ever raised
        ):
            need_mb = round_up(max(each or 0 for each in needs), 256)
            if lacked[key] > today_mb:
                changes[key] = spell_size(round_up(lacked[key], 256) * MIB)
            elif is_whole and all(needs) and max(need_mb, floor_mb) < _WORTH_A_CHANGE * today_mb:
                changes[key] = spell_size(int(max(need_mb, floor_mb)) * MIB)
                # A smaller heap would otherwise take the overhead, where Python lives, down with it.
                if not last.is_set(OVERHEAD) and overhead_mb(last, "executor") > 384:
                    changes[OVERHEAD] = spell_size(overhead_mb(last, "executor") * MIB)
        return changes

    @cached_property
    def freed(self) -> tuple[float, float]:
        """The core-seconds and the MiB-seconds that those settings would free, against the last run's.

        An earlier run may have had more, and what has been given back since is no saving.
        """
        cores = memory = 0.0
        for run, own in self._logged if self.settings else ():
            today = own.changed({key: self._logged[-1][1].conf.get(key) for key in self.settings})
            (old_cores, old_mb), (new_cores, new_mb) = (
                _held(run, own, settings) for settings in (today, own.changed(self.settings))
            )
            cores, memory = cores + old_cores - new_cores, memory + old_mb - new_mb
        return max(cores, 0), max(memory, 0)


def _held(run: Surveyed, own: Settings, other: Settings) -> tuple[float, float]:
    """Return the core-seconds and the MiB-seconds that a run's executors would have held under other settings."""
    seconds, is_dynamic = run.digest.executor_seconds, other.flag(demand.DYNAMIC)
    key = demand.MAXIMUM if is_dynamic else demand.INSTANCES
    if (is_dynamic, other.text(key)) != (own.flag(demand.DYNAMIC), own.text(key)):
        count = max(other.integer(key, demand.DEFAULT_INSTANCES), 1)
        needed = _seconds(run, count * slots_per_executor(other)) - run.digest.idle_seconds * is_dynamic
        seconds = min(count * needed, seconds)
    size = run.rounded(executor_container(other).resources)
    return seconds * size.vcores, seconds * size.memory_mb


def _seconds(run: Surveyed, slots: int, widest: bool = True) -> float:
    """A phase stands for steps of several widths. Its widest or its usual one may be the first to need another wave."""
    widths = ((each, each.widest if widest else each.tasks) for each in run.digest.phases)
    return run.digest.executor_start_seconds + sum(
        each.seconds * (each.tasks / width if width else 1) * waves(width, slots) for each, width in widths
    )
