"""Shuffles, sorts and expansions that the result does not need, and steps that only one task can run."""

from collections.abc import Iterator
from itertools import takewhile

from tuning_assistant.advice.operators import RANDOM, amount, described, is_write, listing, rows, source
from tuning_assistant.advice.rule import Context
from tuning_assistant.advice.rules.sql.suspects import (
    Suspect,
    frame,
    idle_share,
    ordering,
    query_rule,
    quoted,
    seconds_of,
    steps,
    swollen,
)
from tuning_assistant.analysis.query_times import TRIVIAL
from tuning_assistant.snapshot.plans import AGGREGATES, DATABASE_WRITE, FILE_WRITE
from tuning_assistant.snapshot.workload import is_python
from tuning_assistant.units import counted, show_bytes

MANY_ROWS = 10**5
EXPLOSION = 8
_LIGHT = (*TRIVIAL, "Filter", "Sort", "HashAggregate", "BroadcastHashJoin", "Union", "Expand", "WindowGroupLimit")
_ADDING_UP = {"sum", "count", "min", "max", "avg"}
_BY_ORDER = {"first", "last", "collect_list"}
_COUNTING = (*TRIVIAL, *AGGREGATES, "Exchange", "Sort")

_PANDAS_ORDER = "__natural_order__"  # a column that pandas-on-Spark adds to every frame
_BEFORE_A_WRITE = ("WriteFiles", "AdaptiveSparkPlan", "AQEShuffleRead")


@query_rule(
    "global-window", threshold="A window without `partitionBy`, from 100,000 rows", fix="`partitionBy`, or an aggregate"
)
def global_window(context: Context) -> Iterator[Suspect]:
    for window in steps(context, "Window"):
        shuffle = window.fed_by("Sort")
        if window.name != "Window" or window.operator.keys or shuffle.operator.mode != "single":
            continue
        if window.timed.jobs and (shuffle.rows or 0) < MANY_ROWS:
            continue
        has_order, (order, in_sql) = bool(window.operator.other_keys), ordering(window)
        fix = (
            "Partition the window by whatever its rows belong to. For a unique id use monotonically_increasing_id(), "
            "for the top rows orderBy().limit(), and for a total an aggregate that is joined back."
        )
        example = f"Window.partitionBy(group){f'.orderBy({order})' * has_order}"
        if _PANDAS_ORDER in window.operator.other_keys:
            fix = "In pandas-on-Spark, shift, diff, cumsum, rolling and rank do that. Call them on groups, if you can."
            example = "psdf.groupby(group)[column].cumsum()"
        elif window.operator.other_keys == ("<expression>",) and window.operator.functions == ("row_number",):
            fix += ' If it is the "sequence" index of pandas-on-Spark, set compute.default_index_type to "distributed".'
        yield Suspect(
            window,
            window.stage_seconds * max(idle_share(window), 0.5),
            f"a window without partitionBy moves {rows(shuffle.rows) if shuffle.rows else 'every row'} to one task",
            f"One task runs {described(window)}, however many executors there are.",
            fix,
            example,
            f"OVER (PARTITION BY group_column{f' ORDER BY {in_sql}' * has_order})",
            also=(shuffle,),
            hides=("needless-sort", "one-writer"),
            shows_unrun=True,
        )


@query_rule(
    "one-writer",
    threshold="`coalesce` or `repartition` to half the slots or fewer",
    fix="Remove it, or `repartition` last",
)
def one_writer(context: Context) -> Iterator[Suspect]:
    for step in steps(context, "Coalesce", "Exchange"):
        count, is_coalesce = step.operator.count or 0, step.name == "Coalesce"
        narrow = step if is_coalesce else next(step.ancestors(), step)
        if not (is_coalesce or step.operator.origin == "REPARTITION_BY_NUM") or (
            idle_share(narrow) < 0.5 and step.timed.jobs
        ):
            continue
        if step.operator.keys and count > 1 and (write := step.above("Sort")) and is_write(write):
            continue  # it keeps each folder or bucket to one file
        slots = max((run.possible_slots for run in narrow.runs), default=0)
        call = f"{'coalesce' if is_coalesce else 'repartition'}({count})"
        reach = (
            "It narrows the whole stage, and so everything back to the last shuffle or the read"
            if is_coalesce
            else "Everything after it runs that narrowly"
        )
        otherwise = (
            "A file is written by one task, so fewer files always take longer."
            if not is_coalesce and all(is_write(each) or each.name in _BEFORE_A_WRITE for each in step.ancestors())
            else f"If there must be only {count:,}, call repartition({count}) as the very last step, so that the work "
            "before it stays parallel."
        )
        if is_coalesce and step.fed_by().operator.mode == "global":
            otherwise = "A repartition in its place would lose the order, so one sorted file takes this long."
        fix, example = f"Remove it, and let Spark write several files. {otherwise}", "df.write.parquet(path)"
        if any(each.name == DATABASE_WRITE for each in step.ancestors()):
            fix, example = (
                "Remove it or raise it, if the database can take more connections.",
                "df.write.jdbc(url, table)",
            )
        yield Suspect(
            step,
            narrow.stage_seconds * idle_share(narrow) + step.seconds * (not is_coalesce),
            f"the {call} leaves only {counted(count, 'task')} for the rows of {source(step)}",
            f"{reach}{f', though {slots:,} could run at once' * bool(slots)}.",
            fix,
            f"{example}  # without .{call}",
            f"SELECT ...  -- without /*+ {call.upper()} */",
            also=(narrow,),
            hides=("unsplittable-input", "needless-shuffle"),
            shows_unrun=is_coalesce and count == 1,
        )


