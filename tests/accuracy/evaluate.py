"""Predict every recorded configuration from every other one."""

from dataclasses import dataclass
from itertools import permutations
from statistics import median, median_low

import numpy as np

from tests.accuracy import plan
from tuning_assistant.model.work import Capacity, Replayer
from tuning_assistant.snapshot.settings import Settings

_CORES_EACH = 4  # of the executors on YARN


@dataclass(frozen=True)
class Trial:
    case: plan.Case
    change: str  # "slots" or "partitions"
    label: str
    truth: float
    predicted: float
    low: float
    high: float
    baseline: float  # total task time / slots

    @property
    def error(self):
        return abs(self.predicted / self.truth - 1)


def trials(recordings, view, cases=plan.CASES):
    for case in cases:
        prefix = f"{'held-' if case.held_out else ''}{case.kind}-"
        runs = {int(name.removeprefix(prefix)): one for name, one in recordings.items() if name.startswith(prefix)}
        for source, target in permutations(sorted(runs), 2):
            yield _trial(case, view, "slots", runs, (source, 0), (target, 0))
        if (slots := plan.VARIANT_SLOTS.get(case.kind)) in runs:
            for source, target in permutations(range(len(case.variants) + 1), 2):
                yield _trial(case, view, "partitions", runs, (slots, source), (slots, target))


def _trial(case, view, change, runs, source, target):
    def settings(count, variant):
        return Settings({**runs[count].conf, **plan.BASE, **case.settings, **({}, *case.variants)[variant]}, (3, 5))

    if case.kind == "dynamic":
        capacity = Capacity(target[0], _CORES_EACH, dynamic=True, initial_executors=1)
    else:
        # The waiting workloads stand for a cluster that has a core for each slot.
        capacity = Capacity(1, target[0], physical_cores=plan.PHYSICAL_CORES if case.kind == "cpu" else None)
    whole, predictions, truths = runs[source[0]].views[view], [], []
    for repeat in range(plan.REPEATS[case.kind]):
        workload = whole.only([job.id for job in whole.jobs if job.group == f"{case.name}/{source[1]}/{repeat}"])
        runtime = Replayer(workload, settings(*source)).replay(settings(*target), capacity)
        baseline = sum(stage.totals.run_ms for stage in workload.stages) / 1000 / capacity.slots
        predictions.append((runtime.seconds, runtime.low, runtime.high, baseline))
        truths.append(runs[target[0]].seconds[f"{case.name}/{target[1]}/{repeat}"])
    at = 0 if change == "slots" else 1
    # Where runs were repeated, the middle prediction meets the middle run.
    return Trial(case, change, f"{source[at]}->{target[at]}", median(truths), *median_low(predictions))


def repeat_errors(recordings):
    """Return how far each repeated run is from its own repeats, which no model can beat from one run."""
    errors = []
    for recording in recordings.values():
        repeats = {}
        for group, seconds in recording.seconds.items():
            repeats.setdefault(group.rpartition("/")[0], []).append(seconds)
        errors += [abs(one / other - 1) for times in repeats.values() for one, other in permutations(times, 2)]
    return errors


def summary(chosen):
    errors = [trial.error for trial in chosen]
    return {
        "predictions": len(chosen),
        "median": median(errors),
        "p90": float(np.quantile(errors, 0.9)),
        "in range": float(np.mean([trial.low <= trial.truth <= trial.high for trial in chosen])),
        "range": median(max(one.high / one.predicted - 1, 1 - one.low / one.predicted) for one in chosen),
        "baseline": median(abs(trial.baseline / trial.truth - 1) for trial in chosen),
    }


GROUPS = {
    "slots, waiting": lambda trial: trial.change == "slots" and trial.case.kind == "waiting",
    "  skewed and concurrent": lambda trial: (
        trial.change == "slots" and trial.case.name in ("skewed", "hot_key", "concurrent_fifo", "concurrent_fair")
    ),
    "slots, CPU-bound": lambda trial: trial.change == "slots" and trial.case.kind == "cpu",
    "partitions": lambda trial: trial.change == "partitions",
    "dynamic allocation": lambda trial: trial.case.kind == "dynamic",
    "all": lambda trial: True,
}
