"""Reading or caching more than the query needs, or reading text the slow way."""

from collections.abc import Iterator
from dataclasses import replace

from tuning_assistant.advice.operators import source
from tuning_assistant.advice.places import with_lines
from tuning_assistant.advice.rule import Context, Problem, rule
from tuning_assistant.advice.rules.sql.suspects import (
    STAGE_SYMPTOMS,
    Suspect,
    frame,
    query_rule,
    quoted,
    seconds_of,
    severity_of,
    steps,
)
from tuning_assistant.analysis.query_times import TRIVIAL, Step, dear_functions
from tuning_assistant.units import show_bytes, show_seconds, show_task_time

WIDE_COLUMNS, WIDE_CACHE_COLUMNS = 50, 8
_DROP_IT = (
    "Leave out the cache, unless later cells read it many times. Keep it where a second read could give other rows, as "
    "with rand() or files that change."
)
_TEXT = ("Scan csv", "Scan json")
_INFERRED_BYTES = 16 * 1024**2  # with multiLine, Spark counts a file as one record
_READ_CALL = r"\.(csv|json|load)\(|inferSchema"


def _caches(context: Context) -> Iterator[tuple[Step, list[str], set[str], bool]]:
    """Yield the step that fills each cache, the columns that are used and held, and whether that is far too many."""
    readers: dict[tuple[str, ...], list[Step]] = {}
    for step in steps(context, "InMemoryTableScan"):
        readers.setdefault(tuple(step.tables), []).append(step)
    for group in readers.values():
        filler = max(group, key=lambda step: seconds_of(*step.subtree()))
        used = list(dict.fromkeys(name for step in group for name in step.operator.columns))
        held = {name for step in filler.subtree()[1:] if step.operator.is_scan for name in step.operator.columns}
        yield filler, used, held, bool(used) and len(held) >= max(WIDE_CACHE_COLUMNS, 2 * len(used))


@query_rule(
    "needless-cache",
    threshold="A cache of Parquet or ORC whose filling took twice what all its readers would take on the files. "
    "As info while only a count has read it",
    fix="Drop `cache()`",
)
def needless_cache(context: Context) -> Iterator[Suspect]:
    for filler, used, _, is_wide in _caches(context):
        if not is_wide and (seconds := _saved_by_dropping(context, filler)):
            each_seconds = seconds_of(*filler.subtree()[1:])
            yield Suspect(
                filler,
                seconds,
                f"the cache of {source(filler)} costs more than it saves",
                f"It holds little more than the files do, and reading those took {show_task_time(each_seconds)}.",
                _DROP_IT,
                "cached.unpersist()  # the DataFrame that was cached. Then delete its cache() or persist() call",
                "UNCACHE TABLE ...  -- and delete the CACHE TABLE",
                also=tuple(filler.subtree()),
                hides=("cache-on-disk",),
                is_doubtful=not used,
            )


def _saved_by_dropping(context: Context, filler: Step) -> float:
    """Return 0 unless the cache holds a columnar file's rows, and its readers would plainly do better without it."""
    *between, scan = filler.subtree()[1:] or [filler]
    is_plain = all(each.name in (*TRIVIAL, "Filter") and not dear_functions(each.operator) for each in between)
    if not is_plain or scan.name not in ("Scan parquet", "Scan orc") or not scan.seconds:
        return 0
    own = {each for run in filler.runs for each in run.stage.cached_rdds}
    others = (run.stage for run in context.stage_runs if run is not filler.main_run)
    reads = max(sum(each.cached_by in filler.operator.stages or bool(own & {*each.cached_rdds}) for each in others), 1)
    each_seconds = seconds_of(scan, *between)
    return filler.seconds - (reads - 1) * each_seconds if filler.seconds > 2 * reads * each_seconds else 0


