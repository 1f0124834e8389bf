"""Filters that come too late to spare any work, or that are slow themselves."""

import re
from collections.abc import Iterator

from tuning_assistant.advice.operators import amount, described, listing, rows, source
from tuning_assistant.advice.rule import Context
from tuning_assistant.advice.rules.sql.suspects import (
    Suspect,
    frame,
    query_rule,
    quoted,
    seconds_of,
    steps,
)
from tuning_assistant.analysis.query_times import Step
from tuning_assistant.snapshot.plans import JOINS
from tuning_assistant.snapshot.workload import is_python
from tuning_assistant.units import counted

PRUNED_SHARE, SELECTIVE_SHARE = 0.35, 0.2  # of the rows, the most that such a filter keeps
SELECTIVE_JOIN_SHARE = 0.01
LONG_CONDITION_CHARS = 1000
# A comparison with one of these around a column can usually be written without it.
_REVERSIBLE = {
    "cast",
    "year",
    "month",
    "quarter",
    "dayofmonth",
    "date_format",
    "to_date",
    "gettimestamp",
    "date_trunc",
    "trunc",
    "unix_timestamp",
    "from_unixtime",
    "date_add",
    "datediff",
    "substring",
    "lower",
    "upper",
    "trim",
    "concat",
    "concat_ws",
    "round",
    "floor",
    "abs",
    "coalesce",
}
_DATED = re.compile(r"date|day|month|year|time|hour|(^|_)(dt|ts|at)$", re.I)


def _filters(context: Context) -> Iterator[tuple[Step, Step, float]]:
    """Yield each filter, what gives it its rows, and the share that it keeps. A plan that did not run keeps none."""
    for step in steps(context, "Filter"):
        if step.inputs and (step.rows_in or not step.timed.jobs):
            yield step, step.fed_by(), (step.rows or 0) / (step.rows_in or 1)


@query_rule(
    "no-pruning",
    threshold=(
        "A partitioned table read whole, under a filter on its partition column or on a date that keeps 35% or less"
    ),
    fix="Filter on the bare partition column",
)
def no_pruning(context: Context) -> Iterator[Suspect]:
    for step, below, kept in _filters(context):
        scan = below.fed_by() if is_python(below.name) else below
        operator, tested = scan.operator, below.operator.columns if scan is not below else step.operator.columns
        is_partitioned = scan.name.startswith("Scan ") and (scan.metric("partitions") > 1 or operator.keys)
        own = [name for name in tested if name in operator.keys]
        could_prune = own or any(map(_DATED.search, tested))
        if not is_partitioned or operator.other_keys or kept > PRUNED_SHARE or not could_prune:
            continue
        key = (*own, *operator.keys, "partition_column")[0]
        folders = (
            f"all {counted(scan.metric('partitions'), 'partition')}" if scan.metric("partitions") else "every partition"
        )
        yield Suspect(
            step,
            seconds_of(step, *step.subtree()) * (1 - kept),
            f"{folders} of {source(scan)} {'are' if scan.metric('partitions') else 'is'} "
            f"read{f', to keep {kept:.0%} of the rows' * bool(step.rows_in)}",
            f"The filter on {listing(own or tested)} is applied after the read: the scan's "
            "PartitionFilters are empty, so Spark skips no folder.",
            "Also filter on the partition column itself, compared with a value of its own type and "
            "with no function around it."
            + " Take in the neighbouring folders too, if late rows or another time zone could lie there."
            * (not own),
            f'{frame(scan)}.where(F.col("{key}"){" == value" if own else ".between(first, last)"})',
            f"WHERE {key} {'= value' if own else 'BETWEEN first AND last'} AND ...",
            hides=("filter-not-pushed", "small-files"),
            shows_unrun=bool(own),
        )


