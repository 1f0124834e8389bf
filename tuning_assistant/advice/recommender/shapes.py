"""The settings that a recommendation may try: executor shapes, counts and partitionings."""

import math
import re

from tuning_assistant.model import demand
from tuning_assistant.model.containers import executor_container, slots_per_executor
from tuning_assistant.model.packing import tighter_fit
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.model.work import Capacity
from tuning_assistant.model.work.splits import coalesces
from tuning_assistant.model.yarn import Allocation
from tuning_assistant.snapshot.cluster import Resources
from tuning_assistant.spark.catalog import (
    ADAPTIVE,
    ADVISORY_SIZE,
    BROADCAST_LIMIT,
    COALESCING,
    SHUFFLE_PARTITIONS,
    SPLIT_SIZE,
)
from tuning_assistant.spark.settings import Changes
from tuning_assistant.units import MIB, spell_size

CORES = "spark.executor.cores"
HEAP = "spark.executor.memory"
OVERHEAD = "spark.executor.memoryOverhead"
PYTHON = "spark.executor.pyspark.memory"
OFF_HEAP = "spark.memory.offHeap.size"
SIZES = (CORES, HEAP, OVERHEAD, PYTHON, OFF_HEAP)

_SLOT_CHOICES = (2, 3, 4, 5, 8)  # one slot shares nothing; many slots mean long collections
_LARGE_PARTITION_BYTES = 64 * MIB  # AQE's own target
_MERGE = r"(shuffle_)?merge(join)?\b"
_MERGE_HINT = re.compile(rf"(?im)^(?![ \t]*(#|--)).*(hint\((name *=)?\W*{_MERGE}|/\*\+[^*]*\b{_MERGE} ?\()")
_MOST_PARTITIONS = 20_000  # beyond which the driver's record of the shuffle grows large
_SPILL_MARGIN = 1.5  # times the partitions at which a task would just fit
_LEAST_HEAP_MB = 1024
_MOST_HEAP_MB = 64 * 1024  # where the machines are not known
SMALL_TRIM = 0.85  # of the heap: what a trim must leave
MOST_CUT = 4  # times, of a heap: the samples of a few runs do not justify more
LEAST_HEAP_PER_SLOT_MB = 512  # user objects, which no metric shows


def core_choices(today: Prediction) -> list[int]:
    if keeps_its_size(today):
        return [today.executor.vcores]
    task_cpus = today.settings.integer("spark.task.cpus")
    choices = {slots * task_cpus for slots in _SLOT_CHOICES} | {today.executor.vcores}
    on_a_machine = today.executor.vcores * max(_MOST_HEAP_MB / today.executor.heap_mb, 1)
    most = today.allocation.largest.vcores if today.allocation else int(on_a_machine)
    return sorted(cores for cores in choices if cores <= most) or [max(most, task_cpus)]


def keeping_memory(today: Prediction, cores: int) -> Changes:
    """Return an executor of this many cores in which each task has today's memory of every kind."""
    scale = _slot_ratio(today, cores)
    if scale == 1:
        return {CORES: str(cores)}
    executor = today.executor
    # The 384 MiB minimum is the JVM's own and does not grow with tasks, unless Python workers live in it.
    workload = today.snapshot.workload
    derived = not today.settings.is_set(OVERHEAD) and not (workload and workload.runs_python)
    heap_mb = max(_round_up(executor.heap_mb * scale), 512)
    return sized(today, cores, heap_mb, None if derived else max(_round_up(executor.overhead_mb * scale), 384))


def trimmed_to_fit(today: Prediction) -> Changes:
    """Return today's executor with a slightly smaller heap, if one more then fits on each node."""
    if not (today.has_work and today.allocation and "node-memory" in today.grant.binding):
        return {}
    fit = tighter_fit(today.settings, today.allocation)
    return small_trim(today, fit.heap_mb if fit else None)


