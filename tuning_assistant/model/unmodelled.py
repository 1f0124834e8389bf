"""The changes that may well alter the run time, in a way that the replay does not follow."""

import re
from collections.abc import Iterable
from dataclasses import replace

from tuning_assistant.model.work import CAVEAT, Runtime
from tuning_assistant.snapshot.notes import note
from tuning_assistant.snapshot.workload import Workload
from tuning_assistant.spark.catalog import ADAPTIVE, ADAPTIVE_BROADCAST_LIMIT, BROADCAST_LIMIT, CURRENT_KEYS, SETTINGS

_UNFOLLOWED = ("spark.locality.wait", "spark.speculation")
_UNTIMED = re.compile(r"(spark\.)?kyuubi\.|spark\.(app|ui|eventLog|yarn)\.|spark\.driver\.maxResultSize")
_UNKNOWN = 1.5  # how far the range reaches beyond its own, for a change that is not predicted


def not_predicted(keys: Iterable[str], workload: Workload) -> tuple[str, ...]:
    # Where a query's result is empty, AQE replaces its whole plan by an empty table, and the joins that ran are lost.
    operators = [each for query in workload.queries for each in query.plan]
    has_plans = any(not each.inputs and each.name != "LocalTableScan" for each in operators)
    unfollowed: tuple[str, ...] = (
        _UNFOLLOWED if has_plans else (*_UNFOLLOWED, BROADCAST_LIMIT, ADAPTIVE_BROADCAST_LIMIT)
    )
    if any(each.metrics.get("split_partitions") for each in operators):  # a hot key would be one task again
        unfollowed = (*unfollowed, ADAPTIVE)
    hidden = {each for query in workload.queries if query.hides_its_plan for each in query.plan[0].stages}
    hidden_ms = sum(stage.totals.run_ms for stage in workload.stages if stage.id in hidden)
    if 2 * hidden_ms > sum(stage.totals.run_ms for stage in workload.stages):
        unfollowed = (*unfollowed, *(key for key in SETTINGS if key.startswith("spark.sql.")))
    return tuple(
        key for key in keys if key in unfollowed or not (key in SETTINGS or key in CURRENT_KEYS or _UNTIMED.match(key))
    )


def in_doubt(runtime: Runtime, keys: tuple[str, ...]) -> Runtime:
    """Widen the range, and say why, if any of the changed keys are not predicted."""
    if not keys:
        return runtime
    told = (*runtime.assumptions, note("not-predicted", about=CAVEAT, keys=keys))
    return replace(runtime, low=runtime.low / _UNKNOWN, high=runtime.high * _UNKNOWN, assumptions=told)
