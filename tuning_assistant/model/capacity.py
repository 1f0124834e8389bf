"""The executors and the machines on which a plan's work is replayed."""

from typing import TYPE_CHECKING

from tuning_assistant.model import work, yarn
from tuning_assistant.model.containers import slots_per_executor
from tuning_assistant.model.work.results import FULL_HYPERTHREADS, FULL_MACHINE
from tuning_assistant.snapshot.cluster import Cluster

if TYPE_CHECKING:
    from tuning_assistant.model.prediction import Prediction


def capacity_for(plan: "Prediction", executors: int) -> work.Capacity:
    cores, observed_cores = _cores(plan.cluster), _cores(plan.snapshot.cluster)
    hosts = plan.replayer.executors.peak_hosts if plan.replayer else 0
    workers = yarn.worker_count(plan.snapshot.cluster) if plan.snapshot.cluster else hosts
    if run := plan.origin:
        observed_cores, hosts = _cores(run.cluster) or _own_cores(run), 0
    if observed_cores and hosts > workers:  # an autoscaler has removed nodes since
        observed_cores = observed_cores * hosts // workers
    if cores and plan.cluster and plan.cluster.counts_vcores:  # more than the nodes hold would need more nodes
        cores = max(cores, executors * plan.executor.vcores)
    if cores is None and plan.today.is_local:  # other machines have a vCPU for each slot
        observed_cores = _own_cores(plan.today)
        cores = max(executors * plan.executor.vcores, observed_cores)
    is_rented = plan.snapshot.dataproc_image is not None or plan.settings.on_emr
    most = executors
    if plan.cluster is None and plan.demand.dynamic and plan.replayer and (had := plan.replayer.executors.held_back_at):
        most = min(max(had * plan.today.executor.memory_mb // plan.executor.memory_mb, 1), executors)
    return work.Capacity(
        executors=most,
        slots_per_executor=slots_per_executor(plan.settings),
        dynamic=plan.demand.dynamic,
        initial_executors=min(plan.demand.initial, most),
        physical_cores=cores,
        observed_physical_cores=observed_cores,
        slowing=FULL_HYPERTHREADS if is_rented else FULL_MACHINE,
        is_held_back=most < executors,
        fewer_workers=workers if workers < hosts and plan.workers is None else None,
    )


def _own_cores(run: "Prediction") -> int:
    """Where the machines are not known, each slot is taken to have had a core."""
    return (run.snapshot.driver_cpus if run.is_local else 0) or max(run.observed_slots, 2)


def _cores(cluster: Cluster | None) -> int | None:
    """YARN does not report CPUs. A node's vcores are normally its logical CPUs."""
    return (sum(node.total.vcores for node in cluster.nodes if not node.draining) or None) if cluster else None
