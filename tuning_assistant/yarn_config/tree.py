"""The queue hierarchy, and what each queue's settings come to in MiB and vcores."""

import difflib
import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from tuning_assistant.errors import SettingError
from tuning_assistant.snapshot.cluster import NOTHING, Amount, Cluster, Queue, Quota, Resources
from tuning_assistant.yarn_config.values import FLEXIBLE_TEMPLATE, LEGACY_MODE, UNLIMITED

_FLOAT = struct.Struct("f")
_NAMES_SHOWN = 12


def float32(value: float) -> float:
    """YARN keeps its fractions in Java floats, and 70% of 10,240 is then 7,167."""
    return float(_FLOAT.unpack(_FLOAT.pack(value))[0])


def fraction(percent: float) -> float:
    return float32(float32(percent) / 100)


def rooted(name: str) -> str:
    return name if name.startswith("root.") else f"root.{name}"


def is_named(scheduler: str, path: str, name: str) -> bool:
    """The Capacity Scheduler knows a queue by the end of its path. Under Fair only `root.` may be left out."""
    return path == rooted(name) if scheduler == "fair" else f".{path}".endswith(f".{name}")


def lineage(path: str) -> list[str]:
    """Return the paths from the root down to this one."""
    names = path.split(".")
    return [".".join(names[: depth + 1]) for depth in range(len(names))]


def running_under(queues: Iterable[Queue], path: str) -> int:
    """Return how many applications count against this queue's limit on running ones."""
    return sum(queue.running + queue.waiting for queue in queues if f"{queue.path}.".startswith(f"{path}."))


def mixes_freely(cluster: Cluster) -> bool:
    """Whether Hadoop 3.4's legacy mode is off, so that capacities may be of any kind and need not add up."""
    return cluster.switches.get(LEGACY_MODE) == "false" and not cluster.older_than(3, 4)


def largest_in(cluster: Cluster, path: str) -> Resources:
    return QueueTree(cluster).largest(path)


