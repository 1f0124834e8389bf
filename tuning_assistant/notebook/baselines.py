"""The earlier run that a `%%tune` cell is compared with."""

from dataclasses import dataclass, replace
from functools import cached_property

from tuning_assistant.advice.difference import Difference, difference, obstacle
from tuning_assistant.advice.history import same_work, warming
from tuning_assistant.advice.summary import summarise
from tuning_assistant.analysis.same_work import code_checksum, is_same_work, same_jobs
from tuning_assistant.model.prediction import Predictor
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.snapshot.summary import RunSummary
from tuning_assistant.snapshot.workload import Workload

_RUNS_KEPT = 30


@dataclass(frozen=True)
class _Run:
    cell_id: str | None
    code: str
    predictor: Predictor
    name: str | None

    @cached_property
    def summary(self) -> RunSummary | None:
        return summarise(self.predictor)


class Baselines:
    def __init__(self) -> None:
        self._runs: list[_Run] = []  # only those that finished
        self._failed: set[str] = set()  # the ids or texts of the cells that failed when they last ran
        self.session: Predictor | None = None  # as `%tune` last saw it

    def work_of(self, code: str) -> Workload | None:
        return next((run.predictor.snapshot.workload for run in reversed(self._runs) if run.code == code), None)

    def earlier(self, code: str, snapshot: Snapshot) -> tuple[RunSummary, ...]:
        """Return this kernel's runs of the same code, for a prediction to learn from."""
        runs = [run.summary for run in self._runs if code_checksum(run.code) == code_checksum(code) and run.summary]
        now = summarise(Predictor(snapshot)) if runs else None
        return same_work(runs, now) if now else ()

    def compare(
        self, cell_id: str | None, code: str, now: Predictor, name: str | None = None
    ) -> Difference | Note | None:
        """Return how this run differs from the last of the same work, or why it is not compared. Remember it."""

        def is_same_cell(run: _Run) -> bool:
            return run.code == code or (cell_id is not None and run.cell_id == cell_id)

        def is_same(run: _Run) -> bool:
            return is_same_work(run.predictor.snapshot, now.snapshot, (run.code, code), in_same_cell=is_same_cell(run))

        earlier = sorted((run for run in self._runs if not name or run.name in (None, name)), key=is_same_cell)[::-1]
        twin, ran_before = next(filter(is_same, earlier), None), any(map(is_same_cell, earlier))
        names = {cell_id or code, code}
        had_failed, self._failed = self._failed & names, self._failed - names
        if why := obstacle(now.snapshot, now.snapshot):
            self._failed |= names if why.kind == "run-failed" and now.snapshot.messages else set()
            return why if twin or ran_before else None
        if not now.today.runtime:
            return None
        if twin and (why := obstacle(twin.predictor.snapshot, now.snapshot)) == note("run-reused", which="later"):
            return why  # and the whole run stays the one to beat
        latest, self._runs = self._runs[-1:], [*self._runs[-_RUNS_KEPT:], _Run(cell_id, code, now, name)]
        if twin:
            is_edited = code_checksum(twin.code) != code_checksum(code)
            found = difference(twin.predictor, now, is_same=True, is_edited=is_edited)
            if _hides_the_change(found):
                self._runs.pop()
            notebook = twin.predictor.snapshot.notebook
            cells = notebook.cells if notebook and twin is not latest[0] else ()
            return replace(found, earlier_cell=cells[-1].label) if cells else found
        if had_failed:
            return note("now-finishes")
        return note("other-work") if ran_before else self._with_session(now)

    def _with_session(self, now: Predictor) -> Difference | None:
        """A first run is compared with the same jobs as `%tune` saw them, if a setting has changed since."""
        whole, part = self.session and self.session.snapshot.workload, now.snapshot.workload
        if self.session is None or not (whole and part and (jobs := same_jobs(whole, part))):
            return None
        before = self.session.only(jobs)
        found = difference(before, now, is_same=True) if before.today.runtime else None
        return found if found and found.changes and not found.obstacle else None


def _hides_the_change(found: Difference) -> bool:
    """A first run after a restart is slow, so the next one is also to be set against the old settings."""
    before, after = found.before, found.after
    told = warming(before.seconds, after.seconds, after.warm_up_seconds - before.warm_up_seconds, is_mere_repeat=False)
    return bool(found.changes) and any(each.kind == "colder" for each in told)