@query_rule(
    "wide-read",
    threshold="A cache of 8 columns or more whose readers use half at most; or, as info, 50 columns read and shuffled",
    fix="Select the columns first",
)
def wide_read(context: Context) -> Iterator[Suspect]:
    for filler, used, held, is_wide in _caches(context):
        if is_wide:
            saved_seconds = _saved_by_dropping(context, filler)
            yield Suspect(
                filler,
                max(saved_seconds, seconds_of(*filler.subtree()) * (1 - len(used) / len(held))),
                f"the cache of {source(filler)} holds {len(held):,} columns, and {len(used):,} "
                f"{'is' if len(used) == 1 else 'are'} used",
                "Spark reads only the columns that a query needs, but a cache is filled with all of them.",
                f"{_DROP_IT} If it stays, select the columns before caching."
                if saved_seconds
                else "Select the columns before caching, unless later cells need the rest. If it is read "
                "only once or twice, do not cache it.",
                f"df.select({quoted(used[:12])}{', ...' * (len(used) > 12)}).cache()  # in place of df.cache()",
                f"CACHE TABLE narrow AS SELECT {', '.join(used[:12])} FROM {frame(filler)}",
                also=tuple(filler.subtree()),
                hides=("cache-on-disk",),
            )
    for scan in steps(context, "Scan ", "BatchScan"):
        shuffle = scan.above("Filter")
        if len(scan.operator.columns) >= WIDE_COLUMNS and shuffle and shuffle.name == "Exchange":
            yield Suspect(
                scan,
                0.8 * seconds_of(scan, shuffle),
                f"{len(scan.operator.columns):,} columns of {source(scan)} are read and shuffled",
                f"They make {show_bytes(shuffle.metric('bytes'))}, all of which is kept to the end of the query.",
                "If the result does not need them all, select the ones that it does.",
                f"{frame(scan)} = {frame(scan)}.select({quoted(scan.operator.columns[:3])}, ...)",
                f"SELECT {', '.join(scan.operator.columns[:3])}, ...  -- in place of *",
                is_doubtful=True,
            )


@query_rule(
    "text-rescans", threshold="The same CSV or JSON files parsed twice or more", fix="Convert once to Parquet, or cache"
)
def text_rescans(context: Context) -> Iterator[Suspect]:
    reads: dict[tuple[str, int], list[Step]] = {}
    for scan in steps(context, *_TEXT):
        if scan.seconds and not scan.timed.query.finds_pivot_values and not any(run.is_peek for run in scan.runs):
            reads.setdefault((scan.operator.table, scan.metric("bytes")), []).append(scan)
    for (_, size), scans in reads.items():
        # MLlib reads a DataFrame as an RDD, in jobs that belong to no query.
        read = {run.stage.totals.input_bytes for scan in scans for run in scan.runs} - {0}
        unplanned = [
            run
            for run in context.stage_runs
            if run.query is None
            and run.stage.totals.input_bytes in read
            and ".scala:" in run.stage.name
            and not run.stage.is_text_reader
        ]
        longest = max(scan.seconds for scan in scans)
        if (count := len(scans) + len(unplanned)) > 1:
            yield Suspect(
                scans[-1],
                seconds_of(*scans) + sum(min(run.own_seconds, longest) for run in unplanned) - 1.3 * longest,
                f"the {scans[0].name[5:].upper()} of {source(scans[0])} is parsed {count:,} times",
                f"Each action reads all {show_bytes(size)} of text again, whichever columns it needs.",
                "Convert it to Parquet once and read that, or cache the columns that are used.",
                f"{frame(scans[0])}.write.parquet(path)\n{frame(scans[0])} = spark.read.parquet(path)",
                f"CREATE TABLE copy USING parquet AS SELECT * FROM {frame(scans[0])}",
                made_by=(_READ_CALL,),
                also=tuple(scans),
                hides=("recomputed",),
            )


@rule(
    "schema-inference",
    topic="Query",
    reads="Jobs that a CSV, JSON or XML reader starts",
    threshold="A pass over the files only to guess their types",
    fix="Give the schema",
)
def schema_inference(context: Context) -> Problem | None:
    runs = [
        run
        for run in context.stage_runs
        if run.stage.is_text_reader
        and (run.stage.totals.input_records > 1000 or run.stage.totals.input_bytes > _INFERRED_BYTES)
        and not run.stage.totals.output_bytes
        if run.query is None and not run.stage.totals.shuffle_write_bytes
    ]
    seconds = sum(run.own_seconds for run in runs)
    if not runs or (severity := severity_of(context, seconds)) is None:
        return None
    stage = max(runs, key=lambda run: run.own_seconds).stage
    action, location = context.lines.action(stage.submitted_at or 0, stage.ended_at or 0), context.locate(stage)
    if action:
        made = context.lines.made_by(action, "inferSchema")
        location = with_lines(context, replace(location, node="Scan text"), action, made)
    return Problem(
        severity,
        f"{show_bytes(sum(run.stage.totals.input_bytes for run in runs))} of text is read only to guess its types",
        "Without a schema, Spark parses the files once to find one, and again for each query. That "
        f"first pass took {show_seconds(seconds)}.",
        "Give the schema. To get it, print df.schema once and paste that, with its types from pyspark.sql.types.",
        example=f'spark.read.schema("id bigint, day date, ...").{stage.name.partition(" ")[0]}(path)',
        seconds=seconds,
        location=location,
        explains=tuple((symptom, run.stage.id) for run in runs for symptom in STAGE_SYMPTOMS),
        in_code=True,
    )
