"""How many tasks each stage would have under other settings."""

import dataclasses
import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from tuning_assistant.model.containers import is_local
from tuning_assistant.model.demand import initial_executors
from tuning_assistant.model.work.bounds import Bounds
from tuning_assistant.model.work.cores import Cores
from tuning_assistant.model.work.growth import Growth
from tuning_assistant.model.work.keys import gathered_by, has_few_keys, hot_tasks
from tuning_assistant.model.work.layouts import Layout, layouts_of
from tuning_assistant.model.work.results import CAVEAT
from tuning_assistant.model.work.shuffles import Flow, folders_shuffled, folders_written, follows_settings, keeps_state
from tuning_assistant.model.work.splits import (
    ROW_GROUP_BYTES,
    Shape,
    ShuffleRule,
    are_alike,
    hashed,
    padded,
    task_count,
)
from tuning_assistant.model.work.stage_costs import StageCosts
from tuning_assistant.model.work.stage_plans import Kind, Rules, StagePlan
from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.snapshot.reruns import superseded
from tuning_assistant.snapshot.workload import MEDIAN, Query, Scan, Stage, Task, Workload
from tuning_assistant.spark.catalog import SETTINGS
from tuning_assistant.spark.settings import Settings

_SQL_KEYS = tuple(key for key in SETTINGS if key.startswith("spark.sql."))
_GROW_WITH_DATA = ("count-set-by-source", "file-sizes-unknown", "iceberg-source", "hive-source")
_AS_SEEN = Growth()
_MERGING = ("AQEShuffleRead", "CustomShuffleReader")
_LATE_BROADCASTS = [{"BroadcastExchange", name} for name in _MERGING]
_MERGES_CACHES = "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning"
_IDLE_TASK_MS = 20  # a task that reads nothing and takes longer has work of its own
_TELLING_FRACTION = 0.25  # of a task
_FEW_KEYS = 32  # a stage with as many tasks has shown that its keys can be divided
_COLLIDING = 4  # partitions for each key, under which keys often share one
_EMPTY_RATIO = 10  # a task that gets no row group still reads its file's footer
_SKIPPED_RATIO = 100
_OWN_SPLITS = ("jdbc", "bigquery", "iceberg", "kafka", "hive")  # sources that ignore the split size


@dataclasses.dataclass
class _Governed:
    """A stage, and what is known about why it had its task count."""

    stage: Stage
    own: tuple[tuple[str, str], ...]  # the settings in which its query differed from the session's
    cores: int  # registered when it was planned
    unchanged: StagePlan
    layouts: tuple[Layout, ...] = ()  # the likeliest first
    follows_cores: bool = False
    row_group_bytes: int = 0
    is_unmerged: bool = False  # AQE leaves its partitions alone, whatever the settings


