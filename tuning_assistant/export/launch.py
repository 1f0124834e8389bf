"""The settings that a new application is started with, for the formats that can only add settings."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from tuning_assistant.export import contents
from tuning_assistant.model.containers import overhead_mb
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.privacy.secrets import HIDDEN
from tuning_assistant.render.sentences import verdict
from tuning_assistant.snapshot.pasted import Asked, Pasted
from tuning_assistant.spark.catalog import CURRENT_KEYS, SETTINGS, SHUFFLE_PARTITIONS
from tuning_assistant.units import listed

MASTER = "spark.master"
DEPLOY_MODE = "spark.submit.deployMode"
# These say which run this is. Tags in particular tie it to one Dataproc job, Livy session or Kyuubi engine.
_THIS_RUN = (MASTER, "spark.app.name", "spark.yarn.tags", "spark.driver.host")
_SIZING = re.compile(
    r"(?i:memory|cores|partition|parallelism)|\.instances|\.cpus|dynamicAlloc|\.shuffle\.|decommission"
)


@dataclass(frozen=True)
class Launch:
    conf: dict[str, str]  # the changes come last
    notes: tuple[str, ...]  # on what had to be left out

    def without(self, unfit: Callable[[str, str], bool], note: str) -> "Launch":
        """Leave out the settings that a target cannot carry. `note` has a `{}` for their keys."""
        keys = [key for key, value in self.conf.items() if unfit(key, value)]
        conf = {key: value for key, value in self.conf.items() if key not in keys}
        return Launch(conf, (*self.notes, note.format(listed(keys)))) if keys else self

    def for_command_line(self) -> "Launch":
        return self.without(
            lambda key, value: "=" in key or "\0" in key + value, "A command line cannot carry {}. Use spark-defaults."
        )


def launch(
    prediction: Prediction, *, keep: Callable[[str], bool] = bool, for_kyuubi: bool = False, has_comments: bool = True
) -> Launch:
    """Return the changes, and those of today's own settings that pass `keep`.

    Where no comment can name a secret that is left out, its key stays, with a value to be filled in.
    """
    session = prediction.snapshot.session
    kept: dict[str, str | None] = {**contents.kept_settings(prediction)}
    if session and session.hive:
        kept["spark.sql.catalogImplementation"] = "hive"
    kept |= dict.fromkeys(session.unset_keys if session else ())
    changes = contents.shown_changes(prediction, for_kyuubi=for_kyuubi)
    asked = {key: value for key, value in kept.items() if keep(key) and key not in (*changes, *_THIS_RUN)} | changes
    # A renamed key need not be unset if its new name is given, since the new name wins.
    asked = {
        key: value for key, value in asked.items() if value is not None or not asked.get(CURRENT_KEYS.get(key, ""))
    }
    if prediction.snapshot.is_serverless:  # which has no file of defaults to override, and refuses some of Spark's
        asked = {key: value for key, value in asked.items() if value is not None}
    conf = {key: _built_in(prediction, key) if value is None else value for key, value in asked.items()}

    notes = [] if for_kyuubi else contents.kyuubi_only(prediction)
    if stuck := [key for key, value in conf.items() if value is None]:
        notes.append(f"This cannot unset {listed(stuck)}: remove it from spark-defaults.conf, or wherever it is set.")
    if secret := [key for key, value in conf.items() if HIDDEN in (value or "")]:
        notes.append(f"Give these their values yourself, as they may be secret: {listed(secret)}.")
    notes += _beside_the_text(prediction)
    conf |= {} if has_comments else dict.fromkeys(secret, "YOUR_VALUE")
    shown = {
        key: contents.with_unit(key, value) for key, value in conf.items() if value is not None and HIDDEN not in value
    }
    return Launch(shown, tuple(notes))


def _beside_the_text(prediction: Prediction) -> list[str]:
    """Return what to keep of pasted text, and what in it would undo the plan."""
    pasted = prediction.snapshot.pasted or Pasted()
    has_options = pasted.launcher or any(each.origin == "request" for each in pasted.asked)
    notes = ["Keep the pasted text's other options, such as its jars, its files and its user."] * bool(has_options)
    if in_code := overriding(prediction, lambda each: each.origin in ("code", "session")):
        notes.append(f"The pasted code's own settings win over these, so change or remove {in_code}.")
    return notes


def overriding(prediction: Prediction, wins: Callable[[Asked], bool]) -> str:
    """Return the places in pasted text that set a changed key, and pass `wins`."""
    asked = (prediction.snapshot.pasted or Pasted()).asked
    own = (
        each
        for each in asked
        if each.outcome == "applies" and CURRENT_KEYS.get(each.key, each.key) in prediction.changes
    )
    return listed([f"{each.key} on line {each.line}" for each in own if wins(each)])


def suits_every_job(prediction: Prediction, key: str) -> bool:
    """Whether a setting may be a cluster's default. One job's time zone or way of overwriting must not be."""
    is_sizing = CURRENT_KEYS.get(key, key) in SETTINGS and bool(_SIZING.search(key))
    return key in prediction.changes or is_sizing


def caveats(prediction: Prediction, planned: Launch, *, is_partial: bool = False) -> list[str]:
    """Return what the heading would say, for a format that has no comments."""
    lines = [*contents.needs(prediction), *planned.notes]
    if prediction.allocation and not prediction.grant.executors_high:
        lines.append(verdict(prediction))
    if is_partial or prediction.origin or contents.is_record(prediction.snapshot):
        lines.append(contents.ONLY_SIZING)
    return lines


def heading(prediction: Prediction, notes: Collection[str], *, list_changes: bool = True) -> list[str]:
    """Return the `#` lines that open a command or a file."""
    lines = [*contents.preconditions(prediction), *contents.expectation(prediction)]
    if list_changes:
        lines += [f"#   {contents.one_line(key)} {contents.was(prediction, key)}" for key in prediction.changes]
    return lines + [line for note in notes for line in contents.comment(note)]


def _built_in(prediction: Prediction, key: str) -> str | None:
    """Return a value that acts as if the key were unset, since spark-defaults.conf may set it."""
    settings, key = prediction.settings, CURRENT_KEYS.get(key, key)
    if key in ("spark.executor.memoryOverhead", "spark.driver.memoryOverhead"):
        return f"{overhead_mb(settings, key.split('.')[1])}m"
    if key in ("spark.executor.instances", "spark.dynamicAllocation.initialExecutors"):
        dynamic = settings.flag("spark.dynamicAllocation.enabled")
        return settings.text("spark.dynamicAllocation.minExecutors") if dynamic else "2"
    if settings.on_emr and key == SHUFFLE_PARTITIONS:  # any value turns EMR's merging of partitions off
        return None
    if key in SETTINGS:
        return settings.text(key) if settings.is_emrs(key) else SETTINGS[key].default_in(settings.version)
    return prediction.sharing.settings.get(key) if prediction.sharing else None
