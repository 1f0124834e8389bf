"""The answer to one what-if."""

from typing import TYPE_CHECKING

from tuning_assistant.export import export
from tuning_assistant.model.grant import Grant
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.render import summary

if TYPE_CHECKING:
    import pandas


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
    def assumptions(self) -> tuple[str, ...]:
        """What was neither measured nor configured, and what could not be read."""
        return (*self._prediction.assumptions, *self._prediction.snapshot.missing)

    @property
    def stages(self) -> "pandas.DataFrame":
        """One row per stage that ran, with its task count under this plan."""
        import pandas

        rows = [(stage.stage_id, stage.name, stage.observed_tasks, stage.tasks) for stage in self._prediction.stages]
        return pandas.DataFrame(rows, columns=["stage", "name", "observed_tasks", "tasks"])

    def export(self, format: str | None = None) -> str:
        """Return text that applies the plan: "builder" or "spark-submit", by default whichever suits the source."""
        return export(self._prediction, format)

    def __repr__(self) -> str:
        return summary.as_text(self._prediction)

    def _repr_html_(self) -> str:
        return summary.as_html(self._prediction)