@query_rule(
    "needless-shuffle", threshold="A `repartition` with only light work before the next shuffle", fix="Remove it"
)
def needless_shuffle(context: Context) -> Iterator[Suspect]:
    for shuffle in steps(context, "Exchange"):
        following = shuffle.above(*_LIGHT)
        if not shuffle.operator.origin.startswith("REPARTITION") or following is None or following.name != "Exchange":
            continue
        between = [step for step in shuffle.ancestors() if step in following.subtree()]
        work = [step for step in between if step.name not in ("AQEShuffleRead", "Exchange")]
        spreads = idle_share(shuffle) >= 0.5 and any(
            step.operator.functions for step in work if step.name not in AGGREGATES
        )
        if spreads or any(
            step.operator.keys and step.operator.mode != "partial" for step in work if step.name in AGGREGATES
        ):
            continue
        yield Suspect(
            shuffle,
            shuffle.seconds + 0.7 * following.stage_seconds,
            f"a repartition shuffles {rows(shuffle.rows) if shuffle.rows else 'the rows'} of "
            f"{source(shuffle)} for nothing",
            "The rows are shuffled again straight afterwards, in the way that the next step needs.",
            "Remove the repartition. Spark shuffles by itself where a join or a grouping calls for it.",
            f"{frame(shuffle)}.groupBy(...)  # without "
            f".repartition({quoted(shuffle.operator.keys) or shuffle.operator.count})",
            "SELECT ...  -- without the REPARTITION hint or DISTRIBUTE BY",
            also=(following,),
            shows_unrun=True,
            is_doubtful=not shuffle.timed.jobs,
        )


@query_rule(
    "needless-sort",
    threshold="A global sort of 500,000 rows before a shuffle, or a write of several files and no folders",
    fix="Remove it, or `sortWithinPartitions`",
)
def needless_sort(context: Context) -> Iterator[Suspect]:
    for shuffle in steps(context, "Exchange"):
        sort = shuffle.above()
        is_large_range = shuffle.operator.mode == "range" and (shuffle.rows or 0) >= 5 * MANY_ROWS
        if not is_large_range or sort is None or (sort.name, sort.operator.mode) != ("Sort", "global"):
            continue
        if not any(is_write(step) or step.name == "Exchange" for step in sort.ancestors()):
            continue
        if any(step.name == "InMemoryTableScan" or step.metric("written_files") == 1 for step in sort.ancestors()):
            continue  # these keep the order
        if any("Limit" in step.name or _BY_ORDER & {*step.operator.functions} for step in sort.ancestors()):
            continue
        if any(step.metric("written_partitions") or step.name == FILE_WRITE for step in sort.ancestors()):
            continue  # its shuffle may be what keeps each folder to a few files
        if RANDOM in sort.operator.keys:
            continue  # it mixes the rows, and is meant to
        named = [key for key in sort.operator.keys if key != _PANDAS_ORDER]
        rows_of = "psdf.to_spark()" if _PANDAS_ORDER in sort.operator.keys else frame(sort)
        keys = ["<expression>"] if sort.operator.origin else named  # whose directions are not kept
        sampling = sorted(run.own_seconds for run in shuffle.runs)[:-1]
        yield Suspect(
            sort,
            shuffle.seconds + sort.seconds + sum(sampling),
            f"{rows(shuffle.rows or 0)} are sorted by {listing(named)}, in an order that readers cannot rely on",
            "A global sort reads its input twice and shuffles all of it. Spark does not keep the "
            "order when it reads files back or shuffles again.",
            "Remove the sort, unless the rows are numbered in its order, or someone reads the files in turn. If it is "
            "there so that filters can skip data, sorting inside each file does much of that without a shuffle.",
            f"{rows_of}.sortWithinPartitions({quoted(keys)})  # in place of the sort, or nothing",
            f"SORT BY {', '.join(keys).replace('<expression>', '...')}  -- in place of ORDER BY, or nothing",
            also=(shuffle,),
        )


