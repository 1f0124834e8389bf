"""Four figures that are all called CPU, brought together for each node."""

from collections import Counter
from dataclasses import dataclass

from tuning_assistant.model.work.cores import Cores
from tuning_assistant.snapshot.cluster import Worker
from tuning_assistant.snapshot.facts import Snapshot


@dataclass(frozen=True)
class NodeCpu:
    """None stands for a figure that is not known."""

    name: str
    vcores: int | None
    reserved_vcores: int | None  # by every application
    host_cpus: float | None
    containers_vcores: float | None
    executor_cores: int | None  # of this application
    task_cpus: float | None  # of its JVM task threads while a job ran, shared out by executor cores


def executors_by_node(snapshot: Snapshot) -> dict[str, int]:
    """Return how many of the application's executors each node holds now; nothing if that is unknown."""
    cluster, alive = snapshot.cluster, snapshot.work.alive
    if cluster is None:
        return {}
    hosts = Counter(_host(node) for node in cluster.nodes)
    if alive and all(hosts[one.host] == 1 for one in alive):
        counts = Counter(one.host for one in alive)
        return {node.id: counts[_host(node)] for node in cluster.nodes if counts[_host(node)]}
    own = snapshot.own_application
    if own is None or not own.placed:
        return {}
    am_mb, count = (0, own.containers) if own.unmanaged else (own.am.memory_mb, own.containers - 1)
    if count < 1 or (each_mb := (own.used.memory_mb - am_mb) // count) < 1:
        return {}
    placed = {node: used.memory_mb // each_mb for node, used in own.placed.items()}
    if sum(placed.values()) > count:  # the AM is as large as an executor, so its node is told by what is left over
        odd = [node for node, used in own.placed.items() if used.memory_mb % each_mb]
        if len(odd) != 1:
            return {}
        placed[odd[0]] = (own.placed[odd[0]].memory_mb - am_mb) // each_mb
    return {node: held for node, held in placed.items() if held > 0}


def task_cpus(snapshot: Snapshot, job_seconds: float | None) -> float | None:
    """Return the CPUs that the JVM's task threads kept busy while a job ran."""
    cpu_ms = snapshot.work.totals.cpu_ms
    return cpu_ms / 1000 / job_seconds if cpu_ms and job_seconds else None


def node_cpus(snapshot: Snapshot, cores_each: int, job_seconds: float | None) -> list[NodeCpu]:
    """Return a row for each node or, where the cluster is unknown, for each host that had an executor."""
    busy_cpus = task_cpus(snapshot, job_seconds)
    if snapshot.cluster is None or not snapshot.cluster.nodes:
        cores = _peak_cores_by_host(snapshot)
        per_core = busy_cpus and busy_cpus / max(sum(cores.values()), 1)
        return [
            NodeCpu(host, None, None, None, None, count, per_core and per_core * count) for host, count in cores.items()
        ]
    placed = executors_by_node(snapshot)
    # Where executors have been let go since, the nodes that did the work are not those that hold the rest.
    held = sum(placed.values())
    are_all_there = 2 * held * cores_each > Cores(snapshot.work).peak
    per_executor = busy_cpus / held if busy_cpus and are_all_there else None
    rows = []
    for node in snapshot.cluster.nodes:
        load, executors = node.load, placed.get(node.id, 0)
        rows.append(
            NodeCpu(
                name=node.id,
                vcores=node.total.vcores,
                reserved_vcores=node.used.vcores,
                host_cpus=load.host_cpus if load and load.host_cpus >= 0 else None,
                containers_vcores=load.containers_vcores if load and load.containers_vcores >= 0 else None,
                executor_cores=executors * cores_each if placed else None,
                task_cpus=per_executor and per_executor * executors,
            )
        )
    return rows


def _host(node: Worker) -> str:
    return node.id.rpartition(":")[0] or node.id


def _peak_cores_by_host(snapshot: Snapshot) -> dict[str, int]:
    executors = snapshot.work.executors
    steps = [(one.added_at, one.cores, one.host) for one in executors]
    steps += [(one.removed_at, -one.cores, one.host) for one in executors if one.removed_at is not None]
    held: Counter[str] = Counter()
    peaks: dict[str, int] = {}
    for _, cores, host in sorted(steps):
        held[host] += cores
        peaks[host] = max(peaks.get(host, 0), held[host])
    return peaks
