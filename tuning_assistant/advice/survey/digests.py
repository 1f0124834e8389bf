"""Reduce an application to what a survey keeps of it."""

import contextlib
import re
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from tuning_assistant.advice.recommender.shapes import keeps_its_size
from tuning_assistant.advice.summary import summarise
from tuning_assistant.analysis.actions import was_cancelled, workload_actions
from tuning_assistant.analysis.holdings import Holdings, holdings
from tuning_assistant.errors import SourceError, TuningError
from tuning_assistant.model.containers import master_is, slots_per_executor
from tuning_assistant.model.prediction import Prediction, Predictor
from tuning_assistant.model.work.supply import keeps_executors
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.summary import RunSummary
from tuning_assistant.snapshot.surveyed import Digest, Phase, Span
from tuning_assistant.snapshot.workload import Workload
from tuning_assistant.spark.catalog import CURRENT_KEYS, SETTINGS

_SPANS, _PHASES = 24, 32
_KEPT_SETTINGS = {*SETTINGS, *CURRENT_KEYS, "spark.scheduler.minRegisteredResourcesRatio"}
_HIDING_WORK = (
    "log-lacks-tasks",
    "log-compacted",
    "log-files-missing",
    "log-too-long",
    "log-damaged",
    "log-told-nothing",
)
_NOTEBOOK_CALL = re.compile("ipykernel|<ipython|<stdin>|<console>")


def digest(snapshot: Snapshot, source: str, changes: Mapping[str, str | None] | None = None) -> Digest:
    """With `changes`, its phases are those that the work would have under them."""
    workload = snapshot.workload
    begun_at = workload and (workload.started_at or min((job.started_at or 0 for job in workload.jobs), default=0))
    if workload is None or not begun_at:
        raise SourceError("It does not tell when an application started.")
    predictor, ended_at = Predictor(snapshot), max(workload.seen_until or 0, begun_at)
    if not 0 < begun_at <= ended_at < 2**43:
        raise SourceError("Its times are impossible.")
    summary = summarise(predictor) or _jobless(snapshot)
    is_cut = any(gap.kind == "log-unfinished" for gap in workload.gaps)
    summary = replace(
        summary,
        started_at=begun_at,
        seconds=(ended_at - begun_at) / 1000,
        outcome="unfinished" if is_cut else _unless_cancelled(summary.outcome, workload),
        settings={
            key: value for key, value in summary.settings.items() if key in _KEPT_SETTINGS and "Options" not in key
        },
        findings=summary.findings[:10],
        joins={},
    )
    found = Digest(
        summary=summary,
        source=source,
        spark_version=predictor.settings.version,
        on_emr=predictor.settings.on_emr,
        on_dataproc=snapshot.dataproc_image is not None,
        tags=tuple(filter(None, snapshot.conf.get("spark.yarn.tags", "").split(","))),
        lacks=tuple(gap.kind for gap in workload.gaps if gap.kind in _HIDING_WORK),
        was_retried=any(gap.kind == "log-last-attempt" for gap in workload.gaps),
        is_notebook=any(_NOTEBOOK_CALL.search(stage.name) for stage in workload.stages),
    )
    with contextlib.suppress(TuningError):  # settings that the model refuses leave it as plain load
        found = _with_work(found, predictor.today, predictor.evaluate(changes or {}), workload, ended_at)
    return found


def _unless_cancelled(outcome: str, workload: Workload) -> str:
    """An action that someone stopped is no failure of the application, which may well have gone on."""
    actions, stages = workload_actions(workload), [stage for stage in workload.stages if stage.status == "failed"]
    stopped = {stage.id for stage in stages if was_cancelled(stage)}
    failed = [action[-1] for action in actions if action[-1].status == "failed"]
    is_fault = any(query.failure for query in workload.queries) or len(stopped) < len(stages)
    if outcome != "failed" or is_fault or any(stopped.isdisjoint(job.stage_ids) for job in failed):
        return outcome
    return "finished" if actions[-1][-1].status == "succeeded" else "interrupted"


def _jobless(snapshot: Snapshot) -> RunSummary:
    conf = snapshot.conf
    queue = snapshot.queue or conf.get("spark.yarn.queue")
    return RunSummary(
        app_id=snapshot.app_id, name=conf.get("spark.app.name", ""), user=snapshot.user, queue=queue, settings=conf
    )


def _with_work(found: Digest, today: Prediction, planned: Prediction, workload: Workload, ended_at: int) -> Digest:
    settings, begun_at, executor = today.settings, found.summary.started_at, today.executor.resources
    held = holdings(workload, settings, begun_at, ended_at)
    if local := next((each for each in workload.executors if each.id == "driver"), None):
        held = held._replace(executors=[(begun_at, ended_at)])
        executor = replace(executor, memory_mb=settings.size_mb("spark.driver.memory"), vcores=max(local.cores, 1))
    task_cpus, memory = settings.integer("spark.task.cpus"), today.memory
    may_resize = memory and (memory.ran_out_of_heap or not keeps_its_size(today))
    busy = _busy(workload, begun_at, ended_at) * task_cpus
    steps = _steps(planned, workload, held, ended_at)
    launches = [stage.launched_at for stage in workload.stages if stage.launched_at]
    first_at = min([each.added_at for each in workload.executors] or launches, default=ended_at)
    held_seconds = sum(max(until - since, 0) for since, until in held.executors) / 1000
    return replace(
        found,
        executor=executor,
        am=today.am.resources if today.am and master_is(settings, "yarn") else None,
        executors=0 if local else len(held.executors),
        executor_seconds=held_seconds or float(busy.sum()) / executor.vcores,  # a log may lack the executors' events
        am_seconds=(ended_at - held.am_from) / 1000,
        busy_core_seconds=float(busy.sum()),
        spans=_spans(held, busy / executor.vcores, today, begun_at, ended_at),
        wait_seconds=max(first_at - begun_at, 0) / 1000,
        am_start_seconds=max(held.asked_at - held.am_from, 0) / 1000,
        executor_start_seconds=held.start_ms / 1000,
        phases=_merged(steps, today.observed_slots),
        keeps_executors=keeps_executors(settings, workload.stages),
        caches=any(stage.cached_rdds for stage in workload.stages),
        idle_seconds=sum(max(seconds - 60, 0) for seconds, tasks in steps if not tasks),
        heap_need_mb=memory.heap_need_mb if memory and may_resize else None,
        overhead_need_mb=memory and memory.overhead_need_mb,
        ran_out_of_heap=bool(memory and memory.ran_out_of_heap),
        was_killed=bool(memory and memory.was_killed),
    )


