"""The changes that may well alter the run time, in a way that the replay does not follow."""

import re
from collections.abc import Iterable
from dataclasses import replace

from tuning_assistant.model.work import CAVEAT, Runtime
from tuning_assistant.snapshot.notes import note
from tuning_assistant.snapshot.plans import JOINS
from tuning_assistant.snapshot.workload import Workload
from tuning_assistant.spark.catalog import ADAPTIVE, ADAPTIVE_BROADCAST_LIMIT, BROADCAST_LIMIT, CURRENT_KEYS, SETTINGS
from tuning_assistant.spark.spelling import meant

_UNFOLLOWED = ("spark.locality.wait", "spark.speculation")
_UNTIMED = re.compile(r"(spark\.)?kyuubi\.|spark\.(app|ui|eventLog|yarn)\.|spark\.driver\.maxResultSize")
_TO_RDD = ("javaToPython ", "rdd ")
_UNKNOWN = 1.5  # how far the range reaches beyond its own, for a change that is not predicted


def not_predicted(keys: Iterable[str], workload: Workload) -> tuple[str, ...]:
    # Where a query's result is empty, AQE replaces its whole plan by an empty table, and the joins that ran are lost.
    operators = [each for query in workload.queries for each in query.plan]
    has_plans = any(not each.inputs and each.name != "LocalTableScan" for each in operators)
    unfollowed: tuple[str, ...] = (
        _UNFOLLOWED if has_plans else (*_UNFOLLOWED, BROADCAST_LIMIT, ADAPTIVE_BROADCAST_LIMIT)
    )
    # Without AQE, a hot key would be one task again, and a REBALANCE hint would do nothing.
    if any(each.metrics.get("split_partitions") or each.origin.startswith("REBALANCE") for each in operators):
        unfollowed = (*unfollowed, ADAPTIVE)
    if _take_most(workload, _nested_loops(workload)):
        unfollowed = (*unfollowed, BROADCAST_LIMIT, ADAPTIVE_BROADCAST_LIMIT)
    if _take_most(workload, _without_a_plan(workload)):
        unfollowed = (*unfollowed, *(key for key in SETTINGS if key.startswith("spark.sql.")))
    if _take_most(workload, _rdd_reads(workload) | _without_a_plan(workload)):  # the code may give its own counts
        unfollowed = (*unfollowed, "spark.default.parallelism")
    # The replay does not know what it costs to read a cache from disk.
    if any(rdd.disk_bytes for rdd in workload.cached) or _take_most(
        workload, {each.id for each in workload.stages if each.trains}
    ):
        unfollowed = (*unfollowed, "spark.executor.memory", "spark.driver.memory")
    return tuple(
        key
        for key in keys
        if key in unfollowed
        or not (key in SETTINGS or key in CURRENT_KEYS or _UNTIMED.match(key) or meant(key) in SETTINGS)
    )


def _take_most(workload: Workload, stage_ids: set[int]) -> bool:
    own_ms = sum(stage.totals.run_ms for stage in workload.stages if stage.id in stage_ids)
    return 2 * own_ms > sum(stage.totals.run_ms for stage in workload.stages)


def _nested_loops(workload: Workload) -> set[int]:
    """Return the stages of joins without equal keys, whose two methods differ by more than the model knows."""
    return {
        stage_id
        for query in workload.queries
        for each in query.plan
        if each.name in JOINS[3:] and all(query.plan[at].metrics.get("rows") != 1 for at in each.inputs)
        for stage_id in each.stages
    }


def _without_a_plan(workload: Workload) -> set[int]:
    """Return the stages of DataFrames whose plans Spark did not record, as when they are turned into RDDs."""
    hidden = {each for query in workload.queries if query.hides_its_plan for each in query.plan[0].stages}
    if any(stage.name.startswith(_TO_RDD) for stage in workload.stages):
        hidden.update(each for job in workload.jobs if job.query_id is None for each in job.stage_ids)
    return hidden


def _rdd_reads(workload: Workload) -> set[int]:
    outside = {each for job in workload.jobs if job.query_id is None for each in job.stage_ids}
    return outside & {each.id for each in workload.stages if each.totals.input_bytes or each.totals.shuffle_read_bytes}


def in_doubt(runtime: Runtime, keys: tuple[str, ...]) -> Runtime:
    """Widen the range, and say why, if any of the changed keys are not predicted."""
    if not keys:
        return runtime
    told = (*runtime.assumptions, note("not-predicted", about=CAVEAT, keys=keys))
    return replace(runtime, low=runtime.low / _UNKNOWN, high=runtime.high * _UNKNOWN, assumptions=told)
