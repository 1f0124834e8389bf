"""What Dataproc Serverless sets by default. Its limits differ by runtime and tier, and are not checked."""

from collections.abc import Mapping

MORE_MEMORY = (
    "Serverless takes that only when a batch or a session is made, and limits it by the cores and the tier. "
    "Where a memory shape is set, choose a larger shape instead."
)
_PYTHON_OVERHEAD = "0.4"


def defaults(conf: Mapping[str, str]) -> dict[str, str]:
    is_python = conf.get("spark.yarn.isPython", "").strip().lower() == "true"
    keys = {"cores": "4"} | ({"memoryOverheadFactor": _PYTHON_OVERHEAD} if is_python else {})
    sizes = {f"spark.{role}.{name}": value for role in ("driver", "executor") for name, value in keys.items()}
    scaling = {"enabled": "true", "shuffleTracking.enabled": "true", "minExecutors": "2"}
    return sizes | {f"spark.dynamicAllocation.{name}": value for name, value in scaling.items()}
