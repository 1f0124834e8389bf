"""What every format has to say, whatever its syntax."""

import json
import re
import textwrap

from tuning_assistant.export.resizing import resize_advice
from tuning_assistant.model import kyuubi
from tuning_assistant.model.kyuubi.engines import Gateway
from tuning_assistant.model.prediction import QUEUE, Prediction
from tuning_assistant.privacy.secrets import HIDDEN
from tuning_assistant.privacy.settings import hide_secrets
from tuning_assistant.render import sentences
from tuning_assistant.render.notes import worded
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.spark.catalog import CURRENT_KEYS, INT_MAX, SETTINGS, Kind
from tuning_assistant.spark.generated import is_generated
from tuning_assistant.units import MIB, counted, listed, parse_bytes, spell_size, wrapped
from tuning_assistant.yarn_config.tree import QueueTree, is_named
from tuning_assistant.yarn_config.values import MANAGED_TEMPLATE

WIDTH = 82
ONLY_SIZING = "Only sizing settings are listed. Keep the application's other options, such as its jars."
_ELSEWHERE = "These settings are for the other cluster, and not for the one where the work ran."
_KYUUBI = "kyuubi."
_NOT_KEPT = (_KYUUBI, *(f"spark.{start}" for start in kyuubi.ENGINE_KEYS))


def comment(text: str) -> list[str]:
    """Return `#` lines. Nothing in the text can end a line, so it cannot become code."""
    return wrapped(one_line(text), WIDTH, "# ", "# ")


def one_line(text: str) -> str:
    printable = "".join(char if char.isprintable() else " " for char in text)
    return re.sub(r"coding(?=[:=])", "coding ", printable)  # Python would take it for the file's encoding


def fenced(text: str, language: str = "text") -> str:
    """Return a Markdown code block, which nothing in the text can end."""
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def literal(text: str) -> str:
    """Return a Python string."""
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def preconditions(prediction: Prediction) -> list[str]:
    """Return comment lines on what someone else must do before the grant holds."""
    first = worded(filter(None, [prediction.snapshot.abandoned_start]))
    lines = [line for text in (*first, *_cautions(prediction)) for line in _with_command(text)]
    if prediction.yarn:
        lines += comment("Needs an administrator first, to set these in YARN (see the admin export):")
        lines += [f"#   {one_line(f'{key}={value}')}" for key, value in prediction.yarn.items()]
    return lines + _with_command(_resize(prediction))


def _with_command(text: str) -> list[str]:
    """Return comment lines in which a closing command stays whole."""
    advice, *command = re.split("(?=gcloud |!yarn )", text, maxsplit=1)
    return comment(advice) + [f"#   {one_line(each)}" for each in command]


def needs(prediction: Prediction) -> list[str]:
    """Return the preconditions as sentences."""
    keys = listed([f"{key}={value}" for key, value in prediction.yarn.items()])
    admin = keys and f"Needs an administrator first, to set {keys}."
    return list(filter(None, [*_cautions(prediction), admin, _resize(prediction)]))


def _cautions(prediction: Prediction) -> list[str]:
    resampled = worded(filter(None, [prediction.other_sample]))
    return [*sentences.misspelt(prediction), *[_ELSEWHERE] * bool(prediction.origin), *resampled]


def _resize(prediction: Prediction) -> str:
    if prediction.workers is None:
        return ""
    return f"Needs {counted(prediction.workers, 'worker')} first. {resize_advice(prediction)}"


def expectation(prediction: Prediction) -> list[str]:
    """Return comment lines on what the settings will get, and on what else the application needs."""
    is_unchecked = not prediction.is_local and prediction.grant.used_mb > prediction.today.grant.used_mb
    lines = comment(f"For {sentences.data(prediction)}.") * (prediction.data_scale != 1)
    lines += comment(sentences.verdict(prediction)) if prediction.allocation or is_unchecked else []
    lines += [line for text in worded(prediction.memory.dangers if prediction.memory else ()) for line in comment(text)]
    if prediction.is_local:
        lines += comment("The master is local, which ignores executor settings. They take effect only on a cluster.")
    if is_record(prediction.snapshot) or prediction.origin:
        lines += comment(ONLY_SIZING)
    return lines


