"""What a kernel shows under each cell, and remembers between magics."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import ipywidgets
from IPython.display import DisplayHandle, display
from msgspec.structs import replace

from tuning_assistant.advice.difference import Difference
from tuning_assistant.advice.history import causes, last_finished, same_work
from tuning_assistant.advice.running import Follower
from tuning_assistant.advice.summary import summarise
from tuning_assistant.analysis.same_work import code_checksum
from tuning_assistant.api.comparison import Comparison
from tuning_assistant.api.tuner import Tuner, attached
from tuning_assistant.errors import TuningError
from tuning_assistant.export import format_named
from tuning_assistant.export.contents import fenced
from tuning_assistant.model.prediction import Predictor
from tuning_assistant.notebook.baselines import Baselines
from tuning_assistant.notebook.cell_profile import CellProfile
from tuning_assistant.notebook.dashboard.widget import Dashboard, latest_dashboard
from tuning_assistant.render.history import against
from tuning_assistant.render.live import running_cell
from tuning_assistant.render.notes import sentence
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.summary import RunSummary
from tuning_assistant.sources.session.reader import Where, active_session
from tuning_assistant.store import history

_RUNS_RECALLED = 30
# This lifts a failed cell's dashboard or findings above Spark's log, whose traces run to many screens.
_FAILED_MARK = {
    "text/html": """<div class="ta-failed-cell" hidden></div><style>
.jp-OutputArea:has(.ta-failed-cell) { display: flex; flex-direction: column; }
.jp-OutputArea:has(.ta-failed-cell) > .jp-OutputArea-child { flex: none; }
.jp-OutputArea:has(.ta-failed-cell) > .jp-OutputArea-child:has(.ta-root, .ta-finding) { order: -1; }
</style>"""
}


class _Recalled(NamedTuple):
    text: str
    tells_of_queue: bool  # which a comparison of two snapshots does not


class Runs:
    def __init__(self, shell: Any) -> None:
        self._shell, self._baselines = shell, Baselines()
        self._dashboards: dict[str | None, Dashboard] = {}  # by the notebook's id of the cell
        self._inserted: dict[str | None, str] = {}  # likewise

    def show(self, tuner: Tuner) -> None:
        cell_id, snapshot = self._cell_id(), tuner._predictor.snapshot
        is_refused = snapshot.source == "session" and tuner._predictor.today_if_accepted is None
        if is_refused and (findings := tuner.diagnose()) and findings[0].severity == "critical":
            display(findings)  # settings with which no session can start have no grant to draw
            return
        dashboard = tuner.dashboard()
        # Running a cell again clears its output, but the widget that was there would live on.
        if earlier := self._dashboards.pop(cell_id, None):
            earlier.close()
        self._dashboards[cell_id] = dashboard
        display(dashboard)
        if snapshot.source == "session" and not snapshot.cell and tuner._predictor.replayer:
            self._baselines.session = tuner._predictor

    @contextlib.contextmanager
    def profiled(self, cell: str, where: Where, folder: str | None) -> Iterator[CellProfile]:
        """Show a cell's progress while it runs, and then how it compares with its last run, and its dashboard.

        `folder` holds the history of a named cell.
        """
        follower, started = Follower(self._baselines.work_of(cell.strip())), time.monotonic()

        def seen(snapshot: Snapshot) -> None:
            watch.value = running_cell(follower.progress(snapshot), time.monotonic() - started)

        profile = CellProfile(self._shell, cell, where, seen)
        watch, place = ipywidgets.HTML(running_cell(None, 0), layout={"width": "100%"}), DisplayHandle()
        view = {"version_major": 2, "version_minor": 0, "model_id": watch.model_id}
        place.display({"application/vnd.jupyter.widget-view+json": view}, raw=True)
        left = _FAILED_MARK
        try:
            yield profile
            left = {}
        finally:  # A failed or interrupted cell is the one most worth a look.
            try:
                snapshot, recalled = profile.snapshot(), None
                if folder:
                    snapshot, recalled = _remembered(snapshot, cell, folder)
                else:
                    snapshot = replace(snapshot, earlier=self._baselines.earlier(cell.strip(), snapshot))
                tuner = attached(snapshot, active_session(), where)._of(snapshot)
                compared = self._baselines.compare(self._cell_id(), cell.strip(), tuner._predictor, folder)
                if recalled and (recalled.tells_of_queue or not isinstance(compared, Difference)):
                    print(recalled.text)
                if isinstance(compared, Difference):
                    display(Comparison(compared))
                elif compared and not recalled:
                    print(sentence(compared))
                self.show(tuner)
            except TuningError as error:  # It must not hide the cell's own error.
                print(f"%%tune: {error}", file=sys.stderr)
            finally:
                place.update(left, raw=True)
                for widget in (watch.layout, watch.style, watch):
                    widget.close()

    def export(self, name: str | None) -> None:
        """Insert the plan as the next cell, unless Run All would only be adding another copy."""
        if (dashboard := latest_dashboard()) is None:
            raise TuningError("There is no dashboard to export from. Run %tune first.")
        if name == "notebook":
            raise TuningError("A notebook does not fit in a cell. Download it from the foot of the dashboard.")
        chosen, cell_id = format_named(dashboard._prediction, name or dashboard._exports.chosen), self._cell_id()
        text = dashboard.plan.export(chosen.name).rstrip("\n")
        if cell_id and (self._inserted.get(cell_id) == text or not dashboard._prediction.changes_anything):
            why = "This was inserted before" if dashboard._prediction.changes_anything else "No slider has been moved"
            print(f"{why}, so no cell was added. The text is:\n\n{text}")
            return
        self._inserted[cell_id], dashboard._edited_at = text, 0
        if not chosen.is_cell:  # it is for a terminal or a file, and Python must not try to run it
            text = "%%markdown\n" + fenced(text, language="")
        self._shell.set_next_input(text)

    def close(self) -> None:
        while self._dashboards:
            self._dashboards.popitem()[1].close()

    def _cell_id(self) -> str | None:
        cell_id: str | None = getattr(self._shell, "parent_header", {}).get("metadata", {}).get("cellId")
        return cell_id


def _remembered(snapshot: Snapshot, cell: str, folder: str) -> tuple[Snapshot, _Recalled | None]:
    """Add a run to its history. Return it with the earlier ones, and how it compares with the last."""
    assert snapshot.cell
    jobless = RunSummary(app_id=snapshot.app_id, started_at=snapshot.cell.started_at, seconds=snapshot.cell.seconds)
    run = summarise(Predictor(snapshot)) or replace(
        jobless, outcome=snapshot.cell.outcome, is_unread=snapshot.workload is None
    )
    run = replace(run, code=code_checksum(cell))
    try:
        earlier = history.recall(folder, _RUNS_RECALLED).runs
        history.add(folder, run)
    except TuningError as error:  # the dashboard is still worth showing
        print(f"%%tune: this run was not kept. {error}", file=sys.stderr)
        return snapshot, None
    before = last_finished(earlier) if run.outcome == "finished" else None
    told = None
    if before:
        is_busier = any(each.kind == "busier-queue" for each in causes(before, run))
        told = _Recalled(against(folder.rpartition("/")[2], before, run), is_busier)
    return replace(snapshot, earlier=same_work(earlier, run)), told
