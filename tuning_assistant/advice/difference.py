"""Two runs side by side: what changed, what was predicted, and what happened."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from msgspec.structs import replace

from tuning_assistant.advice.rule import Context
from tuning_assistant.analysis.actions import action_seconds, seconds_in_jobs, workload_actions
from tuning_assistant.analysis.query_times import Step
from tuning_assistant.analysis.same_work import fingerprint, identity, is_rewrite, kept_rows, reads_the_same
from tuning_assistant.errors import SettingError, TuningError
from tuning_assistant.model import work
from tuning_assistant.model.containers import slots_per_executor
from tuning_assistant.model.prediction import Predictor
from tuning_assistant.model.unmodelled import not_predicted
from tuning_assistant.model.work.joins import first_inputs
from tuning_assistant.privacy.secrets import HIDDEN
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.head_start import reads_ready_cache, reuses_shuffle
from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.snapshot.plans import JOINS
from tuning_assistant.snapshot.workload import Query, Workload
from tuning_assistant.spark.catalog import CURRENT_KEYS, SETTINGS
from tuning_assistant.spark.generated import is_generated
from tuning_assistant.spark.settings import Settings

# What the work read, by the first of these that both runs have.
_MEASURES: list[tuple[str, Callable[[Workload], int]]] = [
    ("rows read", lambda workload: workload.input_rows),  # the same rows take more bytes in more files
    ("bytes read", lambda workload: workload.totals.input_bytes),
    ("bytes shuffled", lambda workload: workload.totals.shuffle_write_bytes),
]
_MOST_SLOTS = 0.75
_MORE_KEPT = 1.5  # another way to join alone changes what the filters keep by less
_PER_RUN = ("spark.driver.host", "spark.app.name", "spark.executorEnv.PYTHONPATH", "spark.sql.warehouse.dir")
# JavaModuleOptions, which a log shows before the user's own and a live session's settings leave out.
_SPARKS_OPTIONS = re.compile(
    r"(--add-(opens|modules)|--enable-native-access|--sun-misc|-XX:\+IgnoreUnrecognizedVMOptions"
    r"|-D(java\.net\.preferIPv6Addresses|jdk\.reflect\.useDirectMethodHandle|io\.netty\.))\S* ?"
)


@dataclass(frozen=True)
class Run:
    seconds: float
    slots: int  # at the peak
    task_seconds: float
    data: int | None
    warm_up_seconds: float
    app_id: str | None
    cell_seconds: float | None = None  # the wall time, the driver's own work included
    waiting: float = 0  # of `seconds`, those with no free slot, before it first had most of its slots
    building: float = 0  # of `seconds`, those between jobs that went to broadcasts which the other run did without


@dataclass(frozen=True)
class PlanChange:
    """One operator that does the same thing in both runs."""

    before: Step
    after: Step
    before_seconds: float  # with the shuffles and sorts that serve it
    after_seconds: float

    @property
    def is_more_than_time(self) -> bool:
        return (self.before.name, self.before.rows) != (self.after.name, self.after.rows)


@dataclass(frozen=True)
class Difference:
    before: Run
    after: Run
    changes: dict[str, tuple[str | None, str | None]]  # None: not set
    predicted: work.Runtime | None  # from the first run alone, under the second's settings and on its data
    predicted_slots: int | None
    data_measure: str | None
    obstacle: Note | None = None  # why the two times say nothing of each other
    plan_changes: tuple[PlanChange, ...] = ()  # the largest first
    growth: work.Growth | None = None
    data_note: Note | None = None  # why reading more or less does not mean that the data changed
    is_edited: bool = False  # the code, which no prediction foresees
    other_rows: Note | None = None  # why the two had other work to do, which no prediction foresees either
    earlier_cell: str = ""  # the first run's, such as `In[7]`, where that is not plain

    @property
    def data_ratio(self) -> float | None:
        return self.after.data / self.before.data if self.before.data and self.after.data else None

    @property
    def work_ratio(self) -> float | None:
        """How much longer tasks took for each unit of data."""
        if not self.before.task_seconds:
            return None
        return self.after.task_seconds / self.before.task_seconds / (self.data_ratio or 1)


def changed_settings(before: Predictor, after: Predictor) -> dict[str, tuple[str | None, str | None]]:
    old, new = ran_with(before), ran_with(after)
    keys = [key for key in sorted(old.keys() | new.keys()) if not is_generated(key, old) and not is_generated(key, new)]
    return {key: (old.get(key), new.get(key)) for key in keys if old.get(key) != new.get(key)}


def ran_with(run: Predictor) -> dict[str, str]:
    """Return the settings under which the longest query ran, which `spark.conf.set` may have changed since."""
    longest, conf = _longest(run), run.snapshot.conf | _own_settings(run)
    defaults = Settings({}, run.settings.version)
    options = {
        key: _SPARKS_OPTIONS.sub("", value).strip() for key, value in conf.items() if key.endswith("JavaOptions")
    }
    conf = {key: value for key, value in (conf | options).items() if key not in _PER_RUN and options.get(key) != ""}
    return {key: value for key, value in conf.items() if key not in longest.settings or value != defaults.text(key)}


def _longest(run: Predictor) -> Query:
    queries = run.snapshot.work.queries
    return max(queries, key=lambda query: (query.ended_at or 0) - (query.started_at or 0), default=Query(id=0))


def _own_settings(run: Predictor) -> dict[str, str]:
    return {key: value for key, value in _longest(run).settings.items() if value != run.settings.text(key)}


def obstacle(before: Snapshot, after: Snapshot) -> Note | None:
    for which, snapshot in (("later", after), ("earlier", before)):
        if snapshot.cell and snapshot.cell.outcome != "finished":
            return note(f"run-{snapshot.cell.outcome}", which=which)
        if caught(snapshot):
            continue
        # An adaptive query cancels the jobs that it turns out not to need, so only an action's last job tells.
        for action in workload_actions(snapshot.work):
            if action[-1].status == "failed":
                return note("run-failed", which=which)
            if action[-1].status == "running":
                return note("run-unseen" if snapshot.cell and snapshot.has_ended else "run-unfinished", which=which)
    return unlike(*((caught(each), reuses_shuffle(each.work)) for each in (before, after)))


def unlike(before: tuple[int, bool], after: tuple[int, bool]) -> Note | None:
    """Say which of two finished runs did less, from the actions that failed in each and whether it reused a shuffle."""
    for kind, old, new in zip(("run-caught", "run-reused"), before, after, strict=True):
        if old != new:
            return note(kind, which="later" if new > old else "earlier")
    return None


def caught(snapshot: Snapshot) -> int:
    """Return how many actions failed in a cell that went on, and whose last action succeeded."""
    ends = [action[-1].status for action in workload_actions(snapshot.work)]
    went_on = snapshot.cell and snapshot.cell.outcome == "finished" and ends[-1:] == ["succeeded"]
    return ends.count("failed") if went_on and "running" not in ends else 0


def _plan_changes(before: Predictor, after: Predictor) -> tuple[PlanChange, ...]:
    old, new = _steps(before), _steps(after)
    changes = [
        PlanChange(old[key][0], step, old[key][1], seconds) for key, (step, seconds) in new.items() if key in old
    ]
    least = max(0.5, 0.1 * max(sum(seconds for _, seconds in each.values()) for each in (old, new)))

    def is_told(change: PlanChange) -> bool:
        less, more = sorted((change.before_seconds, change.after_seconds))
        is_other_join = change.before.name != change.after.name and change.after.name in JOINS
        return (more - less >= least and more > 1.5 * less) or (is_other_join and more >= least)

    return tuple(sorted(filter(is_told, changes), key=lambda each: -abs(each.after_seconds - each.before_seconds))[:3])


def _steps(run: Predictor) -> dict[object, tuple[Step, float]]:
    """Return each operator's costliest instance, and the time of them all."""
    found: dict[object, tuple[Step, float]] = {}
    for timed in Context(run).query_by_id.values():
        for step in sorted(timed.steps, key=lambda step: -step.seconds):
            served = next((each for each in (step, *step.ancestors()) if identity(each.operator)), None)
            if served:
                key = identity(served.operator), frozenset(served.tables)
                first, seconds = found.get(key, (served, 0.0))
                # Of two alike steps, such as a grouping and its cube, the later one gives the result's rows.
                is_later = served.timed is first.timed and served.at < first.at
                is_longer = served.timed.seconds > first.timed.seconds
                found[key] = served if is_later or is_longer else first, seconds + step.seconds
    return found


