"""A plan as text that is ready to paste."""

import importlib
import pkgutil

from tuning_assistant.errors import TuningError
from tuning_assistant.export import formats
from tuning_assistant.export.formats.configure import is_livy_session
from tuning_assistant.model.containers import in_cluster_mode
from tuning_assistant.model.kyuubi import engine_of
from tuning_assistant.model.prediction import Prediction

for _module in pkgutil.iter_modules(formats.__path__, f"{formats.__name__}."):
    importlib.import_module(_module.name)

# In the order of the dashboard's list: the cells first.
FORMATS = dict(sorted(formats.FORMATS.items(), key=lambda item: (not item[1].is_cell, item[0])))
_PASTED = {"%%configure": "configure", "spark-submit": "spark-submit", "gcloud": "gcloud"}


def default_format(prediction: Prediction) -> str:
    """Return the format in which this application's settings are given."""
    snapshot = prediction.snapshot
    if is_livy_session(snapshot):
        return "configure"
    if snapshot.session is None and engine_of(snapshot):
        return "kyuubi"
    if snapshot.pasted and snapshot.pasted.launcher in _PASTED:
        return _PASTED[snapshot.pasted.launcher]
    return "spark-submit" if prediction.origin or in_cluster_mode(prediction.settings) else "builder"


def format_named(prediction: Prediction, name: str | None) -> formats.Format:
    if name is None:
        name = default_format(prediction)
    if not isinstance(name, str) or name not in FORMATS:
        raise TuningError(f"There is no export format {name!r}. Choose from: {', '.join(FORMATS)}.")
    return FORMATS[name]
