"""A plan as text that is ready to paste. Each format is one file, and one line here."""

from collections.abc import Callable

from tuning_assistant.errors import TuningError
from tuning_assistant.export.builder import builder_cell
from tuning_assistant.export.spark_submit import spark_submit_line
from tuning_assistant.model.containers import in_cluster_mode
from tuning_assistant.model.prediction import Prediction

FORMATS: dict[str, Callable[[Prediction], str]] = {
    "builder": builder_cell,
    "spark-submit": spark_submit_line,
}


def export(prediction: Prediction, name: str | None = None) -> str:
    if name is None:
        name = "spark-submit" if in_cluster_mode(prediction.settings) else "builder"
    if not isinstance(name, str) or name not in FORMATS:
        raise TuningError(f"There is no export format {name!r}. Choose from: {', '.join(FORMATS)}.")
    return FORMATS[name](prediction)