class QueueTree:
    """Works capacities out on demand, so that a thousand queues cost no more than the few that are asked about."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.queues = {queue.path: queue for queue in cluster.queues}
        self._guaranteed: dict[tuple[str, str], Resources] = {}
        self._fractions: dict[tuple[str, str], float] = {}
        self._maximums: dict[tuple[str, str], Resources] = {}
        self._chains: dict[str, list[Queue]] = {}
        self._sums: dict[tuple[str, str], dict[str, tuple[float, float]]] = {}
        self._steady: dict[str, dict[str, Resources]] = {}

    @cached_property
    def children(self) -> dict[str, list[Queue]]:
        children = defaultdict(list)
        for queue in self.cluster.queues:
            children[queue.parent].append(queue)
        return children

    @cached_property
    def labels(self) -> set[str]:
        return {node.label for node in self.cluster.nodes}

    @cached_property
    def whole(self) -> Resources:
        """The size of all partitions together."""
        return sum(map(self.total, self.labels), NOTHING)

    def total(self, label: str) -> Resources:
        """Return the size of a partition."""
        if ("root", label) not in self._guaranteed:
            sizes = [node.used if node.draining else node.total for node in self.cluster.nodes if node.label == label]
            self._guaranteed["root", label] = Resources(
                sum([size.memory_mb for size in sizes]), sum([size.vcores for size in sizes])
            )
        return self._guaranteed["root", label]

    def leaf(self, name: str) -> Queue:
        """Return the leaf queue that a full path or a short name stands for."""
        for path in (name, f"root.{name}"):
            if path in self.queues and self.queues[path].leaf:
                return self.queues[path]
        leaves = [queue for queue in self.cluster.queues if queue.leaf]
        matches = [queue for queue in leaves if is_named(self.cluster.scheduler, queue.path, name)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise SettingError(f"Several queues are called {name!r:.80}. Choose one of {listed(matches)}.")
        made = "YARN makes a new queue under auto-create-child-queue only for a user in its queue-mappings."
        if self.cluster.scheduler == "fair":
            made = "For one that YARN would make, pass it as queue= to describe or connect."
        hint = f" {made}" if "." in name or self.cluster.scheduler == "fair" else ""
        if self.cluster.scheduler == "capacity" and self.cluster.older_than(3, 3):
            hint += " Before Hadoop 3.3, give only the last part of its path."
        raise SettingError(f"There is no leaf queue {name!r:.80}. Choose one of {listed(leaves)}.{hint}")

    def meant_by(self, name: str) -> str | None:
        """Return the path of the one leaf under this name's parent that is much like it, or of the only one."""
        parent, _, last = name.lower().rpartition(".")
        paths = [each.path for each in self.cluster.queues if each.leaf and each.parent.lower().endswith(parent)]
        alike = [path for path in paths if difflib.get_close_matches(last, [path.rpartition(".")[2].lower()])]
        return next((each[0] for each in (alike, paths) if len(each) == 1), None)

    def accepted_name(self, name: str) -> str:
        """Return this name if YARN takes it from an application, or else the one that it takes for that queue.

        The Capacity Scheduler takes a last name that no other queue has, and from Hadoop 3.3 a full path.
        """
        if self.cluster.scheduler != "capacity":
            return name
        path = self.leaf(name).path
        last = path.rpartition(".")[2]
        if self.cluster.older_than(3, 3):
            return last
        if self.queues[path].template == FLEXIBLE_TEMPLATE:  # which YARN can make only from its path
            return path
        return name if name == last and sum(each.endswith(f".{last}") for each in self.queues) == 1 else path

    def chain(self, path: str) -> list[Queue]:
        """Return the queues from the root down to this one."""
        if path not in self._chains:
            self._chains[path] = [self.queues[step] for step in lineage(path) if step in self.queues]
        return self._chains[path]

    def largest(self, path: str) -> Resources:
        """Return the largest container that a queue is configured to allow, by its own keys or an ancestor's."""
        largest = self.cluster.maximum
        for own in (queue.max_allocation for queue in self.chain(path)):
            # A Fair queue's own size replaces its parent's whole, and a Capacity queue's only the part that it names.
            rest = self.cluster.maximum if self.cluster.scheduler == "fair" and own != NOTHING else largest
            largest = Resources(own.memory_mb or rest.memory_mb, own.vcores or rest.vcores)
        return largest

    def guaranteed(self, path: str, label: str) -> Resources:
        """Mirrors ParentQueue.calculateEffectiveResourcesAndCapacity. Under Fair, the steady fair share."""
        if reported := self.queues[path].quota(label).reported:
            return reported.guaranteed
        if path == "root":
            return self.total(label)
        if (path, label) not in self._guaranteed:
            self._guaranteed[path, label] = self._derive_guaranteed(self.queues[path], label)
        return self._guaranteed[path, label]

    def maximum(self, path: str, label: str) -> Resources:
        if (path, label) not in self._maximums:
            self._maximums[path, label] = self._derive_maximum(path, label)
        return self._maximums[path, label]

    def _derive_maximum(self, path: str, label: str) -> Resources:
        queue = self.queues[path]
        quota = queue.quota(label)
        if quota.reported:
            return quota.reported.maximum
        total = self.total(label)
        if self.cluster.scheduler == "fair":
            return _of_cluster(quota.maximum, total).at_least(queue.min_resources).at_most(total)
        if path == "root":
            return total
        if (maximum := self._heeded(quota)) and maximum.kind == "absolute":
            return _resources(maximum).at_most(self.maximum(queue.parent, label))
        shares = (1.0, 1.0)  # of memory and of vcores
        for step in self.chain(path)[1:]:
            maximum = self._heeded(step.quota(label))
            if maximum and maximum.kind == "absolute":
                total, shares = self.maximum(step.path, label), (1.0, 1.0)
            elif maximum:
                shares = float32(shares[0] * fraction(maximum.memory)), float32(shares[1] * fraction(maximum.vcores))
        return Resources(int(total.memory_mb * shares[0]), int(total.vcores * shares[1]))

    def _heeded(self, quota: Quota) -> Amount | None:
        """Before Hadoop 3.4, an absolute maximum counts only with memory in it and beside an absolute capacity.

        Likewise a share counts only beside a share.
        """
        is_unlike = quota.maximum and (quota.maximum.kind == "absolute") != (quota.capacity.kind == "absolute")
        lacks_memory = quota.maximum and quota.maximum.memory == UNLIMITED
        return None if (is_unlike or lacks_memory) and self.cluster.older_than(3, 4) else quota.maximum

    def fair_shares(self, parent: str, whole: Resources, among: Sequence[Queue]) -> dict[str, Resources]:
        """Divide a parent's share by weight, within minimums and maximums. Mirrors ComputeFairShares."""
        weights = [queue.quota("").capacity.memory for queue in among]
        bounds = [(queue.min_resources, self.maximum(queue.path, "")) for queue in among]
        memory = _divide(whole.memory_mb, weights, [(low.memory_mb, high.memory_mb) for low, high in bounds])
        vcores = [0] * len(among)  # the default policy shares memory only
        if self.queues[parent].drf:
            vcores = _divide(whole.vcores, weights, [(low.vcores, high.vcores) for low, high in bounds])
        return {queue.path: Resources(*share) for queue, *share in zip(among, memory, vcores, strict=True)}

    def absolute_fraction(self, path: str, label: str) -> float:
        """Return the share of the partition that is guaranteed to this queue."""
        if path == "root":
            return 1.0
        if (path, label) not in self._fractions:
            queue = self.queues[path]
            capacity = queue.quota(label).capacity
            if capacity.kind == "absolute" or self._mixed(queue.parent, label):
                own_part, total = self.guaranteed(path, label), self.total(label)
                share = own_part.memory_mb / max(total.memory_mb, 1)
                share = max(share, own_part.vcores / max(total.vcores, 1) * self.cluster.dominant)
            elif capacity.kind == "weight":
                own = float32(capacity.memory / (self._sum(queue.parent, label, "weight")[0] or 1))
                share = own * self.absolute_fraction(queue.parent, label)
            else:
                share = fraction(capacity.memory) * self.absolute_fraction(queue.parent, label)
            self._fractions[path, label] = float32(share)
        return self._fractions[path, label]

    def _derive_guaranteed(self, queue: Queue, label: str) -> Resources:
        parent = self.guaranteed(queue.parent, label)
        if self.cluster.scheduler == "fair":
            if queue.parent not in self._steady:
                self._steady[queue.parent] = self.fair_shares(queue.parent, parent, self.children[queue.parent])
            return self._steady[queue.parent][queue.path]
        capacity = queue.quota(label).capacity
        fixed_mb, fixed_vcores = self._sum(queue.parent, label, "absolute")
        if capacity.kind == "absolute":  # minimums shrink alike when the parent cannot cover them
            return Resources(
                int(float32(capacity.memory * min(float32(parent.memory_mb / (fixed_mb or 1)), 1))),
                int(float32(capacity.vcores * min(float32(parent.vcores / (fixed_vcores or 1)), 1))),
            )
        if not self._mixed(queue.parent, label):
            return self.total(label) * self.absolute_fraction(queue.path, label)
        # Hadoop 3.4 serves absolute capacities first, then percentages of what is left, then weights.
        left = parent.less(Resources(int(fixed_mb), int(fixed_vcores)))
        if capacity.kind == "percent":
            return _of_cluster(capacity, left)
        left = left.less(_of_cluster(Amount("percent", *self._sum(queue.parent, label, "percent")), left))
        memory, vcores = self._sum(queue.parent, label, "weight")
        return Resources(
            int(left.memory_mb * (capacity.memory / (memory or 1))),
            int(left.vcores * (capacity.vcores / (vcores or 1))),
        )

    def _mixed(self, parent: str, label: str) -> bool:
        """Whether the children's shares are no plain fraction of the partition."""
        kinds = [kind for kind, (memory, _) in self._sums_under(parent, label).items() if memory]
        above = parent.rpartition(".")[0]
        return len(kinds) > 1 or kinds == ["absolute"] or bool(above and self._mixed(above, label))

    def _sum(self, parent: str, label: str, kind: str) -> tuple[float, float]:
        return self._sums_under(parent, label).get(kind, (0, 0))

    def _sums_under(self, parent: str, label: str) -> dict[str, tuple[float, float]]:
        """Return the children's capacities, added up by kind."""
        if (parent, label) not in self._sums:
            sums = self._sums[parent, label] = {}
            for child in self.children[parent]:
                amount = child.quota(label).capacity
                memory, vcores = sums.get(amount.kind, (0, 0))
                sums[amount.kind] = memory + amount.memory, vcores + amount.vcores
                if amount.kind != "absolute" and amount.memory != amount.vcores:  # a kind of its own, for `_mixed`
                    sums["unequal"] = 1, 1
        return self._sums[parent, label]