def difference(
    before: Predictor, after: Predictor, *, is_same: bool | None = None, is_edited: bool = False
) -> Difference:
    """The two flags are for a caller that has seen the code, and knows if it did the same work and if it changed."""
    after = _without_earlier(after, before.snapshot)
    first, second = before.snapshot.workload, after.snapshot.workload
    old, new = before.today.runtime, after.today.runtime
    if first is None or second is None or old is None or new is None:
        raise TuningError(
            f"The {'first' if old is None else 'second'} run has no jobs to compare. Run one, then attach."
        )
    name, measure = next(((name, of) for name, of in _MEASURES if of(first) and of(second)), (None, None))

    more_building = _building_seconds(second) - _building_seconds(first)
    more_building *= abs(more_building) > 0.1 * old.observed and _sent(first) != _sent(second)

    def run(snapshot: Snapshot, runtime: work.Runtime, slots: int) -> Run:
        data, task_ms = measure(snapshot.work) if measure else None, snapshot.work.totals.run_ms
        cell_seconds = snapshot.cell.seconds if snapshot.cell else None
        building = max(more_building if runtime is new else -more_building, 0)
        early = takewhile(lambda step: step[1] < _MOST_SLOTS * slots, runtime.observed_usage.steps)
        waiting = sum(seconds for seconds, held, busy in early if busy >= held)
        times = runtime.warm_up, snapshot.app_id, cell_seconds, waiting, building
        return Run(runtime.observed + building, slots, task_ms / 1000, data, *times)

    changes, actual = changed_settings(before, after), run(after.snapshot, new, after.today.observed_slots)
    earlier = run(before.snapshot, old, before.today.observed_slots)
    is_same = reads_the_same(before.snapshot, after.snapshot) if is_same is None else is_same
    if why := obstacle(before.snapshot, after.snapshot) or (None if is_same else note("other-work")):
        return Difference(earlier, actual, changes, None, None, name, why, is_edited=is_edited)
    if why := head_start(reads_ready_cache(first), reads_ready_cache(second)):
        return Difference(earlier, actual, changes, None, None, name, is_edited=is_edited, other_rows=why)
    known = {k: v for k, (_, v) in changes.items() if CURRENT_KEYS.get(k, k) in SETTINGS and HIDDEN not in (v or "")}
    ratio = actual.data / earlier.data if actual.data and earlier.data else 1
    data_note = _why_reads_differ(first, second)
    ratio = 1 if data_note else ratio
    growth = work.Growth.between(first.table_rows, second.table_rows, ratio)
    predicted, slots = _predict(_as_it_ran(before), known, actual.slots, growth)
    if not known and not_predicted(changes, first) and ratio == 1 and earlier.slots == actual.slots:
        predicted = None  # which would only say that those settings change nothing
    back = work.Growth.between(second.table_rows, first.table_rows, 1 / ratio)  # under the later run's names
    told = back._replace(times=1 / back.times)
    plan_changes = _plan_changes(before, after)
    is_edited = is_edited or is_rewrite(first, second)
    kept = None if is_edited or data_note else filtered(kept_rows(first), kept_rows(second), ratio)
    is_repeated = data_note and data_note.kind == "other-queries"
    predicted = None if kept or is_repeated or (is_edited and not changes) else predicted
    about = plan_changes, told, data_note, is_edited, kept
    return Difference(earlier, actual, changes, predicted, slots, name, None, *about)


