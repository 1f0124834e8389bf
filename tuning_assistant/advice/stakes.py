"""Whether the time that stages lost is worth a finding, and whether a change wins it back."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from tuning_assistant.advice.rule import Context, Location, Problem, Severity
from tuning_assistant.analysis.stage_runs import Shortfall, StageRun
from tuning_assistant.spark.settings import Changes
from tuning_assistant.units import counted, show_seconds

# A cost is reported once it takes this share of the job time. A warning needs more seconds than a JVM's warm-up takes.
MATERIAL_SHARE = 0.1
ALWAYS_SECONDS = 600.0  # or this long, in a session of many hours
INFO_SECONDS = 1.0
WARNING_SECONDS = 3.0
PROVEN_SHARE = 0.3  # of the time at stake, which the model must predict a setting to save


class Cost(NamedTuple):
    """What one cause cost over all the stages that show it."""

    worst: StageRun
    stages: int
    seconds: float
    severity: Severity
    job_seconds: float

    def problem(
        self, title: str, evidence: str, fix: str, changes: Changes | None = None, example: str = ""
    ) -> Problem:
        """Return a problem at the worst stage, whose evidence ends with the time at stake."""
        more = f"With {counted(self.stages - 1, 'more stage')} like it, that" if self.stages > 1 else "That"
        evidence += f" {more} puts up to {show_seconds(self.seconds)} of the {show_seconds(self.job_seconds)} at stake."
        location = stage_location(self.worst)
        return Problem(
            self.severity, title, evidence, fix, changes or {}, example=example, seconds=self.seconds, location=location
        )


def weigh(
    context: Context, costs: Iterable[tuple[StageRun, float]], warning_seconds: float = WARNING_SECONDS
) -> Cost | None:
    """Return the cost of these stages' lost seconds, if it is worth telling."""
    # Hundreds of stages that each lose a moment show only how coarse the timings are.
    found = [(run, seconds) for run, seconds in costs if seconds > MATERIAL_SHARE * run.own_seconds]
    total = sum(seconds for _, seconds in found)
    if total < max(INFO_SECONDS, min(MATERIAL_SHARE * context.job_seconds, ALWAYS_SECONDS)):
        return None
    worst, _ = max(found, key=lambda pair: pair[1])
    severity: Severity = "warning" if total >= warning_seconds else "info"
    return Cost(worst, len(found), total, severity, context.job_seconds)


def weigh_each(
    context: Context, costs: Iterable[tuple[StageRun, float]], warning_seconds: float = WARNING_SECONDS
) -> list[Cost]:
    """For a fault that is mended stage by stage: a cost for each stage that is worth telling alone.

    The lesser stages are counted with the costliest one.
    """
    worst, *others = [[pair] for pair in sorted(costs, key=lambda pair: -pair[1])] or [[]]
    apart = [weigh(context, alone, warning_seconds) for alone in others]
    lesser = [alone[0] for alone, cost in zip(others, apart, strict=True) if cost is None]
    return list(filter(None, [weigh(context, worst + lesser, warning_seconds), *apart]))


def stage_location(run: StageRun) -> Location:
    return Location(query=run.query.id if run.query else None, stage=run.stage.id)


def short_of(context: Context, kind: Shortfall, chosen: Callable[[StageRun], bool]) -> list[tuple[StageRun, float]]:
    """Return the chosen stages that left slots idle for this reason, each with its cost."""
    return [(run, run.shortfall[1]) for run in context.stage_runs if run.shortfall[0] == kind and chosen(run)]


def first_proven(context: Context, cost: Cost, candidates: Iterable[Changes]) -> Changes:
    """Return the first changes that the model predicts to save a good part of what is at stake; else none."""
    for changes in candidates:
        after = context.predict(changes)
        if after and (after.other_sample or any(each.more_files for each in after.stages)):
            continue
        if after and (context.seconds_saved(after) or 0) >= PROVEN_SHARE * cost.seconds / cost.stages:
            return after.changes
    return {}


def assignments(changes: Mapping[str, str | None]) -> str:
    return " and ".join(f"{key}={value}" for key, value in changes.items())
