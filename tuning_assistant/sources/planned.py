"""An application that exists only as arguments: its settings, queue and user."""

from collections.abc import Mapping

from tuning_assistant.errors import SettingError
from tuning_assistant.spark.catalog import CURRENT_KEYS
from tuning_assistant.spark.settings import spelled

# What a notebook would have. It decides whether spark.executor.pyspark.memory counts.
NOTEBOOK_CONF = {"spark.yarn.isPython": "true"}


def overlaid(base: Mapping[str, str], given: Mapping[str, object] | None) -> dict[str, str]:
    """Return `base` with a user's validated settings on top. A value of None removes the key."""
    changes = spelled({} if given is None else given)
    # A setting replaces the same one under its other name, too.
    replaced = {CURRENT_KEYS.get(key, key) for key in changes}
    kept = {key: value for key, value in base.items() if CURRENT_KEYS.get(key, key) not in replaced}
    return kept | {key: value for key, value in changes.items() if value is not None}


def checked_name(argument: str, name: object) -> str | None:
    if name is None:
        return None
    if not isinstance(name, str) or not name.strip():
        raise SettingError(f"{argument}={name!r:.60} needs a name as text.")
    return name.strip()


def queue_of(conf: Mapping[str, str]) -> str:
    return conf.get("spark.yarn.queue") or "default"
