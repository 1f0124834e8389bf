"""Results that are computed the dear way."""

from collections.abc import Iterator
from itertools import takewhile

from tuning_assistant.advice.operators import amount, described, is_write, listing, rows, source
from tuning_assistant.advice.rule import Context
from tuning_assistant.advice.rules.sql.suspects import Suspect, frame, ordering, query_rule, quoted, seconds_of, steps
from tuning_assistant.analysis.query_times import TRIVIAL, Step, dear_functions
from tuning_assistant.snapshot.plans import AGGREGATES

SLOW_ROW_MICROSECONDS = 2
MANY_ROWS = 5 * 10**5
_RANKS = {"row_number", "rank", "dense_rank"}
_GATHERING = {"collect_list", "collect_set", "percentile", "median"}


def _microseconds_a_row(step: Step) -> float:
    task_ms = sum(run.stage.totals.run_ms for run in step.runs)
    return (
        1000 * task_ms * step.seconds / step.stage_seconds / step.rows_in if step.stage_seconds and step.rows_in else 0
    )


@query_rule(
    "slow-expression",
    threshold="Regular expressions, JSON or hashing at over 2 µs a row",
    fix="Parse once; anchor the pattern; filter first",
)
def slow_expression(context: Context) -> Iterator[Suspect]:
    for step in steps(context, "Project", "Filter", "Generate", *AGGREGATES):
        if not (names := dear_functions(step.operator)) or (each := _microseconds_a_row(step)) < SLOW_ROW_MICROSECONDS:
            continue
        # A filter does not tell which of its columns the function takes.
        column = "text" if step.name == "Filter" and step.operator.columns[1:] else (*step.operator.columns, "text")[0]
        is_reparsed = step.name == "Filter" and "from_json" in names
        if is_reparsed:
            fix = (
                "Spark moves a filter in front of the parsing, and then parses the text again for each field that "
                "it tests. inline() keeps the filter behind it."
            )
            example = f"df.select(F.expr(f\"inline(array(from_json({column}, '{{schema}}')))\")).where(...)"
        elif {"from_json", "from_csv"}.issuperset(names):
            continue  # that is the work itself
        elif any("json" in name for name in names):
            fix = "Parse the text once into a struct, and take the fields from that."
            example = f'df.withColumn("parsed", F.from_json("{column}", schema)).select("parsed.*")'
        elif "rlike" in names:
            fix = (
                "In rlike, leave out any leading or trailing .*, which makes a search start again from every "
                "letter. Use contains() or translate() for fixed text, and one pattern in place of several."
            )
            example = f'F.col("{column}").rlike("one|other")  # in place of ".*(one|other).*"'
        elif any(name.startswith(("regexp", "split")) for name in names):
            fix = (
                "Use translate(), substring() or substring_index() where the text is fixed, and apply the pattern "
                "after the filters. A leading .* makes a search start again from every letter."
            )
            example = f'F.substring_index("{column}", separator, 1)  # where it takes the text before a fixed separator'
        else:
            fix = "Apply it after the filters and only to distinct values, or use a cheaper function."
            example = f'F.xxhash64("{column}")  # where the hash is only a key'
        yield Suspect(
            step,
            0.7 * step.seconds,
            f"{listing(names)} takes about {each:,.0f} µs for each of {rows(step.rows_in)} of {source(step)}",
            "That is many times what reading a row costs. It is the time that nothing else in the stage accounts for.",
            fix,
            example,
            made_by=(f"(?i:{'|'.join(names)})",),
            is_doubtful=not (is_reparsed or any(name.startswith(("rlike", "regexp", "get_json")) for name in names)),
        )


@query_rule(
    "window-frame", threshold="A frame that ends at the last row or slides, at over 2 µs a row", fix="A running total"
)
def window_frame(context: Context) -> Iterator[Suspect]:
    for window in steps(context, "Window"):
        if window.operator.mode and _microseconds_a_row(window) >= SLOW_ROW_MICROSECONDS:
            order, _ = ordering(window, reverse=True)
            is_sliding = window.operator.mode.startswith("sliding")
            between = "rangeBetween" if window.operator.mode.endswith("range") else "rowsBetween"
            yield Suspect(
                window,
                0.9 * window.seconds,
                f"{described(window)} adds up its whole frame again for every row",
                "Spark keeps a running value only for a frame that begins at the first row.",
                "For a sum or a count, take the difference of two running totals, and for an average divide the one "
                "by the other. For a maximum, first group the rows into coarser steps, if the frame may then end at a "
                "whole step."
                if is_sliding
                else "Reverse the order, mirror the frame to begin at the first row, and swap first() and last().",
                f"upto = lambda end: F.sum(column).over(window.{between}(Window.unboundedPreceding, end))\n"
                f"upto(0) - F.coalesce(upto(-width - 1), F.lit(0))  # in place of {between}(-width, 0)\n"
                "# A frame of nulls alone now gives 0."
                + " The order must be by whole numbers."
                * (between != "rowsBetween")
                if is_sliding
                else f"Window.partitionBy({quoted(window.operator.keys)}).orderBy({order})"
                f".{between}(Window.unboundedPreceding, 0)\n# in place of {between}(0, Window.unboundedFollowing)",
                made_by=(r"(?i:(rows|range) ?between)",),
            )