def head_start(before: bool, after: bool) -> Note | None:
    """Say which run read a cache that was filled before it, if only one did."""
    return note("ready-cache", which="later" if after else "earlier") if before != after else None


def filtered(before_rows: int, after_rows: int, read_ratio: float) -> Note | None:
    """Tell of filters that kept another share of the rows, as after an edit to a view in another cell."""
    ratio = after_rows / before_rows / read_ratio if before_rows and after_rows else 1
    is_told = max(ratio, 1 / ratio) > _MORE_KEPT > max(read_ratio, 1 / read_ratio)
    return note("kept-other-rows", now=after_rows, was=before_rows) if is_told else None


def _why_reads_differ(first: Workload, second: Workload) -> Note | None:
    """Return a cause other than the amount of data. Only a plan tells how many rows a cache gave."""
    if first.uses_cache != second.uses_cache and not (first.table_rows and second.table_rows):
        return note("now-cached" if second.uses_cache else "not-cached")
    has_same_tables = any(first.table_rows.values()) and first.table_rows == second.table_rows
    was, now = (len({job.query_id for job in each.jobs} - {None}) for each in (first, second))
    if was != now and (has_same_tables or _repeats(first) != _repeats(second)):
        return note("other-queries", was=was, now=now)
    return note("reread") if has_same_tables and fingerprint(first) != fingerprint(second) else None


