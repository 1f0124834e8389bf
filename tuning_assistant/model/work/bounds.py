"""What a limit or a coalesce() in the code leaves of a change, whatever the settings and the data."""

from collections import Counter
from collections.abc import Sequence

from tuning_assistant.model.work.shuffles import Flow
from tuning_assistant.model.work.splits import ShuffleRule
from tuning_assistant.model.work.stages.plans import StagePlan
from tuning_assistant.snapshot.plans import AGGREGATES
from tuning_assistant.snapshot.workload import Query, Stage

_MOST_ROW_MS, _MOST_FIXED_MS = 0.002, 500  # a short task's time beyond its rows' is the cost of being one
_FIRST_BATCHES = 10**5  # rows
_PARTLY_READ = 1.5  # a shuffle has over this many times the rows that were read from it


class Bounds:
    def __init__(self, stages: Sequence[Stage], queries: Sequence[Query | None], flows: Sequence[Flow]) -> None:
        self._limited = set[int]()  # stages that handle the same rows on any data
        self._first_of: dict[int, int] = {}  # stages that read only the first partition of this many shuffled bytes
        self._most = [flow.coalesced_to for flow in flows]
        self._stages, places = stages, {stage.id: at for at, stage in enumerate(stages) if not stage.attempt}
        rounds = Counter(query.id for stage, query in zip(stages, queries, strict=True) if query and stage.is_peek)
        for at, (stage, query, flow) in enumerate(zip(stages, queries, flows, strict=True)):
            # A show() that needs more than one round may go on to read everything.
            is_quick = (
                query and stage.is_peek and stage.tasks == rounds[query.id] == 1 and "CollectLimit" in query.operators
            )
            is_after_limit = flow.reads and all(each.writer in self._limited for each in flow.reads)
            if is_quick and sum(each.rows for each in flow.reads) > _PARTLY_READ * stage.totals.shuffle_read_records:
                self._first_of[at] = sum(stages[each.writer].totals.shuffle_write_bytes for each in flow.reads)
            elif stage.cached_by is not None:
                reads_more = flow.reads or any(
                    each.is_scan and each.name != "InMemoryTableScan" for each in flow.operators
                )
                self._limited |= {at} if places.get(stage.cached_by) in self._limited and not reads_more else set()
            elif stage.totals.input_records:
                self._limited |= {at} if is_quick and _stopped_early(stage, flow) else set()
            elif (
                is_after_limit
                or _reads_schema(stage, query)
                or any(each.name == "GlobalLimit" for each in flow.operators)
            ):
                self._limited.add(at)

    def growth(self, at: int, plan: StagePlan, old: ShuffleRule, new: ShuffleRule, growth: float) -> float | None:
        """Return how a stage's rows change, where they do not follow the data. Its tasks then stay as they were."""
        if (size := self._first_of.get(at)) and plan.kind == "shuffle":
            ratio, totals = growth * old.tasks(size)[0] / new.tasks(int(size * growth))[0], self._stages[at].totals
            on_rows = min(
                max(totals.shuffle_read_records * _MOST_ROW_MS, totals.run_ms - _MOST_FIXED_MS) / max(totals.run_ms, 1),
                1,
            )
            return 1 + (ratio - 1) * on_rows
        return 1.0 if at in self._limited and growth != 1 else None

    def capped(self, at: int, plan: StagePlan) -> StagePlan:
        most = self._most[at]
        if not plan.observed_tasks <= most < plan.tasks_high:
            return plan
        shape = plan.shape if plan.tasks <= most else ()
        return plan._replace(
            tasks=min(plan.tasks, most), tasks_low=min(plan.tasks_low, most), tasks_high=most, shape=shape
        )


def _reads_schema(stage: Stage, query: Query | None) -> bool:
    """A reader of Parquet or ORC looks at one file's footer, however many there are."""
    return query is None and stage.tasks == 1 and stage.name.startswith(("parquet at", "orc at", "load at"))


def _stopped_early(stage: Stage, flow: Flow) -> bool:
    """A task that aggregates or sorts reads all its rows, and so may one that looks for rare ones."""
    reads_all = any(each.name in (*AGGREGATES, "Sort") for each in flow.operators)
    return not (reads_all or stage.cached_rdds) and stage.totals.input_records < _FIRST_BATCHES