@query_rule(
    "gathering-aggregate",
    threshold="`collect_list`, `collect_set` or an exact percentile over 500,000 rows; a set is only info",
    fix="Aggregate directly, or approximately",
)
def gathering_aggregate(context: Context) -> Iterator[Suspect]:
    for final in steps(context, "ObjectHashAggregate"):
        partial = final.fed_by("Exchange")
        names = sorted(_GATHERING & {*final.operator.functions})
        if not names or final.operator.mode == "partial" or partial.rows_in < MANY_ROWS:
            continue
        column, is_exact = (*final.operator.columns, "value")[0], not names[0].startswith("collect")
        own, count = final.down_to(partial), "approx_count_distinct" if "collect_set" in names else "count"
        yield Suspect(
            final,
            0.75 * seconds_of(*own),
            f"{listing(names)} holds and shuffles every value of {rows(partial.rows_in)} of {source(final)}",
            "A sum or a count shrinks each group before the shuffle. This has to keep all of it.",
            "If an approximate percentile will do, it needs little memory. For several exact ones of a column, make "
            "one call with an array of the fractions."
            if is_exact
            else "If the list is only counted, summed or searched afterwards, ask for that directly."
            + " An exact distinct count is no faster, so that helps only if an estimate will do."
            * ("collect_set" in names),
            f'F.percentile_approx("{column}", {0.5 if names == ["median"] else "fraction"})'
            if is_exact
            else f'{frame(final)}.groupBy({quoted(final.operator.keys)}).agg(F.{count}("{column}"))',
            made_by=(f"(?i:{'|'.join(names)})",),
            also=own,
            # The lists may be what is written.
            is_doubtful="collect_set" in names or (not is_exact and any(map(is_write, final.ancestors()))),
        )


@query_rule(
    "rank-then-filter",
    threshold="A ranking window over 500,000 rows, of which a filter keeps 1% or less",
    fix="`min_by` or `max_by`",
)
def rank_then_filter(context: Context) -> Iterator[Suspect]:
    for window in steps(context, "Window"):
        kept, shuffle = window.above(), window.fed_by("Sort", "WindowGroupLimit")
        keys, order, moved = window.operator.keys, window.operator.other_keys or ("time",), shuffle.rows or 0
        ranks_many = _RANKS & {*window.operator.functions} and keys and moved >= MANY_ROWS
        if ranks_many and kept and kept.name == "Filter" and (kept.rows or 0) <= moved / 100:
            first = {"ASC": "min_by", "DESC": "max_by"}.get(window.operator.origin)
            by = quoted(order) if len(order) == 1 else f"F.struct({quoted(order)})"
            in_sql = order[0] if len(order) == 1 else f"struct({', '.join(order)})"
            if first is None:
                first, by, in_sql = "max_by", "...", "..."
            yield Suspect(
                window,
                0.8 * seconds_of(*window.down_to(shuffle)),
                f"{rows(moved)} of {source(window)} are shuffled and ranked, to keep {amount(kept.rows or 0)}",
                f"The window sorts every row of each {listing(keys)} before the filter drops nearly all of them.",
                "For the first row of each group, an aggregate shrinks the groups before the shuffle. Unlike "
                "the window, it keeps one row of several that tie, and passes over a null in the order.",
                f'{frame(window)}.groupBy({quoted(keys)}).agg(F.{first}(F.struct("*"), {by}))',
                f"SELECT {first}(struct(*), {in_sql}) FROM {frame(window)} GROUP BY {', '.join(keys)}",
                is_doubtful=True,
            )


@query_rule(
    "window-then-distinct",
    threshold="A window over 500,000 rows, of which removing duplicates then keeps 5% or less",
    fix="`groupBy`",
)
def window_then_distinct(context: Context) -> Iterator[Suspect]:
    for window in steps(context, "Window"):
        kept, shuffle = window.above(), window.fed_by("Sort")
        keys, moved = window.operator.keys, shuffle.rows or 0
        if not (keys and kept and kept.name in AGGREGATES and not kept.operator.functions):
            continue
        stacked = list(takewhile(lambda step: step.name in ("Window", "Sort", *TRIVIAL), window.subtree()))
        if any(step.name == "Window" and step.operator.functions for step in stacked):
            continue  # a rank or a lag counts the rows that a grouping would merge
        order = tuple(dict.fromkeys(name for step in stacked for name in step.operator.other_keys))
        if moved >= MANY_ROWS and (kept.rows or 0) <= moved / 20 and {*order} <= {*kept.operator.keys}:
            keys += order
            yield Suspect(
                window,
                0.8 * seconds_of(kept, *window.down_to(shuffle)),
                f"a window shuffles and sorts {rows(moved)} of {source(window)}, and distinct keeps {kept.rows or 0:,}",
                f"It repeats each {listing(keys)}'s figure on every row, and the repeats are then dropped.",
                "Group by the window's columns. An aggregate shrinks the groups before the shuffle."
                + " Then run the window over those groups, where a count becomes a sum of counts." * bool(order),
                f"{frame(window)}.groupBy({quoted(keys)}).agg(...)  # the window's functions, without .over()"
                + "\n# Then apply the same window to that." * bool(order),
                f"SELECT {', '.join(keys)}, ... FROM {frame(window)} GROUP BY {', '.join(keys)}",
            )
