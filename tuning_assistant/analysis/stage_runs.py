"""Each stage as it ran: its slots, its part of the job time, and the one reason why it left slots idle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tuning_assistant.model.prediction import Prediction
from tuning_assistant.model.work import StagePlan
from tuning_assistant.model.work.cores import Cores
from tuning_assistant.snapshot.workload import MEDIAN, Query, Scan, Stage, Workload
from tuning_assistant.spark.settings import Settings

Shortfall = Literal["locality-wait", "slow-tasks", "few-tasks", "last-wave"]

FEW_TASKS_SHARE = 0.5  # of the slots
SLOW_TASK_RATIO, HOT_TASK_RATIO = 3.0, 1.5  # to the median task
LAST_WAVE_SHARE = 0.4  # of the slots
SCHEDULED_SHARE = 0.75  # of a stage's time that the bound explains; some of the rest is the driver's own pace
_SHORTEST_USEFUL_TASK_SECONDS = 0.5
_SHORTEST_SCHEDULED_TASK_SECONDS = 0.1  # below this, the driver's own pace leaves slots idle
_EXECUTOR_START_SECONDS = 7.0
_MOST_WARM_UP_SECONDS = 5.0
_WARM_UP_PER_DESERIALIZE = 3  # a cold JVM loads classes while it deserializes a task, and more while it runs it
# Spark gives these few tasks on purpose, since they read only a schema.
_READERS = ("parquet ", "orc ", "load ", "table ")


@dataclass(frozen=True, eq=False)
class StageRun:
    stage: Stage
    plan: StagePlan
    query: Query | None
    seconds: float  # from its first task to its end
    own_seconds: float  # the same, shared equally with the stages that ran beside it
    busy_seconds: float  # of all its tasks
    slots: float  # the mean of those held, less those that other stages used
    first_slots: int  # held when its first task began
    last_slots: int
    peak_slots: int
    possible_slots: int  # with the executors that dynamic allocation would have brought
    has_hot_key: bool  # by its tasks' bytes

    @cached_property
    def scans(self) -> tuple[Scan, ...]:
        return tuple(scan for scan in self.query.scans if scan.stage_id == self.stage.id) if self.query else ()

    @property
    def median_seconds(self) -> float:
        stage, spread = self.stage, self.stage.spread
        return spread.duration_ms[stage.middle] / 1000 if spread else self.busy_seconds / stage.completed_tasks

    @property
    def longest_seconds(self) -> float:
        return self.stage.spread.duration_ms[-1] / 1000 if self.stage.spread else self.median_seconds

    @property
    def unmeasured_share(self) -> float:
        """The share of its tasks' run time that is neither the JVM's CPU, GC nor a shuffle."""
        totals = self.stage.totals
        known_ms = totals.cpu_ms + totals.gc_ms + totals.fetch_wait_ms + totals.shuffle_write_ms
        return max(1 - known_ms / totals.run_ms, 0) if totals.run_ms and totals.cpu_ms else 0.0

    @property
    def warm_up_seconds(self) -> float:
        """What a cold JVM may have added to each task's run time."""
        each_seconds = self.stage.totals.deserialize_ms / self.stage.completed_tasks / 1000
        return min(_WARM_UP_PER_DESERIALIZE * each_seconds, _MOST_WARM_UP_SECONDS)

    def job_time(self, stage_seconds: float) -> float:
        """Return what a part of this stage's time is worth to the job."""
        return min(max(stage_seconds, 0) / self.seconds, 1) * self.own_seconds

    @cached_property
    def shortfall(self) -> tuple[Shortfall | None, float]:
        """Why it left slots idle, and the job time that this cost. Only the costliest account counts."""
        stage = self.stage
        if stage.status != "complete" or stage.attempt or stage.profile_id or stage.completed_tasks < stage.tasks:
            return None, 0.0
        accounts: list[tuple[Shortfall, float]] = [
            ("locality-wait", self._unscheduled_seconds()),
            ("slow-tasks", self._tail_seconds()),
            ("few-tasks", self._undivided_seconds()),
            ("last-wave", self._last_wave_seconds()),
        ]
        kind, seconds = max(accounts, key=lambda account: account[1])
        return (kind, self.job_time(seconds)) if seconds > 0 else (None, 0.0)

    @property
    def is_peek(self) -> bool:
        return self.stage.is_peek

    @property
    def has_slow_task(self) -> bool:
        """By run time, since the first task on a new executor takes long to start."""
        spread = self.stage.spread
        ratio = HOT_TASK_RATIO if self.has_hot_key else SLOW_TASK_RATIO
        return spread is not None and spread.run_ms[-1] >= ratio * max(spread.run_ms[self.stage.middle], 1)

    def _unscheduled_seconds(self) -> float:
        """A stage far longer than Graham's bound for a greedy schedule must have left slots idle while tasks waited."""
        stage = self.stage
        preferred = stage.cached_by is not None or any(stage.locality.get(at) for at in ("NODE_LOCAL", "RACK_LOCAL"))
        # The time of a task that failed, or lost to its copy, is not on record.
        was_retried = stage.failed_tasks or stage.killed_tasks
        if not preferred or was_retried or self.median_seconds < _SHORTEST_SCHEDULED_TASK_SECONDS:
            return 0.0
        slots = min(self.first_slots, self.last_slots, self.slots)
        if slots < 1 or self.own_seconds < 0.95 * self.seconds:  # which stage had a slot when is not recorded
            return 0.0
        queued_seconds = 0 if stage.tasks <= slots + 0.01 else (self.busy_seconds - self.longest_seconds) / slots
        if queued_seconds + self.longest_seconds > SCHEDULED_SHARE * self.seconds:
            return 0.0
        return self.seconds - max(self.busy_seconds / slots, self.longest_seconds)

    def _tail_seconds(self) -> float:
        spread = self.stage.spread
        if spread is None or not self.has_slow_task:
            return 0.0
        excess_seconds = (spread.run_ms[-1] - spread.run_ms[self.stage.middle]) / 1000
        # Dynamic allocation lets the idle executors go during a long tail, which makes it no shorter.
        slots = (
            self.slots
            if self.last_slots == self.peak_slots
            else max(self.slots, min(self.peak_slots, self.possible_slots))
        )
        return min(excess_seconds, self.seconds - self.busy_seconds / slots) - self.warm_up_seconds

    def _undivided_seconds(self) -> float:
        stage, totals = self.stage, self.stage.totals
        reads_schema = self.query is None and stage.name.startswith(_READERS) and not totals.input_bytes
        if stage.tasks > FEW_TASKS_SHARE * self.possible_slots or self.is_peek or reads_schema:
            return 0.0
        if self.has_slow_task and stage.tasks > FEW_TASKS_SHARE * self.last_slots:
            return 0.0
        mean_seconds = totals.run_ms / stage.completed_tasks / 1000
        longest_seconds = stage.spread.run_ms[-1] / 1000 if stage.spread else mean_seconds
        warm_seconds = max(mean_seconds - self.warm_up_seconds, 0) * stage.tasks
        divided_seconds = min(warm_seconds / self.slots, _EXECUTOR_START_SECONDS + warm_seconds / self.possible_slots)
        # More tasks do not cure one that is far slower than the rest.
        seconds = mean_seconds if self.has_slow_task else longest_seconds
        return seconds - self.warm_up_seconds - max(divided_seconds, _SHORTEST_USEFUL_TASK_SECONDS)

    def _last_wave_seconds(self) -> float:
        slots, tasks = self.peak_slots, self.stage.tasks
        # Dynamic allocation lets the idle executors go during a long last wave.
        had_them_all = round(self.slots) == slots or (
            self.last_slots < slots and self.own_seconds > 0.95 * self.seconds
        )
        if self.has_slow_task or slots != self.first_slots or not had_them_all or not 0 < slots <= tasks:
            return 0.0
        if not 0 < tasks % slots <= LAST_WAVE_SHARE * slots:
            return 0.0
        idle_share = 1 - tasks % slots / slots
        return min(self.seconds - self.busy_seconds / slots, self.median_seconds * idle_share)