def small_trim(today: Prediction, heap_mb: int | None) -> Changes:
    """Return this heap if it is a little smaller than today's."""
    if heap_mb is None or not SMALL_TRIM * today.executor.heap_mb <= heap_mb < today.executor.heap_mb:
        return {}
    return {HEAP: spell_size(heap_mb * MIB)}


def needed_memory(today: Prediction, trial: Prediction) -> Changes:
    """Return the trial's executor with the memory that the work was seen to need; unmeasured parts stay."""
    executor, replayer = trial.executor, today.replayer
    if replayer is None or keeps_its_size(today):
        return {}
    slots = slots_per_executor(trial.settings)
    need = replayer.memory(trial.settings, Capacity(max(trial.grant.executors, 1), slots))
    heap_mb, overhead_mb = executor.heap_mb, executor.overhead_mb
    if need.heap_need_mb is not None:
        least_mb = min(max(_LEAST_HEAP_MB, LEAST_HEAP_PER_SLOT_MB * slots), heap_mb)
        most_mb = math.inf if today.cluster or need.ran_out_of_heap else max(_MOST_HEAP_MB, today.executor.heap_mb)
        heap_mb = max(_round_up(min(need.heap_need_mb, most_mb)), least_mb)
    if need.overhead_need_mb is not None:
        overhead_mb = max(_round_up(need.overhead_need_mb), heap_mb // 10)
    for short in (each for each in need.warnings if each.kind == "python-share-falls"):
        overhead_mb = max(overhead_mb, _round_up(float(str(short.values["before_mb"])) * slots))
    return sized(today, executor.vcores, heap_mb, overhead_mb)


def sized(today: Prediction, cores: int, heap_mb: int, overhead_mb: int | None) -> Changes:
    changes: Changes = {CORES: str(cores), HEAP: spell_size(heap_mb * MIB)}
    derived_mb = executor_container(today.settings.changed({HEAP: changes[HEAP], OVERHEAD: None})).overhead_mb
    if overhead_mb is not None and (overhead_mb > derived_mb or today.settings.is_set(OVERHEAD)):
        changes[OVERHEAD] = spell_size(overhead_mb * MIB)
    # An executor's tasks divide these two among them as well.
    scale, executor = _slot_ratio(today, cores), today.executor
    shared = {PYTHON: executor.python_mb, OFF_HEAP: executor.off_heap_mb}
    return changes | {key: spell_size(math.ceil(mb * scale) * MIB) for key, mb in shared.items() if mb and scale != 1}


def up_to(today: Prediction, executors: int, *, lower: bool) -> Changes:
    """Return settings that ask for this many. A dynamic maximum is lowered only when `lower` says so."""
    settings = today.settings
    if not today.demand.dynamic:
        return {demand.INSTANCES: str(executors)}
    if executors >= settings.integer(demand.MAXIMUM):
        return {demand.MAXIMUM: str(executors)}
    if not lower:
        return {}
    floors = (demand.MINIMUM, demand.INITIAL, demand.INSTANCES)
    return {key: str(executors) for key in (demand.MAXIMUM, *floors) if settings.integer(key, 0) > executors}


def executors_in(room: Resources, allocation: Allocation) -> int:
    """Return how many executors fit in this room beside the AM, and at least one."""
    free, executor = room.less(allocation.am), allocation.executor
    count = free.memory_mb // executor.memory_mb
    return max(min(count, free.vcores // executor.vcores) if allocation.counts_vcores else count, 1)


def partitionings(trial: Prediction, slots: int) -> list[list[Changes]]:
    """Return, for each setting that governs a stage, the values worth trying on this many slots."""
    settings, kinds = trial.today.settings, {stage.kind for stage in trial.stages}
    options: list[list[Changes]] = []
    if "scan" in kinds:
        today_mb = settings.size_mb(SPLIT_SIZE)
        sizes = {today_mb // 2, today_mb // 4, today_mb * 2, 512, 128, 64, 32, 16, 8}
        options.append([{SPLIT_SIZE: spell_size(mb * MIB)} for mb in sorted(sizes, reverse=True) if 1 <= mb <= 1024])
    if "shuffle" in kinds:
        counts = partition_counts(trial, slots)
        if trial.data_scale > 1:  # enough that small executors do not spill, and as many as keep today's size
            largest = max(stage.observed_tasks * stage.growth for stage in trial.stages if stage.kind == "shuffle")
            excess = trial.memory.excess if trial.memory else {}
            fitting = max(each.tasks * excess.get(each.stage_id, 0) for each in trial.stages)
            more = (_SPILL_MARGIN * fitting, max(fitting, 4 * counts[-1]), largest)
            counts += sorted(slots * math.ceil(min(count, _MOST_PARTITIONS) / slots) for count in more if count)
        if coalesces(settings) and trial.memory and trial.memory.warnings:  # AQE's own size may be what spills
            options.append([{ADVISORY_SIZE: f"{mb}m"} for mb in (32, 16, 8)])
        options.append([{settings.shuffle_key: str(count)} for count in counts])
        if not settings.flag(ADAPTIVE) and settings.version >= (3, 0):
            options.append([{ADAPTIVE: "true"}])
        if coalesces(settings):
            options.append([{COALESCING: "false", SHUFFLE_PARTITIONS: str(slots * waves)} for waves in (1, 2)])
            if trial.memory and trial.memory.warnings and trial.data_scale > 1:
                options.append([{COALESCING: "false", SHUFFLE_PARTITIONS: str(count)} for count in counts[-2:]])
    sorts = sum(query.operators.get("SortMergeJoin", 0) for query in trial.snapshot.work.queries)
    # No plan shows a hint, and no threshold overrules one.
    cells = trial.snapshot.notebook.cells if trial.snapshot.notebook else ()
    hinted = 1 if any(_MERGE_HINT.search(cell.source) for cell in cells) else 0
    if sorts > hinted or any(stage.sorted_bytes for stage in trial.stages):
        sizes = {mb for mb in (10, 32, 100) if mb * MIB > settings.size_bytes(BROADCAST_LIMIT)}
        options.append([{BROADCAST_LIMIT: spell_size(mb * MIB)} for mb in sorted(sizes)])
    return options


def partition_counts(plan: Prediction, slots: int) -> list[int]:
    """Return whole waves of tasks, but not so few that a large partition grows: its sort may then spill."""
    growths = {each.stage_id: each.growth for each in plan.stages}
    shuffles = [
        (each.tasks, each.totals.shuffle_read_bytes, growths.get(each.id, 1)) for each in plan.snapshot.work.stages
    ]
    fewest = max((min(tasks, size / _LARGE_PARTITION_BYTES) * growth for tasks, size, growth in shuffles), default=0)
    fewest = min(fewest, max(_MOST_PARTITIONS, plan.today.settings.integer(plan.today.settings.shuffle_key)))
    largest_bytes = max((size * growth for _, size, growth in shuffles), default=0)
    most_waves = min(largest_bytes / _LARGE_PARTITION_BYTES, _MOST_PARTITIONS) / slots
    return sorted(
        {slots * math.ceil(max(waves, fewest / slots, 1)) for waves in (1, 2, 4, 8, most_waves / 4, most_waves)}
    )


def _slot_ratio(today: Prediction, cores: int) -> float:
    return (cores // today.settings.integer("spark.task.cpus")) / slots_per_executor(today.settings)


def keeps_its_size(today: Prediction) -> bool:
    """GPUs tie tasks to executors and pin memory that no metric shows. Dataproc Serverless refuses most sizes."""
    return today.snapshot.is_serverless or any(
        key.startswith("spark.executor.resource.") for key in today.settings.conf
    )


def _round_up(size_mb: float) -> int:
    step = 128 if size_mb <= 2048 else 512
    return -int(-size_mb // step) * step
