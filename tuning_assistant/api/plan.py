"""The answer to one what-if."""

import math
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tuning_assistant.api.json import as_json, records
from tuning_assistant.errors import TuningError
from tuning_assistant.export import format_named
from tuning_assistant.export.contents import shown_changes
from tuning_assistant.model.assumptions import assumptions
from tuning_assistant.model.grant import Grant
from tuning_assistant.model.kyuubi.engines import Engines
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.render import chart_rows, runtime_rows, sentences, summary
from tuning_assistant.render.notes import sentence, worded
from tuning_assistant.snapshot.notes import note

if TYPE_CHECKING:
    import altair
    import pandas

_CHARTS = {
    "queue": ("queue", chart_rows.queue, "a YARN queue"),
    "limits": ("ceilings", chart_rows.ceilings, "a limit on its executors"),
    "nodes": ("nodes", chart_rows.nodes, "a node that takes its executors"),
    "tasks": ("tasks", chart_rows.tasks, "a job to run"),
    "runtime": ("curve", runtime_rows.curve, "a job to run"),
    "timeline": ("timeline", runtime_rows.timeline, "a job to run"),
}
_STAGE_COLUMNS = ("stage", "tasks", "seconds", "observed_tasks", "observed_seconds", "name", "note")


@dataclass(frozen=True)
class RunTime:
    """Seconds during which a selected job runs or a new broadcast is built, and what executors hold during jobs."""

    seconds: float
    low: float
    high: float
    observed: float
    core_hours: float
    gib_hours: float
    warm_up: float  # of the observed seconds, those that look like the JVM warming up
    not_predicted: tuple[str, ...]  # the changes whose effect is in none of these figures
    driver_seconds: float  # of `seconds`, those between jobs in which the driver builds a newly broadcast table


@dataclass(frozen=True)
class Cost:
    """US dollars: the share of the cluster's cost that the application holds while its jobs run."""

    usd: float
    low: float
    high: float
    basis: str


class Plan:
    """A set of changes, and what would come of them.

    >>> plan = tuner.what_if({"spark.executor.memory": "8g"})
    >>> plan.grant.executors, plan.grant.binding
    (49, ('queue-max',))
    >>> print(plan.export("builder"))
    """

    def __init__(self, prediction: Prediction) -> None:
        self._prediction = prediction

    @property
    def changes(self) -> dict[str, str | None]:
        """The Spark settings that differ from today's. None means Spark's built-in default."""
        return dict(self._prediction.changes)

    @property
    def grant(self) -> Grant:
        return self._prediction.grant

    @property
    def engines(self) -> Engines | None:
        """What one user's Kyuubi engines get between them, whereas `grant` is for one. None without Kyuubi.

        >>> tuner.what_if({"kyuubi.engine.pool.size": "3"}).engines.sentence
        """
        return self._prediction.engines

    @property
    def runtime(self) -> RunTime | None:
        """None without jobs, or without executors to run them."""
        runtime, hours = self._prediction.runtime, self._prediction.resource_hours
        if runtime is None or hours is None:
            return None
        times = (runtime.seconds, runtime.low, runtime.high, runtime.observed)
        return RunTime(*times, *hours, runtime.warm_up, self._prediction.not_predicted, runtime.driver_seconds)

    @property
    def cost(self) -> Cost | None:
        """None without a price, or without a run time."""
        cost = self._prediction.cost
        return cost and Cost(cost.usd, cost.low, cost.high, sentence(cost.basis))

    @property
    def data_scale(self) -> float:
        return self._prediction.data_scale

    @property
    def growing(self) -> tuple[str, ...]:
        """The tables that `data_scale` multiplies; all, if it is empty."""
        return self._prediction.growing

    @property
    def reasons(self) -> dict[str, str]:
        """Why a recommendation makes each of its changes."""
        return dict(self._prediction.reasons)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What would spill, be killed or not fit in memory."""
        return tuple(worded(memory.warnings)) if (memory := self._prediction.memory) else ()

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What was neither measured nor configured, and what could not be read."""
        prediction = self._prediction
        return (*worded(assumptions(prediction)), *sentences.caveats(prediction), *sentences.notices(prediction))

    @property
    def stages(self) -> "pandas.DataFrame":
        """One row per stage that ran, with its tasks and seconds under this plan."""
        import pandas

        return pandas.DataFrame(self._stage_rows(), columns=_STAGE_COLUMNS)

    def _stage_rows(self) -> list[tuple[object, ...]]:
        runtime, stages = self._prediction.runtime, self._prediction.stages
        unknown = [float("nan")] * len(stages)
        times = (runtime.stage_seconds, runtime.observed_stage_seconds) if runtime else (unknown, unknown)
        rows: list[tuple[object, ...]] = []
        for each, seconds, observed in zip(stages, *times, strict=True):
            # The replay runs an added stage's tasks with those of the stage before it.
            added = [
                min(length * math.ceil(tasks / max(self._prediction.slots, 1)), seconds) for tasks, length in each.added
            ]
            own = max(seconds - sum(added), 0)
            remark = sentence(each.note) if each.note else ""
            rows.append((each.stage_id, each.tasks, own, each.observed_tasks, observed, each.name, remark))
            why = sentence(note("added-for-join", stage=each.stage_id))
            rows += [
                (-1, tasks, length, 0, 0.0, each.name, why)
                for (tasks, _), length in zip(each.added, added, strict=True)
            ]
        return rows

    def chart(self, name: str = "queue") -> "altair.LayerChart":
        """Return the "queue", "limits", "nodes", "tasks", "runtime" or "timeline" chart, to restyle or save.

        >>> plan.chart("queue").properties(width=600).save("queue.svg")
        """
        from tuning_assistant.render import charts

        if not isinstance(name, str) or name not in _CHARTS:
            raise TuningError(f"There is no chart {name!r:.40}. Choose from: {', '.join(_CHARTS)}.")
        spec, rows, needs = _CHARTS[name]
        if (data := rows(self._prediction)) is None:
            raise TuningError(f"The {name} chart needs {needs}, and this plan has none.")
        return charts.filled(spec, data)

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes, in the types that `json.dumps` takes. A change that may be a secret is hidden."""
        names = [name for name, value in vars(Plan).items() if isinstance(value, property) and name != "stages"]
        attributes = {name: getattr(self, name) for name in names}
        attributes["changes"] = shown_changes(self._prediction, for_kyuubi=True)
        attributes["stages"] = records(self._stage_rows(), _STAGE_COLUMNS)
        return as_json(attributes)

    def export(self, format: str | None = None) -> str:
        """Return text that applies the plan, by default in the format that suits the source.

        >>> print(plan.export("spark-submit"))
        """
        chosen = format_named(self._prediction, format)
        for caveat in chosen.caveats(self._prediction):  # JSON has no comments to hold them
            print(caveat, file=sys.stderr)
        return chosen.write(self._prediction)

    def __repr__(self) -> str:
        return summary.as_text(self._prediction)

    def _repr_html_(self) -> str:
        return summary.as_html(self._prediction)