def _repeats(workload: Workload) -> int:
    """Return how many queries read its largest table."""
    largest = next(iter(workload.table_rows), None)
    return sum(any(each.table == largest for each in query.plan) for query in workload.queries)


def _sent(workload: Workload) -> set[str]:
    """Return the tables that were broadcast."""
    plans = (query.plan for query in workload.queries)
    sent = ((plan, at) for plan in plans for at, each in enumerate(plan) if each.name == "BroadcastExchange")
    return {first_inputs(plan, at)[-1].table for plan, at in sent}


def _building_seconds(workload: Workload) -> float:
    """Return the time between jobs in which the driver built tables to broadcast."""
    built_ms = {
        query.id: sum(each.metrics.get("driver_ms", 0) for each in query.plan if each.name == "BroadcastExchange")
        for query in workload.queries
    }
    return sum(
        min(built_ms.get(jobs[0].query_id, 0) / 1000, action_seconds(jobs) - seconds_in_jobs(jobs, ended_at))
        for jobs in workload_actions(workload)
        if jobs[0].query_id is not None and (ended_at := max(job.ended_at or 0 for job in jobs))
    )


def _without_earlier(after: Predictor, before: Snapshot) -> Predictor:
    """A later look at a whole session still holds the first run's jobs, and those before them."""
    jobs = after.snapshot.work.jobs
    shared = {(job.id, job.started_at) for job in before.work.jobs} & {(job.id, job.started_at) for job in jobs}
    later = [job.id for job in jobs if shared and job.id > max(shared)[0]]
    return after.only(later) if later and before.app_id == after.snapshot.app_id else after


def _as_it_ran(run: Predictor) -> Predictor:
    """A change from the session's present settings may be none, although the run had others."""
    own = _own_settings(run)
    return Predictor(replace(run.snapshot, conf=run.snapshot.conf | own)) if own else run


def _predict(
    before: Predictor, changes: dict[str, str | None], real_slots: int, growth: work.Growth
) -> tuple[work.Runtime | None, int | None]:
    try:
        prediction = before.evaluate(changes, None, None, *growth)
    except SettingError:  # such as a queue that the first cluster lacks
        return None, None
    slots = prediction.capacity.slots if prediction.capacity else prediction.observed_slots
    if before.cluster or before.replayer is None or slots == real_slots:
        return prediction.runtime, slots
    if growth.times != 1:
        return None, None
    # With no grant to predict, the second run's own slots are the fairest guess.
    each = min(slots_per_executor(prediction.settings), max(real_slots, 1))
    capacity = work.Capacity(real_slots // each, each)
    return before.replayer.replay(prediction.settings, capacity), capacity.slots