def room_for(prediction: Prediction) -> int | None:
    """Return the executors that YARN has room and cores for, whatever Spark asks; None if the cluster is unknown."""
    allocation, cluster = prediction.allocation, prediction.cluster
    if allocation is None or cluster is None:
        return None
    return 0 if allocation.blocked else min(cluster.executors_on_vcores(prediction.executor.vcores), allocation.room)


def measure_stages(today: Prediction, workload: Workload) -> list[StageRun]:
    """Return the stages in which a task succeeded."""
    plans = {(plan.stage_id, plan.attempt): plan for plan in today.stages}
    hot = {plan.stage_id for at, plan in enumerate(today.stages) if today.replayer and today.replayer.has_hot_key(at)}
    stages, spans = [], []
    for stage in workload.stages:
        start, end = stage.launched_at or stage.submitted_at, stage.ended_at or workload.seen_until
        if stage.completed_tasks > 0 and start and end and end > start and (stage.id, stage.attempt) in plans:
            stages.append(stage)
            spans.append((start, end))
    if not stages:
        return []
    cores_per_slot = _cores_per_slot(today.settings, workload)
    cores = Cores(workload, today.settings.integer("spark.task.cpus"))
    busy = np.array([_busy_seconds(stage) for stage in stages])
    seconds, own_seconds, all_busy, held = _overlaps(np.array(spans, dtype=np.float64), busy, cores)
    could_have, owners = _dynamic_slots(today, workload), workload.owners()
    queries = {query.id: query for query in workload.queries}
    runs = []
    for at, (stage, (start, end)) in enumerate(zip(stages, spans, strict=True)):
        job, others = owners.get((stage.id, stage.attempt)), (all_busy[at] - busy[at]) / seconds[at]
        # Where executors were not recorded, the tasks that ran at once stand for them.
        slots = max(held[at] / seconds[at] / cores_per_slot - others, busy[at] / seconds[at], 1e-3)
        first, last = (int(cores.at(time) / cores_per_slot) for time in (start, end - 1))
        runs.append(
            StageRun(
                stage=stage,
                plan=plans[stage.id, stage.attempt],
                query=queries.get(job.query_id) if job and job.query_id is not None else None,
                seconds=float(seconds[at]),
                own_seconds=float(own_seconds[at]),
                busy_seconds=float(busy[at]),
                slots=float(slots),
                first_slots=first,
                last_slots=last,
                peak_slots=int(cores.at(cores.fullest(start, end - 1)) / cores_per_slot),
                possible_slots=max(round(max(could_have, last) - others), 1),
                has_hot_key=stage.id in hot,
            )
        )
    return runs


