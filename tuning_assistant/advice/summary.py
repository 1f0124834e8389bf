"""Sum up a run."""

from collections import Counter
from itertools import islice
from statistics import fmean

from tuning_assistant.advice.diagnosis import diagnose
from tuning_assistant.advice.difference import caught, obstacle, ran_with
from tuning_assistant.analysis.actions import seconds_in_jobs
from tuning_assistant.analysis.holdings import holdings
from tuning_assistant.analysis.same_work import fingerprint, kept_rows
from tuning_assistant.model.containers import master_is
from tuning_assistant.model.prediction import Predictor
from tuning_assistant.snapshot.head_start import reads_ready_cache, reuses_shuffle
from tuning_assistant.snapshot.plans import JOINS
from tuning_assistant.snapshot.summary import Noted, RunSummary
from tuning_assistant.snapshot.workload import Workload
from tuning_assistant.spark.catalog import SETTINGS
from tuning_assistant.spark.generated import is_generated
from tuning_assistant.units import cut

_MOST_JOINS = _MOST_TABLES = 20


def summarise(predictor: Predictor) -> RunSummary | None:
    """Return None where no job has run."""
    snapshot, workload = predictor.snapshot, predictor.snapshot.workload
    if workload is None or not workload.jobs:
        return None
    started_at = min(job.started_at or 0 for job in workload.jobs)
    ended_at = max(job.ended_at or workload.seen_until or 0 for job in workload.jobs)
    if snapshot.cell:
        started_at, ended_at = snapshot.cell.started_at, snapshot.cell.ended_at
    elif not workload.is_selection:
        started_at, ended_at = workload.started_at or started_at, workload.seen_until or ended_at
    mb_seconds, core_seconds = _held(predictor, workload, started_at, ended_at)
    found, failure, ran = diagnose(predictor).found, obstacle(snapshot, snapshot), ran_with(predictor)
    outcome = failure.kind.removeprefix("run-") if failure else "finished"
    totals, today = workload.totals, predictor.today_if_accepted
    runtime = today.runtime if today else None
    usage = runtime.observed_usage if runtime else None
    return RunSummary(
        app_id=snapshot.app_id,
        name=snapshot.conf.get("spark.app.name", ""),
        user=snapshot.user,
        queue=snapshot.queue or snapshot.conf.get("spark.yarn.queue"),
        jobs=(workload.jobs[0].id, workload.jobs[-1].id) if workload.is_selection else (),
        started_at=started_at,
        seconds=max(ended_at - started_at, 0) / 1000,
        job_seconds=seconds_in_jobs(workload.jobs, ended_at),
        task_seconds=totals.run_ms / 1000,
        failed_jobs=sum(job.status == "failed" for job in workload.jobs),
        queries=len({job.query_id for job in workload.jobs} - {None}),
        caught=caught(snapshot),
        reads_cache=workload.uses_cache,
        reads_ready_cache=reads_ready_cache(workload),
        kept_rows=kept_rows(workload),
        reuses_shuffle=reuses_shuffle(workload),
        settings={key: cut(value, 200) for key, value in ran.items() if key in SETTINGS or not is_generated(key, ran)},
        input_bytes=totals.input_bytes,
        input_rows=workload.input_rows,
        table_rows=dict(islice(workload.table_rows.items(), _MOST_TABLES)),
        mb_seconds=mb_seconds,
        core_seconds=core_seconds,
        findings=tuple(Noted(each.id, each.problem.severity, each.problem.title, each.seconds) for each in found),
        outcome="finished" if outcome == "unseen" else outcome,
        is_unread=outcome == "unseen",
        slots=usage.slot_seconds_held / usage.seconds if usage and usage.seconds else 0,
        others_share=_others_share(predictor),
        spill_bytes=totals.disk_spill_bytes,
        warm_up_seconds=runtime.warm_up if runtime else 0,
        shape=fingerprint(workload),
        joins=_joins(workload),
    )


def _joins(workload: Workload) -> dict[str, str]:
    joins = (each for query in workload.queries for each in query.plan if each.name in JOINS and each.keys)
    methods, seen = {}, Counter[str]()
    for join in islice(joins, _MOST_JOINS):
        seen[keys := ", ".join(sorted({*join.keys, *join.other_keys}))] += 1
        methods[keys if seen[keys] == 1 else f"{keys} (number {seen[keys]})"] = join.name
    return methods


def _others_share(predictor: Predictor) -> float | None:
    today = predictor.today_if_accepted
    room = today.allocation.queue if today and today.allocation else None
    if not room or not room.maximum.memory_mb or predictor.snapshot.source == "event-log":
        return None
    held = [each.queue.memory_mb - each.application.memory_mb for each in predictor.snapshot.samples]
    return fmean(held or [(room.used_by_others + room.used_by_user).memory_mb]) / room.maximum.memory_mb


def _held(predictor: Predictor, workload: Workload, started_at: int, ended_at: int) -> tuple[float, float]:
    """Return MiB-seconds and core-seconds. YARN's own account covers only a whole application."""
    if (today := predictor.today_if_accepted) is None:
        return 0, 0
    snapshot = predictor.snapshot
    is_whole = not (workload.is_selection or snapshot.cell)

    def seconds(since: float, until: float) -> float:
        return max(until - max(since, 0 if is_whole else started_at), 0) / 1000

    if driver := next((each for each in workload.executors if each.id == "driver" and today.is_local), None):
        length = seconds(started_at, ended_at)
        return length * today.settings.size_mb("spark.driver.memory"), length * driver.cores
    held = holdings(workload, today.settings, workload.started_at or started_at, ended_at)
    executor_seconds = sum(seconds(*span) for span in held.executors)
    am = today.am if master_is(today.settings, "yarn") else None
    am_seconds = seconds(held.am_from, ended_at) if am else 0
    core_seconds = executor_seconds * today.executor.vcores + am_seconds * (am.vcores if am else 0)
    if is_whole and (own := snapshot.own_application) and own.charged.memory_mb:
        counts_vcores = snapshot.cluster and snapshot.cluster.counts_vcores
        return own.charged.memory_mb, own.charged.vcores if counts_vcores else core_seconds
    return executor_seconds * today.grant.container_mb + am_seconds * today.grant.am_mb, core_seconds