@query_rule(
    "filter-not-pushed",
    threshold="A filter that keeps 20% or less of a Parquet, ORC, Iceberg or JDBC scan, by a function of the column",
    fix="Compare the bare column",
)
def filter_not_pushed(context: Context) -> Iterator[Suspect]:
    for step, scan, kept in _filters(context):
        operator = step.operator
        is_iceberg = scan.name == "BatchScan" and any(each.format == "iceberg" for each in step.timed.query.scans)
        unpushed = [name for name in operator.columns if name not in scan.operator.pushed]
        if (
            (scan.name in ("Scan parquet", "Scan orc", "Scan JDBCRelation") or is_iceberg)
            and kept <= SELECTIVE_SHARE
            and unpushed
            and operator.functions
            and set(operator.functions) <= _REVERSIBLE
            and operator.condition_chars < LONG_CONDITION_CHARS
        ):
            yield Suspect(
                step,
                step.seconds + 0.5 * scan.seconds * (1 - kept),
                f"{rows(step.rows_in)} of {source(scan)} are read and tested, to keep {amount(step.rows or 0)}",
                f"The filter applies {listing(operator.functions)} to {listing(unpushed)}. That is "
                "computed for every row, and the source cannot skip any.",
                f"Filter on {unpushed[0]} itself, with values of its own type and no function around it, if that picks "
                "the same rows. Files that are sorted by it gain the most. Otherwise, as where its case varies, store "
                "the function's result too.",
                f'{frame(scan)}.where(F.col("{unpushed[0]}").between(low, high))  # without {operator.functions[0]}()',
                f"WHERE {unpushed[0]} BETWEEN low AND high  -- without {operator.functions[0]}()",
            )


@query_rule(
    "late-filter",
    threshold=(
        "A filter on one table's columns that keeps 20% or less after a join, a window or a cache. As info, "
        "one that could change a window's results, or a shuffled join that keeps under 1%"
    ),
    fix="Filter, or semi-join, first",
)
def late_filter(context: Context) -> Iterator[Suspect]:
    for step, below, kept in _filters(context):
        tested = below.operator.columns if is_python(below.name) else step.operator.columns
        before = below.fed_by() if is_python(below.name) else below
        scans = [
            each
            for each in before.subtree()
            if each.name.startswith("Scan ") and tested and set(tested) <= set(each.operator.columns)
        ]
        if (
            kept <= SELECTIVE_SHARE
            and scans
            and before.name in (*JOINS, "Window", "InMemoryTableScan")
            and any(each.name == "Exchange" for each in before.subtree())
        ):
            wasted = [each for each in scans[0].ancestors() if each in before.subtree()]
            if any(_fills_with_nulls(each, scans[0]) for each in wasted):
                continue
            windows = [each for each in wasted if each.name == "Window" and not _drops_whole_groups(each, scans[0])]
            if any({*tested} & {*each.operator.other_keys} or not each.operator.keys for each in windows):
                continue
            proviso = "the steps between do not need the other rows."
            if windows:
                proviso = (
                    f"all the rows of one {listing(windows[0].operator.keys)} have the same {listing(tested)}. "
                    "Otherwise leave it, since the window needs the other rows and its results would change."
                )
            yield Suspect(
                step,
                seconds_of(*wasted) * (1 - kept),
                f"the filter on {listing(tested)} drops {1 - kept:.0%} of the rows only after {described(before)}",
                "Spark could not move it earlier by itself, so the rows that it drops were shuffled first.",
                f"Filter {source(scans[0])} straight after reading it, if {proviso}",
                f"{frame(scans[0])} = {frame(scans[0])}.where(condition)  # on {listing(tested)}, before the rest",
                f"FROM (SELECT * FROM {frame(scans[0])} WHERE ...) {frame(scans[0])}",
                also=tuple(wasted),
                is_doubtful=bool(windows),
            )
    for join in steps(context, *JOINS[:2]):
        if not join.inputs or join.operator.mode not in ("Inner", "LeftSemi") or join.operator.columns:
            continue  # a further condition may be what drops the rows
        sides = sorted((side.below("Sort") for side in join.inputs), key=lambda side: side.rows or 0)
        small, large = sides[0], sides[-1]
        is_selective = large.name == "Exchange" and (join.rows or 0) < SELECTIVE_JOIN_SHARE * (large.rows or 0)
        if is_selective and not join.operator.has_computed_keys:
            keys = [join.operator.keys, join.operator.other_keys][:: 1 if small in join.inputs[0].subtree() else -1]
            yield Suspect(
                join,
                seconds_of(large, *(side for side in join.inputs if large in side.subtree())),
                f"{described(join)} keeps {rows(join.rows or 0)} of the {amount(large.rows or 0)} that it shuffles",
                "Nearly all of them were sorted and sent across the cluster, only to find no match.",
                "If the keys of the smaller side fit in memory, use them to drop those rows before the shuffle.",
                f"# smaller is the {rows(small.rows or 0)} of {source(small)} that reach the join, once filtered.\n"
                f"wanted = smaller.select({quoted(keys[0])}).distinct().toDF({quoted(keys[1])})\n"
                f'{frame(large)}.join(F.broadcast(wanted), [{quoted(keys[1])}], "left_semi")',
                is_doubtful=True,
            )


