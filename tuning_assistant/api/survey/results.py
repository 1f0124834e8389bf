"""A Survey, and the answer to its what-if."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

from tuning_assistant.advice.survey.period import Period
from tuning_assistant.advice.survey.replays import TOLERANCE, Replay, Replays
from tuning_assistant.api.json import as_json, attributes_json, records
from tuning_assistant.api.tuner import Tuner
from tuning_assistant.errors import TuningError
from tuning_assistant.export import survey_tables as tables
from tuning_assistant.render import survey as words
from tuning_assistant.render.html import fill
from tuning_assistant.sources.io.files import PathLike
from tuning_assistant.store.writing import write_file

if TYPE_CHECKING:
    import pandas

    from tuning_assistant.notebook.survey_dashboard import SurveyDashboard

Skipped = list[tuple[str, str]]  # each is a source and the reason
_REPORTED = 50  # jobs, and files that were skipped
_SIDES = ("wait_before", "wait_after", "seconds_before", "seconds_after")


def _frame(rows: Sequence[tables.Row], columns: Sequence[str]) -> "pandas.DataFrame":
    import pandas

    numbers = [name for name in columns if name.endswith(("usd", "share", "trend", "seconds"))]
    return pandas.DataFrame(list(rows), columns=list(columns)).astype(dict.fromkeys(numbers, float))


class QueuePlan:
    """What a change would have done to every application of the period.

    >>> plan = survey.what_if(workers=8)
    >>> plan.utilization_after, plan.losers
    """

    def __init__(self, period: Period, replay: Replay) -> None:
        self._period, self._replay = period, replay
        self.workers = replay.after.workers
        self.utilization_before, self.utilization_after = replay.before.utilization, replay.after.utilization
        self.usd_before, self.usd_after = replay.before.usd, replay.after.usd  # of all the workers; None with no price
        self.losers = [job.name for job in replay.losers]  # the worst hit first, those of other queues included
        self.sentence = " ".join(words.replay_sentences(replay))

    @property
    def applications(self) -> "pandas.DataFrame":
        """Each one's wait for its first executor and its whole time. Infinity stands for one that could not run."""
        return _frame(*self._applications())

    @property
    def jobs(self) -> "pandas.DataFrame":
        """The means of the same for each job, the worst hit first."""
        rows = [(job.name, job.runs, *job.wait, *job.seconds) for job in self._replay.jobs]
        return _frame(rows, ["job", "runs", *_SIDES])

    def _applications(self) -> tuple[list[tables.Row], list[str]]:
        return tables.replayed_applications(self._period, self._replay), ["app_id", "job", *_SIDES]

    def to_dict(self) -> dict[str, Any]:
        return attributes_json(self, applications=records(*self._applications()))

    def __repr__(self) -> str:
        return self.sentence

    def _parts(self) -> dict[str, Any]:
        return {"replay": words.replay_sentences(self._replay), "replay_rows": words.replay_rows(self._replay)}

    def _repr_html_(self) -> str:
        return fill("survey", **self._parts())


