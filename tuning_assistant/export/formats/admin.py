"""A request to YARN's administrator: the change as XML, with its reason and its effect on others."""

import re
from collections.abc import Iterable, Mapping
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from tuning_assistant.export import contents
from tuning_assistant.export.formats import export_format
from tuning_assistant.export.proposal import Proposal, proposal
from tuning_assistant.export.yarn_files import File, file_of, settings_to_write
from tuning_assistant.model import yarn
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.privacy.secrets import HIDDEN
from tuning_assistant.units import counted, listed, wrapped
from tuning_assistant.yarn_config.settings import CALCULATOR_KEY
from tuning_assistant.yarn_config.tree import largest_in
from tuning_assistant.yarn_config.values import CAPACITY, FAIR

_RESTART = "restart the ResourceManager"
_IN_A_STORE = "Where yarn.scheduler.configuration.store.class is not file, use yarn schedulerconf instead."
_THEN = {
    File.CAPACITY: "run yarn rmadmin -refreshQueues",
    File.FAIR: "wait 15 seconds for YARN to read it again",
    File.RESOURCE_MANAGER: _RESTART,
    File.WORKERS: "restart the NodeManagers",
}


@export_format("admin", label="YARN administrator", file_name="yarn-change.xml")
def admin_request(prediction: Prediction) -> str:
    asked = proposal(prediction)
    paragraphs = [*_opening(prediction, asked), *asked.reasons()]
    if others := asked.effect_on_others():
        paragraphs += ["", "The effect on others, while it holds that:", *(f"* {line}" for line in others)]
    return "\n".join([_comment(paragraphs), files_to_edit(asked)]) + "\n"


def files_to_edit(asked: Proposal) -> str:
    """Return one XML document for each file that changes."""
    by_file: dict[File, dict[str, str]] = {}
    unwritten = []
    for key, value in settings_to_write(asked.after).items():
        in_tag = file_of(key) is File.FAIR and not re.fullmatch(r"[A-Za-z]+", key.rpartition(".")[2])
        if value == HIDDEN or in_tag or not (key + value).isprintable():
            unwritten.append(key)
        else:
            by_file.setdefault(file_of(key), {})[key] = value
    parts = []
    if unwritten:
        parts.append(_comment([f"Set {listed(unwritten)} yourself: the value may be secret, or XML cannot hold it."]))
    for file, keys in by_file.items():
        # A refresh does not change the calculator, and refuses to lower a queue's largest container.
        restarts = CALCULATOR_KEY in keys or (file is File.CAPACITY and _lowers_largest(asked.after))
        then = _RESTART if restarts else _THEN[File.CAPACITY if _only_raises_largest(asked.after, keys) else file]
        steps = [f"Merge into {file.value}, then {then}.", *_todays_values(asked.before, keys)]
        if any(key.startswith("yarn.resource-types.") for key in keys):
            steps.append("Where resource-types.xml has one of these keys, change it there, since that file wins.")
        steps += [_IN_A_STORE] * (file is File.CAPACITY)
        steps += [f"This value of {key} needs Hadoop 3.4." for key in keys if key in _needing_3_4(asked.after)]
        root = _allocations(keys) if file is File.FAIR else _configuration(keys)
        ElementTree.indent(root)
        parts += [_comment(steps), ElementTree.tostring(root, encoding="unicode")]
    return "\n".join(parts if by_file else [*parts, "<configuration/>"])


def _needing_3_4(prediction: Prediction) -> list[object]:
    notes = prediction.cluster.assumed if prediction.cluster else ()
    named = (each.values["keys"] for each in notes if each.kind == "needs-hadoop-3.4")
    return [key for keys in named if isinstance(keys, tuple) for key in keys]


def _only_raises_largest(prediction: Prediction, keys: Iterable[str]) -> bool:
    """That is the one change to yarn-site.xml that the Capacity Scheduler takes from a refresh."""
    is_capacity = prediction.cluster is not None and prediction.cluster.scheduler == "capacity"
    only_largest = all(key.startswith("yarn.scheduler.maximum-allocation-") for key in keys)
    return is_capacity and only_largest and not _lowers_largest(prediction)


def _lowers_largest(prediction: Prediction) -> bool:
    before, after = prediction.today.cluster, prediction.cluster
    if before is None or after is None:
        return False
    sizes = ((largest_in(before, queue.path), largest_in(after, queue.path)) for queue in before.queues if queue.leaf)
    return any(old.at_most(new) != old for old, new in sizes)


def _opening(prediction: Prediction, asked: Proposal) -> list[str]:
    lines = []
    if prediction.yarn:
        lines.append("Needs an administrator first: the plan rests on the change below.")
    if prediction.workers is not None:
        lines.append(f"Needs {counted(prediction.workers, 'worker')} first. Resize the cluster.")
    if asked.after.yarn and not prediction.yarn:
        lines.append("A proposal, for the reason below. The plan itself does not count on it.")
    return [*lines, ""] if lines else []


def _todays_values(before: Prediction, keys: Iterable[str]) -> list[str]:
    """For undoing the change, where the cluster tells them."""
    cluster, allocation = before.cluster, before.allocation
    controls = yarn.admin_controls(cluster, allocation.queue.path) if cluster and allocation else ()
    return [
        f"Today {each.key.removeprefix(CAPACITY).removeprefix(FAIR)} is {'assumed to be ' * each.assumed}{each.value}."
        for each in controls
        if each.key in keys
    ]


def _configuration(keys: Mapping[str, str]) -> ElementTree.Element:
    root = ElementTree.Element("configuration")
    for key, value in keys.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = key
        ElementTree.SubElement(entry, "value").text = value
    return root


def _allocations(keys: Mapping[str, str]) -> ElementTree.Element:
    """The inverse of yarn_config.fair_xml."""
    root = ElementTree.Element("allocations")

    def child(parent: ElementTree.Element, tag: str, name: str) -> ElementTree.Element:
        found = next((each for each in parent if (each.tag, each.get("name")) == (tag, name)), None)
        return ElementTree.SubElement(parent, tag, name=name) if found is None else found

    for key, value in keys.items():
        place, _, tag = key.removeprefix(FAIR).rpartition(".")
        parent = root
        if place.startswith("user."):
            parent = child(root, "user", place.removeprefix("user."))
        elif place:
            for name in place.split("."):
                parent = child(parent, "queue", name)
        ElementTree.SubElement(parent, tag).text = value
    return root


def _comment(paragraphs: Iterable[str]) -> str:
    """Two hyphens would end the comment, or make it ill-formed."""
    lines = []
    for paragraph in paragraphs:
        text = re.sub(r"-(?=-)", "- ", escape(contents.one_line(paragraph)))
        indent = "    " if text.startswith("* ") else "  "
        lines += wrapped(text, contents.WIDTH, "  ", indent) or [""]
    return f"<!-- {lines[0].strip()} -->" if len(lines) == 1 else "\n".join(["<!--", *lines, "-->"])
