"""The rows that each stage's tasks hold, and how many of them would be written to disk under a plan."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tuning_assistant.model.work.joins import POINTER_BYTES, first_inputs, size_of
from tuning_assistant.model.work.shuffles import Flow
from tuning_assistant.model.work.stages.planner import StagePlanner
from tuning_assistant.model.work.stages.plans import StagePlan
from tuning_assistant.snapshot.plans import Operator
from tuning_assistant.snapshot.workload import MEDIAN, Query, Stage
from tuning_assistant.units import MIB

_HOT_RATIO = 3  # of the hungriest task to the median: more partitions will not divide it
_BESIDE_PAGES_MB = 1
_HOLDING = ("Sort", "HashAggregate", "ObjectHashAggregate", "ShuffledHashJoin")
_HELD_ROW_BYTES, _UNPACKED = 48, 4  # the least that a sorted row takes, and how much shuffled bytes swell
_GROWING = 1.25  # an array that doubles needs room for both its sizes
_MOST_PAGES = 3  # that one operator may take beside its rows
_WIDER = 1.5  # than the plan tells, since it lacks the sizes of computed rows
_OBJECT_GROUPS = 128  # past which ObjectHashAggregate sorts all its rows
_SPILLED_BY, _FITTED_BY = 1.2, 0.95  # of its room: the least that a task took if it spilled, and the most if not
_SECONDS_PER_MB = 0.0045  # to write it and to merge it back


class Room(NamedTuple):
    pool_mb: float  # an executor's execution memory
    executors: int
    slots: int  # of each

    def each_mb(self, tasks: float) -> float:
        """ExecutionMemoryPool divides among the tasks that are running, which may be fewer than the slots."""
        return self.pool_mb / min(self.slots, math.ceil(tasks / self.executors))


class Held(NamedTuple):
    """What the largest task of a stage held, with what it spilled."""

    at: int
    peak_mb: float  # as Spark measured it, with whole pages and broadcast tables, and without a hot key
    rows_mb: float  # the part that follows its rows
    hot_mb: float  # a hot key's excess, which more partitions do not divide


class Outlook(NamedTuple):
    at: int
    need_mb: float
    room_mb: float
    spills: bool
    more_seconds: float  # of all its tasks, than spilling took in the run that was seen


class Spills:
    def __init__(self, planner: StagePlanner, had: Room, page_mb: float) -> None:
        """Each operator that holds rows takes a whole page, however few they are."""
        self._stages, self._had = planner.stages, had
        stages = zip(planner.stages, planner.queries, planner.costs.flows, map(bool, planner.hot_tasks), strict=True)
        self.held = [each for at, own in enumerate(stages) if (each := _held(at, *own, page_mb))]

    def under(self, plans: Sequence[StagePlan], room: Room) -> Iterator[Outlook]:
        for held in self.held:
            plan, stage = plans[held.at], self._stages[held.at]
            tasks, had_mb = holding_tasks(plan), max(self._had.each_mb(stage.tasks), 1)
            (each_mb, hot_mb), room_mb = sizes_mb(held, plan), room.each_mb(tasks)
            was = _GROWING * max(held.rows_mb + held.hot_mb, 0.001) / had_mb
            will = _GROWING * (each_mb + hot_mb) / max(room_mb, 1)
            # Whatever a task held without spilling did fit, and whatever it spilled did not.
            anchor = max(_SPILLED_BY / was, 1) if has_spilled(stage) else min(_FITTED_BY / was, 1)
            over = will * anchor
            will_mb = _spilled_mb(each_mb, hot_mb, tasks, over)
            was_mb = _spilled_mb(held.rows_mb, held.hot_mb, stage.tasks, max(was, _SPILLED_BY))
            seen_mb = stage.totals.memory_spill_bytes / MIB
            more_mb = (will_mb / was_mb - plan.growth) * seen_mb if seen_mb and was_mb else will_mb
            yield Outlook(held.at, over * room_mb, room_mb, will_mb > 0, more_mb * _SECONDS_PER_MB * (abs(more_mb) > 1))


def has_spilled(stage: Stage) -> bool:
    return bool(stage.totals.memory_spill_bytes or (stage.spread and stage.spread.memory_spill_bytes[-1]))


def holding_tasks(plan: StagePlan) -> float:
    """Return how many tasks share a stage's rows. A join that is no longer broadcast takes them to a new stage."""
    if plan.added and plan.kind == "scan":
        return plan.added_width
    # Rows stream through a broadcast join, so fewer tasks need no more memory than those that sorted them did.
    return max(plan.tasks_with_rows, math.ceil(plan.observed_tasks * plan.growth * plan.sorts_no_more))


