"""The cores that a run had, over time."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from tuning_assistant.snapshot.notes import any_about
from tuning_assistant.snapshot.workload import Workload


class Cores:
    """The cores that the run's executors had registered, over time, less any that are too few for a task."""

    def __init__(self, workload: Workload, task_cpus: int = 1) -> None:
        steps: Counter[int] = Counter()
        for executor in workload.executors:
            cores = executor.cores - executor.cores % max(task_cpus, 1)
            steps[executor.added_at] += cores
            if executor.removed_at is not None:
                steps[max(executor.removed_at, executor.added_at)] -= cores
        # Where some executors are not on record, their tasks still are.
        widths = list(_widths(workload)) if any_about(workload.gaps, "executors") else []
        self.times = sorted({*steps, *(time for *span, _ in widths for time in span)})
        self.counts = list(accumulate(steps[time] for time in self.times))
        for since, until, tasks in widths:
            for at in range(bisect_left(self.times, since), bisect_left(self.times, until)):
                self.counts[at] = max(self.counts[at], tasks)
        self.peak = max(self.counts, default=0)

    def at(self, time: float | None) -> int:
        if time is None:
            return self.peak
        index = bisect_right(self.times, time)
        return self.counts[index - 1] if index else 0

    def fullest(self, start: int, end: int) -> int:
        """Return when, in this time, the most cores were first there."""
        return max((start, *self.times[bisect_right(self.times, start) : bisect_right(self.times, end)]), key=self.at)


def _widths(workload: Workload) -> Iterator[tuple[int, int, int]]:
    """Yield (from, until, tasks at once on average) for each stage, and for each group of stages that overlap."""
    spans = sorted(
        (stage.launched_at, stage.ended_at, stage.submitted_at, stage.totals.run_ms)
        for stage in workload.stages
        if stage.submitted_at and stage.launched_at and stage.ended_at and stage.ended_at > stage.launched_at
    )
    groups: list[tuple[int, int, int]] = []
    for start, end, submitted_at, run_ms in spans:
        yield submitted_at, end, math.ceil(run_ms / (end - start))
        first, last, so_far_ms = groups.pop() if groups and start < groups[-1][1] else (start, end, 0)
        groups.append((first, max(last, end), so_far_ms + run_ms))
    yield from ((start, end, math.ceil(run_ms / (end - start))) for start, end, run_ms in groups)
