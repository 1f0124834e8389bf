"""The Spark UI forgets a cache once it is unpersisted. The plans still tell which stages filled and read it."""

from msgspec.structs import replace

from tuning_assistant.snapshot.plans import places_under
from tuning_assistant.snapshot.workload import Stage, Workload


def with_forgotten_caches(workload: Workload) -> Workload:
    stages = {stage.id: stage for stage in workload.stages if not (stage.attempt or stage.cached_rdds)}
    fillers: dict[object, Stage] = {}
    filling, read_from = set[int](), dict[int, int]()
    for query in workload.queries:
        for at, operator in enumerate(query.plan):
            own = (
                [stages[each] for each in operator.stages if each in stages]
                if operator.name == "InMemoryTableScan"
                else []
            )
            if not own:
                continue
            below = [query.plan[each] for each in sorted(places_under(query.plan, at) - {at})]
            cache = tuple(
                (each.name, each.table, each.keys, each.columns)
                for each in below
                if each.table or each.keys or each.columns
            )
            # The operators under a cache count rows only in the query that fills it.
            if any(each.metrics.get("rows") for each in below):
                fillers[cache] = own[0]
                filling.add(own[0].id)
            if (filler := fillers.get(cache)) and filler.status == "complete" and not filler.is_peek:
                read_from |= {
                    each.id: filler.id for each in own if each.tasks == filler.tasks and each.id not in filling
                }
    marked = (replace(each, cached_by=read_from[each.id]) if each.id in read_from else each for each in workload.stages)
    return replace(workload, stages=tuple(marked)) if read_from else workload
