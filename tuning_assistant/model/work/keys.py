"""What a stage's tasks tell about the keys of the shuffle that they read, which no metric counts."""

import math

from tuning_assistant.model.work.shuffles import Flow
from tuning_assistant.model.work.splits import ShuffleRule
from tuning_assistant.snapshot.workload import MEDIAN, Stage, Task, takes_whole_groups

_OVER_TARGET = 1.6
_ROUNDED_SIZES = 1.25  # AQE goes by MapStatus, which may understate a block by a tenth
_MANY_TOP_ROWS = 10**5  # Spark keeps at most the top 1,000 rows of each key, so these are of a hundred keys or more
_HOT_RATIO, _HOT_RATIO_MERGED = 2.5, 1.5  # to the typical task's bytes


def gathered_by(flow: Flow) -> tuple[str, ...]:
    """Return the keys of a window or of a function of whole groups. They are often few."""
    kept = (each.metrics.get("rows", 0) for each in flow.operators if each.name == "WindowGroupLimit")
    if min(kept, default=0) > _MANY_TOP_ROWS:
        return ()
    name = "Sort" if any(takes_whole_groups(each.name) for each in flow.operators) else "Window"
    return next((each.keys for each in flow.operators if each.name == name and each.keys), ())


def has_few_keys(stage: Stage, flow: Flow, rule: ShuffleRule) -> bool:
    """Whether AQE left far fewer tasks than it aims at, each far larger. The other partitions were then empty."""
    if not rule.coalesces or sum(each.rows for each in flow.reads) > 1.5 * stage.totals.shuffle_read_records:
        return False  # a show() reads only the first partitions
    expected, size = rule.tasks(stage.totals.shuffle_read_bytes)[0], stage.totals.shuffle_read_bytes
    usual_bytes = stage.spread.read_bytes[MEDIAN] if stage.spread else size / stage.tasks
    # AQE merges nothing past its target, so a task that is clearly larger holds one partition.
    if stage.spread and stage.spread.read_bytes[0] > _OVER_TARGET * size / expected and 4 * expected < rule.partitions:
        return True
    return 2 * stage.tasks < expected and usual_bytes > 2 * size / expected


def hot_tasks(stage: Stage, rule: ShuffleRule) -> dict[Task, float]:
    """Return the tasks whose bytes show a hot key, and its share of each.

    Times do not show one where AQE has merged the other partitions, or where there is only one other.
    """
    size = stage.totals.shuffle_read_bytes
    if not stage.spread or not size or stage.totals.input_bytes or stage.completed_tasks != stage.tasks:
        return {}
    usual_bytes, most_bytes = (stage.spread.read_bytes[at] for at in (stage.middle, -1))
    least = _HOT_RATIO * usual_bytes if stage.tasks == 2 else math.inf
    if rule.coalesces:
        merged_bytes = _ROUNDED_SIZES * rule.target_bytes(size) + rule.min_bytes
        partition_bytes = (size - most_bytes) / max(rule.partitions - 1, 1)
        least = max(merged_bytes, _HOT_RATIO_MERGED * usual_bytes, _HOT_RATIO * partition_bytes)
    hot = [task for task in stage.slowest if task.read_bytes > least]
    other_bytes = max(size - sum(task.read_bytes for task in hot), 0) / max(rule.partitions - len(hot), 1)
    return {task: max(1 - other_bytes / task.read_bytes, 0) for task in hot}