def listed(queues: Sequence[Queue]) -> str:
    names = ", ".join(queue.path for queue in queues[:_NAMES_SHOWN]) or "none"
    return names if len(queues) <= _NAMES_SHOWN else f"{names} and {len(queues) - _NAMES_SHOWN:,} more"


def _resources(amount: Amount) -> Resources:
    return Resources(int(amount.memory), int(amount.vcores))


def _of_cluster(amount: Amount | None, total: Resources) -> Resources:
    """Mirrors ConfigurableResource."""
    if amount is None:
        return total
    if amount.kind == "absolute":
        return _resources(amount)
    share = Resources(int(total.memory_mb * (amount.memory / 100)), int(total.vcores * (amount.vcores / 100)))
    return share.at_least(NOTHING)


def _divide(whole: int, weights: list[float], bounds: list[tuple[int, int]]) -> list[int]:
    def shares(ratio: float) -> list[int]:
        return [int(min(max(weight * ratio, low), high)) for weight, (low, high) in zip(weights, bounds, strict=True)]

    whole = min(
        whole, sum(high if weight else min(low, high) for weight, (low, high) in zip(weights, bounds, strict=True))
    )
    left, right = 0.0, 1.0
    while sum(shares(right)) < whole:
        right *= 2
    for _ in range(25):  # YARN's own search, whose rounding shows in the result
        middle = (left + right) / 2
        given = sum(shares(middle))
        if given == whole:
            return shares(middle)
        left, right = (middle, right) if given < whole else (left, middle)
    return shares(right)
