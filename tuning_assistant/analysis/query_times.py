"""Where each query's time went, operator by operator.

A stage's wall time is known. Spark times only some operators, and fuses most into one generated function, so the rest
of a stage's time is divided among them by the rows that each handled, and is marked as an estimate.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tuning_assistant.analysis.actions import seconds_in_jobs
from tuning_assistant.analysis.stage_runs import StageRun
from tuning_assistant.snapshot.plans import AGGREGATES, DEAR_FUNCTIONS, JOINS, Operator
from tuning_assistant.snapshot.workload import Job, Query, Workload, is_python

# These pass rows on and do next to nothing, so views fold them and rules look through them.
TRIVIAL = (
    "Project",
    "ColumnarToRow",
    "RowToColumnar",
    "AQEShuffleRead",
    "CustomShuffleReader",
    "AdaptiveSparkPlan",
    "WriteFiles",
    "Subquery",
    "SubqueryBroadcast",
    "InMemoryRelation",
)
# The relative cost of one row going into an operator, and of one coming out.
_WEIGHTS = {
    "Project": (0.3, 0),
    "Filter": (0.5, 0),
    "Sort": (8, 0),
    "Exchange": (8, 0),
    "Window": (8, 0),
    "Generate": (1, 2),
    "Expand": (0, 1),
    "BroadcastHashJoin": (2, 2),
    "SortMergeJoin": (3, 2),
    "ShuffledHashJoin": (5, 2),
    "HashAggregate": (2, 10),
    "ObjectHashAggregate": (15, 10),
    "SortAggregate": (6, 2),
} | dict.fromkeys((*TRIVIAL[1:], "Coalesce", "Union", "BroadcastExchange"), (0, 0))
_LIMITS = ("TakeOrderedAndProject", "CollectLimit", "GlobalLimit", "LocalLimit")  # these do not count their rows
_TABLE_WRITES = ("AppendData", "OverwritePartitions", "ReplaceData", "WriteDelta", "WriteTo")  # with no count of files
_WEIGHT_MS = 40e-6  # about what one of those units takes
_PAIR_WEIGHT, _TEXT_COLUMN_WEIGHT, _WRITE_WEIGHT, _CACHING_WEIGHT = 0.5, 6, 30, 60
_TEXT_BYTE_WEIGHT = 0.35


@dataclass(eq=False)
class Step:
    """An operator in its plan, with the time that it took."""

    operator: Operator
    at: int  # its place in the plan
    timed: "TimedQuery" = field(repr=False)
    inputs: "list[Step]" = field(default_factory=list, repr=False)
    parents: "list[Step]" = field(default_factory=list, repr=False)
    rows: int | None = None  # that it gave, or passed on
    seconds: float = 0.0
    is_estimate: bool = False

    @property
    def name(self) -> str:
        return self.operator.name

    @property
    def rows_in(self) -> int:
        return sum(each.rows or 0 for each in self.inputs)

    @property
    def runs(self) -> list[StageRun]:
        return [run for run in self.timed.runs if run.stage.id in self.operator.stages]

    @property
    def stage_seconds(self) -> float:
        return sum(run.own_seconds for run in self.runs)

    @property
    def main_run(self) -> StageRun | None:
        """The stage that took the most of the job time, among those in which it ran."""
        return max(self.runs, key=lambda run: run.own_seconds, default=None)

    def metric(self, name: str) -> int:
        return self.operator.metrics.get(name, 0)

    def subtree(self) -> "list[Step]":
        found, pending = {self: None}, list(self.inputs)
        while pending:
            if (step := pending.pop()) not in found:
                found[step] = None
                pending += reversed(step.inputs)
        return list(found)

    def down_to(self, lowest: "Step") -> "tuple[Step, ...]":
        """Return the steps from this one down to that one, both included."""
        return tuple(step for step in self.subtree() if lowest in step.subtree())

    def fed_by(self, *through: str) -> "Step":
        """Return the first step under this one that is neither trivial nor one of these; itself if it has no input."""
        return self.inputs[0].below(*through) if self.inputs else self

    def below(self, *through: str) -> "Step":
        """Return the first step from this one down that is neither trivial nor one of these."""
        step = self
        while step.name in (*TRIVIAL, *through) and step.inputs:
            step = step.inputs[0]
        return step

    def above(self, *through: str) -> "Step | None":
        """Return the first step over this one that is neither trivial nor one of these."""
        return next((step for step in self.ancestors() if step.name not in (*TRIVIAL, *through)), None)

    def ancestors(self) -> "Iterator[Step]":
        step = self
        while step.parents:
            yield (step := step.parents[0])

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(step.operator.table for step in self.subtree() if step.operator.table))


class TimedQuery:
    def __init__(self, query: Query, jobs: Sequence[Job] = (), runs: Sequence[StageRun] = ()) -> None:
        self.query, self.jobs, self.runs = query, jobs, runs
        first = min((job.started_at for job in jobs if job.started_at), default=0)
        last = max((job.ended_at or first for job in jobs), default=0)
        self.started_at, self.ended_at = min(query.started_at or first, first), max(query.ended_at or last, last)
        self.seconds = (self.ended_at - self.started_at) / 1000
        self.job_seconds = seconds_in_jobs(jobs, self.ended_at)
        self.planning_seconds = (first - self.started_at) / 1000  # listing files included
        self.ending_seconds = (self.ended_at - last) / 1000  # collecting, or committing a write

    @cached_property
    def steps(self) -> list[Step]:
        steps = [Step(operator, at, self) for at, operator in enumerate(self.query.plan)]
        for step in steps:
            step.inputs = [steps[at] for at in step.operator.inputs]
            for child in step.inputs:
                child.parents.append(step)
        for step in reversed(steps):
            passed = step.rows_in if any(each.rows is not None for each in step.inputs) else None
            step.rows = step.operator.metrics.get("rows", None if step.name in (*_LIMITS, *AGGREGATES) else passed)
        by_stage: defaultdict[int, list[Step]] = defaultdict(list)
        for step in steps:
            for stage_id in step.operator.stages:
                by_stage[stage_id].append(step)
        for run in self.runs:
            _divide(run, by_stage[run.stage.id])
        # The driver builds a broadcast between two jobs.
        between = max(self.seconds - self.job_seconds - self.planning_seconds - self.ending_seconds, 0)
        for step in steps:
            if step.name == "BroadcastExchange":
                step.seconds += (seconds := min(step.metric("driver_ms") / 1000, between))
                between -= seconds
        return steps

    def named(self, *names: str) -> list[Step]:
        return [step for step in self.steps if step.name in names]


def time_queries(workload: Workload, runs: Sequence[StageRun]) -> list[TimedQuery]:
    jobs: defaultdict[int | None, list[Job]] = defaultdict(list)
    for job in workload.jobs:
        jobs[job.query_id].append(job)
    own_runs: defaultdict[int | None, list[StageRun]] = defaultdict(list)
    for run in runs:
        own_runs[run.query.id if run.query else None].append(run)
    return [TimedQuery(query, jobs[query.id], own_runs[query.id]) for query in workload.queries if jobs[query.id]]


def _divide(run: StageRun, steps: Sequence[Step]) -> None:
    # A stage that reads a cache lists the operators that filled it, though they did not run.
    if run.stage.cached_by is not None:
        cached = {below for step in steps if step.name == "InMemoryTableScan" for below in step.subtree()[1:]}
        steps = [step for step in steps if step not in cached]
    run_ms = max(run.stage.totals.run_ms, 1)
    shares = {step: step.metric("task_ms") / len(step.operator.stages) / run_ms for step in steps}
    in_python = [step for step in steps if is_python(step.name)]
    for step in in_python:
        shares[step] = run.unmeasured_share / len(in_python)
    measured = max(sum(shares.values()), 1)
    weights = {
        step: _weight(step, run)
        for step in steps
        if step not in in_python and not (step.operator.is_scan and shares[step])
    }
    left = 1 - sum(shares.values()) / measured
    # Time that ordinary operators cannot account for belongs to those whose cost for a row has no bound.
    excess = min(left * run_ms, run.stage.totals.cpu_ms + run.stage.totals.gc_ms or run_ms) / _WEIGHT_MS - 2 * sum(
        weights.values()
    )
    if excess > 0 and (open_ended := [step for step in weights if _has_no_bound(step.operator)]):
        rows = sum(step.rows_in + 1 for step in open_ended)
        weights |= {step: weights[step] + excess * (step.rows_in + 1) / rows for step in open_ended}
    if not (total := sum(weights.values())):
        main = [step for step in steps if step.name not in TRIVIAL] or steps
        weights, total = dict.fromkeys(main[:1], 1.0), 1
    for step in steps:
        guessed = left * weights.get(step, 0) / total
        step.seconds += run.own_seconds * (shares[step] / measured + guessed)
        step.is_estimate |= step in in_python or (guessed > shares[step] and weights.get(step, 0) < 0.95 * total)


def _weight(step: Step, run: StageRun) -> float:
    operator, rows = step.operator, step.rows or 0
    if step.name == "InMemoryTableScan" and step.rows_in and run.stage.id == operator.stages[0]:
        return _CACHING_WEIGHT * step.rows_in
    if step.name in JOINS[3:]:
        return _PAIR_WEIGHT * pairs(step) + rows
    if operator.is_scan:
        if step.name not in ("Scan csv", "Scan json", "Scan JDBCRelation"):
            return rows * max(len(operator.columns), 1)
        # Text is parsed whole, and the rows that a filter drops meanwhile are not counted.
        parsed_bytes = min(step.metric("bytes"), run.stage.totals.input_bytes)
        return max(rows * _TEXT_COLUMN_WEIGHT * max(len(operator.columns), 8), parsed_bytes * _TEXT_BYTE_WEIGHT)
    if "written_files" in operator.metrics:
        return _WRITE_WEIGHT * rows + 1e6 * step.metric("written_files")
    if step.name.startswith(_TABLE_WRITES):
        rows = step.rows_in or next((each.rows for each in step.subtree() if each.rows), 0)  # a limit counts none
        return _WRITE_WEIGHT * rows * max(1, *(len(each.operator.columns) / 10 for each in step.subtree()))
    going_in, coming_out = _WEIGHTS.get(step.name, (1, 0))
    work = 1 + len(operator.functions) * (1 if step.name in AGGREGATES else 3) + operator.condition_chars / 50
    return (
        going_in * step.rows_in * (work if step.name in ("Project", "Filter", *AGGREGATES) else 1) + coming_out * rows
    )


def dear_functions(operator: Operator) -> list[str]:
    is_row_by_row = operator.name in ("Project", "Filter", "Generate", *AGGREGATES)
    return [name for name in operator.functions if is_row_by_row and name.startswith(DEAR_FUNCTIONS)]


def _has_no_bound(operator: Operator) -> bool:
    is_framed = operator.name == "Window" and operator.mode
    return bool(is_framed or dear_functions(operator) or (operator.name in JOINS and operator.columns))


def pairs(step: Step) -> int:
    """Return how many pairs of rows a join without keys compares."""
    left, right = (each.rows or 0 for each in (*step.inputs, step, step)[:2])
    if step.name != "CartesianProduct" or not (run := step.main_run):
        return left * right
    if step.rows is not None and not step.operator.columns:
        return step.rows
    # There is a task for each pair of partitions, and a side that is computed in it counts its rows again.
    counters = (
        next((each for each in side.subtree() if "rows" in each.operator.metrics), side) for side in step.inputs
    )
    again = sum(run in each.runs for each in counters)
    return max(round(left * right / math.sqrt(run.stage.tasks) ** again), step.rows or 0)