def sizes_mb(held: Held, plan: StagePlan) -> tuple[float, float]:
    """Return what a usual task holds under a plan, and what the largest holds beyond that."""
    # Only a shuffle gathers a key's rows. More splits divide a scan's largest task.
    splits = min(plan.observed_tasks / plan.tasks_with_rows, 1) if plan.kind == "scan" else 1
    hot_mb = 0 if plan.sorts_no_more else held.hot_mb * plan.growth * splits
    own_mb, sorted_mb = held.rows_mb * plan.growth * plan.observed_tasks, plan.sorted_bytes / MIB
    if plan.added and plan.kind != "scan":  # which goes on sorting what it reads
        return max(own_mb / holding_tasks(plan), sorted_mb / plan.added_width), hot_mb
    return max(own_mb + sorted_mb, 0) / holding_tasks(plan), hot_mb


def _spilled_mb(each_mb: float, hot_mb: float, tasks: float, over: float) -> float:
    """A sorter writes out all that it holds each time it is full, so a task spills most of its rows or none."""
    if over <= 1:
        return 0.0
    room_mb = (each_mb + hot_mb) / over
    return each_mb + hot_mb - room_mb / 2 + (tasks - 1) * (each_mb - room_mb / 2) * (each_mb > room_mb)


def _held(at: int, stage: Stage, query: Query | None, flow: Flow, has_hot_key: bool, page_mb: float) -> Held | None:
    if not stage.spread:
        return None
    holders = [each for each in flow.operators if each.name in _HOLDING]
    peak, spill = stage.spread.peak_memory_bytes, stage.spread.memory_spill_bytes
    middle, ratio = (stage.middle, 1) if has_hot_key else (MEDIAN, _HOT_RATIO)
    middle_mb, peak_mb = (peak[middle] + spill[middle]) / MIB, (peak[-1] + spill[-1]) / MIB
    pages_mb = page_mb * max(len(holders), 1)
    hot_mb = peak_mb - middle_mb if peak_mb > max(ratio * middle_mb, pages_mb + _BESIDE_PAGES_MB) else 0.0
    peak_mb -= hot_mb
    plan = query.plan if query else ()
    # A show() reads only the first partitions, and a join may pass over those that one side lacks.
    written = sum(each.rows for each in flow.reads)
    share = min(stage.totals.shuffle_read_records / written, 1) if written else 1
    counted = [(each.name, _counted_bytes(plan, each, stage) * share / MIB / stage.tasks) for each in holders]
    # Spark measures none of what an ObjectHashAggregate holds.
    unmeasured_mb = sum(mb for name, mb in counted if name == "ObjectHashAggregate")
    least_mb = sum(mb for _, mb in counted) - unmeasured_mb
    if has_spilled(stage):
        # What was left in memory at the end may be anything up to the peak.
        seen_mb = peak_mb - min(peak[middle] / MIB, peak_mb) / 2
        return Held(at, peak_mb, max(seen_mb, min(least_mb + unmeasured_mb, 2 * peak_mb)), hot_mb)
    if not (peak_mb or hot_mb or unmeasured_mb):
        return None
    sent = (plan[each] for operator in flow.operators for each in operator.inputs)
    sent_mb = sum(each.metrics.get("bytes", 0) for each in sent if each.name == "BroadcastExchange") / MIB
    most_mb = max(_WIDER * least_mb, peak_mb - _MOST_PAGES * pages_mb - sent_mb) if least_mb else _most_mb(stage, flow)
    seen_mb = min(peak_mb - pages_mb - sent_mb, most_mb)
    return Held(at, peak_mb, min(max(seen_mb, least_mb), peak_mb) + unmeasured_mb, hot_mb)


def _counted_bytes(plan: Sequence[Operator], holder: Operator, stage: Stage) -> float:
    """Return what an operator held in all its tasks, going by the plan's counts of rows."""
    if not holder.inputs or holder.name == "ShuffledHashJoin":
        return 0
    rows, size_bytes = size_of(first_inputs(plan, holder.inputs[0]))
    groups = holder.metrics.get("rows", 0)
    if holder.name == "ObjectHashAggregate" and groups <= _OBJECT_GROUPS * stage.tasks:
        return 0
    held = min(groups, rows) if holder.name == "HashAggregate" else rows
    return held * (size_bytes / max(rows, 1) + POINTER_BYTES) / len(holder.stages)


def _most_mb(stage: Stage, flow: Flow) -> float:
    """Return the most that a task could hold, going by what the stage read."""
    totals = stage.totals
    rows = totals.shuffle_read_records or (0 if flow.operators else totals.input_records)
    size_bytes = totals.shuffle_read_bytes or totals.input_bytes * bool(rows)
    return (rows * _HELD_ROW_BYTES + size_bytes * _UNPACKED) / MIB / stage.tasks
