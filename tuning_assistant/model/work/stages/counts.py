"""How many tasks one stage would have under other rules or on more data."""

import math
from collections import Counter

from tuning_assistant.model.work.keys import gathered_by, has_few_keys
from tuning_assistant.model.work.results import CAVEAT
from tuning_assistant.model.work.shuffles import Flow, folders_shuffled, folders_written
from tuning_assistant.model.work.splits import (
    ROW_GROUP_BYTES,
    Shape,
    ShuffleRule,
    are_alike,
    hashed,
    padded,
    task_count,
)
from tuning_assistant.model.work.stages.causes import Governed
from tuning_assistant.model.work.stages.plans import Rules, StagePlan
from tuning_assistant.snapshot.notes import note
from tuning_assistant.snapshot.workload import MEDIAN, Stage

_GROW_WITH_DATA = ("count-set-by-source", "file-sizes-unknown", "iceberg-source", "hive-source")
_TELLING_FRACTION = 0.25  # of a task
_FEW_KEYS = 32  # a stage with as many tasks has shown that its keys can be divided
_COLLIDING = 4  # partitions for each key, under which keys often share one
_SKIPPED_RATIO = 100


def replanned(one: Governed, flow: Flow, old: Rules, new: Rules, growth: float) -> StagePlan:
    plan, seen = one.unchanged, one.stage.tasks
    shape: Shape = ()
    if one.is_unmerged:
        old, new = (each._replace(shuffle=ShuffleRule(each.shuffle.partitions)) for each in (old, new))
    if plan.kind == "scan" and (new.scan != old.scan or growth != 1):
        counts = [_scaled(seen, layout.tasks(old.scan), layout.tasks(new.scan, growth)) for layout in one.layouts]
        tasks, low, high = counts[0], min(counts), max(counts)
        layout, group_bytes = one.layouts[0], one.row_group_bytes
        likely, filled = layout.shape(new.scan, growth), layout.shape(new.scan, growth, group_bytes)
        is_as_seen = are_alike(likely, layout.shape(old.scan))
        if plan.divisible and not (is_as_seen and are_alike(filled, layout.shape(old.scan, 1, group_bytes))):
            skips = _skips_most_files(one.stage, flow)
            kept = _as_seen(one.stage, tasks) if skips and growth == 1 else ()
            shape = kept if skips else likely
            if task_count(filled) < task_count(likely):
                shape = kept or padded(filled, task_count(likely))
                plan = plan._replace(note=note("whole-row-groups", count=task_count(filled)))
        if plan.divisible and 1.5 * low < tasks and not all(layout.splittable for layout in one.layouts):
            plan = plan._replace(note=note("may-not-split", about=CAVEAT, stage=plan.stage_id, count=low))
    elif plan.kind == "shuffle" and has_few_keys(one.stage, flow, old.shuffle):
        tasks = low = high = min(seen, new.shuffle.partitions) if new.shuffle.coalesces else new.shuffle.partitions
        shape = padded(((seen, 1.0),), tasks) if tasks > seen else ()
        plan = plan._replace(note=note("few-keys", count=seen))
    elif plan.kind == "shuffle" and (new.shuffle != old.shuffle or growth != 1):
        count, low, high = _shuffle_tasks(one.stage, old.shuffle, new.shuffle, growth)
        if old.shuffle.coalesces and not new.shuffle.coalesces:
            count = low = high = new.shuffle.partitions * _shuffles_side_by_side(flow)
        tasks = math.ceil(count)
        size = one.stage.totals.shuffle_read_bytes
        # Two tasks of which one is small may become two equal ones.
        is_evened = abs(new.shuffle.tasks(int(size * growth))[0] - old.shuffle.tasks(size)[0]) > _TELLING_FRACTION
        if (tasks != seen or is_evened) and (old.shuffle.coalesces or new.shuffle.coalesces):
            shape = ((tasks - 1, 1.0), (1, count - tasks + 1))
        if (folders := folders_written(flow) * (seen > 1)) and tasks > folders:  # one task fills any folders
            tasks = low = high = folders if new.shuffle.coalesces else tasks
            shape, plan = padded(((folders, 1.0),), tasks), plan._replace(note=note("few-keys", count=folders))
        elif seen < min(tasks / 1.5, _FEW_KEYS) and not folders and (keys := gathered_by(flow)):
            low = seen if new.shuffle.coalesces else low
            plan = plan._replace(note=note("may-have-few-keys", about=CAVEAT, keys=keys))
    elif plan.follows_checkpoint and new.shuffle.partitions != old.shuffle.partitions:
        return plan._replace(note=note("keeps-state", about=CAVEAT, count=seen))
    elif one.follows_cores and new.parallelism != old.parallelism:
        tasks, low, high = new.parallelism, min(seen, new.parallelism), max(seen, new.parallelism)
    elif growth != 1 and plan.note and _grows_with_data(plan.note.kind, one.stage):
        tasks = max(round(seen * growth), 1)
        low, high = min(seen, tasks), max(seen, tasks)
    else:
        return plan
    keys_seen = seen if plan.has_few_keys and seen <= _FEW_KEYS else 0
    if plan.kind == "shuffle" and (count := folders_shuffled(flow) or keys_seen) > 1:
        partitions = new.shuffle.partitions
        if partitions < min(old.shuffle.partitions, _COLLIDING * count, _FEW_KEYS) and tasks == partitions:
            shape, plan = (
                hashed(count, tasks),
                plan._replace(note=note("keys-may-collide", about=CAVEAT, count=count)),
            )
    partitions = new.shuffle.partitions if plan.kind == "shuffle" and new.shuffle != old.shuffle else 0
    return plan._replace(tasks=tasks, tasks_low=low, tasks_high=high, shape=shape, partitions=partitions)


