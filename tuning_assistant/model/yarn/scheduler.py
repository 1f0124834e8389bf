"""What the schedulers have in common. On its own, this is the FIFO scheduler: nothing but the nodes limits it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from types import MappingProxyType

from tuning_assistant.model.yarn.calculator import Calculator
from tuning_assistant.model.yarn.nodes import Pool
from tuning_assistant.model.yarn.results import Ceiling, Request
from tuning_assistant.model.yarn.user_limit import UserLimits
from tuning_assistant.snapshot.cluster import NOTHING, Application, Cluster, Queue, Resources
from tuning_assistant.units import counted
from tuning_assistant.yarn_config.tree import QueueTree, lineage, running_under
from tuning_assistant.yarn_config.values import UNLIMITED

NEWCOMER = "\0"  # the name of a user who holds nothing yet

Added = Mapping[str, Resources]  # usage on top of today's, by queue, ancestors included
AS_TODAY: Added = MappingProxyType({})


@dataclass(frozen=True)
class Headroom:
    """What the tightest queue on the way to the root leaves."""

    count: int
    queue: str
    maximum: Resources
    used: Resources


def adding(usage: Iterable[tuple[str, Resources]]) -> Added:
    """Charge usage in leaf queues to their ancestors too."""
    added: dict[str, Resources] = {}
    for leaf, amount in usage:
        for path in lineage(leaf):
            added[path] = added.get(path, NOTHING) + amount
    return added


def refusal(limit: str, sentence: str, *, certain: bool = True, resource: str = "") -> Ceiling:
    """Return the ceiling of a limit that keeps the application from starting, or may."""
    return Ceiling(limit, 0, 0 if certain else UNLIMITED, sentence, resource)


class Scheduler:
    """One scheduler, facing one request."""

    def __init__(self, cluster: Cluster, request: Request) -> None:
        self.cluster, self.request = cluster, request
        self.tree = QueueTree(cluster)
        self.leaf = self.tree.leaf(request.queue)
        self.chain = self.tree.chain(self.leaf.path)
        self.user = NEWCOMER if request.user is None else request.user
        self.label = self.partition(request.executor_label)
        self.am_label = self.partition(request.am_label) if request.am else ""  # where an unmanaged AM is charged
        self.pool = cache(partial(Pool, cluster))  # by label
        # Reservations and withheld headroom count against the root without being on a node.
        self._contended = cluster.scheduler == "capacity" and any(app.wants for app in cluster.applications)
        self.largest = self._largest()
        # The Capacity Scheduler rounds an executor up even past its queue's own maximum, though not an AM.
        self.executor = self._normalize(request.executor, self._largest(of_queue=cluster.scheduler != "capacity"))
        self.am = self._normalize(request.am, self.largest) if request.am else None

    @property
    def step(self) -> Resources:
        return self.cluster.minimum

    def partition(self, label: str | None) -> str:
        return ""

    def am_in(self, label: str) -> Resources | None:
        """Return the AM's container, if it runs in this partition."""
        return self.am if self.am_label == label else None

    @cached_property
    def calculator(self) -> Calculator:
        return Calculator(self.cluster.counts_vcores, self.tree.whole, self.step)

    @cached_property
    def starting(self) -> set[str]:
        """The ids of applications that were held back and now have room, so that they start first."""
        waiting = {app.queue for app in self.cluster.applications if not app.admitted and not app.parked}
        return {app.id for path in waiting & self.tree.queues.keys() for app in self._admitted(self.tree.queues[path])}

    def _admitted(self, leaf: Queue) -> list[Application]:
        return []

    def _waiting(self, leaf: Queue) -> list[Application]:
        return [app for app in self.cluster.applications if app.queue == leaf.path and not (app.admitted or app.parked)]

    def user_limits(self, leaf: Queue, label: str, *, borrowing: bool = False) -> UserLimits | None:
        return None

    def admission(self, instances: int = 1) -> list[Ceiling]:
        """Return the limits that keep the last of so many such applications from starting."""
        return [*self._too_large(), *self._too_many_running(instances)]

    def headroom(
        self, path: str, label: str, size: Resources, added: Added = AS_TODAY, *, enough: int = UNLIMITED
    ) -> Headroom:
        """Return how many containers the maximums of this queue and its ancestors allow; exact up to `enough`."""
        calculator = self.calculator
        root_is_capped = self.tree.maximum("root", label) != self.tree.total(label)
        levels: list[Headroom] = []
        for queue in reversed(self.tree.chain(path)):
            maximum, used = self.usable_maximum(queue, label), self.usage(queue, label, added)
            # The root's maximum is normally the nodes, which have ceilings of their own.
            if queue.parent or not levels or self._contended or root_is_capped:
                levels.append(Headroom(calculator.count(size, maximum - used), queue.path, maximum, used))
        return min(levels, key=lambda level: level.count)

    def jams_at(self, added: Added) -> int | None:
        """Return the number of executors and reservations that fills a queue, if none can then be traded in."""
        return None

    def usable_maximum(self, queue: Queue, label: str) -> Resources:
        return self.tree.maximum(queue.path, label)

    def usage(self, queue: Queue, label: str, added: Added = AS_TODAY) -> Resources:
        return queue.quota(label).used + added.get(queue.path, NOTHING)

    def running_for_user(self) -> int:
        return sum(app.user == self.user and not app.parked for app in self.cluster.applications)

    def _largest(self, *, of_queue: bool = True) -> Resources:
        """Mirrors ClusterNodeTracker.getMaxAllowedAllocation, with the queue's own maximum."""
        largest = self.tree.largest(self.leaf.path) if of_queue else self.cluster.maximum
        largest, node = largest.at_most(self.cluster.maximum), NOTHING
        for label in self.tree.labels:
            node = node.at_least(self.pool(label).largest)
        return largest if node == NOTHING else largest.at_most(node)

    def _normalize(self, asked: Resources, largest: Resources) -> Resources:
        """Mirrors ResourceCalculator.normalize. A request that is too large keeps its size, to be shown."""
        size = Calculator(True, NOTHING, self.step).up(asked.at_least(self.cluster.minimum))
        size = size.at_most(largest.at_least(asked))
        return size if self.cluster.counts_vcores else Resources(size.memory_mb, 1)

    def _too_large(self) -> list[Ceiling]:
        """Mirrors SchedulerUtils.validateResourceRequest, which checks vcores even where nothing else counts them."""
        for what, asked in (("An executor", self.request.executor), ("The ApplicationMaster", self.request.am)):
            if asked is None:
                continue
            for resource, unit, size, most in (
                ("memory", "MiB", asked.memory_mb, self.largest.memory_mb),
                ("vcores", "vcores", asked.vcores, self.largest.vcores),
            ):
                if size > most:
                    sentence = (
                        f"{what} needs {size:,} {unit}, and {self.leaf.path} allows a container {most:,} at most."
                    )
                    return [refusal("max-allocation", sentence, resource=resource)]
        return []

    def _too_many_running(self, instances: int) -> list[Ceiling]:
        """Mirrors CSMaxRunningAppsEnforcer and MaxRunningAppsEnforcer."""
        for queue in reversed(self.chain):
            if queue.max_running is None:
                continue
            running = running_under(self.cluster.queues, queue.path) + instances - 1
            if running >= queue.max_running:
                most = counted(queue.max_running, "application")
                return [refusal("max-apps", f"{queue.path} runs {most} at once, and has {running:,}.")]
        limits = self.cluster.user_max_running
        allowed = limits.get(self.user, limits.get(""))
        if allowed is not None and (running := self.running_for_user() + instances - 1) >= allowed:
            most = counted(allowed, "application")
            return [refusal("max-apps", f"This user may run {most} at once, and has {running:,}.")]
        return []
