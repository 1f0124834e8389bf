"""Choose a trial's next run, and say whether any settings won. docs/predictions.md has the rules."""

import math
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from tuning_assistant.advice.recommender.search import warnings
from tuning_assistant.advice.recommender.shapes import partition_counts
from tuning_assistant.model.prediction import Prediction, Predictor
from tuning_assistant.model.work import Runtime
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.summary import RunSummary
from tuning_assistant.spark.catalog import ADAPTIVE, ADVISORY_SIZE, BROADCAST_LIMIT, COALESCING, SPLIT_SIZE

Tried = dict[str, str]
_USUAL_NOISE = 0.08  # one run's standard deviation, as the logarithm of a ratio
_SURE, _SURE_IF_FORESEEN = 2.2, 1.3  # standard deviations
_FORESEEN_GAIN = 1.08
_PLAIN_GAIN = 1.5  # which neither noise nor a JVM that is still warming up explains
_HUGE_GAIN = 4  # from which another run of today's settings is not worth its time
_NEW_JOINS = 1.12  # in favour of an untried way to join, about which the model is least sure
_THRESHOLDS = ("10m", "32m", "100m")
_WORTH_A_RUN = 1.03
_WORTH_A_CHANGE = 1.02
_COLD = 1.3  # how much longer a plan's first run may take, while its code is compiled


class Run(NamedTuple):
    changes: Tried
    predicted: float | None
    seconds: float
    outcome: str  # "finished", "stopped" or "failed"
    snapshot: Snapshot | None = None  # of a finished run, under the settings that it had


class Verdict(NamedTuple):
    today: float | None
    leader: Tried  # the fastest of the other settings, if they beat today's at all
    seconds: float | None  # the leader's
    margin: float  # the ratio that noise could explain

    @property
    def gain(self) -> float:
        return self.today / self.seconds if self.today and self.seconds else 1.0

    @property
    def best(self) -> Tried:
        return self.leader if self.gain > self.margin else {}


def verdict(runs: Sequence[Run]) -> Verdict:
    times: dict[tuple[tuple[str, str], ...], list[float]] = {}
    for run in runs:
        own = times.setdefault(tuple(sorted(run.changes.items())), [])
        own.append({"finished": run.seconds, "stopped": max([run.seconds, *own])}.get(run.outcome, math.inf))
    # A repeat that was stopped counts for the time that it had taken, or for the finished run's if that is more.
    finished = {tuple(sorted(run.changes.items())) for run in runs if run.outcome == "finished"}
    today = [run.seconds for run in runs if not run.changes and run.outcome == "finished"]
    others = {key: each for key, each in times.items() if key and key in finished and math.inf not in each}
    if not today or not others:
        return Verdict(_usual(today) if today else None, {}, None, 1.0)
    leader = min(others, key=lambda key: _usual(others[key]))
    seconds, now = _usual(others[leader]), _usual(today)
    gaps = [abs(math.log(each[-1] / each[-2])) / math.sqrt(2) for each in (today, *others.values()) if len(each) > 1]
    noise = math.sqrt(fmean([*[_USUAL_NOISE**2] * 2, *(gap**2 for gap in gaps)]))
    # Among several settings one is likely to be lucky, but seldom the very one whose gain was predicted.
    predicted = next(run.predicted for run in runs if run.changes == dict(leader))
    sure = _SURE_IF_FORESEEN if predicted and predicted * _FORESEEN_GAIN < today[0] else _SURE
    margin = math.exp(sure * noise * math.sqrt(1 / len(today) + 1 / len(others[leader])))
    if len(today) == 1:
        margin = max(margin, _PLAIN_GAIN)
    return Verdict(now, dict(leader) if seconds < now else {}, seconds, margin)


def _usual(seconds: Sequence[float]) -> float:
    """Return the mean of some runs, without the first if that was slowed by compiling the plan's code."""
    repeats = fmean(seconds[1:] or seconds)
    return repeats if seconds[0] > repeats * (1 + 2 * _USUAL_NOISE) else fmean(seconds)


def next_run(runs: Sequence[Run], left: int, barred: Collection[str]) -> tuple[Tried, float] | None:
    """Return the settings to run next and their predicted seconds. `barred` kinds of stage keep their partitions.

    A small gain can be proven only by repeats, so the last two runs are kept for those.
    """
    found = verdict(runs)
    if found.today is None:
        return None
    leader, today = (found.leader, found.seconds or 0.0), (Tried(), found.today)
    repeats, todays = (sum(run.changes == each for run in runs) for each in (found.leader, {}))
    is_open = bool(found.leader) and found.gain < _PLAIN_GAIN
    if found.leader and found.gain < _HUGE_GAIN and left == 1 and todays == 1:
        return today
    choice = _Model(runs, found.leader).most_promising(barred)
    contender = leader if found.leader else _close_second(runs, found.today)
    if contender and sum(run.changes == contender[0] for run in runs) == 1:
        is_due = left <= (1 if found.leader and not is_open else 2)
        if choice is None or (is_due and choice[1] > min(contender[1], found.today) / _COLD):
            return contender
    if choice is None and (is_open or (found.leader and todays == 1 and found.gain < _HUGE_GAIN)):
        return today if todays == 1 or todays < repeats else leader
    return choice


def _close_second(runs: Sequence[Run], today: float) -> tuple[Tried, float] | None:
    """Return settings that were expected to win, and may have lost only because their run was their first."""
    close = [run for run in runs if run.changes and run.outcome == "finished" and run.seconds < today * _COLD]
    best = min((run for run in close if (run.predicted or today) < today), key=lambda run: run.seconds, default=None)
    return best and (best.changes, best.seconds)


