"""The runs that `%%tune NAME` has kept."""

import sys
from datetime import datetime
from typing import Any

import pandas

from tuning_assistant.advice.history import changes, last_finished
from tuning_assistant.api.json import records
from tuning_assistant.render.history import why
from tuning_assistant.render.html import fill
from tuning_assistant.sources.io.files import PathLike, shown_path
from tuning_assistant.store import history as store

_COLUMNS = ("run", "started", "outcome", "seconds", "job_seconds", "input_rows", "input_bytes", "slots", "core_hours")
_ROWS_SHOWN = 20


class History(pandas.DataFrame):
    """A DataFrame that also draws itself. Whatever is derived from it is a plain one."""

    def chart(self) -> Any:
        from tuning_assistant.render import run_charts

        rows = self[["run", "seconds", "outcome", "why"]].itertuples(index=False)
        return run_charts.history(records(rows, ("run", "seconds", "kind", "tip")))

    def _repr_html_(self) -> str | None:
        from tuning_assistant.render.run_charts import as_svg

        if tuple(self.columns) != (*_COLUMNS, "changes", "why", "app_id"):  # the user has changed it in place
            return pandas.DataFrame(self).to_html(max_rows=60)
        runs = self.tail(_ROWS_SHOWN).to_dict("records")
        return fill(
            "history",
            runs=runs,
            total=len(self),
            chart=runs and as_svg(self.chart()),
            name=self.attrs.get("name"),
            folder=self.attrs.get("folder"),
        )


def history(name: str, folder: PathLike | None = None) -> History:
    """Return a row for each run of `%%tune NAME`, with why it took longer than the finished run before it.

    >>> ta.history("nightly")
    >>> ta.history("nightly", folder="gs://bucket/tuning").chart()
    """
    runs, skipped = store.recall(place := store.folder_of(name, folder))
    for file, reason in skipped.items():
        print(f"Left out {file}. {reason}", file=sys.stderr)
    rows, before = [], last_finished(())
    for number, run in enumerate(runs, 1):
        started = datetime.fromtimestamp(run.started_at // 1000)
        sizes = (run.input_rows, run.input_bytes, round(run.slots, 2), run.core_seconds / 3600)
        told = (changes(before, run) if before else {}, why(before, run), run.app_id)
        rows.append((number, started, run.outcome, run.seconds, run.job_seconds, *sizes, *told))
        before = last_finished([before, run] if before else [run])
    table = History(rows, columns=[*_COLUMNS, "changes", "why", "app_id"])
    table.attrs = {"name": name, "folder": shown_path(place), "skipped": skipped}
    return table