def is_record(snapshot: Snapshot) -> bool:
    """Whether the settings come from Spark's own record, which mixes the user's with the cluster's defaults."""
    return snapshot.source in ("application", "event-log")


def shown_changes(prediction: Prediction, *, for_kyuubi: bool = False) -> dict[str, str | None]:
    """Return the changes that the target reads, with HIDDEN for a new value that looks secret."""
    changes = {key: value for key, value in prediction.changes.items() if for_kyuubi or not key.startswith(_KYUUBI)}
    return hide_secrets(changes)


def kyuubi_only(prediction: Prediction) -> list[str]:
    keys = [key for key in prediction.changes if key.startswith(_KYUUBI)]
    return [f"Only a Kyuubi server reads {listed(keys)}: see the kyuubi export."] if keys else []


def kept_settings(prediction: Prediction) -> dict[str, str]:
    """Return the unchanged settings that a new application must be given again. Secrets have the value HIDDEN."""
    snapshot = prediction.snapshot
    if snapshot.session:
        keys = [key for key in snapshot.session.own_keys if key in snapshot.conf]
    else:
        keys = [key for key in sorted(snapshot.conf) if not is_generated(key, snapshot.conf)]
        if snapshot.source != "description":
            keys = [key for key in keys if CURRENT_KEYS.get(key, key) in SETTINGS]
        if is_record(snapshot):  # Spark puts options of its own in front of the user's
            keys = [key for key in keys if not key.endswith("JavaOptions")]
    keys = [key for key in keys if not key.startswith(_NOT_KEPT)]
    kept = {key: snapshot.conf[key] for key in keys} | _chosen_queue(prediction)
    return {key: value for key, value in kept.items() if key not in prediction.changes}


def _chosen_queue(prediction: Prediction) -> dict[str, str]:
    """The `queue=` of describe and connect is not among the settings, and yet the grant is that queue's."""
    snapshot, own = prediction.snapshot, prediction.snapshot.own_application
    if not snapshot.queue or not (snapshot.source == "description" or own):
        return {}
    queues = snapshot.cluster.queues if snapshot.cluster else ()
    if any(each.template == MANAGED_TEMPLATE and is_named("capacity", each.path, snapshot.queue) for each in queues):
        return {}  # YARN refuses an application that names it
    otherwise = own.queue if own else snapshot.conf.get(QUEUE, "default")
    if f".{otherwise}".endswith(f".{snapshot.queue.removeprefix('root.')}"):
        return {}
    return {QUEUE: QueueTree(snapshot.cluster).accepted_name(snapshot.queue) if snapshot.cluster else snapshot.queue}


def with_unit(key: str, value: str) -> str:
    """A bare size is MiB for some keys and bytes for others, so sizes always go out with a suffix."""
    setting = SETTINGS.get(key)
    if setting and setting.kind in (Kind.MIB, Kind.BYTES) and value.isdigit():
        size = parse_bytes(value, MIB if setting.kind is Kind.MIB else 1)
        return value if size is None else spell_size(size)
    return value


def was(prediction: Prediction, key: str) -> str:
    today = prediction.settings_before(key)
    before = today.conf.get(key, today.text(key))
    if key.startswith(_KYUUBI):
        before = Gateway(prediction.snapshot).today.get(key) or kyuubi.setting(today.conf, key)
    if before is None or (before == str(INT_MAX) and key not in today.conf):
        return "was not set"
    if before == HIDDEN:
        return "changed"
    origin = "" if key in today.conf or key not in SETTINGS or today.is_set(key) else " (the default)"
    return one_line(f"was {textwrap.shorten(before, 60, placeholder='...')}{origin}")


def why(prediction: Prediction, key: str) -> str:
    """Return what a setting was, and the reason for its change where a finding or a recommendation gave one."""
    return was(prediction, key) + (one_line(f". {prediction.reasons[key]}") if key in prediction.reasons else "")
