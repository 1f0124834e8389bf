"""Why each stage had the task count that it had."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from tuning_assistant.model.containers import is_local
from tuning_assistant.model.work.cores import Cores
from tuning_assistant.model.work.layouts import Layout, layouts_of
from tuning_assistant.model.work.shuffles import follows_settings, keeps_state
from tuning_assistant.model.work.splits import (
    ROW_GROUP_BYTES,
    ShuffleRule,
)
from tuning_assistant.model.work.stages.plans import Kind, Rules, StagePlan
from tuning_assistant.snapshot.notes import Note
from tuning_assistant.snapshot.workload import MEDIAN, Query, Scan, Stage
from tuning_assistant.spark.settings import Settings

_MERGING = ("AQEShuffleRead", "CustomShuffleReader")
_LATE_BROADCASTS = [{"BroadcastExchange", name} for name in _MERGING]
_MERGES_CACHES = "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning"
_IDLE_TASK_MS = 20  # a task that reads nothing and takes longer has work of its own
_EMPTY_RATIO = 10  # a task that gets no row group still reads its file's footer
_OWN_SPLITS = ("jdbc", "bigquery", "iceberg", "kafka", "hive")  # sources that ignore the split size


@dataclasses.dataclass
class Governed:
    """A stage, and what is known about why it had its task count."""

    stage: Stage
    own: tuple[tuple[str, str], ...]  # the settings in which its query differed from the session's
    cores: int  # registered when it was planned
    unchanged: StagePlan
    layouts: tuple[Layout, ...] = ()  # the likeliest first
    follows_cores: bool = False
    row_group_bytes: int = 0
    is_unmerged: bool = False  # AQE leaves its partitions alone, whatever the settings


class Causes:
    def __init__(
        self, stages: Sequence[Stage], queries: Sequence[Query | None], before: Settings, cores: Cores
    ) -> None:
        self._before, self._cores = before, cores
        self._rules: dict[tuple[object, int], Rules] = {}
        # The UI forgets a released cache, whose filling is then known only from its readers.
        self._fillers = {each.id for each in stages if each.cached_rdds} | {each.cached_by for each in stages}
        self.read_from = _caches_read(stages)
        # A global aggregate or a limit comes late in a plan, so the last stages have first claim on a fixed count.
        unclaimed = {query.id: Counter(query.fixed_partitions) for query in queries if query}
        self.governed = [
            self._classify(stage, query, unclaimed[query.id] if query else Counter())
            for stage, query in zip(reversed(stages), reversed(queries), strict=True)
        ][::-1]
        scans = {(one.stage.tasks, one.stage.totals.input_bytes): one for one in self.governed if one.layouts}
        for at, (stage, query) in enumerate(zip(stages, queries, strict=True)):
            twin = scans.get((stage.tasks, stage.totals.input_bytes))
            if twin and query is None and stage.name.startswith(("json at", "csv at")):  # it infers that scan's schema
                plan = twin.unchanged._replace(stage_id=stage.id, name=stage.name, note=None)
                self.governed[at] = dataclasses.replace(twin, stage=stage, unchanged=plan)

    def rules(self, own: tuple[tuple[str, str], ...], cores: int) -> Rules:
        if (own, cores) not in self._rules:
            self._rules[own, cores] = Rules.of(self._before.changed(dict(own)), cores)
        return self._rules[own, cores]

    def _own_settings(self, query: Query | None) -> tuple[tuple[str, str], ...]:
        own = dict(query.settings) if query else {}
        if query and query.shuffle_partitions:
            own[self._before.changed(own).shuffle_key] = str(query.shuffle_partitions)
        return tuple(sorted(item for item in own.items() if item[1] != self._before.text(item[0])))

    def _classify(self, stage: Stage, query: Query | None, fixed: Counter[int]) -> Governed:
        cores = self._cores.at(stage.submitted_at)
        own = self._own_settings(query)
        rules, count = self.rules(own, cores), stage.tasks

        def governed(kind: Kind, cause: str = "", layouts: tuple[Layout, ...] = (), follows: bool = False) -> Governed:
            why = Note(cause, {"count": count}) if cause else None
            plan = StagePlan(stage.id, stage.name, kind, count, count, count, count, why, stage.attempt)
            plan = plan._replace(divisible=kind != "shuffle" and cause != "unsplittable")
            return Governed(stage, own, cores, plan, layouts, follows)

        if stage.attempt:
            return governed("other", "retry")
        if stage.id in self.read_from:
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