@query_rule(
    "default-index",
    threshold="The default index of pandas-on-Spark, on 100,000 rows",
    fix="`index_col`, or a distributed index",
)
def default_index(context: Context) -> Iterator[Suspect]:
    for step in steps(context, "AttachDistributedSequence"):
        count, last = (
            step.fed_by().rows or 0,
            max((run.stage for run in step.runs), key=lambda stage: stage.id, default=None),
        )
        # A job of its own counts every partition but the last.
        earlier = (
            run
            for run in reversed(step.timed.runs)
            if last and run.stage.id < last.id and run.stage.tasks == last.tasks - 1
        )
        if count < MANY_ROWS or (counting := next(earlier, None)) is None:
            continue
        yield Suspect(
            step,
            counting.own_seconds * (1 + 1 / counting.stage.tasks),
            f"the rows of {source(step)} are numbered, for the index of pandas-on-Spark or for zipWithIndex",
            "To give them consecutive numbers, it first computes, stores and counts the rows, with all their columns.",
            "Name a column as the index when you read. Or take the distributed index or monotonically_increasing_id(), "
            "whose numbers have gaps and do not line up between two frames.",
            'psdf = ps.read_parquet(path, index_col="id")\n'
            '# or: ps.set_option("compute.default_index_type", "distributed")',
            made_by=(r"\bps\.(read_|sql|DataFrame)|pandas_api\(|reset_index\(|withSequenceColumn|zipWithIndex",),
            also=tuple(each for each in step.timed.steps if counting.stage.id in each.operator.stages),
        )


@query_rule(
    "explode",
    threshold="8 times the rows and a million, which are then filtered, or grouped by something else than the element",
    fix="Array functions",
)
def explode(context: Context) -> Iterator[Suspect]:
    for step in steps(context, "Generate"):
        made, above = step.rows or 0, swollen(step)
        reducing = (each for each in step.ancestors() if each.name in (*AGGREGATES, "Filter"))
        first = next((each for each in reducing if (each.rows or 0) < made / 4), None)
        shrinks = first and not {*step.operator.columns[-1:]} & {*first.operator.keys}  # as a count of each word is
        if made >= max(EXPLOSION * step.rows_in, 10 * MANY_ROWS) and step.rows_in and shrinks:
            is_computed = len(step.operator.functions) > 1
            column = "items" if is_computed else (*step.operator.columns, "items")[0]
            array = f"the array that {step.operator.functions[1]} makes" if is_computed else column
            yield Suspect(
                step,
                seconds_of(step, *(each for each in above if not is_python(each.name))) * (1 - step.rows_in / made),
                f"explode turns {rows(step.rows_in)} into {amount(made)}, which are then reduced again",
                f"Each element of {array} becomes a row of its own, only to be grouped or filtered away.",
                "Work on the array where it is, with size, array_contains, array_distinct, filter or aggregate. A row "
                "without a match then stays, and the size of a null may be -1, so drop those rows."
                + " If its steps are grouped into longer ones, as days are into months, make only those."
                * ("sequence" in step.operator.functions),
                f'F.size(F.filter("{column}", lambda item: condition))  # in place of explode, where and count',
                f"size(filter({column}, item -> condition))  -- in place of explode, WHERE and count",
                also=above,
            )


@query_rule("many-distincts", threshold="Several exact distinct counts in one aggregate", fix="`approx_count_distinct`")
def many_distincts(context: Context) -> Iterator[Suspect]:
    for expand in steps(context, "Expand"):
        copies = (expand.rows or 0) / (expand.rows_in or 1)
        if expand.operator.mode == "distinct" and copies >= 2:
            counting = tuple(takewhile(lambda step: step.name in _COUNTING, expand.ancestors()))
            column = next(
                (name for step in expand.subtree() if step.operator.is_scan for name in step.operator.columns), "id"
            )
            yield Suspect(
                expand,
                0.85 * seconds_of(expand, *counting),
                f"distinct counts copy each row of {source(expand)} {copies:.0f} times, to {rows(expand.rows or 0)}",
                "For exact counts of several columns, Spark makes a copy of the rows for each, and "
                "shuffles every distinct value.",
                "If an estimate will do, count approximately, which takes one pass and next to no shuffle. "
                "It is often 5% off, and at times 10%. A lower rsd narrows that, and costs time.",
                f'F.approx_count_distinct("{column}")  # in place of each countDistinct, with its own argument',
                f"approx_count_distinct({column})  -- in place of each count(DISTINCT ...), with its own argument",
                also=counting,
                hides=("idle-dedup",),
            )