class StagePlanner:
    def __init__(self, workload: Workload, before: Settings) -> None:
        self._before, self.cores = before, Cores(workload, before.integer("spark.task.cpus"))
        self._old_rules: dict[tuple[object, int], Rules] = {}
        self._superseded = superseded(workload)
        self._plans: dict[object, tuple[StagePlan, ...]] = {}
        queries, owners = {query.id: query for query in workload.queries}, workload.owners()
        self.stages = [stage for stage in workload.stages if stage.tasks > 0]
        self.queries: list[Query | None] = []
        for stage in self.stages:
            job = owners.get((stage.id, stage.attempt))
            self.queries.append(queries.get(job.query_id) if job and job.query_id is not None else None)
        # The UI forgets a released cache, whose filling is then known only from its readers.
        self._fillers = {each.id for each in self.stages if each.cached_rdds} | {each.cached_by for each in self.stages}
        self._read_from = _caches_read(self.stages)
        # A global aggregate or a limit comes late in a plan, so the last stages have first claim on a fixed count.
        unclaimed = {query.id: Counter(query.fixed_partitions) for query in workload.queries}
        self._governed = [
            self._classify(stage, query, unclaimed[query.id] if query else Counter())
            for stage, query in zip(reversed(self.stages), reversed(self.queries), strict=True)
        ][::-1]
        scans = {(one.stage.tasks, one.stage.totals.input_bytes): one for one in self._governed if one.layouts}
        for at, (stage, query) in enumerate(zip(self.stages, self.queries, strict=True)):
            twin = scans.get((stage.tasks, stage.totals.input_bytes))
            if twin and query is None and stage.name.startswith(("json at", "csv at")):  # it infers that scan's schema
                plan = twin.unchanged._replace(stage_id=stage.id, name=stage.name, note=None)
                self._governed[at] = dataclasses.replace(twin, stage=stage, unchanged=plan)

    @cached_property
    def costs(self) -> StageCosts:
        return StageCosts(self.stages, self.queries, [self._old(one.own, one.cores) for one in self._governed])

    @cached_property
    def hot_tasks(self) -> list[dict[Task, float]]:
        return [
            hot_tasks(one.stage, self._old(one.own, one.cores).shuffle) if one.unchanged.kind == "shuffle" else {}
            for one in self._governed
        ]

    @cached_property
    def _bounds(self) -> Bounds:
        return Bounds(self.stages, self.queries, self.costs.flows)

    def plan(self, after: Settings, slots: int | None, more: Growth = _AS_SEEN) -> tuple[StagePlan, ...]:
        """`slots` of None stands for the executors that the run had."""
        changes = {key: after.text(key) for key in _SQL_KEYS if after.text(key) != self._before.text(key)}
        task_cpus = after.integer("spark.task.cpus")
        cores = slots * task_cpus if slots else None
        dynamic = after.flag("spark.dynamicAllocation.enabled")
        # The cores that dynamic allocation starts with, and later those that any stage has had tasks for.
        asked = initial_executors(after) * after.integer("spark.executor.cores") if dynamic and cores else 0
        key = (tuple(changes.items()), cores, dynamic, asked, after.text("spark.default.parallelism"), more)
        if key in self._plans:
            return self._plans[key]
        new_rules: dict[object, Rules] = {}
        plans: list[StagePlan] = []
        by_id: dict[int, StagePlan] = {}
        rules: list[Rules] = []
        for at, (one, flow) in enumerate(zip(self._governed, self.costs.flows, strict=True)):
            # An application that is still growing plans on the executors that have arrived.
            arrived = max(one.cores, asked) if one.cores == self.cores.peak else one.cores
            now = one.cores if cores is None else min(cores, arrived) if dynamic else cores
            # A query that has since been run under other settings would gain nothing from a change to those.
            is_history = (query := self.queries[at]) is not None and query.id in self._superseded
            if (which := (one.own, now, is_history)) not in new_rules:
                kept = {key: self._before.text(key) for key in changes} | dict(one.own)
                new_rules[which] = Rules.of(after.changed(kept if is_history else dict(one.own) | changes), now)
            rules.append(new_rules[which])
            old, new = self._old(one.own, one.cores), rules[-1]
            growth = more.of_stage(query, flow)
            own_growth = self._bounds.growth(at, one.unchanged, old.shuffle, new.shuffle, growth)
            if own_growth is None:
                scanned = {more.of(query.plan, each) for each in flow.operators if query and each.is_scan}
                read = scanned.pop() if len(scanned) == 1 and not flow.reads else growth
                plan = self._bounds.capped(at, self._replanned(one, flow, old, new, read))._replace(growth=growth)
            else:
                plan = one.unchanged if one.stage.is_peek else self._replanned(one, flow, old, new, 1)
                plan = plan._replace(growth=own_growth, is_bounded=True)
            if plan.tasks > plan.observed_tasks and flow.reads and flow.reads[0].is_range:
                # RangePartitioner makes no more partitions than there are keys.
                most = max(math.ceil(flow.reads[0].rows * growth), plan.observed_tasks)
                plan = plan._replace(tasks=min(plan.tasks, most), tasks_low=min(plan.tasks_low, most), shape=())
            filler = by_id.get(self._read_from.get(one.stage.id, -1))
            if filler and filler.observed_tasks == plan.observed_tasks:
                plan = plan._replace(
                    tasks=filler.tasks, tasks_low=filler.tasks_low, tasks_high=filler.tasks_high, shape=filler.shape
                )
            asked = max(asked, plan.tasks * task_cpus)
            plans.append(by_id.setdefault(plan.stage_id, plan) if not plan.attempt else plan)
        if len(self._plans) > 256:
            self._plans.clear()
        self._plans[key] = self.costs.costed(plans, rules, more)
        return self._plans[key]

    def _old(self, own: tuple[tuple[str, str], ...], cores: int) -> Rules:
        if (own, cores) not in self._old_rules:
            self._old_rules[own, cores] = Rules.of(self._before.changed(dict(own)), cores)
        return self._old_rules[own, cores]

    def _own_settings(self, query: Query | None) -> tuple[tuple[str, str], ...]:
        own = dict(query.settings) if query else {}
        if query and query.shuffle_partitions:
            own[self._before.changed(own).shuffle_key] = str(query.shuffle_partitions)
        return tuple(sorted(item for item in own.items() if item[1] != self._before.text(item[0])))

    def _classify(self, stage: Stage, query: Query | None, fixed: Counter[int]) -> _Governed:
        cores = self.cores.at(stage.submitted_at)
        own = self._own_settings(query)
        rules, count = self._old(own, cores), stage.tasks

        def governed(kind: Kind, cause: str = "", layouts: tuple[Layout, ...] = (), follows: bool = False) -> _Governed:
            why = Note(cause, {"count": count}) if cause else None
            plan = StagePlan(stage.id, stage.name, kind, count, count, count, count, why, stage.attempt)
            plan = plan._replace(divisible=kind != "shuffle" and cause != "unsplittable")
            return _Governed(stage, own, cores, plan, layouts, follows)

        if stage.attempt:
            return governed("other", "retry")
        if stage.id in self._read_from:
            return governed("other", "reads-cache")
        if query and any(
            each.name == "Coalesce" and stage.id in each.stages and each.count == count for each in query.plan
        ):
            return governed("other", "count-set-in-code")
        if keeps_state(stage, query):
            return governed("other", "keeps-state")
        if query and query.hides_its_plan:
            return governed("other", "plan-hidden")
        if query and {each.name for each in query.plan if stage.id in each.stages} in _LATE_BROADCASTS:
            return governed("other", "late-broadcast")
        if query and count == 1 and _merges_top_rows(stage, query):
            return governed("other", "single-partition")
        scans = [scan for scan in query.scans if scan.stage_id == stage.id] if query else []
        if source := next((scan.format for scan in scans if scan.format in _OWN_SPLITS), None):
            return governed("other", f"{source}-source")
        if scans and all(scan.files and scan.size_bytes and not scan.bucketed for scan in scans):
            if layouts := layouts_of(
                tuple(replace(scan, stage_id=None, rows=None) for scan in scans), count, rules.scan
            ):
                cached = "fills-cache" if stage.id in self._fillers else ""
                found = governed("scan", cached if layouts[0].splittable else "unsplittable", layouts)
                split_bytes = min(map(rules.scan.split_bytes, layouts[0].scans))
                found.row_group_bytes = min(self._row_group_bytes(scan, stage, split_bytes) for scan in scans)
                return found
            return governed("other", "scan-count-overridden")
        for scan in scans:
            if scan.bucketed:
                return governed("other", "bucketed")
            if scan.files:
                return governed("other", "file-sizes-unknown")

        shuffle, totals = rules.shuffle, stage.totals
        follows_plan = bool(query and _reads_by_settings(stage, query))
        if query and (totals.shuffle_read_bytes or follows_plan):
            if fixed[count] > 0:
                fixed[count] -= 1
                return governed("other", "single-partition" if count == 1 else "repartitioned")
            if query.is_stream and count == query.shuffle_partitions and self._before.version < (4, 1):
                return governed("other", "keeps-state")  # it has none, but its checkpoint restores the setting too
            is_whole = shuffle.coalesces or count % shuffle.partitions == 0 or count == totals.shuffle_read_records
            if follows_plan or (query.shuffle_partitions and is_whole):
                is_unmerged = count % shuffle.partitions == 0 and self._is_unmerged(stage, query, shuffle)
                found = governed("shuffle", "unmerged-cache" if is_unmerged and stage.id in self._fillers else "")
                found.is_unmerged = is_unmerged
                return found
            return governed("other", "count-set-in-code")
        if count == rules.parallelism > 1 and not totals.input_bytes:
            return governed("other", "follows-cores", follows=True)
        if totals.shuffle_read_bytes:
            return governed("other", "rdd-shuffle")
        return governed("other", "count-set-by-source")

    def _is_unmerged(self, stage: Stage, query: Query, rule: ShuffleRule) -> bool:
        """Spark keeps a cached plan's partitioning. Elsewhere only a small shuffle that was left alone tells."""
        if not query.plan or any(each.name in _MERGING and stage.id in each.stages for each in query.plan):
            return False
        if stage.id in self._fillers and self._before.conf.get(_MERGES_CACHES, "").lower() != "true":
            return True
        return 2 * rule.tasks(stage.totals.shuffle_read_bytes)[2] < rule.partitions

    def _row_group_bytes(self, scan: Scan, stage: Stage, split_bytes: int) -> int:
        """Where no footer was read, a cluster's files are taken to have the usual groups, unless the run shows less."""
        if scan.row_group_bytes or is_local(self._before):
            return scan.row_group_bytes or 0
        usual, spread = ROW_GROUP_BYTES.get(scan.format, 0), stage.spread
        had_empty_tasks = spread and spread.read_bytes[MEDIAN - 1] * _EMPTY_RATIO < spread.read_bytes[-1]
        return usual if had_empty_tasks or stage.tasks <= (scan.files or 0) else min(usual, split_bytes)

    def _replanned(self, one: _Governed, flow: Flow, old: Rules, new: Rules, growth: float) -> StagePlan:
        plan, seen = one.unchanged, one.stage.tasks
        shape: Shape = ()
        if one.is_unmerged:
            old, new = (each._replace(shuffle=ShuffleRule(each.shuffle.partitions)) for each in (old, new))
        if plan.kind == "scan" and (new.scan != old.scan or growth != 1):
            counts = [_scaled(seen, layout.tasks(old.scan), layout.tasks(new.scan, growth)) for layout in one.layouts]
            tasks, low, high = counts[0], min(counts), max(counts)
            layout, group_bytes = one.layouts[0], one.row_group_bytes
            likely, filled = layout.shape(new.scan, growth), layout.shape(new.scan, growth, group_bytes)
            is_as_seen = are_alike(likely, layout.shape(old.scan))
            if plan.divisible and not (is_as_seen and are_alike(filled, layout.shape(old.scan, 1, group_bytes))):
                skips = _skips_most_files(one.stage, flow)
                kept = _as_seen(one.stage, tasks) if skips and growth == 1 else ()
                shape = kept if skips else likely
                if task_count(filled) < task_count(likely):
                    shape = kept or padded(filled, task_count(likely))
                    plan = plan._replace(note=note("whole-row-groups", count=task_count(filled)))
            if plan.divisible and 1.5 * low < tasks and not all(layout.splittable for layout in one.layouts):
                plan = plan._replace(note=note("may-not-split", about=CAVEAT, stage=plan.stage_id, count=low))
        elif plan.kind == "shuffle" and has_few_keys(one.stage, flow, old.shuffle):
            tasks = low = high = min(seen, new.shuffle.partitions) if new.shuffle.coalesces else new.shuffle.partitions
            shape = padded(((seen, 1.0),), tasks) if tasks > seen else ()
            plan = plan._replace(note=note("few-keys", count=seen))
        elif plan.kind == "shuffle" and (new.shuffle != old.shuffle or growth != 1):
            count, low, high = _shuffle_tasks(one.stage, old.shuffle, new.shuffle, growth)
            if old.shuffle.coalesces and not new.shuffle.coalesces:
                count = low = high = new.shuffle.partitions * _shuffles_side_by_side(flow)
            tasks = math.ceil(count)
            size = one.stage.totals.shuffle_read_bytes
            # Two tasks of which one is small may become two equal ones.
            is_evened = abs(new.shuffle.tasks(int(size * growth))[0] - old.shuffle.tasks(size)[0]) > _TELLING_FRACTION
            if (tasks != seen or is_evened) and (old.shuffle.coalesces or new.shuffle.coalesces):
                shape = ((tasks - 1, 1.0), (1, count - tasks + 1))
            if (folders := folders_written(flow) * (seen > 1)) and tasks > folders:  # one task fills any folders
                tasks = low = high = folders if new.shuffle.coalesces else tasks
                shape, plan = padded(((folders, 1.0),), tasks), plan._replace(note=note("few-keys", count=folders))
            elif seen < min(tasks / 1.5, _FEW_KEYS) and not folders and (keys := gathered_by(flow)):
                low = seen if new.shuffle.coalesces else low
                plan = plan._replace(note=note("may-have-few-keys", about=CAVEAT, keys=keys))
        elif plan.follows_checkpoint and new.shuffle.partitions != old.shuffle.partitions:
            return plan._replace(note=note("keeps-state", about=CAVEAT, count=seen))
        elif one.follows_cores and new.parallelism != old.parallelism:
            tasks, low, high = new.parallelism, min(seen, new.parallelism), max(seen, new.parallelism)
        elif growth != 1 and plan.note and _grows_with_data(plan.note.kind, one.stage):
            tasks = max(round(seen * growth), 1)
            low, high = min(seen, tasks), max(seen, tasks)
        else:
            return plan
        keys_seen = seen if plan.has_few_keys and seen <= _FEW_KEYS else 0
        if plan.kind == "shuffle" and (count := folders_shuffled(flow) or keys_seen) > 1:
            partitions = new.shuffle.partitions
            if partitions < min(old.shuffle.partitions, _COLLIDING * count, _FEW_KEYS) and tasks == partitions:
                shape, plan = (
                    hashed(count, tasks),
                    plan._replace(note=note("keys-may-collide", about=CAVEAT, count=count)),
                )
        partitions = new.shuffle.partitions if plan.kind == "shuffle" and new.shuffle != old.shuffle else 0
        return plan._replace(tasks=tasks, tasks_low=low, tasks_high=high, shape=shape, partitions=partitions)


