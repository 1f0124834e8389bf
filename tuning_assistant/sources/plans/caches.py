"""The Spark UI forgets a cache once it is unpersisted. The plans still tell which stages filled and read it."""

from msgspec.structs import replace

from tuning_assistant.snapshot.workload import Query, Stage, Workload


def with_forgotten_caches(workload: Workload) -> Workload:
    stages = {stage.id: stage for stage in workload.stages if not (stage.attempt or stage.cached_rdds)}
    fillers: dict[object, Stage] = {}
    read_from: dict[int, int] = {}
    for query in workload.queries:
        for at, operator in enumerate(query.plan):
            if operator.name != "InMemoryTableScan" or not operator.inputs:
                continue
            cache = _outline(query, at)
            for stage in (stages[each] for each in operator.stages if each in stages):
                if (filler := fillers.get(cache)) and _reads(stage, filler):
                    read_from[stage.id] = filler.id
                elif stage.status == "complete" and not stage.is_peek:
                    fillers[cache] = stage
    marked = (replace(each, cached_by=read_from[each.id]) if each.id in read_from else each for each in workload.stages)
    return replace(workload, stages=tuple(marked)) if read_from else workload


def _reads(stage: Stage, filler: Stage) -> bool:
    """Spark counts a cache's batches as its reader's input. A stage that fills it again reads what the first did."""
    totals = stage.totals
    is_from_memory = totals.input_records not in (0, filler.totals.input_records) and not totals.shuffle_read_records
    return is_from_memory and stage.tasks == filler.tasks


def _outline(query: Query, place: int) -> tuple[object, ...]:
    """Return what the operators under a cache's scan do."""
    below = set(query.plan[place].inputs)
    for at in range(place, len(query.plan)):
        if at in below:
            below.update(query.plan[at].inputs)
    operators = (query.plan[at] for at in sorted(below))
    return tuple((each.name, each.table, each.keys, each.columns) for each in operators if each.table or each.keys)
