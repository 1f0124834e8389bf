"""Jobs grouped as the user sees them: one action of an adaptive query runs as several jobs."""

import re
from collections.abc import Iterable

from tuning_assistant.snapshot.workload import Job, Stage, Workload

_CANCELLED = re.compile(r"because SparkContext was shut down|\bcancell?ed\b")


def workload_actions(workload: Workload) -> list[list[Job]]:
    actions: dict[object, list[Job]] = {}
    for job in workload.jobs:
        actions.setdefault(("job", job.id) if job.query_id is None else job.query_id, []).append(job)
    return list(actions.values())


def action_seconds(jobs: list[Job]) -> float:
    return max(max(job.ended_at or 0 for job in jobs) - min(job.started_at or 0 for job in jobs), 0) / 1000


def seconds_in_jobs(jobs: Iterable[Job], until: int) -> float:
    """Return the time in which at least one of the jobs ran. Nothing counts after `until`, in ms since the epoch."""
    return covered_ms((job.started_at, min(job.ended_at or until, until)) for job in jobs if job.started_at) / 1000


def covered_ms(spans: Iterable[tuple[int, int]]) -> int:
    """Return the time that lies in at least one of these starts and ends."""
    total_ms = reached = 0
    for start, end in sorted(spans):
        total_ms += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total_ms


def was_cancelled(stage: Stage) -> bool:
    return stage.status == "failed" and bool(stage.failures and _CANCELLED.search(stage.failures[0][:80]))
