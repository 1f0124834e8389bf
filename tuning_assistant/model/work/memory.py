"""The memory that tasks were seen to need, against what a plan gives them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from tuning_assistant.model.containers import executor_container, runs_in_driver, slots_per_executor
from tuning_assistant.model.work.results import Capacity
from tuning_assistant.model.work.spills import Held, Room, Spills, has_spilled, holding_tasks, sizes_mb
from tuning_assistant.model.work.stages.planner import StagePlanner
from tuning_assistant.model.work.stages.plans import StagePlan
from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.snapshot.workload import Stage, Workload
from tuning_assistant.spark.messages import HEAP_ERRORS, Failure, Kind, how_it_ended
from tuning_assistant.spark.settings import Settings
from tuning_assistant.units import MIB, parse_bytes

RESERVED_MB = 300  # UnifiedMemoryManager
_LEAST_TASK_MB = 128  # buffers and user objects, which Spark does not measure
_LEAST_OVERHEAD_MB = 384
_LEAST_AFTER_KILL_MB = 1024
_HEADROOM = 1.25
_AFTER_FAILURE = 1.5  # what ran out is known to be too little, but not by how much
_LEAST_HEAP_GAIN_MB = 1024
_BROADCAST_COPIES = 12  # of heap for its rows: they are collected, hashed and serialized, beside all else
_MOST_BROADCAST_MB = 8 * 1024  # BroadcastExchangeExec
_SCRATCH_MB = 500 * 1024  # of rows, which still take over 100 GiB of disk once they are compressed
_ROUNDING = 1.001
_BROADCASTING = ("join-would-broadcast", "join-would-not-", "join-would-shuffle-first", "join-still-broadcasts")


@dataclass(frozen=True)
class Memory:
    """A need of None was not measured."""

    task_mb: float  # execution and storage memory for each slot under the plan
    observed_task_mb: float  # the same in the run that was seen
    task_need_mb: float | None  # the hungriest task under the plan's partitions, what it spilled included
    heap_need_mb: int | None  # for each executor, with headroom
    overhead_need_mb: int | None  # likewise, Python workers included
    warnings: tuple[Note, ...] = ()
    was_killed: bool = False  # then the overhead's need comes from the kill
    ran_out_of_heap: bool = False  # and likewise the heap's
    excess: dict[int, float] = field(default_factory=dict)  # by stage that spills: how many times too large a task is
    hot_stages: frozenset[int] = frozenset()  # whose hungriest task more partitions would not divide

    @property
    def dangers(self) -> list[Note]:
        """The warnings that have a cost that is not in the run time, as a spill's is."""
        return [each for each in self.warnings if not each.kind.endswith("-spill")]


