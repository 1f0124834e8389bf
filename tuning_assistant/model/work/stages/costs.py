"""What other task counts, other joins and more data add to each stage's work, or take from it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from tuning_assistant.model.work import joins, shuffles
from tuning_assistant.model.work.combining import combinings
from tuning_assistant.model.work.durations import encoding_seconds
from tuning_assistant.model.work.growth import Growth
from tuning_assistant.model.work.joins import Join, Limits, Method
from tuning_assistant.model.work.results import CAVEAT
from tuning_assistant.model.work.shuffles import waiting_seconds
from tuning_assistant.model.work.splits import ShuffleRule
from tuning_assistant.model.work.stages.plans import Rules, StagePlan
from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.snapshot.plans import DEAR_FUNCTIONS, JOINS, Operator
from tuning_assistant.snapshot.workload import Query, Stage
from tuning_assistant.units import MIB

_JOIN_DOUBT = 0.6  # of the seconds that a change of method adds or saves
_SORTING_SHARE, _SLOWEST_SORT = 0.95, 4  # of a sort-merge join's stage, up to this many times the usual
_PAIR_SECONDS = 1e-8  # to compare two rows
_TELLING_SHARE = 0.05  # of a side's rows
_LEAST_ON_ROWS = 0.8  # of a stage's CPU time, since most of what a task costs for being one is spent outside that
_SHUFFLED_SHARE = 0.4  # of the rows' size in memory, once they are compressed
_DEAR = {"Window", "SortAggregate", "ObjectHashAggregate", "BroadcastNestedLoopJoin", "Generate"}
_SWITCHES = {
    (Method.SORT_MERGE, Method.BROADCAST): "join-would-broadcast",
    (Method.SORT_MERGE, Method.LATE_BROADCAST): "join-would-not-sort",
    (Method.LATE_BROADCAST, Method.BROADCAST): "join-would-not-shuffle",
    (Method.BROADCAST, Method.LATE_BROADCAST): "join-would-shuffle-first",
}
_UNPRUNED = 4  # times a stage's own time: no metric tells how much a scan passed over
_MORE_FILES, _MANY_FILES = 1.25, 100


@dataclass
class _Change:
    seconds: float = 0
    doubt_seconds: float = 0
    driver_seconds: float = 0
    unsorted: int = 0  # how many sort-merge joins become broadcasts
    sorted_bytes: float = 0
    added_width: float = 0
    added: list[tuple[int, float]] = field(default_factory=list)
    follows: int | None = None  # the stage that this one becomes a part of
    is_gone: bool = False  # if AQE added it only to build a broadcast
    note: Note | None = None
    caveat: Note | None = None


class StageCosts:
    def __init__(self, stages: Sequence[Stage], queries: Sequence[Query | None], rules: Sequence[Rules]) -> None:
        """`rules` are those that each stage ran under."""
        self._stages, self._rules, self.flows = stages, rules, shuffles.flows(stages, queries)
        self._places = {stage.id: at for at, stage in enumerate(stages) if not stage.attempt}
        ran = {query.id: (query, own.limits) for query, own in zip(queries, rules, strict=True) if query}
        read_bytes = {stage.id: stage.totals.input_bytes for stage in stages}
        self._joins = [
            (self._places[join.stage], query, join)
            for query, limits in ran.values()
            for join in joins.joins(query, limits, self._computing(query), read_bytes)
        ]
        self._loops = [
            (at, query, each)
            for at, (query, flow) in enumerate(zip(queries, self.flows, strict=True))
            for each in flow.operators
            if query and each.name in JOINS[3:] and len(each.inputs) == 2
        ]
        self._combinings = list(combinings(stages, queries, self.flows))
        usual = defaultdict[int, float](float)
        for at, _, join in self._joins:
            usual[at] += _row_seconds(join, join.method, 1)[2] * (join.method is Method.SORT_MERGE)
        counts = [stage.tasks for stage in stages]
        self.overheads = [self._overhead(at, counts, None, 1, frozenset()) for at in range(len(stages))]
        self._sorting = {
            at: _sorting_pace(stages[at], self.flows[at], self.overheads[at], seconds) for at, seconds in usual.items()
        }

    def _computing(self, query: Query) -> dict[int, Stage]:
        """Return the last stage that ran each join, by its place. One that reads a cache does not."""
        return {
            at: self._stages[self._places[each]]
            for at, operator in enumerate(query.plan)
            if operator.name.endswith("Join")
            for each in operator.stages
            if each in self._places and any(operator is one for one in self.flows[self._places[each]].operators)
        }

    def costed(self, plans: Sequence[StagePlan], rules: Sequence[Rules], more: Growth) -> tuple[StagePlan, ...]:
        changes: defaultdict[int, _Change] = defaultdict(_Change)
        dropped = set[tuple[int, int]]()  # shuffles, by their writer and their place in its plan
        bounded = {plan.stage_id for plan in plans if plan.is_bounded}
        for at, query, join in self._joins:
            if rules[at].limits == self._rules[at].limits and more.times == 1 and plans[at].tasks == join.tasks:
                continue
            # A limit keeps a side's size.
            left, right = (
                side if side.stage in bounded else side.grown(more.of(query.plan, side.top)) for side in join.sides
            )
            grown = join._replace(sides=(left, right))
            if not join.is_forced:
                self._switch(at, join, grown, plans, rules[at], changes, dropped)
            elif (rows := _built_rows(grown, join.method) - _built_rows(join, join.method)) > 0:
                changes[at].note = _note("join-still-broadcasts", grown, changes[at].note)
                changes[at].driver_seconds += rows * joins.BUILD_SECONDS
        for at, query, operator in self._loops if more.times != 1 else ():
            times = math.prod(more.of(query.plan, query.plan[each]) for each in operator.inputs)
            seconds = min(_pairs(query, operator) * _PAIR_SECONDS, self._stages[at].totals.run_ms / 1000)
            changes[at].seconds += seconds * (times - plans[at].growth) * (not plans[at].is_bounded)
        counts = [plan.tasks for plan in plans]
        for at, change in sorted(changes.items()):
            if change.follows is not None and all(
                (each.writer, each.place) in dropped for each in self.flows[at].reads
            ):
                counts[at] = counts[change.follows]
            else:
                change.follows = None
        for at, stage in enumerate(self._stages):  # a cache has the partitions of the stage that fills it
            filler = self._places.get(-1 if stage.cached_by is None else stage.cached_by, at)
            if filler in changes and changes[filler].follows is not None and plans[filler].tasks == plans[at].tasks:
                counts[at], changes[at].follows = counts[filler], filler
        if not changes and more.times == 1 and rules == self._rules and all(p.tasks == p.observed_tasks for p in plans):
            return tuple(plans)
        costed, gone, combining = [], frozenset(dropped), [0.0] * len(plans)
        # Tasks that are added and get no rows write no file, and shuffle nothing.
        filled = [
            min(count, max(plan.tasks_with_rows, plan.observed_tasks)) if count == plan.tasks else count
            for plan, count in zip(plans, counts, strict=True)
        ]
        for each in self._combinings:
            writing, reading = each.seconds(filled[each.writer], plans[each.writer].growth)
            combining[each.writer] += writing
            combining[each.reader] += reading
        for at, plan in enumerate(plans):
            flow, growth = self.flows[at], plan.growth
            overhead = self._overhead(at, counts, rules[at].shuffle, growth, gone) - self.overheads[at]
            empty = counts[at] - filled[at]
            overhead += waiting_seconds(flow, counts[at], growth, empty) - waiting_seconds(flow, counts[at], growth)
            if overhead or combining[at]:
                plan = plan._replace(overhead_seconds=overhead, combining_seconds=combining[at])
            if own := changes.get(at):
                sorts = sum(each.name == "SortMergeJoin" for each in self.flows[at].operators)
                plan = plan._replace(
                    join_seconds=own.seconds,
                    doubt_seconds=own.doubt_seconds,
                    driver_seconds=own.driver_seconds,
                    sorts_no_more=0 < own.unsorted == sorts,
                    sorted_bytes=own.sorted_bytes,
                    added_width=own.added_width,
                    added=tuple(own.added),
                    note=own.note or plan.note,
                    caveat=own.caveat,
                )
                if own.is_gone and plan.note and plan.note.kind == "late-broadcast":
                    plan = plan._replace(growth=min(growth, 1), note=note("no-late-broadcast"))
                if own.follows is not None:
                    plan = plan._replace(tasks=counts[at], tasks_low=counts[at], tasks_high=counts[at], shape=())
            files, had = (round(flow.files_each * tasks) for tasks in (filled[at], plan.observed_tasks))
            if files > max(_MORE_FILES * had * max(growth, 1), _MANY_FILES):
                plan = plan._replace(more_files=note("more-files", about=CAVEAT, count=files, had=had))
            is_recut = growth == 1 and plan.tasks != plan.observed_tasks
            if is_recut and any(each.name == "Sample" for each in flow.operators):
                plan = plan._replace(other_sample=note("other-sample", about=CAVEAT))
            costed.append(plan)
        return tuple(costed)

    def _overhead(
        self,
        at: int,
        counts: Sequence[int],
        rule: ShuffleRule | None,
        growth: float,
        dropped: frozenset[tuple[int, int]],
    ) -> float:
        flow, tasks = self.flows[at], counts[at]
        seconds = tasks * shuffles.launch_seconds(flow) + waiting_seconds(flow, tasks, growth)
        if (out := flow.writes) and (at, out.place) not in dropped:
            partitions = (
                rule.partitions if rule and out.follows_settings and rule != self._rules[at].shuffle else out.partitions
            )
            seconds += shuffles.writing_seconds(out, tasks, partitions, growth)
        own = rule or self._rules[at].shuffle
        if flow.coalesced_to and not own.coalesces and any(each.follows_settings for each in flow.reads):
            seconds += own.partitions * shuffles.PARTITION_SECONDS
        for each in flow.reads:
            if (each.writer, each.place) not in dropped:
                seconds += shuffles.reading_seconds(each, counts[each.writer], tasks, growth)
        return seconds

    def _switch(
        self,
        at: int,
        seen: Join,
        join: Join,
        plans: Sequence[StagePlan],
        rules: Rules,
        changes: defaultdict[int, _Change],
        dropped: set[tuple[int, int]],
    ) -> None:
        """`seen` is the join as it ran, and `join` the same on the plan's data."""
        was = seen.under(self._rules[at].limits)
        likely, *others = (_method(join, was, rules.limits, error) for error in (1, joins.DOUBT, 1 / joins.DOUBT))
        is_merged = join.method is Method.SORT_MERGE
        join = join._replace(tasks=plans[at].tasks)
        reaches_others = is_merged and abs(join.reached - seen.reached) > _TELLING_SHARE
        if all(method is join.method for method in (likely, *others)) and not reaches_others:
            return
        pace = self._sorting[at] if is_merged and seen.reached > _TELLING_SHARE else 1
        old, built_rows = _row_seconds(join, join.method, pace, seen.reached), _built_rows(seen, join.method)
        join = join.planned() if likely is Method.BROADCAST else join
        new = _row_seconds(join, likely, pace)
        change = changes[at]
        change.doubt_seconds += max(abs(sum(_row_seconds(join, each, pace)) - sum(new)) for each in others)
        change.doubt_seconds += _JOIN_DOUBT * abs(sum(new) - sum(old))
        if likely is join.method:
            change.seconds += new[2] - old[2]
            return
        told = join._replace(buildable=(seen.small,)) if likely is Method.SORT_MERGE else join
        change.note = _note(_SWITCHES.get((join.method, likely), "join-would-shuffle"), told, change.note)
        if join.method is Method.LATE_BROADCAST and (builder := self._places.get(join.builder)) is not None:
            changes[builder].is_gone = True
        if is_merged and join.shares_shuffle:
            return  # the window would still need that shuffle and its sort
        if is_merged and join.multiplies:
            change.caveat = note("broadcast-multiplies", about=CAVEAT)
            change.doubt_seconds += self._stages[at].totals.run_ms / 1000
        change.unsorted += is_merged
        sorts = (likely is Method.SORT_MERGE) - is_merged
        sorted_bytes = sorts * sum(side.real_bytes + side.rows * joins.POINTER_BYTES for side in join.sides)
        building = (_built_rows(join, likely) - built_rows) * joins.BUILD_SECONDS
        change.driver_seconds = max(change.driver_seconds, building, key=abs)  # one stage's are built side by side
        writers = [self._places.get(-1 if side.stage is None else side.stage, at) for side in join.sides]
        for writer, before, after in zip(writers, old, new, strict=False):
            changes[writer].seconds += after - before
        if join.method is Method.BROADCAST:
            if join.prunes:
                change.caveat = note("pruning-lost", about=CAVEAT, table=join.sides[1 - join.small].tables)
                change.doubt_seconds += _UNPRUNED * self._stages[at].totals.run_ms / 1000
            size_bytes = sum(side.real_bytes for side in join.sides) * _SHUFFLED_SHARE
            width = rules.shuffle.tasks(int(size_bytes))[0]
            tasks, seconds, change.added_width = math.ceil(width), new[2] - old[2], max(change.added_width, width, 1)
            seconds += tasks * shuffles.launch_seconds(self.flows[at])
            for writer, side in zip(writers, join.sides, strict=True):
                made = shuffles.Shuffle(0, writer, side.rows, rules.shuffle.partitions, True, False)
                changes[writer].seconds += shuffles.writing_seconds(made, plans[writer].tasks, made.partitions, 1)
                seconds += shuffles.reading_seconds(made, plans[writer].tasks, tasks, 1)
            change.sorted_bytes = max(change.sorted_bytes, sorted_bytes)  # each such join has a stage of its own
            change.added.append((tasks, max(seconds, 0.001) / tasks))
            return
        change.seconds += new[2] - old[2]
        change.sorted_bytes += sorted_bytes
        if likely is Method.BROADCAST:
            dropped |= {
                (writer, side.exchange) for writer, side in zip(writers, join.sides, strict=True) if side.exchange
            }
            change.follows = writers[1 - join.small]


