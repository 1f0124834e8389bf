"""What every format has to say, whatever its syntax."""

import re
import textwrap

from tuning_assistant.model.prediction import Prediction
from tuning_assistant.render import sentences
from tuning_assistant.snapshot.catalog import CURRENT_KEYS, INT_MAX, SETTINGS, Kind
from tuning_assistant.snapshot.generated import is_generated
from tuning_assistant.snapshot.secrets import HIDDEN, hide_secrets
from tuning_assistant.snapshot.units import MIB, counted, parse_bytes, spell_size

WIDTH = 82


def comment(text: str) -> list[str]:
    """Return `#` lines. Nothing in the text can end a line, so it cannot become code."""
    return textwrap.wrap(
        one_line(text),
        WIDTH,
        initial_indent="# ",
        subsequent_indent="# ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def one_line(text: str) -> str:
    printable = "".join(char if char.isprintable() else " " for char in text)
    return re.sub(r"coding(?=[:=])", "coding ", printable)  # Python would take it for the file's encoding


def preconditions(prediction: Prediction) -> list[str]:
    """Return comment lines on what someone else must do before the grant holds."""
    lines = []
    if prediction.yarn:
        lines += comment(
            "Needs an administrator first: Spark cannot change YARN. These go in the ResourceManager's scheduler "
            "file (then `yarn rmadmin -refreshQueues`) or yarn-site.xml (then a restart):"
        )
        lines += [f"#   {one_line(f'{key}={value}')}" for key, value in prediction.yarn.items()]
    if prediction.workers is not None:
        how = f": gcloud dataproc clusters update CLUSTER --num-workers={prediction.workers}"
        on_dataproc = prediction.snapshot.dataproc_image is not None
        lines += comment(
            f"Needs {counted(prediction.workers, 'worker')} first. Resize the cluster{how if on_dataproc else '.'}"
        )
    return lines


def expectation(prediction: Prediction) -> list[str]:
    """Return comment lines on what the settings will get, and on what else the application needs."""
    lines = comment(sentences.verdict(prediction)) if prediction.allocation else []
    if prediction.is_local:
        lines += comment("The master is local, which ignores executor settings. They take effect only on a cluster.")
    if prediction.snapshot.source in ("application", "event-log"):
        lines += comment("Only sizing settings are listed. Keep the application's other options, such as its jars.")
    return lines


def shown_changes(prediction: Prediction) -> dict[str, str | None]:
    """Return the changes, with HIDDEN for a new value that looks secret."""
    values = {key: value for key, value in prediction.changes.items() if value is not None}
    return {**prediction.changes, **hide_secrets(values, whole_environment=False)}


def kept_settings(prediction: Prediction) -> dict[str, str]:
    """Return the unchanged settings that a new application must be given again. Secrets have the value HIDDEN."""
    snapshot = prediction.snapshot
    if snapshot.session:
        keys = [key for key in snapshot.session.own_keys if key in snapshot.conf]
    else:
        keys = [key for key in sorted(snapshot.conf) if not is_generated(key, snapshot.conf)]
        if snapshot.source != "description":  # a record mixes the user's settings with the cluster's defaults
            keys = [key for key in keys if CURRENT_KEYS.get(key, key) in SETTINGS]
    return {key: snapshot.conf[key] for key in keys if key not in prediction.changes}


def with_unit(key: str, value: str) -> str:
    """A bare size is MiB for some keys and bytes for others, so sizes always go out with a suffix."""
    setting = SETTINGS.get(key)
    if setting and setting.kind in (Kind.MIB, Kind.BYTES) and value.isdigit():
        size = parse_bytes(value, MIB if setting.kind is Kind.MIB else 1)
        return value if size is None else spell_size(size)
    return value


def was(prediction: Prediction, key: str) -> str:
    today = prediction.snapshot.settings
    before = today.conf.get(key, today.text(key))
    if before is None or (before == str(INT_MAX) and key not in today.conf):
        return "was not set"
    if before == HIDDEN:
        return "changed"
    origin = "" if key in today.conf or today.is_set(key) else " (the default)"
    return one_line(f"was {textwrap.shorten(before, 60, placeholder='...')}{origin}")