class MemoryModel:
    def __init__(self, workload: Workload, before: Settings, planner: StagePlanner, *, runs_python: bool) -> None:
        self._before, self._runs_python = _as_run(before), runs_python
        self._executors = max(round(planner.cores.peak / _cores_seen(workload, before)), 1)
        self._slots = max(_cores_seen(workload, before) // before.integer("spark.task.cpus"), 1)
        self._stages, self._spilled = planner.stages, any(map(has_spilled, planner.stages))
        peaks = [executor.peak for executor in workload.executors if executor.peak]
        self._heap_mb = max((peak.heap_bytes for peak in peaks), default=0) / MIB
        self._held_mb = max((peak.execution_bytes for peak in peaks), default=0) / MIB / self._slots
        self._native_mb = max((peak.native_bytes for peak in peaks), default=0) / MIB
        self._jvm_rss_mb = max((peak.jvm_rss_bytes for peak in peaks), default=0) / MIB
        self._python_mb = max((peak.python_rss_bytes + peak.other_rss_bytes for peak in peaks), default=0) / MIB
        # YARN limits a container's resident memory, so hungry Python workers may be living in the heap's unused part.
        self._may_borrow = not self._python_mb and any(query.runs_pandas for query in workload.queries)
        self._cached_mb = _cached_mb(workload, planner, self._executors)
        had = Room(_execution_mb(self._before, (self._cached_mb or 0) / self._executors), self._executors, self._slots)
        self._spills = Spills(planner, had, _page_mb(self._before, self._slots))
        self._largest_mb = max((max(each.peak_mb, each.rows_mb) + each.hot_mb for each in self._spills.held), default=0)
        self._collected_mb = {
            at: stage.kept_bytes / MIB
            for at, (stage, flow, query) in enumerate(
                zip(planner.stages, planner.costs.flows, planner.queries, strict=True)
            )
            if not any(each.is_limit or each.name in ("BroadcastExchange", "Exchange") for each in flow.operators)
            and not (stage.is_peek or stage.totals.output_bytes)
            and not (query and not query.plan and "BroadcastExchange" in query.operators)
        }
        # Every executor holds a broadcast whole, and dynamic allocation may fill a cache on only a few.
        is_shared_out = self._cached_mb and not before.flag("spark.dynamicAllocation.enabled")
        stored_mb = max((peak.storage_bytes for peak in peaks), default=0) / MIB
        sent_mb = max((query.largest_broadcast_bytes for query in workload.queries), default=0) / MIB
        self._stored_mb = 0 if is_shared_out else stored_mb
        self._sent_mb = min(sent_mb, stored_mb or sent_mb) if is_shared_out else 0
        if self._cached_mb and self._cached_mb / self._executors >= stored_mb > 0:
            self._sent_mb = 0  # the cache's size comes from those peaks, and so includes the broadcast
        reasons: set[tuple[str, str | None]] = {(text, None) for stage in workload.stages for text in stage.failures}
        reasons |= {(executor.removed_reason or "", executor.log_tail) for executor in workload.own_executors}
        endings = [ending for reason, tail in reasons if (ending := how_it_ended(reason, tail, conf=before.conf))]
        # What ran out in the driver says nothing about the executors, unless the tasks run there.
        endings = [ending for ending in endings if ending.role != "driver" or runs_in_driver(before)]
        kills = [ending for ending in endings if ending.kind in (Kind.KILLED, Kind.KILLED_POD)]
        self._killed_at_mb = max((_beside_heap_mb(kill, before) for kill in kills), default=0.0)
        kinds = {ending.kind for ending in endings}
        is_other_memory = kinds & {Kind.DIRECT_MEMORY, Kind.METASPACE, Kind.THREADS}  # which end in the same exit code
        self._out_of_heap = bool((kinds - {Kind.SOME_MEMORY} if is_other_memory else kinds) & {*HEAP_ERRORS})

    def spill_seconds(self, after: Settings, plans: Sequence[StagePlan], capacity: Capacity | None) -> dict[int, float]:
        """Return, by stage, how many more task seconds go to spilling than did, or fewer."""
        executors = capacity.executors if capacity else self._executors
        slots = capacity.slots_per_executor if capacity else self._slots
        after = after if after.is_set("spark.executor.memory") and capacity else _as_run(after)
        room = Room(_execution_mb(after, (self._cached_mb or 0) / executors), executors, slots)
        return {each.at: each.more_seconds for each in self._spills.under(plans, room) if each.more_seconds}

    def under(self, after: Settings, plans: Sequence[StagePlan], capacity: Capacity | None) -> Memory:
        """`capacity` of None stands for the executors that the run had."""
        slots, executors = slots_per_executor(after), capacity.executors if capacity else None
        if not executors and slots == slots_per_executor(self._before):
            after, slots = _as_run(after), self._slots
        elif capacity and after.text("spark.master") != self._before.text("spark.master"):
            after, slots = _as_run(after), capacity.slots_per_executor
        container = executor_container(after)
        caching = [plan for plan, stage in zip(plans, self._stages, strict=True) if stage.cached_rdds]
        growth = max((plan.growth for plan in caching or plans if not plan.is_bounded), default=1)
        cached_mb = (self._cached_mb or 0) * growth / (executors or self._executors)
        task_mb = _pool_mb(after) / slots
        needs = {held.at: _need_mb(held, plans[held.at]) for held in self._spills.held}
        need_mb = max(needs.values(), default=None)
        heap_mb, overhead_mb = self._heap_need_mb(after, slots, need_mb, cached_mb), self._overhead_need_mb(slots)
        if heap_mb and self._was_enough(after, need_mb, cached_mb / slots):
            heap_mb = min(heap_mb, math.ceil(self._before.size_mb("spark.executor.memory") * slots / self._slots))
        if heap_mb and self._may_borrow:
            heap_mb = max(heap_mb, self._before.size_mb("spark.executor.memory") * slots // self._slots)

        warnings = []
        room = Room(_execution_mb(after, cached_mb), executors or self._executors, slots)
        if spills := [each for each in self._spills.under(plans, room) if each.spills]:
            worst = max(spills, key=lambda each: each.need_mb)
            stage = self._stages[worst.at]
            kind = "would-still-spill" if has_spilled(stage) else "would-spill"
            need_mb = max(need_mb or 0, worst.need_mb)
            own_mb = max(worst.need_mb, needs[worst.at])
            warnings.append(note(kind, stage=stage.id, need_mb=own_mb, room_mb=worst.room_mb))
            plan, held = plans[worst.at], next(each for each in self._spills.held if each.at == worst.at)
            at_once_mb = own_mb + (min(slots, plan.tasks) - 1) * sizes_mb(held, plan)[0]
            if at_once_mb > max(_SCRATCH_MB, 2 * self._largest_mb * self._slots):
                warnings.append(note("spill-fills-disk", mb=at_once_mb))
        elif need_mb is None and task_mb < min(self._held_mb, _pool_mb(self._before) / self._slots):
            warnings.append(note("may-spill", need_mb=self._held_mb, room_mb=task_mb))
        if cached_mb > _pool_mb(after):
            warnings.append(note("cache-too-large", cached_mb=cached_mb, room_mb=_pool_mb(after)))
        notes = (plan.note for plan in plans if plan.note and plan.note.kind.startswith(_BROADCASTING))
        heap_left_mb = min(container.heap_mb, after.size_mb("spark.driver.memory"))
        sizes = ((float(str(each.values["mb"])), each) for each in notes)
        sent_mb, sent = max(sizes, key=itemgetter(0), default=(0, None))
        if sent and sent_mb > _MOST_BROADCAST_MB:
            warnings.append(Note("broadcast-refused", sent.values))
        elif sent and sent_mb * _BROADCAST_COPIES > heap_left_mb:
            warnings.append(Note("broadcast-too-large", sent.values | {"heap_mb": heap_left_mb}))
        warnings += self._too_large_a_result(after, plans)
        old = executor_container(self._before)
        each_mb = max(container.heap_mb - RESERVED_MB, 0) / slots
        if each_mb < min(_LEAST_TASK_MB / 2, (old.heap_mb - RESERVED_MB) / self._slots):
            warnings.append(note("heap-too-small", mb=each_mb))
        outside_mb, was_outside_mb = container.overhead_mb + container.python_mb, old.overhead_mb + old.python_mb
        if self._may_borrow:
            outside_mb, was_outside_mb = container.memory_mb, old.memory_mb
        if self._out_of_heap and container.heap_mb / slots <= old.heap_mb / self._slots:
            warnings.append(note("still-out-of-heap"))
        if self._killed_at_mb and container.overhead_mb <= (failed_mb := self._killed_at_mb * self._growth(slots)):
            warnings.append(note("still-killed", slots=slots, need_mb=failed_mb, overhead_mb=container.overhead_mb))
        elif self._python_mb and (used_mb := self._outside_heap_mb(slots)) > outside_mb:
            warnings.append(note("may-be-killed", need_mb=used_mb, overhead_mb=outside_mb))
        elif self._runs_python and not self._python_mb and outside_mb / slots < was_outside_mb / self._slots:
            warnings.append(
                note("python-share-falls", before_mb=was_outside_mb / self._slots, after_mb=outside_mb / slots)
            )
        observed_mb = _pool_mb(self._before) / self._slots
        failures = bool(self._killed_at_mb), self._out_of_heap
        excess = {self._stages[each.at].id: each.need_mb / max(each.room_mb, 1) for each in spills}
        hot = frozenset(self._stages[each.at].id for each in self._spills.held if each.hot_mb)
        return Memory(task_mb, observed_mb, need_mb, heap_mb, overhead_mb, tuple(warnings), *failures, excess, hot)

    def _too_large_a_result(self, after: Settings, plans: Sequence[StagePlan]) -> list[Note]:
        mb, at = max(((mb * plans[at].growth, at) for at, mb in self._collected_mb.items()), default=(0, 0))
        most_mb = (parse_bytes(after.conf.get("spark.driver.maxResultSize", "1g"), 1) or 0) / MIB
        is_over = 0 < most_mb < mb and plans[at].growth > 1
        return [note("result-too-large", stage=plans[at].stage_id, mb=mb, most_mb=most_mb)] if is_over else []

    def _was_enough(self, after: Settings, task_mb: float | None, cached_slot_mb: float) -> bool:
        """Whether the run's own heap for each slot is proven, so that headroom is no reason to ask for more."""
        return (
            not (self._spilled or self._out_of_heap)
            and (task_mb or 0) <= self._largest_mb * _ROUNDING
            and cached_slot_mb <= (self._cached_mb or 0) / self._executors / self._slots * _ROUNDING
            and after.number("spark.memory.fraction") >= self._before.number("spark.memory.fraction")
        )

    def _heap_need_mb(self, after: Settings, slots: int, task_mb: float | None, cached_mb: float) -> int | None:
        if self._out_of_heap:
            return math.ceil(heap_after_failure(self._before.size_mb("spark.executor.memory")) * slots / self._slots)
        if self._cached_mb is None:
            return None
        cached_mb = max(cached_mb + self._sent_mb, self._stored_mb)
        if task_mb is not None:
            pool_mb = slots * max(task_mb * _HEADROOM, _LEAST_TASK_MB) + cached_mb
            return math.ceil(RESERVED_MB + pool_mb / max(after.number("spark.memory.fraction"), 0.05))
        if self._heap_mb:  # an upper bound, since it counts garbage
            each_mb = max(self._heap_mb * _HEADROOM / self._slots, 2 * _LEAST_TASK_MB)
            return math.ceil(RESERVED_MB + each_mb * slots + cached_mb)
        return None

    def _outside_heap_mb(self, slots: int) -> float:
        old = executor_container(self._before)
        jvm_mb = max(self._native_mb, self._jvm_rss_mb - old.heap_mb - old.off_heap_mb)
        return jvm_mb + self._python_mb * slots / self._slots

    def _growth(self, slots: int) -> float:
        """A kill does not tell the tasks' part from the JVM's own, so fewer slots are not taken to need less."""
        return max(slots / self._slots, 1)

    def _overhead_need_mb(self, slots: int) -> int | None:
        if self._killed_at_mb:
            wanted_mb = max(_AFTER_FAILURE * self._killed_at_mb, _LEAST_AFTER_KILL_MB)
            step_mb = 256 if wanted_mb <= 4096 else 1024  # as the finding container-killed rounds it
            wanted_mb = math.ceil(wanted_mb / step_mb) * step_mb * self._growth(slots)
            return math.ceil(max(wanted_mb, _HEADROOM * self._outside_heap_mb(slots)))
        if not self._native_mb or (self._runs_python and not self._python_mb):
            return None
        # The JVM's own figure lacks what codecs, Netty and other native code take, which is why an overhead gets set.
        is_chosen = self._before.is_set("spark.executor.memoryOverhead")
        if is_chosen and not (self._jvm_rss_mb or self._python_mb):
            return None
        # What more tasks at once would add to the JVM's own part was not seen.
        least_mb = executor_container(self._before).overhead_mb if slots > self._slots else _LEAST_OVERHEAD_MB
        return math.ceil(max(_HEADROOM * self._outside_heap_mb(slots), least_mb))


def heap_after_failure(heap_mb: int) -> float:
    return max(heap_mb * _AFTER_FAILURE, heap_mb + _LEAST_HEAP_GAIN_MB)


def _need_mb(held: Held, plan: StagePlan) -> float:
    """Return the largest task's memory under a plan. More partitions divide all but a hot key's part."""
    beside_mb = max(held.peak_mb - held.rows_mb, 0) * min(plan.growth * plan.observed_tasks / holding_tasks(plan), 1)
    return sum(sizes_mb(held, plan)) + beside_mb


def _page_mb(settings: Settings, slots: int) -> float:
    """Mirrors MemoryManager.pageSizeBytes, which goes by the pool before any storage is borrowed."""
    pool_mb = _pool_mb(settings) * (1 - settings.number("spark.memory.storageFraction"))
    return float(min(2 ** math.ceil(math.log2(max(pool_mb / slots / 16, 1))), 64))


def _cached_mb(workload: Workload, planner: StagePlanner, executors: int) -> float | None:
    """The UI forgets a cache that was unpersisted. Then only its readers and the executors' peaks tell of it."""
    listing = {
        query.id for stage, query in zip(planner.stages, planner.queries, strict=True) if query and stage.cached_rdds
    }
    is_forgotten = any("InMemoryTableScan" in query.operators and query.id not in listing for query in workload.queries)
    has_cache = is_forgotten or any(stage.cached_rdds for stage in planner.stages)
    # MLlib persists RDDs of its own while it trains, and Spark counts their blocks as input.
    outside_sql = (stage for stage, query in zip(planner.stages, planner.queries, strict=True) if not query)
    is_untold = any(stage.totals.input_bytes and not stage.is_text_reader for stage in outside_sql)
    if not (has_cache or is_forgotten or is_untold):
        return 0.0
    listed = sum(rdd.memory_bytes or 0 for rdd in workload.cached)
    sent = max((query.largest_broadcast_bytes for query in workload.queries), default=0) * (not has_cache)
    peaks = sum(sorted(max(each.peak.storage_bytes - sent, 0) for each in workload.executors if each.peak)[-executors:])
    unlisted = peaks if is_untold else _read_at_once(planner.stages) or peaks
    size_bytes = max(listed, unlisted) if is_forgotten or is_untold else listed or unlisted
    return size_bytes / MIB or (None if has_cache else 0.0)


def _read_at_once(stages: Sequence[Stage]) -> int:
    """Return the most bytes of caches that were filled and had readers to come.

    A stage that reads a cache counts its blocks as input, whereas the executors' peaks are of the whole session.
    """
    read, last = dict[int, int](), dict[int, int]()
    for stage in stages:
        if (filler := stage.cached_by) is not None and not stage.is_peek:
            read[filler], last[filler] = max(read.get(filler, 0), stage.totals.input_bytes), stage.id
    return max((sum(size for each, size in read.items() if each <= now <= last[each]) for now in read), default=0)


def _beside_heap_mb(kill: Failure, settings: Settings) -> float:
    """Return the least that a killed executor took of its overhead. YARN's rounding may have given it more."""
    container = executor_container(settings)
    used_mb = kill.used_mb or 0
    return max(used_mb - container.heap_mb - container.off_heap_mb - container.python_mb, container.overhead_mb)


def _as_run(settings: Settings) -> Settings:
    """Under a local master, tasks run in the driver's heap."""
    if not runs_in_driver(settings):
        return settings
    return settings.changed({"spark.executor.memory": f"{settings.size_mb('spark.driver.memory')}m"})


def _cores_seen(workload: Workload, before: Settings) -> int:
    return max((one.cores for one in workload.executors), default=0) or before.integer("spark.executor.cores")


def _pool_mb(settings: Settings) -> float:
    """Mirrors UnifiedMemoryManager.getMaxMemory."""
    container = executor_container(settings)
    return max(container.heap_mb - RESERVED_MB, 0) * settings.number("spark.memory.fraction") + container.off_heap_mb


def _execution_mb(settings: Settings, cached_mb: float) -> float:
    """Tasks may evict cached blocks, down to the storage region."""
    pool_mb = _pool_mb(settings)
    return pool_mb - min(cached_mb, pool_mb * settings.number("spark.memory.storageFraction"))