def _overlaps(spans: NDArray[np.float64], busy: NDArray[np.float64], cores: Cores) -> Sequence[NDArray[np.float64]]:
    """For each span: its seconds, its equal share of them, and the task-seconds and core-seconds that fall in it."""
    edges = np.unique(np.concatenate((spans.ravel(), np.array(cores.times, dtype=np.float64))))
    first, last = np.searchsorted(edges, spans.T)
    lengths, seconds = np.diff(edges) / 1000, (spans[:, 1] - spans[:, 0]) / 1000

    def level(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
        steps = np.bincount(first, amounts, len(edges)) - np.bincount(last, amounts, len(edges))
        return steps.cumsum(dtype=np.float64)[:-1]

    def within(levels: NDArray[np.float64]) -> NDArray[np.float64]:
        sums = np.concatenate(([0.0], (levels * lengths).cumsum()))
        return np.asarray(sums[last] - sums[first], dtype=np.float64)

    held = np.array([0, *cores.counts], dtype=np.float64)[np.searchsorted(cores.times, edges[:-1], side="right")]
    return seconds, within(1 / level(np.ones(len(busy))).clip(min=1)), within(level(busy / seconds)), within(held)


def _busy_seconds(stage: Stage) -> float:
    if stage.durations_ms:
        return sum(stage.durations_ms) / 1000
    totals, spread = stage.totals, stage.spread
    outside_ms = (spread.duration_ms[MEDIAN] - spread.run_ms[MEDIAN]) * stage.completed_tasks if spread else 0
    return (totals.run_ms + max(outside_ms, totals.deserialize_ms)) / 1000


def _cores_per_slot(settings: Settings, workload: Workload) -> float:
    """Mirrors ResourceProfile.maxTasksPerExecutor: tasks that share a GPU may be fewer than the cores allow."""
    conf, task_cpus = settings.conf, max(settings.integer("spark.task.cpus"), 1)
    cores = max((executor.cores for executor in workload.executors), default=0) or task_cpus
    slots = cores // task_cpus
    for key, amount in conf.items():
        if key.startswith("spark.task.resource.") and key.endswith(".amount"):
            try:
                slots = min(slots, math.floor(float(conf[key.replace(".task.", ".executor.", 1)]) / float(amount)))
            except (KeyError, ValueError, ArithmeticError):
                continue
    return cores / max(slots, 1)


def _dynamic_slots(today: Prediction, workload: Workload) -> int:
    """Return the slots that dynamic allocation is known to be able to bring; 0 without it."""
    if not today.demand.dynamic:
        return 0
    room = room_for(today)
    if room is None:
        return today.observed_slots
    executors = min(room, today.settings.integer("spark.dynamicAllocation.maxExecutors"))
    return int(executors * today.executor.vcores / _cores_per_slot(today.settings, workload))
