"""Work that a run was spared, because Spark still held its results from before."""

from tuning_assistant.snapshot.plans import places_under
from tuning_assistant.snapshot.workload import Workload


def reuses_shuffle(workload: Workload) -> bool:
    """Whether it reads shuffle files that earlier work left behind, as a second collect() of one DataFrame does."""
    owners, begun, written_bytes = workload.owners(), set[object](), 0
    for stage in workload.stages:
        job = owners.get((stage.id, stage.attempt))
        action = job and (("job", job.id) if job.query_id is None else job.query_id)
        if action not in begun and stage.totals.shuffle_read_bytes > 2 * written_bytes:
            return workload.has_all_jobs
        begun.add(action)
        written_bytes += stage.totals.shuffle_write_bytes
    return False


def reads_ready_cache(workload: Workload) -> bool:
    """Whether it reads a cache that earlier work filled. The operators under one count rows only while they fill it."""
    read, filled = set[frozenset[str]](), set[frozenset[str]]()
    for query in workload.queries:
        for at, scan in enumerate(query.plan):
            if scan.name == "InMemoryTableScan" and scan.inputs:
                below = [query.plan[each] for each in places_under(query.plan, at) - {at}]
                tables = frozenset(each.table for each in below)
                read.update([tables] * bool(scan.metrics.get("rows")))
                filled.update([tables] * any(each.metrics.get("rows") for each in below))
    return bool(read - filled) and workload.has_all_plans
