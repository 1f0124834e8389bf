"""An administrator's settings as YARN's files must hold them: which file, and in which spelling."""

import re
from collections import Counter
from enum import Enum

from tuning_assistant.model.prediction import Prediction
from tuning_assistant.snapshot.cluster import Amount, Cluster, Queue, Quota, Resources
from tuning_assistant.yarn_config import values
from tuning_assistant.yarn_config.settings import CALCULATOR_KEY, NODE_MEMORY, NODE_VCORES, SIZE_KEYS, heeded_key
from tuning_assistant.yarn_config.tree import QueueTree, largest_in
from tuning_assistant.yarn_config.values import (
    CAPACITY,
    DEFAULT_CALCULATOR,
    DOMINANT_CALCULATOR,
    FAIR,
    MANAGED_TEMPLATE,
)


class File(Enum):
    CAPACITY = "capacity-scheduler.xml"
    FAIR = "fair-scheduler.xml"
    RESOURCE_MANAGER = "the ResourceManager's yarn-site.xml"
    WORKERS = "every worker's yarn-site.xml"


def file_of(key: str) -> File:
    if key.startswith(CAPACITY):
        return File.CAPACITY
    # The allocation file's elements belong to a queue or are in camel case, unlike the scheduler's yarn-site.xml keys.
    if key.startswith(FAIR) and (key.startswith(f"{FAIR}root.") or not key.rpartition(".")[2].islower()):
        return File.FAIR
    return File.WORKERS if key.startswith("yarn.nodemanager.") else File.RESOURCE_MANAGER


def settings_to_write(prediction: Prediction) -> dict[str, str]:
    """Return the plan's YARN settings, with those that the model filled in."""
    keys = _rebalanced(prediction) | {key: _spelled(prediction, key, value) for key, value in prediction.yarn.items()}
    if cluster := prediction.cluster:
        keys |= {heeded_key(cluster, key): text for key, text in keys.items() if heeded_key(cluster, key) not in keys}
    for key in prediction.yarn:
        # If the file already has the queue's maximum-allocation, YARN ignores these two.
        if prediction.cluster and (own := re.fullmatch(rf"{CAPACITY}(root.*)\.maximum-allocation-(mb|vcores)", key)):
            size = largest_in(prediction.cluster, own[1])
            keys[key.rpartition("-")[0]] = f"memory-mb={size.memory_mb},vcores={size.vcores}"
    return keys


def cluster_settings(prediction: Prediction) -> dict[str, str]:
    """Return the settings with which a new cluster grants what the plan's does: its sizes, and its queues' limits."""
    cluster = prediction.cluster
    if cluster is None or not cluster.nodes:
        return {}
    node = usual_node(cluster)
    keys = {NODE_MEMORY: str(node.memory_mb), NODE_VCORES: str(node.vcores)}
    for key, (field, dimension) in SIZE_KEYS.items():
        if key.startswith(("yarn.scheduler.minimum", "yarn.scheduler.maximum")):
            keys[key] = str(getattr(getattr(cluster, field), dimension))
    if cluster.scheduler != "capacity":
        return keys
    keys[CALCULATOR_KEY] = DOMINANT_CALCULATOR if cluster.dominant else DEFAULT_CALCULATOR
    keys |= {key: text for key, text in cluster.switches.items() if key.startswith(CAPACITY)}
    children = QueueTree(cluster).children
    makers = {queue.parent for queue in cluster.queues if queue.template == MANAGED_TEMPLATE}
    for queue in (each for each in cluster.queues if each.parent not in makers or each.template):
        own = _queue_settings(queue, was_read=bool(prediction.snapshot.taken_at)) if queue.parent else {}
        if queue.path in makers:  # the usual mapping stands in for the cluster's own, which its API does not tell
            own["auto-create-child-queue.enabled"] = "true"
            keys[f"{CAPACITY}queue-mappings"] = f"u:%user:{queue.path.rpartition('.')[2]}.%user"
        elif not queue.leaf:
            own["queues"] = ",".join(each.path.rpartition(".")[2] for each in children[queue.path])
        path = queue.key_path if queue.parent in makers else queue.path
        keys |= {f"{CAPACITY}{path}.{name}": value for name, value in own.items()}
    return keys


