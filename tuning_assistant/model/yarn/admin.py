"""The administrator's settings: which to offer, and the smallest change that lifts a limit."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tuning_assistant.model.yarn.allocation import allocate, scheduler_for
from tuning_assistant.model.yarn.calculator import largest_true
from tuning_assistant.model.yarn.changes import with_settings
from tuning_assistant.model.yarn.results import Control, Request
from tuning_assistant.model.yarn.scheduler import Scheduler
from tuning_assistant.snapshot import cluster as facts
from tuning_assistant.snapshot.cluster import Cluster, Queue, Resources
from tuning_assistant.yarn_config.settings import CALCULATOR_KEY
from tuning_assistant.yarn_config.tree import QueueTree
from tuning_assistant.yarn_config.values import CAPACITY, DEFAULT_CALCULATOR, DOMINANT_CALCULATOR, FAIR

_USUAL_SIZES_MB = (1, 32, 128, 256, 512, 1024, 2048, 4096)
_FACTORS = (*(tenths / 10 for tenths in range(1, 40)), *range(4, 101), 200, 500, 1000, 10_000)


class _Raised(NamedTuple):
    """The parts of an absolute maximum that a change raises."""

    memory: bool
    vcores: bool


_RAISED = (_Raised(True, False), _Raised(False, True), _Raised(True, True))  # the first that does as well is proposed


def admin_controls(cluster: Cluster, queue: str) -> tuple[Control, ...]:
    """Return the settings that decide this queue's grant. Their keys are those of `with_settings`."""
    tree = QueueTree(cluster)
    leaf = tree.leaf(queue)
    label = leaf.default_label
    minimum = _size_control(cluster, "minimum", "Minimum allocation (MiB)", facts.MINIMUM_ALLOCATION)
    if cluster.scheduler == "fifo":
        return (minimum,)
    share = leaf.quota(label).am_share
    assumed = cluster.assumes(facts.AM_SHARE)
    am_share = Control(_am_key(cluster, leaf, label), "AM share", f"{share:g}", 0, 1, 0.01, assumed=assumed)
    if share == -1:
        am_share = Control(am_share.key, am_share.label, "-1", choices=("-1", *(f"{n / 10:g}" for n in range(1, 11))))
    maximum = _maximum_control(tree, leaf, label)
    if cluster.scheduler == "fair":
        return maximum, am_share, minimum, _size_control(cluster, "increment", "Increment (MiB)", facts.INCREMENT)
    factor = Control(f"{CAPACITY}{leaf.key_path}.user-limit-factor", "User-limit factor", f"{leaf.user_limit_factor:g}")
    whole_cluster = math.ceil(1 / max(tree.absolute_fraction(leaf.path, label), 0.01))
    if leaf.user_limit_factor == -1:
        factor = Control(factor.key, factor.label, factor.value, choices=("-1", "0.5", "1", "2", "4", "10"))
    else:
        high = max(whole_cluster, math.ceil(leaf.user_limit_factor), 2)
        factor = Control(factor.key, factor.label, factor.value, min(0.1, leaf.user_limit_factor), high, 0.1)
    calculator = Control(
        CALCULATOR_KEY,
        "Resource calculator",
        DOMINANT_CALCULATOR if cluster.dominant else DEFAULT_CALCULATOR,
        choices=(DEFAULT_CALCULATOR, DOMINANT_CALCULATOR),
        assumed=cluster.assumes(facts.CALCULATOR),
    )
    return factor, maximum, am_share, calculator, minimum


def lift(cluster: Cluster, request: Request) -> dict[str, str]:
    """Return the administrator's smallest change to the limit that binds, after which something else does."""
    today = allocate(cluster, request)
    choices = [_ladders(scheduler_for(cluster, request), today.binding, raised) for raised in _RAISED]

    def outcome(keys: dict[str, str]) -> tuple[bool, bool, int, bool, int]:
        allocation = allocate(with_settings(cluster, keys), request)
        may_run, admitted = (limit not in allocation.binding for limit in ("max-apps", "am-limit"))
        return may_run, admitted, allocation.executors, not allocation.blocked, allocation.executors_high

    ladders = max(choices, key=lambda each: outcome(_highest(each)))
    change = _highest(ladders)
    best = outcome(change)
    if best <= outcome({}):
        return {}
    for key in list(change):
        ladder, others = ladders[key], {other: text for other, text in change.items() if other != key}
        if outcome(others) >= best:
            change = others
        else:
            spare = largest_true(lambda n: outcome({**others, key: ladder[-1 - n]}) >= best, len(ladder) - 1)  # noqa: B023
            change[key] = ladder[-1 - spare]
    return change


def _highest(ladders: dict[str, list[str]]) -> dict[str, str]:
    return {key: ladder[-1] for key, ladder in ladders.items() if ladder}


