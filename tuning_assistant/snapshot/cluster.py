"""What is known about a YARN cluster: its nodes, queues and applications.

Wherever a dict is keyed by label, "" is the default partition.
"""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from tuning_assistant.snapshot.notes import Note, any_about

# Checked when facts are decoded, so that a damaged file or reply cannot overflow the arithmetic.
Whole = Annotated[int, Meta(ge=-(2**44), le=2**44)]
Count = Annotated[int, Meta(ge=0, le=2**40)]
Number = Annotated[float, Meta(ge=-1, le=2**62)]

APPLICATION_ID = re.compile(r"application_[0-9]{1,18}_[0-9]{1,9}")

# What a note in `Cluster.assumed` can be about, where a setting can settle it.
CALCULATOR = "resource calculator"
MINIMUM_ALLOCATION = "minimum allocation"
MAXIMUM_ALLOCATION = "maximum allocation"
INCREMENT = "allocation increment"
AM_SHARE = "AM share"
QUEUE_LIMITS = "queue limits"
AUTOSCALING = "autoscaling"
PLACEMENT = "placement"
FIXED_QUEUE = "fixed queue"
HIDDEN_USE = "hidden use"


class Resources(Struct, frozen=True, array_like=True, gc=False):
    memory_mb: Whole
    vcores: Whole

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(self.memory_mb + other.memory_mb, self.vcores + other.vcores)

    def __sub__(self, other: "Resources") -> "Resources":
        return Resources(self.memory_mb - other.memory_mb, self.vcores - other.vcores)

    def __mul__(self, factor: float) -> "Resources":
        """Rounds towards zero, as Resources.multiply does."""
        return Resources(int(self.memory_mb * factor), int(self.vcores * factor))

    def at_most(self, other: "Resources") -> "Resources":
        return Resources(min(self.memory_mb, other.memory_mb), min(self.vcores, other.vcores))

    def at_least(self, other: "Resources") -> "Resources":
        return Resources(max(self.memory_mb, other.memory_mb), max(self.vcores, other.vcores))

    def less(self, other: "Resources") -> "Resources":
        """Subtract, stopping at zero."""
        return Resources(max(self.memory_mb - other.memory_mb, 0), max(self.vcores - other.vcores, 0))


NOTHING = Resources(0, 0)


class Containers(Struct, frozen=True, array_like=True):
    """So many containers of one size."""

    size: Resources
    count: Count
    label: str = ""


class NodeLoad(Struct, frozen=True, kw_only=True):
    """What the NodeManager last measured, as opposed to what is allocated."""

    host_memory_mb: int
    host_cpus: float  # busy logical CPUs; negative if unavailable
    containers_memory_mb: int
    containers_vcores: float


