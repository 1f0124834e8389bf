"""How long a stage's tasks would take if there were more or fewer of them, or if they shared cores."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tuning_assistant.model.work.splits import Shape, task_count
from tuning_assistant.model.work.stages.plans import StagePlan
from tuning_assistant.snapshot.workload import MEDIAN, QUANTILES, Query, Stage, Task

Runs = list[tuple[int, float]]  # (tasks, seconds each), in launch order

_HOT_RATIO = 2.5  # to the median task
_STALL_RATIO = 10  # likewise, of the time outside a task's run
_EVEN_BYTES = 1.2  # the most that a task read, to the least
_CPU_BOUND_SHARE = 0.6  # of a task's time; the rest of such a task is its collector, compiler and neighbours
_DISPATCH_CPU_SECONDS = 0.003  # to launch a task and report on it, outside executorCpuTime
_IN_STEP = 0.5  # tasks that are launched together compute together: 1 if they always did, and 0 if they took turns
_ROW_SECONDS = 4.5e-7  # a row takes less than this in most stages, and much more in a few
_MOST_ROW_SECONDS, _MOST_BYTE_SECONDS = 1e-5, 1e-7
_MOST_STEADY_SECONDS = 0.5  # of a stage, that its rows cannot account for and that more of them do not multiply
_SETTING_UP_RATIO = 2  # many small tasks may keep more: this many times what they took to deserialize
_WRITTEN_BYTE_SECONDS = 3e-8
_EMPTY_TASKS_LEAST, _EMPTY_TASK_BYTES, _EMPTY_TASK_MS = 100, 16 * 1024, 50
_FOOTER_BYTES = 64 * 1024
_TELLING_TASKS = 8  # fewer say more about a cold start than about a task
_MOST_OVERHEAD_SHARE = 0.8  # of a stage, unless it has too few rows to account for the rest
_MOST_OVERHEAD = 2.5  # times what is usual
_USUAL_WAIT, _WARM_UP_RATIO = 0.1, 1.7  # a warm task waits this share of its CPU time; a cold one also computes longer
_MOST_WARM_UP_SECONDS, _MOST_WARM_UP_SHARE = 3.0, 0.7  # for each slot
_LEAST_CPU_SHARES = (0.5, 0.3)  # under which a task waits for something else; the second if it loaded classes
# A cold JVM loads classes while it deserializes a task, and many more while it runs it.
_WARM_DESERIALIZE_SECONDS, _MOST_LOADING_SECONDS, _LOADING_RATIO = 0.012, 0.04, 15
_LEAST_WORK = 0.2  # of a stage, that is left however its joins run, and when it no longer spills
_GOLDEN_RATIO = 0.6180339887498949
_NOWHERE = np.zeros(0, dtype=np.intp)


class TaskTimes:
    """A stage's tasks, each as an overhead, a share of the data, a hot key's excess and the JVM's warming up."""

    def __init__(
        self,
        stage: Stage,
        query: Query | None,
        *,
        divisible: bool,
        hot_tasks: Mapping[Task, float],
        detail: int,
        usual_overhead: float,
        usual_waits: float,
        slots: int,
        most_warm_up: float,
        python_start: float,
    ) -> None:
        """`detail` is the most tasks that are replayed one by one. More are replayed as runs of equal tasks.

        `usual_waits` is the part of the overhead that goes to output files and Python workers, and `most_warm_up` is
        the seconds that each slot may yet spend on warming up. Of those, `python_start` go to a new Python worker.
        """
        self._stage, self._detail = stage, detail
        self._seconds = seconds = _task_seconds(stage)
        self.count = count = len(seconds)
        self.total = float(seconds.sum())
        self.longest = float(seconds.max(initial=0))
        self._runs: dict[object, tuple[Runs, float, float]] = {}
        self.runs_python = runs_python(stage, query)
        self.cpu = stage.totals.cpu_ms / 1000
        self._gc_share = min(max(stage.totals.gc_ms, 0) / 1000 / self.total, 0.5) if count else 0.0
        self.nearly_empty = _is_nearly_empty(stage)
        self._divisible, self._usual, self._waits = divisible, usual_overhead, usual_waits
        # Runs split the slots among them, so replaying them costs the square of their number.
        self._coarse = max(math.isqrt(detail) // 2, 1)
        self._cached_rows, self._most_warm_up = _cached_rows(stage, query), min(most_warm_up, _MOST_WARM_UP_SECONDS)
        self._python_start = python_start
        self._stall, self._has_hot_key = _stall_seconds(stage), bool(hot_tasks)
        self._most_on_rows = math.inf if self.runs_python else _most_on_rows(stage, query)
        self._split(usual_overhead, slots, hot_tasks)

    def _split(self, usual_overhead: float, slots: int, hot_tasks: Mapping[Task, float]) -> None:
        seconds, count = self._seconds.copy(), self.count
        if self._stall:
            seconds[seconds.argmax()] -= self._stall
        ordered = np.sort(seconds)
        middle = float(ordered[count // 2] + ordered[(count - 1) // 2]) / 2 if count else 0.0
        overhead, self._pace = self._overhead(usual_overhead)
        fixed = np.minimum(seconds, overhead / max(count, 1))
        if 0 < (rest := self.total - float(fixed.sum())) < self.total * 0.6:  # then its unevenness is overhead too
            fixed += (seconds - fixed) * min((overhead - self.total + rest) / rest, 1)
        self._fixed = float(fixed.sum()) / count if count else 0.0
        self._work, self._hashed = seconds - fixed, not self._divisible and self._stage.totals.shuffle_read_bytes > 0
        self.work = float(self._work.sum())
        self.warm_up_slots = min(count, slots)
        self.warm_up = self._warm_up()
        if cold := self._first_wave_excess(seconds):  # it follows no data, so it does not make those tasks hot
            seconds[:slots] -= cold
            self._work[:slots] = np.maximum(self._work[:slots] - cold, 0)
            self._work *= self.work / self._work.sum()
            self.warm_up = max(self.warm_up, min(cold, _MOST_WARM_UP_SECONDS) * slots)
        self._shared, self._hot_at = np.zeros(count + 1), _NOWHERE
        if self._divisible or (self.longest <= _HOT_RATIO * middle + 0.05 and not hot_tasks):
            self._work.cumsum(out=self._shared[1:])
        else:
            hot = np.where(seconds > _HOT_RATIO * middle + 0.05, seconds - middle, 0.0)
            unclaimed = self._seconds.copy()
            for task, share in hot_tasks.items():
                at = np.abs(unclaimed - task.duration_ms / 1000).argmin()
                hot[at], unclaimed[at] = self._work[at] * share, math.inf
            (self._work - hot).cumsum(out=self._shared[1:])
            self._hot_at = hot.nonzero()[0]
            self._hot_sums = np.concatenate(([0.0], hot[self._hot_at].cumsum()))
        # Only a task that is longer than every later one can be the last to finish.
        leaders = (seconds == np.maximum.accumulate(seconds[::-1])[::-1]).nonzero()[0]
        self._slowest: list[int] = leaders[: self._coarse + 1].tolist()

    def _overhead(self, usual: float) -> tuple[float, float]:
        """Return the task seconds that did not follow the rows, and how they compare with the usual ones.

        The stage's time tells them apart only where the rows are too few to account for it.
        """
        totals = self._stage.totals
        rows = _ROW_SECONDS * (totals.input_records + totals.shuffle_read_records + self._cached_rows)
        rows = min(rows + encoding_seconds(self._stage), (totals.run_ms - totals.shuffle_write_ms) / 1000)
        telling = usual**2 / (usual**2 + rows**2) if usual else 0.0
        reads_shuffle = totals.shuffle_read_records or not (self._divisible or totals.input_bytes)  # which may be empty
        if self.runs_python or self.count < _TELLING_TASKS or not (reads_shuffle or self._cached_rows):
            telling = 0.0
        # A task that waits for something of its own is not slow to launch.
        seen = min(self.total - totals.run_ms / 1000 + 1.5 * self.cpu + self._waits, self.total) - rows
        pace = 1 + telling * (min(max(seen / usual, 0.4), _MOST_OVERHEAD) - 1) if usual else 1.0
        if (
            (spread := self._stage.spread)
            and self.count >= _TELLING_TASKS
            and usual
            and totals.cpu_ms < totals.run_ms / 2
        ):
            # Opening a file or a shuffle costs a task about as much again as launching it. The quicker tasks bound it.
            each_ms = min(2 * (spread.duration_ms[MEDIAN] - spread.run_ms[MEDIAN]), spread.duration_ms[MEDIAN - 1])
            pace = max(pace, self.count * each_ms / 1000 / usual)
        timed = self.total - (totals.run_ms - totals.shuffle_write_ms) / 1000  # Spark times about half of the overhead
        most = max(self.total - rows, self.total / 2, min(2 * timed + self._waits, self.total * _MOST_OVERHEAD_SHARE))
        return min(usual * pace, most), pace

    def _first_wave_excess(self, seconds: NDArray[np.float64]) -> float:
        """Return how much longer each slot's first task took than later ones, if all had the same amount of data."""
        stage, slots = self._stage, self.warm_up_slots
        if not (stage.durations_ms and stage.spread and self.count >= 2 * slots and self._work[slots:].any()):
            return 0.0
        first, later = float(seconds[:slots].min()), float(np.median(seconds[slots:]))
        is_even = 0 < stage.spread.read_bytes[-1] <= _EVEN_BYTES * stage.spread.read_bytes[0]
        return first - later if is_even and slots > 1 and first > _HOT_RATIO * later else 0.0

    def _warm_up(self) -> float:
        """Return the task seconds that look like the JVM loading classes and compiling them."""
        totals, slots, half = self._stage.totals, self.warm_up_slots, self.count // 2
        loading = loading_seconds(self._stage)
        seconds = _LOADING_RATIO * min(loading, _MOST_LOADING_SECONDS * slots) + self._python_start * slots
        if not self.runs_python and totals.cpu_ms >= totals.run_ms * _LEAST_CPU_SHARES[loading > 0]:
            waited = totals.run_ms - totals.cpu_ms * (1 + _USUAL_WAIT) - totals.gc_ms - totals.fetch_wait_ms
            seconds += max((waited / 1000 - self._waits) * _WARM_UP_RATIO, 0)
        if self._stage.durations_ms and half >= 2 * slots:  # a wait that the last tasks have too is no warm-up
            seconds = min(seconds, max(float(self._seconds[:half].sum() - self._seconds[-half:].sum()), 0))
        seconds = min(seconds, self._most_warm_up * slots, _MOST_WARM_UP_SHARE * self.work)
        spread = self._stage.spread
        least_bytes, most_bytes = (spread.read_bytes[at] if spread else 0 for at in (MEDIAN - 1, -1))
        if spread and totals.input_bytes and least_bytes < min(_FOOTER_BYTES, most_bytes / 100):
            # What a task took to read only a footer, the others also took before their first row.
            each = min(spread.duration_ms[MEDIAN - 1] / 1000 - self._fixed, _MOST_WARM_UP_SECONDS)
            seconds = max(seconds, min(slots * each, self.work))
        return seconds

    def runs(self, plan: StagePlan, more_seconds: float = 0, warming: float = 1) -> tuple[Runs, float, float]:
        """Return the tasks under a plan, their total seconds, and the longest.

        `more_seconds` follow the data, and `warming` times as many tasks warm up side by side.
        """
        # Failed tasks and unfinished stages make the tasks seen differ from the stage's count.
        count = max(round(self.count * plan.tasks / self._stage.tasks), 1)
        most_steady = max(_MOST_STEADY_SECONDS, _SETTING_UP_RATIO * self._stage.totals.deserialize_ms / 1000)
        steady = min(max(self.work - self.warm_up - self._most_on_rows, 0), most_steady)
        grown = (self.work - self.warm_up - steady) * plan.growth + steady + self.warm_up * warming
        work = max(grown + plan.join_seconds + plan.combining_seconds + more_seconds, _LEAST_WORK * grown)
        had = self._fixed * self.count
        # Where the stage had less overhead than is usual, a cut leaves it its share of that, and not nothing.
        left = had * min(1 + plan.overhead_seconds / self._usual, 1) if self._usual else 0.0
        overhead = max(had + self.overhead_change(plan), left, count * min(self._fixed, _DISPATCH_CPU_SECONDS))
        fixed = overhead / count if plan.overhead_seconds else self._fixed
        partitions = plan.partitions if self._has_hot_key and len(self._hot_at) and not plan.has_few_keys else 0
        key = (count, plan.shape, work, fixed, plan.added, partitions)
        if key not in self._runs:
            if len(self._runs) > 64:
                self._runs.clear()
            runs = self._beside_hot_keys(count, partitions) if partitions else self._divided(count, plan.shape)
            ratio, fixed = (work / self.work, fixed) if self.work else (0.0, fixed + work / count)
            runs = [(tasks, seconds * ratio + fixed) for tasks, seconds in runs]
            if self._stall and runs:
                (tasks, seconds), *rest = runs
                runs = [(1, seconds + self._stall), *[(tasks - 1, seconds)] * (tasks > 1), *rest]
            if (
                count == self.count <= self._detail
                and not (plan.shape or plan.overhead_seconds or partitions)
                and math.isclose(work, self.work)
            ):
                runs = [(1, seconds) for seconds in self._seconds.tolist()]
            runs += plan.added
            total = sum(tasks * seconds for tasks, seconds in runs)
            self._runs[key] = runs, total, max((seconds for _, seconds in runs), default=0.0)
        return self._runs[key]

    def overhead_change(self, plan: StagePlan) -> float:
        return plan.overhead_seconds * self._pace

    def _beside_hot_keys(self, count: int, partitions: int) -> Runs:
        """A hot key's task holds one partition while that is larger than the other tasks, which share the rest."""
        hot, own = np.diff(self._hot_sums), float(self._shared[-1]) / max(partitions, count)
        rest, alone = float(self._shared[-1] + hot.sum()), dict[int, float]()
        for rank in np.argsort(-hot)[: count - 1].tolist():
            if (seconds := float(hot[rank]) + own) <= rest / (count - len(alone)):
                break
            alone[int(self._hot_at[rank])], rest = seconds, rest - seconds
        even, runs, done = rest / (count - len(alone)), Runs(), 0
        for rank, (at, seconds) in enumerate(sorted(alone.items())):
            before = min(max(at * count // self.count - done, 0), count - done - (len(alone) - rank))
            runs += [(before, even), (1, seconds)]
            done += before + 1
        return [run for run in (*runs, (count - done, even)) if run[0]]

    def _divided(self, count: int, shape: Shape) -> Runs:
        """Return the part of each task that follows its data."""
        if not self.count:
            return []
        if count == self.count <= self._detail and not shape:
            return [(1, seconds) for seconds in self._work.tolist()]
        if count <= self._detail and count < self.count and self._hashed and not shape:
            # HashPartitioning deals keys out in turn, so neighbours, such as a slow start's, do not stay together.
            merged = np.bincount(np.arange(self.count) % count, self._work)
            return [(1, seconds) for seconds in merged.tolist()]
        # The slowest tasks keep runs of their own, where they were in the order.
        slow = [place * count // self.count for place in self._slowest]
        parts = count if count <= self._detail else self._coarse
        if shape and not shape[-1][1]:  # the tasks that get rows are not averaged with those that get none
            slow.append(max(count * task_count(shape[:-1]) // task_count(shape) - 1, 0))
        edges = sorted({*(part * count // parts for part in range(parts + 1)), *slow, *(place + 1 for place in slow)})
        along, work = np.arange(self.count + 1.0), self._shared
        if shape:
            counts, sizes = np.array(((0, 0.0), *shape)).T
            along, work = counts.cumsum(), (counts * sizes).cumsum()
            work *= self._shared[-1] / work[-1]
        done = np.interp(np.array(edges, dtype=np.float64) * (along[-1] / count), along, work)
        if len(self._hot_at):
            done[1:] += self._hot_sums[np.searchsorted(self._hot_at * count // self.count, edges[1:])]
        spans = zip(pairwise(edges), pairwise(done.tolist()), strict=True)
        return [(last - first, (end - start) / (last - first)) for (first, last), (start, end) in spans]

    def cpu_share(self, observed_load: float) -> float:
        """Return the share of its time in which a task uses or waits for a core. `observed_load` is tasks per core."""
        if self.runs_python:
            return 1.0  # Spark does not measure its Python workers
        used = self.cpu + self.count * _DISPATCH_CPU_SECONDS
        return min(used * max(observed_load, 1) / self.total, 1.0) if self.total else 0.0

    def is_cpu_bound(self, observed_load: float) -> bool:
        return self.cpu_share(observed_load) >= _CPU_BOUND_SHARE

    def stretch(self, observed_load: float, load: float) -> float:
        """Return how much longer each task takes when `load` tasks share a core."""
        was, now = max(observed_load, 1), max(load, 1)
        if self.is_cpu_bound(observed_load):
            return now / was
        # A task that mostly waits still queues for a core when it does compute, and every task sits out a collection.
        computing, collecting = self.cpu_share(observed_load) / was, self._gc_share
        extra = computing * _IN_STEP * (now - was) + collecting * (now / was - 1)
        return max(1 + extra, computing * now)


def loading_seconds(stage: Stage) -> float:
    """Return how much longer than in a warm JVM its tasks took to deserialize."""
    tasks = len(stage.durations_ms) or stage.completed_tasks + stage.failed_tasks + stage.killed_tasks
    return max(stage.totals.deserialize_ms / 1000 - _WARM_DESERIALIZE_SECONDS * tasks, 0)


def _is_nearly_empty(stage: Stage) -> bool:
    """Whether a shuffle was cut so fine that each of its tasks reads next to nothing, and briefly."""
    spread, totals = stage.spread, stage.totals
    if spread is None or totals.shuffle_read_bytes <= 0 or stage.tasks < _EMPTY_TASKS_LEAST:
        return False
    return spread.read_bytes[MEDIAN] <= _EMPTY_TASK_BYTES and spread.run_ms[MEDIAN] <= _EMPTY_TASK_MS


def _stall_seconds(stage: Stage) -> float:
    """Return how long the slowest task alone waited before or after its run, as for a jar. That follows no data."""
    if stage.spread is None or not stage.completed_tasks > 2:
        return 0.0
    gap_ms, usual_ms = (stage.spread.duration_ms[at] - stage.spread.run_ms[at] for at in (-1, MEDIAN))
    return (gap_ms - usual_ms) / 1000 if gap_ms > max(stage.spread.run_ms[-1], _STALL_RATIO * usual_ms, 1000) else 0.0


def _most_on_rows(stage: Stage, query: Query | None) -> float:
    """Return the most task seconds that a shuffle's or a cache's rows can have taken. A count()'s last step has few."""
    totals = stage.totals
    rows = [each.metrics.get("rows", 0) for each in query.plan if stage.id in each.stages] if query else []
    if stage.cached_by is None and (totals.input_bytes or not (rows and totals.shuffle_read_records)):
        return math.inf
    read_bytes = totals.shuffle_read_bytes + totals.input_bytes
    return _MOST_ROW_SECONDS * max([totals.shuffle_read_records, *rows]) + _MOST_BYTE_SECONDS * read_bytes


def encoding_seconds(stage: Stage) -> float:
    """Return about what it took to encode and compress the rows that a stage wrote to files."""
    return min(_WRITTEN_BYTE_SECONDS * stage.totals.output_bytes, stage.totals.cpu_ms / 1000)


def _cached_rows(stage: Stage, query: Query | None) -> int:
    """Spark counts a cache's batches as the records that a task read, so its rows are taken from the plan."""
    plan = query.plan if query and stage.cached_by is not None else ()
    return sum(
        each.metrics.get("rows", 0) for each in plan if each.name == "InMemoryTableScan" and stage.id in each.stages
    )


def runs_python(stage: Stage, query: Query | None) -> bool:
    if stage.runs_python is not None:
        return stage.runs_python
    if query:
        return stage.id in query.python_stages if query.python_stages else query.runs_python
    return stage.is_called_from_python


def _task_seconds(stage: Stage) -> NDArray[np.float64]:
    """Return every task's duration: as recorded, or else drawn from the quantiles so that the total holds."""
    if stage.durations_ms:
        return _as_seconds(np.array(stage.durations_ms, dtype=np.float64))
    count, spread = stage.completed_tasks + stage.failed_tasks + stage.killed_tasks, stage.spread
    if count <= 0:
        return np.zeros(0)
    count = min(count, 10_000_000)
    if spread is None:
        busy_ms = max(stage.totals.run_ms + stage.totals.deserialize_ms, 0)
        return np.full(count, busy_ms / count / 1000 + _DISPATCH_CPU_SECONDS)
    # The last percent is left to the slowest tasks: a line up to the maximum would invent many stragglers.
    ranks = (np.arange(1, count + 1) * _GOLDEN_RATIO) % 1
    times_ms = np.interp(ranks, QUANTILES[:-1], spread.duration_ms[:-1]).clip(min=0.5)
    known = {task.index % count: task.duration_ms for task in stage.slowest} or {count // 2: spread.duration_ms[-1]}
    total_ms = stage.totals.run_ms + count * max(spread.duration_ms[MEDIAN] - spread.run_ms[MEDIAN], 0)
    times_ms[list(known)] = 0
    if times_ms.any():
        times_ms *= max((total_ms - sum(known.values())) / times_ms.sum(), 0.5)
    times_ms[list(known)] = list(known.values())
    return _as_seconds(times_ms)


def _as_seconds(times_ms: NDArray[np.float64]) -> NDArray[np.float64]:
    seconds: NDArray[np.float64] = np.maximum(times_ms, 0.5) / 1000  # Spark rounds a very short task to 0 ms
    return seconds