def _ladders(scheduler: Scheduler, binding: Sequence[str], raised: _Raised) -> dict[str, list[str]]:
    """Return, for each setting behind a binding limit, its higher values in rising order."""
    cluster, tree, leaf = scheduler.cluster, scheduler.tree, scheduler.leaf
    ladders = {}
    if "user-limit" in binding:
        # YARN refuses a percentage that, times a user's weight, is over 100.
        weight = max((weight for queue in scheduler.chain for weight in queue.user_weights.values()), default=1)
        percents = [str(n) for n in range(1, 101) if n > leaf.min_user_percent and n * weight <= 100]
        ladders[f"{CAPACITY}{leaf.key_path}.minimum-user-limit-percent"] = percents
    if "user-limit" in binding and leaf.user_limit_factor != -1:
        factors = [f"{factor:g}" for factor in _FACTORS if factor > leaf.user_limit_factor]
        ladders[f"{CAPACITY}{leaf.key_path}.user-limit-factor"] = factors
    if "queue-max" in binding:
        for queue in scheduler.chain[cluster.scheduler != "fair" :]:
            if queue.quota(scheduler.label).maximum:
                key = _maximum_key(cluster, queue, scheduler.label)
                ladders[key] = _higher_maximums(tree, queue, scheduler.label, range(1, 101), raised)
    if "am-limit" in binding:
        share = leaf.quota(scheduler.am_label).am_share
        shares = [f"{n / 100:g}" for n in range(1, 101) if n / 100 > share]
        ladders[_am_key(cluster, leaf, scheduler.am_label)] = shares + ["-1"] * (cluster.scheduler == "fair")
    if "max-apps" in binding:
        fair, limits = cluster.scheduler == "fair", cluster.user_max_running
        start, name = (FAIR, "maxRunningApps") if fair else (CAPACITY, "max-parallel-apps")
        places = {queue.path: queue.max_running for queue in scheduler.chain}
        places[f"user.{scheduler.user}"] = limits.get(scheduler.user, limits.get(""))
        in_all = max(
            len(cluster.applications), sum(each.running + each.waiting + each.parked for each in cluster.queues)
        )
        for place, most in places.items():
            if most is not None:
                ladders[f"{start}{place}.{name}"] = [str(n) for n in range(most + 1, in_all + 2)]
    return ladders


def _higher_maximums(
    tree: QueueTree, queue: Queue, label: str, percents: Sequence[int], raised: _Raised = _RAISED[-1]
) -> list[str]:
    current = queue.quota(label).maximum
    if not _is_absolute(queue, label):
        suffix = "%" if tree.cluster.scheduler == "fair" else ""
        least = max(current.memory, current.vcores) if current else 100
        return [f"{percent}{suffix}" for percent in percents if percent >= least]
    now = tree.maximum(queue.path, label)
    # The Capacity Scheduler refuses an absolute maximum above the parent's.
    whole = tree.total(label) if tree.cluster.scheduler == "fair" else tree.maximum(queue.parent, label)
    whole = Resources(whole.memory_mb * raised.memory, whole.vcores * raised.vcores)
    sizes = dict.fromkeys((whole * (percent / 100)).at_least(now) for percent in percents)
    return [_spell(tree.cluster, size) for size in sizes if size != now]


def _maximum_control(tree: QueueTree, leaf: Queue, label: str) -> Control:
    key, fair = _maximum_key(tree.cluster, leaf, label), tree.cluster.scheduler == "fair"
    title = "Maximum resources" if fair else "Maximum capacity"
    maximum = leaf.quota(label).maximum
    if _is_absolute(leaf, label):
        value = _spell(tree.cluster, tree.maximum(leaf.path, label))
        return Control(key, title, value, choices=(value, *_higher_maximums(tree, leaf, label, range(10, 101, 10))))
    percent, suffix = maximum.memory if maximum else 100, "%" if fair else ""
    guaranteed = tree.guaranteed(leaf.path, label).memory_mb / max(tree.maximum(leaf.parent, label).memory_mb, 1)
    least = 1 if fair else max(math.ceil(100 * guaranteed), 1)  # Hadoop 3.3 refuses a maximum below the capacity
    return Control(key, title if fair else f"{title} (%)", f"{percent:g}{suffix}", min(least, percent), 100, 1, suffix)


def _is_absolute(queue: Queue, label: str) -> bool:
    quota = queue.quota(label)
    if quota.maximum:
        return quota.maximum.kind == "absolute" or quota.maximum.memory != quota.maximum.vcores
    return quota.capacity.kind == "absolute"


def _spell(cluster: Cluster, size: Resources) -> str:
    if cluster.scheduler == "fair":
        return f"{size.memory_mb} mb, {size.vcores} vcores"
    return f"[memory={size.memory_mb},vcores={size.vcores}]"


def _size_control(cluster: Cluster, field: str, title: str, topic: str) -> Control:
    current = getattr(cluster, field).memory_mb
    sizes = sorted({current, *(size for size in _USUAL_SIZES_MB if size <= cluster.maximum.memory_mb)})
    key = f"yarn.scheduler.{field}-allocation-mb"
    return Control(key, title, str(current), choices=tuple(map(str, sizes)), assumed=cluster.assumes(topic))


def _maximum_key(cluster: Cluster, queue: Queue, label: str) -> str:
    return _key(cluster, queue, label, "maximum-capacity", "maxResources")


def _am_key(cluster: Cluster, queue: Queue, label: str) -> str:
    return _key(cluster, queue, label, "maximum-am-resource-percent", "maxAMShare")


def _key(cluster: Cluster, queue: Queue, label: str, capacity_name: str, fair_name: str) -> str:
    if cluster.scheduler == "fair":
        return f"{FAIR}{queue.path}.{fair_name}"
    return f"{CAPACITY}{queue.key_path}.{f'accessible-node-labels.{label}.' if label else ''}{capacity_name}"