@query_rule(
    "cube-of-rows",
    threshold="A cube, rollup or grouping sets of sums and counts, with 3 sets or more and a tenth of the rows",
    fix="Group by all its columns first",
)
def cube_of_rows(context: Context) -> Iterator[Suspect]:
    for expand in steps(context, "Expand"):
        copies, partial = (expand.rows or 0) / (expand.rows_in or 1), expand.above()
        if expand.operator.mode != "grouping-sets" or copies < 3 or expand.rows_in < MANY_ROWS or partial is None:
            continue
        final = partial.above("Exchange", "Sort")
        if final is None or final.name not in AGGREGATES or final.operator.mode:
            continue
        if {*final.operator.functions} <= _ADDING_UP and 0 < (final.rows or 0) <= expand.rows_in / 10:
            keys = final.operator.keys
            yield Suspect(
                expand,
                seconds_of(expand, partial) * (1 - 1 / copies),
                f"subtotals copy each row of {source(expand)} {copies:.0f} times, to {rows(expand.rows or 0)}",
                f"Spark makes a copy of the rows for each level of a cube or rollup, and only then groups them into "
                f"{amount(final.rows or 0)}.",
                "Group by all of its columns first, and take the subtotals from that. A count then becomes a sum of "
                "counts, and an average a sum divided by a count.",
                f'finest = {frame(expand)}.groupBy({quoted(keys)}).agg(F.sum(column).alias("total"))\n'
                'finest.cube(...).agg(F.sum("total"))  # or rollup, as before',
                f"FROM (SELECT {', '.join(keys)}, sum(...) AS total FROM {frame(expand)} GROUP BY {', '.join(keys)})",
                also=(partial,),
            )


@query_rule(
    "idle-dedup", threshold="`distinct` or `dropDuplicates` that drops none of 100,000 rows or more", fix="Remove it"
)
def idle_dedup(context: Context) -> Iterator[Suspect]:
    for final in steps(context, *AGGREGATES):
        shuffle, above = final.fed_by("Sort"), final.above()
        partial = shuffle.fed_by()
        is_dedup = final.operator.keys and set(final.operator.functions) <= {"first"}
        if not is_dedup or shuffle.name != "Exchange" or partial.name not in AGGREGATES:
            continue
        if (
            above
            and above.name in AGGREGATES
            and "count" in above.operator.functions
            and above.operator.columns[:1]
            and set(above.operator.columns) <= set(final.operator.keys)
            and len(final.operator.keys) <= len(above.operator.keys) + 1
        ):
            continue  # it is how Spark counts distinct values
        if above and above.operator.functions == ("count",) and not (above.operator.keys or above.operator.columns):
            continue  # distinct().count(), which is asked in order to learn whether any row repeats
        if (final.rows or 0) >= max(partial.rows_in, MANY_ROWS):
            own = (*final.down_to(partial), *(step for step in partial.inputs if step.name == "Sort"))
            yield Suspect(
                final,
                seconds_of(*own),
                f"removing duplicates shuffles {rows(partial.rows_in)} of {source(final)} and drops none",
                f"The rows are already distinct in "
                f"{listing(final.operator.keys)}. The shuffle moved {show_bytes(shuffle.metric('bytes'))}.",
                "Remove it, unless it guards against duplicates that other data may have. Then do it "
                "once, where the table is written.",
                "# Take .distinct() or .dropDuplicates() out of that line, and keep the rest."
                + "\n# In SQL, write UNION ALL in place of UNION." * (partial.fed_by().name == "Union"),
                "SELECT ...  -- without DISTINCT, or with UNION ALL in place of UNION",
                made_by=(
                    r"\.(distinct|dropDuplicates|drop_duplicates)\(|(?i:\bdistinct\b|\bunion\b(?! all|\())",
                    r"(?i:group ?by)",
                ),
                also=own,
                hides=("wide-read",),
            )