def _spread(spans: Sequence[tuple[float, float, float]], begun_at: int, ended_at: int) -> np.ndarray:
    """Share each (from, until, amount) among equal stretches of the application's life."""
    since, until, amounts = np.array(spans, dtype=float).reshape(-1, 3).T
    edges = np.linspace(begun_at, ended_at, _SPANS + 1)[:, None]
    shares: np.ndarray = np.diff(((edges - since) / np.maximum(until - since, 1)).clip(0, 1) @ amounts)
    return shares


def _busy(workload: Workload, begun_at: int, ended_at: int) -> np.ndarray:
    """Return the seconds for which tasks took a slot, in each stretch."""
    spans = [
        (
            stage.launched_at,
            stage.ended_at or ended_at,
            (sum(stage.durations_ms) or stage.totals.run_ms + stage.totals.deserialize_ms) / 1000,
        )
        for stage in workload.stages
        if stage.launched_at
    ]
    return _spread(spans, begun_at, ended_at)


def _spans(held: Holdings, busy: np.ndarray, today: Prediction, begun_at: int, ended_at: int) -> tuple[Span, ...]:
    seconds = max(ended_at - begun_at, 1) / 1000 / _SPANS
    holding = (
        _spread([(since, until, (until - since) / 1000) for since, until in held.executors], begun_at, ended_at)
        / seconds
    )
    working = np.minimum(busy / seconds, holding)
    target, workload = today.demand.target or 0, today.snapshot.workload
    if today.is_local or workload is None:
        asks = []
    elif today.demand.dynamic:  # a stage wants a slot for each task that is left, which is half of them on average
        each = slots_per_executor(today.settings)
        asks = [
            (stage.submitted_at, stage.ended_at or ended_at, min(stage.tasks / 2 / each, target))
            for stage in workload.stages
            if stage.submitted_at
        ]
    else:  # one whose AM is kept waiting wants its executors too
        asks = [(int(min(held.asked_at, begun_at + held.start_ms)), ended_at, target)]
    asked = _spread(
        [(since, until, count * (until - since) / 1000) for since, until, count in asks], begun_at, ended_at
    )
    wanted = (np.minimum(asked / seconds, target) - holding).clip(min=0)
    rows = np.array([holding, working, wanted]).T.round(2).tolist()
    return tuple(Span(seconds, *row) for row in rows)


def _steps(plan: Prediction, workload: Workload, held: Holdings, ended_at: int) -> list[tuple[float, int]]:
    """Return (seconds, tasks at once), from when Spark stops waiting for its first executors until the end."""
    starts = [job.started_at for job in workload.jobs if job.started_at]
    if plan.replayer is None or not plan.has_work or not starts:
        return [(max(ended_at - held.asked_at, 1) / 1000, 0)]
    arrivals = [each.added_at for each in workload.executors if each.added_at <= min(starts)]
    ready_at = min(max([held.asked_at, *arrivals]), held.asked_at + 30_000)
    tail = ended_at - max(job.ended_at or ended_at for job in workload.jobs)
    steps = [((min(starts) - ready_at) / 1000, 0), *plan.replayer.appetite(plan.settings), (tail / 1000, 0)]
    return [step for step in steps if step[0] > 0]


def _merged(steps: Sequence[tuple[float, int]], slots: int) -> tuple[Phase, ...]:
    """Within each stretch of the run, steps of about one width become one phase. Their order there matters little.

    Those that fitted the run's slots stay apart from wider ones, or fewer slots would seem to cost them nothing.
    """
    total = sum(seconds * max(tasks, 1) for seconds, tasks in steps) or 1.0
    for stretches in (_PHASES, _PHASES // 4, 1):
        sums: dict[tuple[int, int, bool], tuple[float, float, int]] = {}
        done = 0.0
        for seconds, tasks in steps:
            key = int(done / total * stretches), tasks if tasks < 8 else 4 + tasks.bit_length(), tasks <= slots
            length, work, widest = sums.get(key, (0.0, 0.0, 0))
            sums[key] = length + seconds, work + seconds * tasks, max(widest, tasks)
            done += seconds * max(tasks, 1)
        if len(sums) <= _PHASES:
            break
    widths = [(length, work, round(work / length), widest) for length, work, widest in sums.values()]
    return tuple(
        Phase(round(work / tasks if tasks else length, 3), tasks, most) for length, work, tasks, most in widths
    )
