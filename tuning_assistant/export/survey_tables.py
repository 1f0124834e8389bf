"""A survey's tables, as rows and as CSV."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timezone
from statistics import median
from typing import Any

from tuning_assistant.advice.survey.period import Period
from tuning_assistant.advice.survey.replays import Replay

Row = tuple[Any, ...]
_FORMULA = re.compile(r"(^|[;\t\r\n])(\s*[=+\-@])")  # some spreadsheets split a field at a semicolon or a tab too


def _applications(period: Period) -> Iterable[Row]:
    jobs = {run.id: job.name for job in period.jobs for run in job.runs}
    for app in period.apps:
        own, started = app.summary, datetime.fromtimestamp(app.started_at / 1000, timezone.utc)
        held = (app.core_seconds / 3600, app.mb_seconds / 1024 / 3600, app.idle_share, app.usd(period.price))
        yield (
            app.id,
            own.name,
            own.user,
            own.queue or "default",
            jobs[app.id],
            app.seconds,
            *held,
            started,
            app.wait_seconds,
            own.outcome,
        )


def _jobs(period: Period) -> Iterable[Row]:
    for job in period.jobs:
        runs, (cores, memory), price = job.runs, job.freed, period.price
        held = (sum(run.core_seconds for run in runs) / 3600, sum(run.mb_seconds for run in runs) / 1024 / 3600)
        usd = price and sum(run.usd(price) or 0 for run in runs)
        freed = (cores / 3600, memory / 1024 / 3600, period.freed_usd(job))
        found = [each.id for each, _ in job.findings]
        yield (
            job.name,
            len(runs),
            median(run.seconds for run in runs),
            job.trend,
            *held,
            job.idle_share,
            usd,
            found,
            job.settings,
            *freed,
            job.failed,
        )


def _findings(period: Period) -> Iterable[Row]:
    for app in period.apps:
        for each in app.summary.findings:
            yield app.id, each.id, each.severity, each.title, each.seconds


COLUMNS = {
    "applications": "app_id name user queue job seconds core_hours gib_hours idle_share usd "
    "started wait_seconds outcome",
    "jobs": "job runs seconds trend core_hours gib_hours idle_share usd findings settings "
    "freed_core_hours freed_gib_hours freed_usd failed",
    "findings": "app_id id severity title seconds",
    "skipped": "source reason",
}
ROWS: dict[str, Callable[[Period], Iterable[Row]]] = {
    "applications": _applications,
    "jobs": _jobs,
    "findings": _findings,
}


def replayed_applications(period: Period, replay: Replay) -> list[Row]:
    jobs = {run.id: job.name for job in period.jobs for run in job.runs}
    sides = zip(replay.apps, replay.before.played, replay.after.played, strict=True)
    return [(app.id, jobs[app.id], old.wait, new.wait, old.seconds, new.seconds) for app, old, new in sides]


def as_csv(columns: Sequence[str], rows: Iterable[Row]) -> str:
    """Anyone may name an application, so text that a spreadsheet would run gets an apostrophe in front."""

    def cell(value: Any) -> Any:
        if isinstance(value, dict):
            value = [f"{key}={each}" for key, each in value.items()]
        value = " ".join(value) if isinstance(value, list) else value
        return _FORMULA.sub(r"\1'\2", value) if isinstance(value, str) else value

    text = io.StringIO()
    csv.writer(text).writerows([columns, *(map(cell, row) for row in rows)])
    return text.getvalue()
