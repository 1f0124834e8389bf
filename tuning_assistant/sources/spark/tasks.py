"""Reduce a stage's tasks to what a snapshot keeps of them."""

from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from tuning_assistant.privacy.text import failure_text
from tuning_assistant.snapshot.workload import QUANTILES, PeakMemory, Spread, Stage, Task

SLOWEST_KEPT = 5
_FAILURES_KEPT = 3
_EXECUTORS_KEPT = 16
_COLUMNS = 10
_ID, _INDEX, _SUCCEEDED, _DURATION, _RUN, _READ, _PEAK, _SPILL, _GC, _RECORDS = range(_COLUMNS)


class TaskTable:
    """Ended tasks as packed numbers, since a log may hold millions."""

    def __init__(self) -> None:
        # Per task: id, index, succeeded, duration ms, run ms, bytes read, peak memory, memory spilled, GC ms,
        # records read.
        self.numbers = array("q")
        self.executor_ids: list[str] = []
        self.locality: Counter[str] = Counter()
        self.failures: dict[str, None] = {}
        self.failed_on = set[str]()

    def fail(self, reason: str, executor_id: str) -> None:
        self.failed_on.add(executor_id)
        if len(self.failures) < _FAILURES_KEPT:
            self.failures[failure_text(reason)] = None

    def describe(self, stage: Stage, *, whole: bool) -> Stage:
        """Return the stage with its tasks' figures. Unless the table is `whole`, it holds only the slowest."""
        rows = np.frombuffer(self.numbers, dtype=np.int64).reshape(-1, _COLUMNS).clip(min=0)
        succeeded = np.flatnonzero(rows[:, _SUCCEEDED])
        slowest = tuple(
            Task(
                index=int(rows[at, _INDEX]),
                duration_ms=int(rows[at, _DURATION]),
                executor_id=self.executor_ids[at],
                read_bytes=int(rows[at, _READ]),
                gc_ms=int(rows[at, _GC]),
                read_records=int(rows[at, _RECORDS]),
            )
            for at in succeeded[np.lexsort((rows[succeeded, _ID], -rows[succeeded, _DURATION]))[:SLOWEST_KEPT]]
        )
        stage = replace(stage, slowest=slowest, failures=tuple(dict.fromkeys((*stage.failures, *self.failures))))
        if not whole:
            return stage
        durations = rows[np.argsort(rows[:, _ID]), _DURATION]  # task ids rise in launch order
        stage = replace(stage, durations_ms=tuple(durations.tolist()), locality=dict(self.locality))
        if 0 < len(self.failed_on) <= _EXECUTORS_KEPT:
            stage = replace(stage, failed_on=tuple(sorted(self.failed_on)))
        if not (count := len(succeeded)):
            return stage
        picks = [min(int(quantile * count), count - 1) for quantile in QUANTILES]  # AppStatusStore.taskSummary
        duration, run, read, peak, spill = map(tuple, np.sort(rows[succeeded, _DURATION:_GC], axis=0)[picks].T.tolist())
        spread = Spread(
            duration_ms=duration, run_ms=run, read_bytes=read, peak_memory_bytes=peak, memory_spill_bytes=spill
        )
        return replace(stage, spread=spread)


def peak_memory(metrics: Mapping[str, int] | None) -> PeakMemory | None:
    """Read Spark's ExecutorMetrics."""
    if not metrics or metrics.get("JVMHeapMemory", 0) <= 0:
        return None

    def total(*names: str) -> int:
        return sum(max(metrics.get(name, 0), 0) for name in names)

    return PeakMemory(
        heap_bytes=total("JVMHeapMemory"),
        native_bytes=total("JVMOffHeapMemory", "DirectPoolMemory"),
        execution_bytes=total("OnHeapExecutionMemory"),
        storage_bytes=total("OnHeapStorageMemory"),
        jvm_rss_bytes=total("ProcessTreeJVMRSSMemory"),
        python_rss_bytes=total("ProcessTreePythonRSSMemory"),
        other_rss_bytes=total("ProcessTreeOtherRSSMemory"),
    )


def with_cache_readers(stages: Iterable[Stage]) -> Sequence[Stage]:
    """Mark the stages that read a cache which an earlier stage filled."""
    filled_by: dict[int, int] = {}
    marked = []
    for stage in stages:
        # The RDD with the highest id is the last in the lineage: when it is cached, the others are not computed.
        filler = filled_by.get(max(stage.cached_rdds, default=-1), stage.id)
        marked.append(stage if filler == stage.id else replace(stage, cached_by=filler))
        if stage.status == "complete":
            for rdd_id in stage.cached_rdds:
                # A show() or take() fills only the partitions that it needs.
                if rdd_id not in filled_by and not stage.is_peek:
                    filled_by[rdd_id] = stage.id
    return marked
