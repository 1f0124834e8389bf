"""What is wrong with a cell that is still running."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from tuning_assistant.advice.diagnosis import Found, diagnose
from tuning_assistant.advice.rules import rules_on
from tuning_assistant.advice.rules.failures.stalled import forgotten_tasks, unserved_stage
from tuning_assistant.model.demand import DEFAULT_INSTANCES, DYNAMIC, INSTANCES, MAXIMUM
from tuning_assistant.model.prediction import Prediction, Predictor
from tuning_assistant.model.work.finish import TimeLeft, time_left
from tuning_assistant.snapshot.facts import Sample, Snapshot
from tuning_assistant.snapshot.workload import Stage, Workload
from tuning_assistant.spark.messages.endings import how_it_ended
from tuning_assistant.spark.messages.failure import Kind

WAITING_SECONDS = 4
STRAGGLER_RATIO, STRAGGLER_SECONDS = 3, 5
_FORMER_MOST_FAILURES = "spark.yarn.max.executor.failures"  # before Spark 3.5
_BLAMELESS = (Kind.PREEMPTED, Kind.DECOMMISSIONED, Kind.RELEASED)


@dataclass(frozen=True)
class Progress:
    snapshot: Snapshot
    today: Prediction | None  # what YARN would grant, on the cluster as it was last read
    left: TimeLeft | None
    failures: tuple[Found, ...]
    waiting_tasks: int  # while the application has fewer executors than it asks for
    stragglers: tuple[Stage, ...]


class Follower:
    """Judges one look after another, and repeats the dear parts only when what they read has changed."""

    def __init__(self, earlier: Workload | None = None) -> None:
        self._earlier = earlier
        self._read_at: float | None = None
        self._today: Prediction | None = None
        self._signs: object = None
        self._failures: tuple[Found, ...] = ()

    def progress(self, snapshot: Snapshot) -> Progress:
        snapshot = replace(snapshot, has_ended=True) if _has_given_up(snapshot) else snapshot
        workload = snapshot.work
        slots = (snapshot.samples[-1].held_slots or 0) if snapshot.samples else 0
        if self._read_at != snapshot.taken_at:
            self._read_at, self._today = (
                snapshot.taken_at,
                Predictor(replace(snapshot, workload=None)).today_if_accepted,
            )
        dead = [each.id for each in workload.executors if each.removed_at]
        signs = dead, snapshot.messages, self._today and unserved_stage(snapshot) and snapshot.taken_at
        if signs != self._signs:
            found = diagnose(Predictor(snapshot), rules_on("Failures")).found if any(signs) else ()
            self._signs, self._failures = signs, tuple(each for each in found if each.problem.severity != "info")
        active = [stage for stage in workload.stages if stage.status == "active"]
        until = workload.seen_until or 0
        queued = sum(
            stage.tasks - stage.completed_tasks - stage.running_tasks
            for stage in active
            if until - (stage.submitted_at or until) > 1000 * WAITING_SECONDS
        )
        held = len(workload.alive)
        today = self._today
        is_short = today and today.allocation and (today.demand.target is None or held < today.demand.target)
        is_short = is_short and not any(each.id == forgotten_tasks.id for each in self._failures)
        stragglers = tuple(stage for stage in active if _straggles(stage, until, snapshot.samples))
        left = None if snapshot.has_ended or stragglers else time_left(workload, slots, self._earlier)
        if left and snapshot.samples:  # the stages may have been read a few samples ago
            left = left.after(max(snapshot.samples[-1].at - until / 1000, 0))
        return Progress(
            snapshot,
            today,
            left,
            self._failures,
            max(queued, 0) if is_short and not snapshot.has_ended else 0,
            stragglers,
        )


def _has_given_up(snapshot: Snapshot) -> bool:
    """Whether an unmanaged AM has counted too many failed executors, and so asks for no more.

    YARN leaves such an application running, and its driver cannot learn that the last executors have died.
    """
    settings, workload, samples = snapshot.settings, snapshot.workload, snapshot.samples
    if not (workload and snapshot.cluster and samples and settings.flag("spark.yarn.unmanagedAM.enabled")):
        return False
    most = settings.integer(MAXIMUM) if settings.flag(DYNAMIC) else settings.integer(INSTANCES, DEFAULT_INSTANCES)
    endings = [how_it_ended(each.removed_reason or "") for each in workload.executors if each.removed_at]
    blameless = sum(ending is None or ending.kind in _BLAMELESS for ending in endings)
    given = (settings.text("spark.executor.maxNumFailures") or settings.text(_FORMER_MOST_FAILURES) or "").strip()
    allowed = int(given) if given.isdecimal() else max(3, 2 * most)
    return not samples[-1].application.memory_mb and len(workload.executors) - blameless >= allowed


def _straggles(stage: Stage, until: int, samples: Sequence[Sample]) -> bool:
    began = (stage.launched_at or until) / 1000
    # Dynamic allocation lets the idle executors go meanwhile.
    slots = max((each.held_slots or 0 for each in samples if each.at >= began or each is samples[-1]), default=0)
    left, few = stage.tasks - stage.completed_tasks, min(stage.completed_tasks, max(slots // 4, 1))
    if not 0 < left == stage.running_tasks <= few:
        return False
    mean_seconds = stage.totals.run_ms / 1000 / stage.tasks
    busy_until = max((each.at for each in samples if (each.busy_slots or 0) > few), default=0)
    overdue = until / 1000 - max(began + mean_seconds * stage.completed_tasks / max(slots, 1), busy_until)
    return overdue > max(STRAGGLER_RATIO * mean_seconds * min(stage.completed_tasks / 8, 1), STRAGGLER_SECONDS)
