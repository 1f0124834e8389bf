"""A driver whose heap fills while it fetches the tasks' results. It tells only its own log, and fails or hangs."""

import re
from dataclasses import replace

from tuning_assistant.advice.rule import Context, Problem, rule
from tuning_assistant.advice.rules.failures.heap import for_a_result
from tuning_assistant.advice.rules.failures.reported import (
    failure_problem,
    failure_rule,
    feeds_broadcast,
    has_cause,
    reported,
    stages_of,
)
from tuning_assistant.advice.rules.failures.too_large import WRITE_INSTEAD, without_broadcast
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.workload import Stage
from tuning_assistant.spark.messages import HEAP_ERRORS, Failure, Kind
from tuning_assistant.units import MIB, show_mb, show_seconds

FETCHING_SECONDS = 30
STUCK_SECONDS, STUCK_RATIO = 60, 5  # since a stage began, and as a multiple of its finished tasks' time


@failure_rule(
    "result-lost",
    Kind.RESULT_LOST,
    is_cause=False,
    threshold="`TaskResultLost` ends a stage, without a known cause",
    fix="Write the result out, or a heap for all of it",
)
def result_lost(context: Context, errors: list[Failure]) -> Problem | None:
    stages = stages_of(context, errors)
    if has_cause(context, Kind.RESULT_LOST) or (stages and all(stage.status != "failed" for stage in stages)):
        return None
    changes, fix = for_a_result(context)
    title = "The driver could not fetch a task's result, probably because its heap was full"
    evidence = "Its own log then has an OutOfMemoryError. If not, the executor that held the result was lost."
    problem = failure_problem(context, errors, title, evidence, fix, changes, WRITE_INSTEAD)
    if feeds_broadcast(context, errors):
        evidence = f"It was gathering a table for a broadcast join. {evidence}"
        problem = without_broadcast(context, title, evidence, " Or else raise spark.driver.memory.")
    return replace(problem, explains=(("driver-memory", None),))


@rule(
    "driver-stuck",
    topic="Failures",
    reads="An unfinished stage's results and time",
    threshold=(
        "A result has been on its way for 30 s. Or the results fill half of the driver's heap, and the stage has run "
        "for a minute and 5 times its tasks' time"
    ),
    fix="Write the result out, or a heap for all of it",
)
def driver_stuck(context: Context) -> Problem | None:
    """The thread that fetches a task's result dies of a full heap, and Spark then waits for that task for ever."""
    for stage in context.workload.stages:
        if (evidence := _stuck(context, stage)) and not reported(context, *HEAP_ERRORS):
            changes, fix = for_a_result(context)
            return Problem(
                "critical",
                "The driver has probably run out of heap, and the job hangs",
                f"{evidence} If the driver's log has an OutOfMemoryError, it will never end. If not, it is only slow.",
                fix,
                changes,
                example=WRITE_INSTEAD,
                location=context.locate(stage),
                explains=(("gc-pressure", stage.id), ("driver-memory", None)),
            )
    return None


def _stuck(context: Context, stage: Stage) -> str:
    until = context.workload.seen_until or 0
    if stage.fetching_ms > 1000 * FETCHING_SECONDS:
        return f"The driver has been fetching a finished task's result for {show_seconds(stage.fetching_ms / 1000)}."
    if not fills_the_driver(stage, context.snapshot) or stage.completed_tasks + stage.running_tasks < stage.tasks:
        return ""
    seconds = (until - (stage.launched_at or until)) / 1000
    slots = max((run.peak_slots for run in context.stage_runs if run.stage is stage), default=0)
    needed_ms = max(stage.totals.run_ms / max(slots, 1), *stage.durations_ms, 0)
    sent = f"The stage has sent it {show_mb(stage.kept_bytes / MIB)}, and still runs after {show_seconds(seconds)}."
    return sent * (seconds > max(STUCK_SECONDS, STUCK_RATIO * needed_ms / 1000))


def fills_the_driver(stage: Stage, snapshot: Snapshot) -> bool:
    """Whether an unfinished collect has brought half as much as the driver's heap holds, if that is known."""
    key = "spark.driver.memory"
    is_collecting = stage.status == "active" and not re.match(r"(tree)?([Aa]ggregate|[Rr]educe|fold)", stage.name)
    is_known = snapshot.settings.is_set(key) or snapshot.session is not None
    return is_collecting and is_known and stage.kept_bytes >= snapshot.settings.size_mb(key) * MIB / 2