def _caches_read(stages: Sequence[Stage]) -> dict[int, int]:
    """Return, by stage, the one that filled the cache which it reads. It may fill another cache as it does so."""
    fillers, found = dict[int, Stage](), dict[int, int]()
    for stage in stages:
        earlier = (fillers[each] for each in stage.cached_rdds if each in fillers)
        alike = [each.id for each in earlier if each.tasks == stage.tasks and each.id != stage.id]
        if stage.cached_by is not None:
            found[stage.id] = stage.cached_by
        elif alike and not stage.totals.shuffle_read_bytes:
            found[stage.id] = alike[0]
        if stage.status == "complete":
            fillers = dict.fromkeys(stage.cached_rdds, stage) | fillers
    return found


def _grows_with_data(cause: str, stage: Stage) -> bool:
    if cause == "plan-hidden":  # where a task reads more than a few splits, the code has set their count
        return 0 < stage.totals.input_bytes < stage.tasks * 2 * ROW_GROUP_BYTES["parquet"]
    # BigQuery is not read through a file system, so Spark counts none of its bytes.
    return cause == "bigquery-source" or (cause in _GROW_WITH_DATA and stage.totals.input_bytes > 0)


def _skips_most_files(stage: Stage, flow: Flow) -> bool:
    """Whether a filter let many tasks read only footers, so that the files' sizes say nothing of the work."""
    read = stage.spread.read_bytes if stage.spread else (0,) * (MEDIAN + 1)
    return any(each.pushed for each in flow.operators) and read[MEDIAN - 1] * _SKIPPED_RATIO < read[-1]


