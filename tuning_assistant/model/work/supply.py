"""The slots that a replay has at each moment. Times are seconds since the episode began."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Sequence
from functools import lru_cache

from tuning_assistant.model.work.cores import Cores
from tuning_assistant.model.work.episodes import Episode
from tuning_assistant.model.work.results import Capacity
from tuning_assistant.snapshot.workload import Executor, Stage
from tuning_assistant.spark.messages import Kind, how_it_ended
from tuning_assistant.spark.settings import Settings

_DYNAMIC = "spark.dynamicAllocation."
_START_UP_MS = 60_000  # an executor that comes later than this after the first was waiting for room


class Supply:
    """A fixed number of slots."""

    varies = False
    ramps = gained = 0  # how often work had to wait for new executors, and the slots that those bring

    def __init__(self, slots: int) -> None:
        self.slots = self.most = slots
        self.changes_at = math.inf

    def begin(self, episode: Episode, last_seconds: float) -> None:
        """`last_seconds` is how long the previous episode's replay took."""

    def advance(self, now: float, tasks: int) -> None:
        """Bring `slots` and `changes_at` up to date. `tasks` are those running or pending from now on."""


class Recorded(Supply):
    """The executors that the run had, when it had them."""

    def __init__(self, cores: Cores, task_cpus: int, fallback: int) -> None:
        super().__init__(fallback)
        self._cores, self._task_cpus, self._fallback = cores, task_cpus, fallback

    def begin(self, episode: Episode, last_seconds: float) -> None:
        cores, start = self._cores, episode.started_at
        first, last = bisect_right(cores.times, start), bisect_right(cores.times, episode.ended_at - 1)
        self._times = [(time - start) / 1000 for time in cores.times[first:last]] + [math.inf]
        self._slots = [count // self._task_cpus for count in (cores.at(start), *cores.counts[first:last])]
        self.most = max(self._slots)
        if not self.most:  # the record of executors is incomplete
            self._slots = [self._fallback] * len(self._slots)
            self.most = self._fallback
        self._slots[-1] = self._slots[-1] or self.most  # or a replay that runs a little long would never end
        self.varies = len(self._slots) > 1
        self.advance(0, 0)

    def advance(self, now: float, tasks: int) -> None:
        index = bisect_right(self._times, now)
        self.slots, self.changes_at = self._slots[index], self._times[index]


class Arriving(Recorded):
    """A fixed number of slots, which come as the run's own did if its first jobs began before they were all there."""

    def __init__(self, cores: Cores, slots: int) -> None:
        super().__init__(cores, 1, slots)
        start_up = cores.counts[: bisect_right(cores.times, cores.times[0] + _START_UP_MS)] if cores.times else [0]
        self._full = max(start_up)
        self._full_at = cores.times[start_up.index(self._full)] if self._full else 0

    def begin(self, episode: Episode, last_seconds: float) -> None:
        cores, start = self._cores, episode.started_at
        if start >= self._full_at:
            self.slots, self.varies, self.changes_at = self.most, False, math.inf
            return
        first, last = bisect_right(cores.times, start), bisect_right(cores.times, self._full_at)
        self._times = [(time - start) / 1000 for time in cores.times[first:last]] + [math.inf]
        earlier = [cores.at(start), *cores.counts[first:last]][: len(self._times) - 1]
        self._slots = [math.ceil(self.most * count / self._full) for count in earlier] + [self.most]
        self.varies = len(self._slots) > 1
        self.advance(0, 0)


def keeps_executors(settings: Settings, stages: Sequence[Stage]) -> bool:
    """Whether cached blocks or tracked shuffle files keep dynamic allocation from releasing executors."""
    caching = not settings.is_set(_DYNAMIC + "cachedExecutorIdleTimeout") and any(one.cached_rdds for one in stages)
    tracking = not settings.flag("spark.shuffle.service.enabled") and not settings.is_set(
        _DYNAMIC + "shuffleTracking.timeout"
    )
    return caching or (tracking and any(stage.totals.shuffle_write_bytes for stage in stages))


class Dynamic(Supply):
    """Mirrors ExecutorAllocationManager: requests double while tasks are pending, and idle executors are let go."""

    varies = True

    def __init__(self, capacity: Capacity, settings: Settings, startup_seconds: float, *, pinned: bool) -> None:
        super().__init__(capacity.slots)
        self._each, self._limit, self._startup = capacity.slots_per_executor, capacity.executors, startup_seconds
        self._least = min(settings.integer(_DYNAMIC + "minExecutors"), self._limit)
        self._ratio = settings.number(_DYNAMIC + "executorAllocationRatio")
        self._backlog = settings.seconds(_DYNAMIC + "schedulerBacklogTimeout")
        self._sustained = max(settings.seconds(_DYNAMIC + "sustainedSchedulerBacklogTimeout", self._backlog), 0.1)
        self._idle = math.inf if pinned else settings.seconds(_DYNAMIC + "executorIdleTimeout")
        self._held = self._target = min(max(capacity.initial_executors, self._least), self._limit)
        self._arrivals: deque[tuple[float, int]] = deque()  # (when, the count that it brings the executors to)
        self._ask_at = self._release_at = math.inf
        self._step, self._needed = 1, 0
        self._ended_at: int | None = None

    def begin(self, episode: Episode, last_seconds: float) -> None:
        pause = 0.0 if self._ended_at is None else (episode.started_at - self._ended_at) / 1000
        self._ended_at, shift = episode.ended_at, last_seconds + pause
        self._arrivals = deque((time - shift, count) for time, count in self._arrivals)
        self._release_at -= shift
        if pause >= self._idle:
            self._held = self._target = self._least
            self._arrivals.clear()
        self.advance(0, 0)

    def advance(self, now: float, tasks: int) -> None:
        if self._held == self._target == self._limit and tasks * self._ratio > self.most == self.slots:
            self.changes_at = self._release_at = math.inf  # it has all that it may have, and needs it
            return
        while self._arrivals and self._arrivals[0][0] <= now:
            self._held = max(self._held, self._arrivals.popleft()[1])
        needed = max(min(math.ceil(tasks * self._ratio / self._each), self._limit), self._least)
        if needed < self._target:
            # Requests still unanswered are withdrawn, but YARN answers at once: those executors are starting.
            self._target, self._step = needed, 1
        if tasks <= self._held * self._each:
            self._ask_at, self._step = math.inf, 1
        elif self._ask_at == math.inf:
            self._ask_at = now + self._backlog
        elif now >= self._ask_at:
            self._target = min(max(self._target, self._held) + self._step, needed)
            self._step, self._ask_at = min(2 * self._step, self._limit), now + self._sustained
            if (more := self._target - (self._arrivals[-1][1] if self._arrivals else self._held)) > 0:
                self.gained += more * self._each
                self.ramps += not self._arrivals
                self._arrivals.append((now + self._startup, self._target))
        if needed >= self._held:
            self._release_at = math.inf
        elif self._release_at == math.inf:
            self._release_at, self._needed = now + self._idle, needed
        elif now >= self._release_at:
            self._held, self._needed = max(needed, self._needed), needed
            self._release_at = now + self._idle if needed < self._held else math.inf
        else:
            self._needed = max(self._needed, needed)
        self.slots = self._held * self._each
        ask_at = self._ask_at if needed > max(self._target, self._held) else math.inf
        self.changes_at = min(ask_at, self._release_at, self._arrivals[0][0] if self._arrivals else math.inf)


def release_times(executors: Iterable[Executor]) -> list[int]:
    """Return, in order, when executors were let go on purpose, as dynamic allocation does with idle ones."""
    return sorted(each.removed_at for each in executors if each.removed_at and _is_release(each.removed_reason))


@lru_cache(maxsize=256)  # most reasons repeat
def _is_release(reason: str | None) -> bool:
    ending = how_it_ended(reason or "")
    return ending.kind is Kind.RELEASED if ending else not reason