class Worker(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A NodeManager that counts towards the cluster's size. Unhealthy and lost ones do not."""

    id: str
    total: Resources
    used: Resources = NOTHING
    label: str = ""
    draining: bool = False  # takes no new container, and YARN shrinks it to what it holds
    load: NodeLoad | None = None

    @property
    def is_secondary(self) -> bool:
        """Whether it is one of Dataproc's secondary workers, which are named CLUSTER-sw-XXXX."""
        return bool(re.search(r"-sw-[a-z0-9]+$", re.split("[.:]", self.id)[0]))


class Amount(Struct, frozen=True, array_like=True):
    """A capacity as the administrator wrote it. Percentages are of the parent's, but of the cluster under Fair."""

    kind: Literal["percent", "weight", "absolute"]
    memory: Number
    vcores: Number


class Reported(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The ResourceManager's own figures, which hold until the cluster or the settings change."""

    guaranteed: Resources  # the steady fair share under Fair
    maximum: Resources
    am_limit: Resources | None = None
    fair_share: Resources | None = None  # instantaneous; only while the queue runs something


class Quota(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """One queue in one partition."""

    capacity: Amount = Amount("percent", 0, 0)  # the weight under Fair
    maximum: Amount | None = None
    am_share: Number = 0.1  # -1 lifts the limit under Fair
    used: Resources = NOTHING  # includes reservations under the Capacity Scheduler
    am_used: Resources = NOTHING
    reported: Reported | None = None


class QueueUser(Struct, frozen=True, kw_only=True, omit_defaults=True):
    used: dict[str, Resources] = {}  # by label
    am_used: dict[str, Resources] = {}
    running: int = 0
    waiting: int = 0
    active: bool = False  # has requests outstanding


class Queue(Struct, frozen=True, kw_only=True, omit_defaults=True):
    path: str
    leaf: bool = True
    quotas: dict[str, Quota] = {}  # by label
    stopped: bool = False
    template: str = ""  # where YARN made it on demand: the part of its parent's keys that configures it
    labels: tuple[str, ...] | None = None  # those it may use; None: as its parent, and every label at the root
    default_label: str = ""
    max_allocation: Resources = NOTHING  # 0: as its parent
    preemptable: bool = False
    # Applications, counted in leaves only.
    running: int = 0
    waiting: int = 0  # for room under the AM limit; under Fair, for their first container
    parked: int = 0  # by a limit on running applications
    max_running: int | None = None  # max-parallel-apps, or maxRunningApps
    # The Capacity Scheduler's.
    max_applications: Whole | None = None  # None: in proportion to its capacity
    max_user_applications: int | None = None  # None: follows from the user limit
    first_come: bool = True  # its ordering policy is FIFO
    user_limit_factor: Number = 1.0
    min_user_percent: Number = 100.0
    user_weights: dict[str, Number] = {}
    users: dict[str, QueueUser] = {}
    # The Fair Scheduler's.
    min_resources: Resources = NOTHING
    drf: bool = False

    @property
    def parent(self) -> str:
        return self.path.rpartition(".")[0]

    @property
    def key_path(self) -> str:
        """What stands for this queue in the keys that configure it."""
        return f"{self.parent}.{self.template}" if self.template else self.path

    def quota(self, label: str) -> Quota:
        return self.quotas.get(label, _NO_QUOTA)

    def joined(self, name: str, used: Resources, am: Resources, *, wants_more: bool, label: str = "") -> "Queue":
        """Return it with one more application of this user."""
        quota = self.quota(label)
        quotas = self.quotas | {label: replace(quota, used=quota.used + used, am_used=quota.am_used + am)}
        if not self.leaf:
            return replace(self, quotas=quotas)
        user = self.users.get(name, QueueUser())
        user = QueueUser(
            used=user.used | {label: user.used.get(label, NOTHING) + used},
            am_used=user.am_used | {label: user.am_used.get(label, NOTHING) + am},
            running=user.running + 1,
            active=user.active or wants_more,
        )
        return replace(self, quotas=quotas, running=self.running + 1, users=self.users | {name: user})


_NO_QUOTA = Quota()


class Application(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    name: str
    user: str
    queue: str  # the leaf's full path
    state: str
    used: Resources
    containers: int = 0
    started_at: float | None = None  # seconds since the epoch
    tags: tuple[str, ...] = ()
    am: Resources = NOTHING  # what it is charged against the AM limit, or will be once admitted
    am_label: str = ""
    unmanaged: bool = False
    admitted: bool = True  # False while an AM limit or a limit on running applications holds it back
    parked: bool = False  # by the latter
    hidden: bool = False  # YARN's ACLs withhold its requests, and under the Fair Scheduler what it holds
    labelled: dict[str, Resources] = {}  # the part of `used` and `reserved` outside the default partition
    reserved: Resources = NOTHING
    wants: Containers | None = None  # outstanding requests
    charged: Resources = NOTHING  # YARN's own account of the MiB-seconds and vcore-seconds that it has held
    placed: dict[str, Resources] | None = None  # by node; None if not read


class Cluster(Struct, frozen=True, kw_only=True, omit_defaults=True):
    scheduler: Literal["capacity", "fair", "fifo"]
    applications: tuple[Application, ...] = ()
    nodes: tuple[Worker, ...] = ()
    queues: tuple[Queue, ...] = ()  # each after its parent
    hadoop_version: str | None = None
    dominant: bool = False  # the Capacity Scheduler's calculator counts vcores
    minimum: Resources = Resources(1024, 1)
    maximum: Resources = Resources(8192, 4)  # as configured; YARN also stops at the largest node
    increment: Resources = Resources(1024, 1)  # the Fair Scheduler's
    max_applications: Whole = 10_000
    user_max_running: dict[str, int] = {}  # by user; "" holds the default
    shared_labels: tuple[str, ...] = ()  # non-exclusive partitions
    unusable_nodes: int = 0  # unhealthy or lost
    freed: tuple[Containers, ...] = ()  # ended, but still counted in `nodes` since their nodes are unknown
    perhaps_freed: tuple[Containers, ...] = ()  # likewise, and they may have been on a draining node
    switches: dict[str, str] = {}  # its settings that grant nothing, but decide which changes YARN takes and heeds
    assumed: tuple[Note, ...] = ()

    def __post_init__(self) -> None:
        paths = {"", *(queue.path for queue in self.queues)}
        if self.queues and (self.queues[0].path != "root" or any(queue.parent not in paths for queue in self.queues)):
            raise ValueError("the queues do not form a tree")

    @property
    def may_grow(self) -> bool:
        """Whether it shows signs of an autoscaler, which adds workers only while more executors are asked for."""
        return self.counts_vcores and (self.assumes(AUTOSCALING) or any(node.is_secondary for node in self.nodes))

    @property
    def counts_vcores(self) -> bool:
        return self.scheduler == "fair" or (self.scheduler == "capacity" and self.dominant)

    def executors_on_vcores(self, cores: int) -> int:
        """Return how many executors of this size have a vcore for each of their cores."""
        return sum(node.total.vcores // cores for node in self.nodes)

    def assuming(self, *notes: Note) -> "Cluster":
        return replace(self, assumed=(*self.assumed, *notes))

    def assumes(self, subject: str) -> bool:
        return any_about(self.assumed, subject)

    def older_than(self, major: int, minor: int) -> bool:
        """Whether Hadoop is known to be older than this."""
        parts = (self.hadoop_version or "").split(".")[:2]
        return len(parts) == 2 and all(map(str.isdecimal, parts)) and tuple(map(int, parts)) < (major, minor)
