"""The queues in the reply of /ws/v1/cluster/scheduler."""

import math
from collections.abc import Iterator

from tuning_assistant.errors import SettingError
from tuning_assistant.snapshot.cluster import NOTHING, Amount, Queue, QueueUser, Quota, Reported, Resources
from tuning_assistant.sources.yarn.replies import Json, by_partition, items, partition_name, resources
from tuning_assistant.yarn_config import values
from tuning_assistant.yarn_config.values import UNLIMITED

_DEFAULT_MAX_APPLICATIONS = 10_000


def walk(info: Json, path: str = "root") -> Iterator[tuple[str, Json]]:
    """Yield the Capacity Scheduler's queues with their paths, each after its parent."""
    yield path, info
    for child in items(info, "queues", "queue"):
        yield from walk(child, f"{path}.{str(child['queueName']).rpartition('.')[2]}")


def capacity_queues(info: Json, used: dict[str, Resources]) -> list[Queue]:
    """`used` is what the nodes hold, by label: the root does not report its own usage."""
    queues = []
    largest = {"": NOTHING}
    for path, queue in walk(info):
        parent = path.rpartition(".")[0]
        largest[path] = resources(queue.get("maximumAllocation"))
        leaf = "userLimitFactor" in queue or queue.get("type") == "capacitySchedulerLeafQueueInfo"
        running, waiting = (int(queue.get(f"num{kind}Applications", 0)) for kind in ("Active", "Pending"))
        users = {str(user["username"]): user for user in items(queue, "users", "user")}
        held = _usage(queue, "used", "resourcesUsed") if parent else _root_usage(queue, used)
        queues.append(
            Queue(
                path=path,
                leaf=leaf,
                quotas=_capacity_quotas(queue, held),
                stopped=queue.get("state", "RUNNING") != "RUNNING",
                template=_template(queue) if leaf else "",
                labels=tuple(map(str, items(queue, "nodeLabels"))) if parent else None,
                default_label=partition_name(queue.get("defaultNodeLabelExpression")),
                max_allocation=_unless_inherited(largest[path], largest[parent]) if parent else NOTHING,
                preemptable=leaf and queue.get("preemptionDisabled") is False,
                running=running,
                waiting=waiting,
                parked=max(int(queue.get("numApplications", 0)) - running - waiting, 0) if leaf else 0,
                max_running=_limit(queue.get("maxParallelApps")),
                max_applications=_own_max_applications(queue),
                max_user_applications=_limit(queue.get("maxApplicationsPerUser")),
                first_come=str(queue.get("orderingPolicyInfo", "")).lower() in ("fifo", "fifoorderingpolicy"),
                user_limit_factor=float(queue.get("userLimitFactor", 1)),
                min_user_percent=float(queue.get("userLimit", 100)),
                user_weights={name: w for name, user in users.items() if (w := float(user.get("userWeight", 1))) != 1},
                users={name: _user(user) for name, user in users.items()},
            )
        )
    return queues


def fair_queues(queue: Json, inherited: Resources | None = None) -> Iterator[Queue]:
    """REST gives no weights, so each queue's steady share stands in for its weight."""
    # Before Hadoop 2.8 the children were a plain list.
    listed = queue.get("childQueues")
    children = listed if isinstance(listed, list) else items(listed, "queue")
    cluster, maximum = resources(queue.get("clusterResources")), resources(queue.get("maxResources"))
    steady, largest = resources(queue.get("steadyFairResources")), resources(queue.get("maxContainerAllocation"))
    running = int(queue.get("numActiveApps", 0))
    memory, vcores = (
        limit if limit < whole else UNLIMITED
        for limit, whole in ((maximum.memory_mb, cluster.memory_mb), (maximum.vcores, cluster.vcores))
    )
    weight = steady.memory_mb / max(cluster.memory_mb, 1)
    share = resources(queue.get("fairResources"))
    quota = Quota(
        capacity=Amount("weight", weight, weight),
        maximum=None if memory == vcores == UNLIMITED else Amount("absolute", memory, vcores),
        am_share=0.5,
        used=resources(queue.get("usedResources")),
        am_used=resources(queue.get("amUsedResources")),
        reported=Reported(
            guaranteed=steady.at_most(maximum),
            maximum=maximum,
            fair_share=share if running and share.memory_mb else None,
        ),
    )
    yield Queue(
        path=str(queue["queueName"]),
        leaf="numActiveApps" in queue or (not children and inherited is not None and "type" in queue),
        quotas={"": quota},
        max_allocation=NOTHING if inherited is None else _unless_inherited(largest, inherited),
        running=running,
        waiting=int(queue.get("numPendingApps", 0)),
        max_running=_limit(queue.get("maxApps")),
        min_resources=resources(queue.get("minResources")),
        drf=str(queue.get("schedulingPolicy", "")).lower() == "drf",
    )
    for child in children:
        yield from fair_queues(child, largest)