def _as_seen(stage: Stage, tasks: int) -> Shape:
    """The rows stay where they were. What a few tasks found may lie in one row group, so more tasks get none of it."""
    is_few = len(stage.durations_ms) == stage.tasks < min(tasks, _FEW_KEYS)
    return padded(tuple((1, float(ms + 1)) for ms in stage.durations_ms), tasks) if is_few else ()


def _merges_top_rows(stage: Stage, query: Query) -> bool:
    """A sort with a limit has no Exchange in the plan, although a write of it gathers each task's best rows in one."""
    tops = (each for each in query.plan if each.name == "TakeOrderedAndProject")
    return any(each.stages[1:][-1:] == (stage.id,) for each in tops)


def _reads_by_settings(stage: Stage, query: Query) -> bool:
    """Whether the plan shows it reading a shuffle whose partitions the settings chose, even an empty one."""
    totals = stage.totals
    if not totals.shuffle_read_bytes and (totals.input_records or totals.run_ms > _IDLE_TASK_MS * stage.tasks):
        return False  # a stage that no operator names is listed under the plan's root, whatever it did
    inputs = (query.plan[at] for each in query.plan if stage.id in each.stages for at in each.inputs)
    # A sort makes no more partitions than it has keys.
    return any(
        stage.id not in each.stages and each.mode != "range" and follows_settings(each, query) for each in inputs
    )