class _Model:
    """Predictions from the leading settings' own last run, corrected by all the others."""

    def __init__(self, runs: Sequence[Run], leader: Tried) -> None:
        base = next(run for run in reversed(runs) if run.changes == leader and run.snapshot)
        today = next(run.snapshot for run in runs if run.snapshot and not run.changes)
        assert base.snapshot
        self._today, self._leader, self._tried = today.settings, leader, [run.changes for run in runs]
        seen = Predictor(base.snapshot).today.runtime
        self._outside = max(base.seconds - seen.observed, 0) if seen else 0.0
        earlier = tuple(
            RunSummary(settings=today.conf | run.changes, job_seconds=self._job_seconds(run))
            for run in runs
            if run is not base and run.outcome != "failed"
        )
        self._predictor = Predictor(replace(base.snapshot, earlier=earlier))
        self._failed = [run.changes for run in runs if run.outcome == "failed"]
        # Other joins make another plan, and no number of partitions mends one that has plainly lost.
        # A larger threshold makes the same broadcasts.
        self._failed += [
            {BROADCAST_LIMIT: larger}
            for run in runs
            if (limit := run.changes.get(BROADCAST_LIMIT)) in _THRESHOLDS and run.seconds > base.seconds * _COLD
            for larger in _THRESHOLDS[_THRESHOLDS.index(limit) :]
            if leader.get(BROADCAST_LIMIT) not in (limit, larger)
        ]
        self._plans: dict[tuple[tuple[str, str], ...], Prediction] = {}

    def _job_seconds(self, run: Run) -> float:
        seen = run.snapshot and Predictor(run.snapshot).today.runtime
        return seen.observed if seen else max(run.seconds - self._outside, run.seconds / 4)

    def most_promising(self, barred: Collection[str]) -> tuple[Tried, float] | None:
        """Settle one setting after another on its best, and then take the most hopeful plan that has not been run."""
        if not self._predictor.today.has_work:
            return None
        best, options = self._leader, list(self._options(barred))
        for group in options * 2:
            best = min([best, *self._moves(best, group)], key=self._score)
        near = [each for start in (best, self._leader) for group in options for each in self._moves(start, group)]
        fresh = [each for each in (best, *near) if not any(self._acts_alike(each, tried) for tried in self._tried)]
        if not fresh:
            return None
        chosen = min(fresh, key=self._hope)
        if len(self._tried) > 1 and self._hope(chosen) * _WORTH_A_RUN > self._hope(self._leader):
            return None
        runtime = self._plan(chosen).runtime
        return chosen, self._whole_seconds(runtime) if runtime else self._outside

    def _whole_seconds(self, runtime: Runtime) -> float:
        """Add the time outside jobs, less what the driver would no longer spend on broadcasts."""
        return runtime.seconds + max(self._outside + min(runtime.driver_change, 0), 0)

    def _options(self, barred: Collection[str]) -> Iterator[list[Tried]]:
        """None of these changes a query's rows, only how Spark computes them."""
        slots = max(self._predictor.today.observed_slots, 1)
        if "shuffle" not in barred:
            yield [{ADAPTIVE: "true", COALESCING: "true"}, {ADAPTIVE: "false"}]
            counts = sorted({200, *partition_counts(self._predictor.today, slots)})
            yield [{self._today.shuffle_key: str(count)} for count in counts]
            yield [{ADVISORY_SIZE: size} for size in ("16m", "64m", "256m")]
            yield [{BROADCAST_LIMIT: size} for size in _THRESHOLDS]
        if "scan" not in barred:
            yield [{SPLIT_SIZE: size} for size in ("16m", "32m", "64m", "128m", "256m", "512m")]

    def _moves(self, start: Tried, group: list[Tried]) -> list[Tried]:
        moved = [
            {key: value for key, value in (start | each).items() if not self._today.has_value(key, value)}
            for each in group
        ]
        risks = warnings(self._predictor.today)
        return [
            each
            for each in moved
            if warnings(self._plan(each)) <= risks and not any(bad.items() <= each.items() for bad in self._failed)
        ]

    def _plan(self, changes: Tried) -> Prediction:
        if (key := tuple(sorted(changes.items()))) not in self._plans:
            undone = {name: self._today.conf.get(name) for name in self._leader}
            self._plans[key] = self._predictor.evaluate(undone | changes)
        return self._plans[key]

    def _score(self, changes: Tried, *, corrected: bool = False) -> float:
        plan = self._plan(changes)
        runtime = plan.runtime if corrected else plan.replayed
        if runtime is None or not runtime.seconds:
            return math.inf
        return self._whole_seconds(runtime) * _WORTH_A_CHANGE ** len(changes)

    def _hope(self, changes: Tried) -> float:
        joins = [[stage.joins_otherwise for stage in self._plan(each).stages] for each in (changes, *self._tried)]
        return self._score(changes, corrected=True) / (1 if joins[0] in joins[1:] else _NEW_JOINS)

    def _acts_alike(self, one: Tried, other: Tried) -> bool:
        """Whether two plans give the same stages, so that running both would teach nothing."""
        first, second = (self._plan(each).stages for each in (one, other))
        return all(
            (a.tasks, a.note, a.added) == (b.tasks, b.note, b.added)
            and abs(a.overhead_seconds - b.overhead_seconds) < 0.02
            for a, b in zip(first, second, strict=True)
        )