def usual_node(cluster: Cluster) -> Resources:
    live = [node for node in cluster.nodes if not node.draining]
    return Counter(node.total for node in live or cluster.nodes).most_common(1)[0][0]


def _queue_settings(queue: Queue, *, was_read: bool) -> dict[str, str]:
    def spelled(amount: Amount) -> str:
        if amount.kind == "absolute":
            return f"[memory={amount.memory:.0f},vcores={amount.vcores:.0f}]"
        unit = "w" * (amount.kind == "weight")
        if amount.memory != amount.vcores:
            return f"[memory={amount.memory:g}{unit or '%'},vcores={amount.vcores:g}{unit or '%'}]"
        return f"{round(amount.memory, 6):.9g}{unit}"

    quota, largest = queue.quota(""), queue.max_allocation
    of_leaves = {
        "user-limit-factor": f"{queue.user_limit_factor:g}",
        "minimum-user-limit-percent": queue.min_user_percent != 100 and f"{queue.min_user_percent:g}",
        "maximum-applications": queue.max_applications is not None and str(queue.max_applications),
        # In a description, YARN's default only stands in for the platform's own.
        "maximum-am-resource-percent": (was_read or quota.am_share != Quota().am_share) and f"{quota.am_share:g}",
    }
    keys = {
        "capacity": spelled(quota.capacity),
        "maximum-capacity": quota.maximum and spelled(quota.maximum),
        "maximum-allocation-mb": largest.memory_mb and str(largest.memory_mb),
        "maximum-allocation-vcores": largest.vcores and str(largest.vcores),
        "max-parallel-apps": queue.max_running is not None and str(queue.max_running),
        **{f"user-settings.{user}.weight": f"{weight:g}" for user, weight in queue.user_weights.items()},
        **(of_leaves if queue.leaf else {}),
    }
    return {name: value for name, value in keys.items() if isinstance(value, str)}


def _spelled(prediction: Prediction, key: str, value: str) -> str:
    """`what_if` forgives spellings that YARN does not."""
    if key == CALCULATOR_KEY and prediction.cluster and prediction.cluster.scheduler == "capacity":
        return DOMINANT_CALCULATOR if prediction.cluster.dominant else DEFAULT_CALCULATOR
    if key.startswith(CAPACITY) and value.startswith("["):
        value = "".join(value.split())
    if key.startswith(CAPACITY) and re.fullmatch(r"[0-9.]+\s*%", value):
        value = value.removesuffix("%").strip()
    if key.startswith(CAPACITY) and re.fullmatch(r"\[[^%w]*[0-9]\.[0-9][^%w]*\]", value):  # YARN reads whole numbers
        size = values.maximum_capacity(value) or Amount("absolute", 0, 0)
        return f"[memory={size.memory:.0f}" + f",vcores={size.vcores:.0f}" * ("vcores" in value) + "]"
    if key.endswith(".minimum-user-limit-percent"):  # a whole number before Hadoop 3.4
        return re.sub(r"\.0*$", "", value)
    if key.endswith(("maxResources", "MaxResourcesDefault")) and re.fullmatch(r"[0-9.]+", value):
        return f"{value}%"
    return value


def _rebalanced(prediction: Prediction) -> dict[str, str]:
    """YARN refuses percentages that do not add up to 100, so a queue's new capacity changes its siblings' too."""
    before, after = prediction.today.cluster, prediction.cluster
    if before is None or after is None or not any(key.endswith(".capacity") for key in prediction.yarn):
        return {}
    keys = {}
    for old, new in zip(before.queues, after.queues, strict=True):
        for label, quota in new.quotas.items():
            if quota.capacity.kind == "percent" and quota.capacity != old.quota(label).capacity:
                partition = f"accessible-node-labels.{label}." if label else ""
                keys[f"{CAPACITY}{new.path}.{partition}capacity"] = f"{round(quota.capacity.memory, 6):.9g}"
    return keys