def _scaled(seen: int, old: int, new: int) -> int:
    return max(round(seen * new / old), 1)


def _shuffles_side_by_side(flow: Flow) -> int:
    """A union has the partitions of all its shuffles, whereas a join's two sides share theirs."""
    names = Counter(each.name for each in flow.operators)
    joined = names["SortMergeJoin"] + names["ShuffledHashJoin"]
    return max(sum(each.follows_settings for each in flow.reads) - joined, 1) if names["Union"] else 1


def _shuffle_tasks(stage: Stage, old: ShuffleRule, new: ShuffleRule, growth: float) -> tuple[float, int, int]:
    size = stage.totals.shuffle_read_bytes
    expected, (tasks, low, high) = old.tasks(size)[0], new.tasks(int(size * growth))
    if not old.coalesces:
        if new.coalesces:
            return tasks, low, high
        # A union reads several shuffles, and each round of a show() or take() reads a part of one.
        is_by_keys = stage.tasks == stage.totals.shuffle_read_records < old.partitions
        count = math.ceil(tasks if is_by_keys else tasks * stage.tasks / old.partitions)
        return count, count, count
    if not new.coalesces:
        return tasks, low, high
    # Unequal partitions made the rule miss by some tasks, as they will again.
    missed = stage.tasks - math.ceil(expected)
    anchored = min(max(tasks + missed, tasks * min(stage.tasks / expected, 1) / 2, 1), new.partitions, 2 * tasks)
    anchored = stage.tasks if tasks == expected else anchored
    return anchored, min(low, math.ceil(anchored)), max(high, math.ceil(anchored))