def fifo_queues(used: Resources) -> list[Queue]:
    quotas = {"": Quota(capacity=Amount("percent", 100, 100), used=used)}
    return [Queue(path="root", leaf=False, quotas=quotas), Queue(path="root.default", quotas=quotas)]


def _template(leaf: Json) -> str:
    if leaf.get("creationMethod") == "dynamicFlexible":
        return values.FLEXIBLE_TEMPLATE
    return values.MANAGED_TEMPLATE if leaf.get("isAutoCreatedLeafQueue") is True else ""


def _limit(value: int | None) -> int | None:
    return None if value is None or int(value) >= UNLIMITED else int(value)


def _unless_inherited(own: Resources, parents: Resources) -> Resources:
    return Resources(own.memory_mb * (own.memory_mb != parents.memory_mb), own.vcores * (own.vcores != parents.vcores))


def _own_max_applications(queue: Json) -> int | None:
    """Return the limit, unless it is the default one, which moves with the queue's capacity."""
    most = _limit(queue.get("maxApplications"))
    default = _DEFAULT_MAX_APPLICATIONS * float(queue.get("absoluteCapacity", 100)) / 100
    return None if most is None or (abs(most - default) <= 1 and (most > 100 or not default)) else most


def _usage(queue: Json, field: str, total_field: str) -> dict[str, Resources]:
    return by_partition(queue.get("resources"), field) or {"": resources(queue.get(total_field))}


def _root_usage(root: Json, on_nodes: dict[str, Resources]) -> dict[str, Resources]:
    used = dict.fromkeys(on_nodes, NOTHING)
    for child in items(root, "queues", "queue"):
        for label, amount in _usage(child, "used", "resourcesUsed").items():
            used[label] = used.get(label, NOTHING) + amount
    return used


def _user(user: Json) -> QueueUser:
    used = _usage(user, "used", "resourcesUsed")
    if int((owed := user.get("resourcesUsed") or {}).get("memory", 0)) < 0:  # wrong, but the scheduler goes by it
        used[""] = Resources(int(owed["memory"]), int(owed["vCores"]))
    return QueueUser(
        used=used,
        am_used=_usage(user, "amUsed", "AMResourceUsed"),
        running=int(user.get("numActiveApplications", 0)),
        waiting=int(user.get("numPendingApplications", 0)),
        active=user.get("isActive") is True,
    )


def _capacity_quotas(queue: Json, used: dict[str, Resources]) -> dict[str, Quota]:
    am_used, am_limits = _usage(queue, "amUsed", "usedAMResource"), _usage(queue, "amLimit", "AMResourceLimit")
    partitions = items(queue, "capacities", "queueCapacitiesByPartition") or [queue]
    quotas = {label: Quota(used=amount) for label, amount in used.items()}
    for partition in partitions:
        label = partition_name(partition.get("partitionName"))
        reported = None
        if "effectiveMinResource" in partition:
            am_limit = am_limits.get(label, NOTHING)
            reported = Reported(
                guaranteed=resources(partition["effectiveMinResource"]),
                maximum=resources(partition.get("effectiveMaxResource")),
                am_limit=am_limit if am_limit.memory_mb else None,
            )
        quotas[label] = Quota(
            capacity=_capacity(partition),
            maximum=_maximum(partition),
            am_share=round(float(partition.get("maxAMLimitPercentage", 10)) / 100, 6),
            used=used.get(label, NOTHING),
            am_used=am_used.get(label, NOTHING),
            reported=reported,
        )
    return quotas


def _capacity(partition: Json) -> Amount:
    fixed, weight = resources(partition.get("configuredMinResource")), float(partition.get("weight", -1))
    if vector := (partition.get("queueCapacityVectorInfo") or {}).get("configuredCapacityVector"):
        try:
            return values.capacity(vector)
        except (ValueError, SettingError):  # empty, or of one kind for memory and another for vcores
            pass
    if fixed.memory_mb:
        return Amount("absolute", fixed.memory_mb, fixed.vcores)
    if weight >= 0:
        return Amount("weight", weight, weight)
    percent = round(float(partition.get("capacity", 0)), 4)
    return Amount("percent", percent, percent)


def _maximum(partition: Json) -> Amount | None:
    fixed = resources(partition.get("configuredMaxResource"))
    if fixed.memory_mb:
        return Amount("absolute", fixed.memory_mb, fixed.vcores or UNLIMITED)
    percent = round(float(partition.get("maxCapacity", 100)), 4)
    if 0 < math.ceil(percent) - percent < 0.005:  # capacity vectors report it back from whole MiB
        percent = math.ceil(percent)
    return None if percent >= 100 else Amount("percent", percent, percent)
