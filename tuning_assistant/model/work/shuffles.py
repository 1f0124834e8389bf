"""Which stage wrote each shuffle that another one read, and what a stage's tasks cost before they touch a row.

The costs were fitted to the development queries of `make accuracy`. A run that shows its own overrides them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tuning_assistant.model.work.durations import runs_python
from tuning_assistant.snapshot.plans import Operator
from tuning_assistant.snapshot.workload import MEDIAN, Query, Stage, is_python, takes_whole_groups
from tuning_assistant.units import MIB

_TASK_SECONDS, _OPERATOR_SECONDS = 0.0049, 0.00012  # to launch a task, and to unpack and set up each of its operators
PARTITION_SECONDS = 0.0015  # to set them up again for each of the partitions that a coalesce() gives one task
_BYPASS_PARTITIONS = 200  # up to which BypassMergeSortShuffleWriter opens a file for each partition
_FILE_SECONDS, _LEAST_FILE_SECONDS = 1.5e-4, 0.5e-4
_SCATTER_SECONDS = 1.4e-8  # for a row, with each doubling of the partitions that the rows are spread over
_WRITTEN_BLOCK_SECONDS, _READ_BLOCK_SECONDS = 2.6e-5, 3.7e-5
_OUTPUT_FILE_SECONDS, _COMMIT_SECONDS = 0.016, 0.01  # on a local disk; an object store takes longer
PYTHON_SECONDS = 0.11  # for a task to set up its Python worker, even one that is reused
_STATE_SECONDS = 0.05  # for a stream's task to load and commit its state store, however little that holds
_SMALL_FILE_BYTES = 64 * MIB  # larger ones are taken to be cut by their size


class Shuffle(NamedTuple):
    place: int  # of its Exchange in the plan
    writer: int  # an index into the planner's stages
    rows: int
    partitions: int
    follows_settings: bool
    is_range: bool
    columns: tuple[str, ...] = ()
    keys: float = math.inf  # the most partitions that one task reaches, where few keys are seen to limit that

    def blocks(self, writers: int, partitions: int, growth: float) -> float:
        """Return how many pairs of a writing task and a partition get a row, if rows fall at random."""
        pairs = writers * min(partitions, self.keys)
        return -pairs * math.expm1(-self.rows * growth / pairs) if pairs else 0.0


@dataclass
class Flow:
    """What one stage reads, does and writes."""

    operators: list[Operator] = field(default_factory=list)
    reads: list[Shuffle] = field(default_factory=list)
    writes: Shuffle | None = None
    files_each: float = 0
    waits_each: float = 0  # seconds that a task with rows spends on its files, Python or state, mostly off the CPU
    waits_always: float = 0  # and that an empty one spends too

    @cached_property
    def coalesced_to(self) -> int:
        """The count that a coalesce() in it allows, or 0."""
        return min((each.count for each in self.operators if each.name == "Coalesce" and each.count), default=0)


def flows(stages: Sequence[Stage], queries: Sequence[Query | None]) -> list[Flow]:
    found = [_flow(stage, query) for stage, query in zip(stages, queries, strict=True)]
    places = {stage.id: at for at, stage in enumerate(stages) if not stage.attempt}
    for query in {query.id: query for query in queries if query}.values():
        shuffles: dict[int, Shuffle] = {}
        reading = _reading_caches(query)
        for at in reversed(range(len(query.plan))):
            operator = query.plan[at]
            own = [places[each] for each in operator.stages if each in places]
            own = [place for place in own if stages[place].cached_by is None or stages[place].id not in reading[at]]
            for place in own:
                found[place].operators.append(operator)
                found[place].reads += [shuffles[each] for each in operator.inputs if each in shuffles]
            writers = [place for place in own if stages[place].totals.shuffle_write_records]
            if operator.name == "Exchange" and writers:
                found[writers[-1]].writes = shuffles[at] = _shuffle(query, at, writers[-1], stages[writers[-1]])
    return found


def _flow(stage: Stage, query: Query | None) -> Flow:
    files, waits = files_each(stage, query), 0.0
    if stage.totals.output_bytes:
        waits += _COMMIT_SECONDS + max(files, 1) * _OUTPUT_FILE_SECONDS
    plan = query.plan if query else ()
    in_python = [each.name for each in plan if is_python(each.name) and stage.id in each.stages]
    is_python_stage = runs_python(stage, query) and bool(stage.runs_python or in_python or not plan)
    quick_seconds = stage.spread.run_ms[MEDIAN - 1] / 1000 if stage.spread else 0  # no wait is longer than these took
    waits += min(_STATE_SECONDS, quick_seconds) * keeps_state(stage, query)
    python_seconds = min(PYTHON_SECONDS, quick_seconds) * is_python_stage
    if all(map(takes_whole_groups, in_python)):  # only these start no worker for an empty partition
        return Flow(files_each=files, waits_each=waits + python_seconds)
    return Flow(files_each=files, waits_each=waits, waits_always=python_seconds)


def keeps_state(stage: Stage, query: Query | None) -> bool:
    """In foreachBatch the stream's own plan shows only as an RDD, so a shuffle in that is taken to be the state's."""
    if query is None:
        return False
    is_hidden = bool(stage.totals.shuffle_read_bytes) and query.is_stream
    own = (each for each in query.plan if stage.id in each.stages)
    return any(each.is_stateful or (is_hidden and each.name == "Scan ExistingRDD") for each in own)


def _reading_caches(query: Query) -> list[set[int]]:
    """Return, for each operator, the stages that scan a cache which it fills. The plan lists them as having run it."""
    found = [set[int]() for _ in query.plan]
    for operator, above in zip(query.plan, found, strict=True):
        for each in operator.inputs:
            found[each].update(above, operator.stages if operator.name == "InMemoryTableScan" else ())
    return found


def files_each(stage: Stage, query: Query | None) -> float:
    """Return the files that a task writes, where every task makes one for each folder or bucket that it meets."""
    top = [each for each in query.plan[:8] if stage.id in each.stages[-1:]] if query else []
    files, size_bytes, folders = (
        sum(each.metrics.get(f"written_{name}", 0) for each in top) for name in ("files", "bytes", "partitions")
    )
    is_divided = folders or any(each.mode == "bucket" for each in top)
    is_scattered = is_divided and files >= 2 * max(folders, stage.tasks)
    return files / stage.tasks if is_scattered and size_bytes < files * _SMALL_FILE_BYTES else 0


def _shuffle(query: Query, place: int, writer: int, stage: Stage) -> Shuffle:
    exchange, totals = query.plan[place], stage.totals
    count = exchange.count or 1
    follows = follows_settings(exchange, query)
    rows = totals.shuffle_write_records
    shuffle = Shuffle(place, writer, rows, count, follows, exchange.mode == "range", exchange.keys)
    most_files = totals.shuffle_write_ms / 1000 / _LEAST_FILE_SECONDS
    if count <= _BYPASS_PARTITIONS and most_files < shuffle.blocks(stage.tasks, count, 1) / 2:
        return shuffle._replace(keys=max(most_files / stage.tasks, 1))
    return shuffle


def follows_settings(operator: Operator, query: Query) -> bool:
    is_set_in_code = operator.origin.endswith(("_NUM", "_STATEFUL_OPERATOR")) or operator.mode == "single"
    return operator.name == "Exchange" and (operator.count or 1) == query.shuffle_partitions and not is_set_in_code


def launch_seconds(flow: Flow) -> float:
    return _TASK_SECONDS + _OPERATOR_SECONDS * min(len(flow.operators), 50)


def waiting_seconds(flow: Flow, tasks: int, growth: float, empty: int = 0) -> float:
    """A task that gets no rows writes no file. `empty` of the tasks are known to get none."""
    if not flow.waits_each:
        return flow.waits_always * tasks
    keys = sum(min(each.rows * growth, each.keys) for each in flow.reads) or math.inf
    # A function of whole groups seldom gives fewer rows than it was given groups.
    for each in flow.operators:
        if each.metrics.get("written_files") or takes_whole_groups(each.name):
            keys = min(keys, (each.metrics.get("rows") or math.inf) * growth)
    return flow.waits_always * tasks + flow.waits_each * min(tasks - empty, keys, folders_written(flow) or tasks)


def folders_written(flow: Flow) -> int:
    """Return how many folders a stage wrote, if its rows were shuffled by them, so that each has one task."""
    if not flow.reads or flow.reads[0].is_range:
        return 0
    counts = ((each.metrics.get("written_files"), each.metrics.get("written_partitions")) for each in flow.operators)
    return next((files for files, folders in counts if files and files == folders), 0)


def folders_shuffled(flow: Flow) -> int:
    """Return how many keys a write's rows were shuffled by, if those are its folders, whatever files each then got."""
    if folders := folders_written(flow):
        return folders
    sorted_by = next((each.keys for each in flow.operators if each.name == "Sort" and each.mode == "bucket"), ())
    is_by_folder = flow.reads and len(keys := flow.reads[0].columns) == 1 and keys == sorted_by[:1] != sorted_by
    return max((each.metrics.get("written_partitions", 0) for each in flow.operators), default=0) if is_by_folder else 0


def writing_seconds(shuffle: Shuffle, writers: int, partitions: int, growth: float) -> float:
    each = _FILE_SECONDS if partitions <= _BYPASS_PARTITIONS else _WRITTEN_BLOCK_SECONDS
    scattering = _SCATTER_SECONDS * math.log2(min(partitions, shuffle.keys)) * shuffle.rows * growth
    return shuffle.blocks(writers, partitions, growth) * each + scattering


def reading_seconds(shuffle: Shuffle, writers: int, readers: int, growth: float) -> float:
    """A task that reads merged partitions fetches them from each writer as one block."""
    return shuffle.blocks(writers, readers, growth) * _READ_BLOCK_SECONDS
