"""A job that waits for an executor which Spark never asks for."""

from tuning_assistant.advice.rule import Context, Problem, rule
from tuning_assistant.model.demand import BACKLOG, DYNAMIC, MINIMUM
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.workload import Stage
from tuning_assistant.units import counted, show_seconds

STALLED_SECONDS = 15  # past Spark's own delay; YARN hands out a container that it has room for within a few seconds


@rule(
    "forgotten-tasks",
    topic="Failures",
    reads="The last stage, the containers held and the queue's room, after a stage that failed or was cancelled",
    threshold="15 s without a container, although YARN has room",
    fix="`minExecutors` of 1",
)
def forgotten_tasks(context: Context) -> Problem | None:
    """ExecutorAllocationListener counts a task that starts after its stage has ended as one less that waits."""
    snapshot = context.snapshot
    own, stage = snapshot.own_application, unserved_stage(snapshot)
    if own is None or stage is None or own.wants or not context.today.grant.executors:
        return None
    is_after_abort = any(each.status == "failed" and each.launched_at for each in snapshot.work.stages)
    if context.today.held_now[1].memory_mb or not (is_after_abort or snapshot.samples):  # a cell has only its own
        return None
    return Problem(
        "critical",
        "A job waits for an executor, and Spark asks YARN for none",
        f"Stage {stage.id} waited {show_seconds(_waited_seconds(snapshot, stage))} to start "
        f"{counted(stage.tasks, 'task')}, although YARN has room. After a job has failed or been cancelled, dynamic "
        "allocation can count too few waiting tasks for the rest of the session.",
        f"Restart the session with {MINIMUM}=1, which keeps an executor for small jobs.",
        {MINIMUM: "1"},
        location=context.locate(stage),
    )


def unserved_stage(snapshot: Snapshot) -> Stage | None:
    """Return the last stage, if it has waited long in a session that has let all its executors go."""
    settings, work = snapshot.settings, snapshot.work
    if snapshot.has_ended or work.alive or not work.stages or not settings.flag(DYNAMIC) or settings.integer(MINIMUM):
        return None
    stage = max(work.stages, key=lambda each: each.submitted_at or 0)
    is_long = _waited_seconds(snapshot, stage) > settings.seconds(BACKLOG[0]) + STALLED_SECONDS
    return stage if is_long and not stage.launched_at else None


def _waited_seconds(snapshot: Snapshot, stage: Stage) -> float:
    """Only until the cluster was read, since a request may have been made after that."""
    until = min(stage.ended_at or snapshot.work.seen_until or 0, 1000 * (snapshot.taken_at or 0))
    return (until - (stage.submitted_at or until)) / 1000