@query_rule(
    "long-filter",
    threshold="A condition of over 1,000 characters that is not one `IN` list",
    fix="`isin`, a join with a table of the values, or one pattern",
)
def long_filter(context: Context) -> Iterator[Suspect]:
    for step, _, _ in _filters(context):
        if step.operator.condition_chars > LONG_CONDITION_CHARS:
            columns = step.operator.columns or ("key",)
            rewrite = (
                "Put the values in one list, or in a small table that is joined. To leave them out, negate isin, or "
                "make it an anti join and drop the rows whose key is null.",
                f'{frame(step)}.where(F.col("{columns[0]}").isin(values))\n'
                f'{frame(step)}.join(F.broadcast(wanted), [{quoted(columns)}], "left_semi")  # for several columns',
                f"LEFT SEMI JOIN wanted USING ({', '.join(columns)})",
            )
            if step.operator.form == "match":
                rewrite = (
                    "Where any one of the texts is enough, search for them all with one pattern, and negate that to "
                    "leave them out. For startswith, put ^ before each text, and for endswith, $ after it.",
                    f'F.col("{columns[0]}").rlike("|".join(map(re.escape, texts)))  # in place of each contains()',
                    f"{columns[0]} RLIKE 'one|other'",
                )
            yield Suspect(
                step,
                max(step.seconds, 0.7 * step.stage_seconds) + 0.7 * step.timed.planning_seconds,
                f"the filter on {listing(columns)} is {step.operator.condition_chars:,} characters long",
                "Spark plans and compiles every part of it, and then tries them one after another on each row.",
                *rewrite,
                made_by=(r"\|=|\bor_\b|reduce\(| OR |\| *\(|\.(filter|where)\(",),
                shows_unrun=True,
            )


def _drops_whole_groups(window: Step, scan: Step) -> bool:
    """Whether the scan is the smaller side of a join by the window's keys, so that it has one row for each group."""
    for join in window.down_to(scan):
        if join.name in JOINS[:3] and scan in min(join.inputs, key=lambda side: side.rows or 0).subtree():
            pairs = zip(join.operator.keys, join.operator.other_keys, strict=False)
            is_lookup = join.operator.keys and (join.rows or 0) <= max(side.rows or 0 for side in join.inputs)
            return bool(is_lookup) and all({*pair} & {*window.operator.keys} for pair in pairs)
    return False


def _fills_with_nulls(join: Step, scan: Step) -> bool:
    """Whether an outer join makes up for the scan's missing rows, so that filtering them first gives other rows."""
    sides = {"LeftOuter": join.inputs[1:], "RightOuter": join.inputs[:1], "FullOuter": join.inputs}
    return any(scan in side.subtree() for side in sides.get(join.operator.mode, ()))