class Survey:
    """
    >>> survey = ta.survey("gs://bucket/spark-job-history", resource_manager="http://master:8088", since="7d")
    >>> survey.jobs.head(10)
    >>> survey.what_if(workers=8)
    """

    def __init__(self, period: Period, skipped: Skipped) -> None:
        self._period, self._replays, self._skipped = period, Replays(period), skipped
        # These say what the sources lack or have forgotten.
        self.notes = tuple(words.notices(period, self._replays, len(skipped)))

    @property
    def applications(self) -> "pandas.DataFrame":
        return _frame(*self._rows("applications"))

    @property
    def jobs(self) -> "pandas.DataFrame":
        """One row for each recurring job, in the order in which to fix them."""
        return _frame(*self._rows("jobs"))

    @property
    def findings(self) -> "pandas.DataFrame":
        return _frame(*self._rows("findings"))

    @property
    def skipped(self) -> "pandas.DataFrame":
        return _frame(*self._rows("skipped"))

    def _rows(self, name: str) -> tuple[list[tables.Row], list[str]]:
        if name not in tables.COLUMNS:
            raise TuningError(f"There is no table {name!r:.40}. Choose from: {', '.join(tables.COLUMNS)}.")
        rows = self._skipped if name == "skipped" else tables.ROWS[name](self._period)
        return list(rows), tables.COLUMNS[name].split()

    def csv(self, table: str = "applications") -> str:
        """Return a table as text that is safe to open in a spreadsheet."""
        rows, columns = self._rows(table)
        return tables.as_csv(columns, rows)

    def to_dict(self) -> dict[str, Any]:
        listed = {name: records(*self._rows(name)) for name in tables.COLUMNS}
        return as_json(listed | {"headline": words.headline(self._period, self._replays), "notes": self.notes})

    def what_if(
        self,
        *,
        workers: int | None = None,
        yarn: Mapping[str, object] | None = None,
        changes: Mapping[str, object] | None = None,
    ) -> QueuePlan:
        """Play the period again on other workers, under other YARN settings, or with other Spark settings.

        `changes` holds settings for every job, or jobs' names with the settings for each.
        """
        return QueuePlan(self._period, self._replays.what_if(workers, yarn or {}, changes or {}))

    @property
    def fixes(self) -> dict[str, dict[str, str]]:
        """Each job's safe settings, as `what_if(changes=...)` takes them."""
        return {job.name: dict(job.settings) for job in self._period.jobs if job.settings}

    def fewest_workers(
        self,
        within: float = TOLERANCE,
        *,
        yarn: Mapping[str, object] | None = None,
        changes: Mapping[str, object] | None = None,
    ) -> int | None:
        """Return the fewest workers that slow no job by more than this share, or None if today's are too few."""
        if not isinstance(within, Real) or not 0 <= within < 10:
            raise TuningError(f"within={within!r:.40} needs a share, such as 0.1 for 10%.")
        return self._replays.fewest_workers(yarn or {}, changes or {}, within)

    def open(self, app_id: str) -> Tuner:
        """Read one application's log again, in full."""
        app = next((app for app in self._period.apps if app.id == app_id), None)
        if app is None or not app.digest.source:
            raise TuningError(f"The survey has no log of {app_id!r:.60}.")
        return Tuner(self._period.snapshot_of(app))

    def chart(self) -> Any:
        """Return the queue over time, as an Altair chart."""
        from tuning_assistant.render import run_charts

        return run_charts.queue(words.chart_rows(self._period), "Cores" if self._period.in_cores else "GiB", 820)

    def dashboard(self) -> "SurveyDashboard":
        from tuning_assistant.notebook.survey_dashboard import SurveyDashboard

        return SurveyDashboard(self)

    def report(self, path: PathLike, plan: QueuePlan | None = None) -> None:
        """Write one self-contained HTML page, with a replay if one is given."""
        if plan is not None and not isinstance(plan, QueuePlan):
            raise TuningError("report() takes what survey.what_if returns.")
        skipped = [(source.rstrip("/").rpartition("/")[2], reason) for source, reason in self._skipped[:_REPORTED]]
        spare = words.spare_workers(*counts) if (counts := self._replays.spare_workers) else None
        body = self._html(_REPORTED, skipped=skipped, spare=spare, **(plan._parts() if plan else {}))
        write_file(path, fill("survey_report", body=body))

    def _html(self, jobs: int, **more: Any) -> str:
        from tuning_assistant.render.run_charts import as_svg

        period = self._period
        return fill(
            "survey",
            lines=words.headline(period, self._replays),
            about=words.about(period),
            notices=self.notes,
            chart=as_svg(self.chart()) if period.apps else "",
            rows=words.job_rows(period, jobs),
            job_count=len(period.jobs),
            **more,
        )

    def __repr__(self) -> str:
        return words.as_text(self._period, self._replays, len(self._skipped))

    def _repr_html_(self) -> str:
        return self._html(words.JOBS_SHOWN)
