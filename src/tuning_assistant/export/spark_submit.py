"""A spark-submit command, for an application that does not start in a notebook."""

import shlex

from tuning_assistant.export import contents
from tuning_assistant.export.contents import comment
from tuning_assistant.model.containers import in_cluster_mode, overhead_mb
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.render.sentences import listed
from tuning_assistant.snapshot.catalog import CURRENT_KEYS, SETTINGS
from tuning_assistant.snapshot.secrets import HIDDEN
from tuning_assistant.snapshot.settings import Settings


def spark_submit_line(prediction: Prediction) -> str:
    settings, session = prediction.settings, prediction.snapshot.session
    kept = contents.kept_settings(prediction)
    if session and session.hive:
        kept["spark.sql.catalogImplementation"] = "hive"
    unset = [key for key, value in prediction.changes.items() if value is None]
    defaults = {key: _built_in(settings, key) for key in (*unset, *(session.unset_keys if session else ()))}
    conf = {**kept, **defaults, **{k: v for k, v in contents.shown_changes(prediction).items() if v is not None}}

    lines = [*contents.preconditions(prediction), *contents.expectation(prediction)]
    lines += [f"#   {contents.one_line(key)} {contents.was(prediction, key)}" for key in prediction.changes]
    if stuck := [key for key, value in conf.items() if value is None]:
        lines += comment(
            f"A command line cannot unset {listed(stuck)}: remove it from spark-defaults.conf if it is there."
        )
    if secret := [key for key, value in conf.items() if value == HIDDEN]:
        lines += comment(f"Add these yourself, as their values may be secret: {listed(secret)}.")

    master = conf.get("spark.master") or settings.text("spark.master") or "yarn"
    options = [f"--master {'YOUR_MASTER' if master == HIDDEN else shlex.quote(master)}"]
    options += ["--deploy-mode cluster"] if in_cluster_mode(settings) else []
    options += [
        f"--conf {shlex.quote(f'{key}={contents.with_unit(key, value)}')}"
        for key, value in conf.items()
        if value is not None and value != HIDDEN and key not in ("spark.master", "spark.submit.deployMode")
    ]
    return "\n".join([*lines, " \\\n  ".join(["spark-submit", *options, "YOUR_APPLICATION"])]) + "\n"


def _built_in(settings: Settings, key: str) -> str | None:
    """Return a value that acts as if the key were unset, since spark-defaults.conf may set it."""
    key = CURRENT_KEYS.get(key, key)
    if key in ("spark.executor.memoryOverhead", "spark.driver.memoryOverhead"):
        return f"{overhead_mb(settings, key.split('.')[1])}m"
    if key in ("spark.executor.instances", "spark.dynamicAllocation.initialExecutors"):
        dynamic = settings.flag("spark.dynamicAllocation.enabled")
        return settings.text("spark.dynamicAllocation.minExecutors") if dynamic else "2"
    return SETTINGS[key].default_in(settings.version) if key in SETTINGS else None