def _grows_with_data(cause: str, stage: Stage) -> bool:
    if cause == "plan-hidden":  # where a task reads more than a few splits, the code has set their count
        return 0 < stage.totals.input_bytes < stage.tasks * 2 * ROW_GROUP_BYTES["parquet"]
    # BigQuery is not read through a file system, so Spark counts none of its bytes.
    return cause == "bigquery-source" or (cause in _GROW_WITH_DATA and stage.totals.input_bytes > 0)


def _skips_most_files(stage: Stage, flow: Flow) -> bool:
    """Whether a filter let many tasks read only footers, so that the files' sizes say nothing of the work."""
    read = stage.spread.read_bytes if stage.spread else (0,) * (MEDIAN + 1)
    return any(each.pushed for each in flow.operators) and read[MEDIAN - 1] * _SKIPPED_RATIO < read[-1]


def _as_seen(stage: Stage, tasks: int) -> Shape:
    """The rows stay where they were. What a few tasks found may lie in one row group, so more tasks get none of it."""
    is_few = len(stage.durations_ms) == stage.tasks < min(tasks, _FEW_KEYS)
    return padded(tuple((1, float(ms + 1)) for ms in stage.durations_ms), tasks) if is_few else ()


def _scaled(seen: int, old: int, new: int) -> int:
    return max(round(seen * new / old), 1)


def _shuffles_side_by_side(flow: Flow) -> int:
    """A union has the partitions of all its shuffles, whereas a join's two sides share theirs."""
    names = Counter(each.name for each in flow.operators)
    joined = names["SortMergeJoin"] + names["ShuffledHashJoin"]
    return max(sum(each.follows_settings for each in flow.reads) - joined, 1) if names["Union"] else 1


def _shuffle_tasks(stage: Stage, old: ShuffleRule, new: ShuffleRule, growth: float) -> tuple[float, int, int]:
    size = stage.totals.shuffle_read_bytes
    expected, (tasks, low, high) = old.tasks(size)[0], new.tasks(int(size * growth))
    if not old.coalesces:
        if new.coalesces:
            return tasks, low, high
        # A union reads several shuffles, and each round of a show() or take() reads a part of one.
        is_by_keys = stage.tasks == stage.totals.shuffle_read_records < old.partitions
        count = math.ceil(tasks if is_by_keys else tasks * stage.tasks / old.partitions)
        return count, count, count
    if not new.coalesces:
        return tasks, low, high
    # Unequal partitions made the rule miss by some tasks, as they will again.
    missed = stage.tasks - math.ceil(expected)
    anchored = min(max(tasks + missed, tasks * min(stage.tasks / expected, 1) / 2, 1), new.partitions, 2 * tasks)
    anchored = stage.tasks if tasks == expected else anchored
    return anchored, min(low, math.ceil(anchored)), max(high, math.ceil(anchored))