def _pairs(query: Query, join: Operator) -> int:
    """A join without equal keys compares every row with every other, so its work grows with both sides."""
    return math.prod(joins.size_of(joins.first_inputs(query.plan, at))[0] for at in join.inputs)


def _note(kind: str, join: Join, earlier: Note | None) -> Note:
    """One note tells of all the joins of a stage that change alike, with the size of the largest table."""
    small = join.sides[join.small]
    tables, mb = (small.tables or "its smaller side",), small.real_bytes / MIB
    if earlier and earlier.kind == kind and isinstance(named := earlier.values["tables"], tuple):
        return note(kind, tables=tuple(dict.fromkeys((*named, *tables))), mb=max(mb, float(str(earlier.values["mb"]))))
    return note(kind, tables=tables, mb=mb)


def _method(join: Join, was: Method, limits: Limits, error: float) -> Method:
    """Where the rule gives what it gave for the run that was seen, whatever Spark did then holds."""
    method = join.under(limits, error)
    return join.method if method is was else method


def _sorting_pace(stage: Stage, flow: shuffles.Flow, overhead_seconds: float, usual_seconds: float) -> float:
    """Rows that arrive in order sort fast, and those with several keys slowly. A join's own stage tells which.

    Where the stage also sorts for something else, or has other dear work, it tells only the most that the join took.
    """
    names = [each.name for each in flow.operators]
    does_more = names.count("Sort") > 2 * names.count("SortMergeJoin") or not _DEAR.isdisjoint(names)
    does_more |= any(name.startswith(DEAR_FUNCTIONS) for each in flow.operators for name in each.functions)
    cpu_seconds = stage.totals.cpu_ms / 1000 - encoding_seconds(stage)
    seen_seconds = _SORTING_SHARE * max(cpu_seconds - overhead_seconds, cpu_seconds * _LEAST_ON_ROWS)
    slowest = 1 if does_more else _SLOWEST_SORT
    return min(seen_seconds / usual_seconds, slowest) if usual_seconds and seen_seconds else 1.0


def _built_rows(join: Join, method: Method) -> float:
    """Return the rows that are broadcast, with a wide one counting for more."""
    small = join.sides[join.small]
    return 0 if method is Method.SORT_MERGE else small.rows * small.weight


def _row_seconds(join: Join, method: Method, pace: float, reached: float = 0) -> tuple[float, float, float]:
    """Return the task seconds that a method takes in the left side's stage, the right side's, and the join's.

    `reached` stands in for the join's own.
    """
    rows = [side.rows for side in join.sides]
    moved = [
        count
        * side.weight
        * (method is not Method.BROADCAST and (side.exchange is not None or join.method is Method.BROADCAST))
        for count, side in zip(rows, join.sides, strict=True)
    ]
    share = (reached or join.reached) if method is Method.SORT_MERGE else 1
    sorting = (rows[0] + rows[1] * share) * joins.SORT_SECONDS * pace
    own = sorting if method is Method.SORT_MERGE else _built_rows(join, method) * joins.COLLECT_SECONDS
    reading = (moved[0] + moved[1] * share) * joins.READ_SECONDS * pace
    return moved[0] * joins.WRITE_SECONDS, moved[1] * joins.WRITE_SECONDS, own + reading
