"""A heap that ran out, and what filled it."""

import re
from functools import partial
from typing import NamedTuple

from tuning_assistant.advice import remedies
from tuning_assistant.advice.rule import Context, Problem
from tuning_assistant.advice.rules.failures.reported import (
    OTHER_MEMORY_ERRORS,
    failed_in,
    failure_problem,
    failure_rule,
    feeds_broadcast,
    for_each_role,
    largest_keys_in,
    quoted,
    reported,
    sentences,
    stages_of,
    unattributed,
    victims,
)
from tuning_assistant.advice.rules.failures.too_large import WRITE_INSTEAD, without_broadcast
from tuning_assistant.model.containers import runs_in_driver
from tuning_assistant.model.work.memory import RESERVED_MB
from tuning_assistant.snapshot.plans import places_under
from tuning_assistant.spark.messages import HEAP_ERRORS, Failure, Kind, Role
from tuning_assistant.spark.settings import Changes
from tuning_assistant.units import MIB, show_mb

RESULT_HELD = 4  # times its compressed size, while a driver hands a result to Python
_EVIDENCE = {
    Kind.HEAP: "The JVM reported that its heap was full.",
    Kind.BROADCAST_MEMORY: "A table did not fit while the driver built it for a broadcast join.",
    Kind.EXECUTION_MEMORY: "A task could not get the execution memory that it needed, and could not spill instead.",
    Kind.SOME_MEMORY: "The JVM ended with an OutOfMemoryError of unstated kind, which is nearly always the heap.",
}
_WRITERS = "spark.sql.maxConcurrentOutputFileWriters"
_NEW_TRACE = re.compile(r"\n(?!\s*(?:at |Caused by|\.\.\. ))")
_STREAMING = ("Scan ", "ColumnarToRow", "Filter", "Project", "AdaptiveSparkPlan")


class _Cure(NamedTuple):
    text: str
    example: str = ""
    frames: str = "(?!)"  # in a stack trace that calls for it
    batch: tuple[str, int, int] | None = None  # a key that counts rows, its default, and what to divide it by


_GROUPS = _Cure(
    "That only hides the cause: the query gathers all of a key's rows in one value, as collect_list does, so "
    "one large key will outgrow any heap. Count or sum in place of collecting, or leave that key out.",
    frames=r"expressions\.aggregate\.Collect",
)
_PERCENTILE = _Cure(
    "That only hides the cause: an exact percentile or median keeps every distinct value of a key, so one large key "
    "will outgrow any heap. An approximate one needs little memory, and gives a slightly different value.",
    "F.percentile_approx(column, fraction)  # in place of percentile or median",
    r"expressions\.aggregate\.Percentile",
)
_JDBC = _Cure(
    "That may not be needed: the task reads over JDBC, and the drivers for PostgreSQL and MySQL hold all of its rows "
    "at once unless they are told to fetch in batches. MySQL also needs useCursorFetch=true in its address.",
    'spark.read.option("fetchsize", 10_000).jdbc(url, table)',
    r"JDBCRDD|PGStream\.receiveTuple|MysqlIO\.(?:nextRow|readSingleRowSet)|ResultsetRowReader",
)
_OPEN_FILES = _Cure(
    "That only hides the cause: the task writes many files at once, and each has a buffer of its own. Let Spark sort "
    "the rows and write one file after another. For Iceberg, set the option fanout-enabled to false.",
    f'spark.conf.set("{_WRITERS}", 0)',
    r"FanoutWriter|DynamicPartitionDataConcurrentWriter",
)
_LARGE_VALUES = _Cure(
    "By default the task reads a columnar file 4,096 rows at a time, whatever its partition's size. If values are very "
    "large, such as documents or images, read fewer at once.",
    frames=r"OnHeapColumnVector\.reserve",
    batch=("spark.sql.parquet.columnarReaderBatchSize", 4096, 16),
)
_CACHE_BATCHES = _Cure(
    "By default a cache is filled 10,000 rows at a time. If rows are large, as with long texts, leave those columns "
    "out of it, or make it again with smaller batches.",
    frames=r"columnar\.ColumnBuilder",
    batch=("spark.sql.inMemoryColumnarStorage.batchSize", 10_000, 100),
)
_LONG_ARRAYS = _Cure(
    "The stage explodes arrays, and must hold the whole array of a row at once, whatever its partition's size. If some "
    "have millions of elements, filter those rows out or make their arrays in parts."
)
_WHOLE_FILES = _Cure(
    "That only hides the cause: with multiLine, a task holds all the rows of a file at once. Have the files written "
    "with one record on each line, or smaller.",
    frames=r"MultiLineJsonDataSource",
)
_PLAN_TEXT = _Cure(
    "That only hides the cause: the driver was describing a plan that has grown huge, as one does that a loop builds "
    "on itself. A cache does not shorten a plan, but a checkpoint does.",
    "df = df.localCheckpoint()  # every few turns of the loop",
    r"generateTreeString|QueryExecution\.explainString",
)
_GENERATING = _Cure(
    "That only hides the cause: the driver was generating code for a huge expression, such as hundreds of conditions "
    "or when() branches. Put their values in a small DataFrame, and join with that.",
    'df.join(F.broadcast(wanted), keys, "left_semi")  # in place of conditions joined by |',
    r"expressions\.codegen\.(?!Unsafe|BufferHolder)|\.doGenCode",
)
_CACHING = _Cure(
    "The task was storing a cache. Cache only the columns and rows that are used again, or nothing: Parquet is often "
    "read again in less time than a cache takes to fill.",
    frames=r"(?s)MemoryStore\.putIterator(?!.*(putSingle|TorrentBroadcast))",
)
_LISTING = _Cure(
    "The driver was listing files, and keeps an entry for each. Read only the folders that you need, or compact them.",
    frames=r"InMemoryFileIndex|HadoopFSUtils",
)
_RESULT = _Cure(
    "If collect() or toPandas() brings the rows to the driver, that only postpones the failure: write them out.",
    WRITE_INSTEAD,
)
_IN_TASKS = (_GROUPS, _PERCENTILE, _JDBC, _OPEN_FILES, _LARGE_VALUES, _CACHE_BATCHES, _WHOLE_FILES, _CACHING)
_IN_DRIVER = (_PLAN_TEXT, _GENERATING, _LISTING)


@failure_rule(
    "heap-oom",
    *HEAP_ERRORS,
    threshold="Heap space, GC overhead, execution memory, a broadcast that does not fit, exit 52",
    fix="1.5 times the heap, at least 1 GiB more; fewer cores if the container cannot grow; no broadcast; "
    "a cure for what filled it, where the plan or the stack trace tells",
)
def heap_oom(context: Context, errors: list[Failure]) -> Problem | None:
    if reported(context, *OTHER_MEMORY_ERRORS):  # those end in the same exit code
        errors = [error for error in errors if error.kind is not Kind.SOME_MEMORY]
    return for_each_role(errors, partial(_heap_oom, context))


def _heap_oom(context: Context, role: Role, own: list[Failure]) -> Problem:
    kinds, now_mb = {error.kind for error in own}, remedies.heap_mb(context, role)
    is_broadcast = Kind.BROADCAST_MEMORY in kinds or (role == "driver" and feeds_broadcast(context, own))
    kind = Kind.BROADCAST_MEMORY if is_broadcast else own[0].kind
    title = sentences(f"{victims(role, own)} ran out of heap{f' at {show_mb(now_mb)}' if now_mb else ''}")
    evidence = sentences(_EVIDENCE[kind], unattributed(own))
    if kinds == {Kind.EXECUTION_MEMORY} and context.settings.flag("spark.memory.offHeap.enabled"):
        size_mb = remedies.rounded_up(2 * max(context.settings.size_mb("spark.memory.offHeap.size"), 1))
        changes: Changes = {"spark.memory.offHeap.size": remedies.spelled_mb(size_mb)}
        fix = sentences("Execution memory is off the heap here, so double that.", remedies.cost(context, changes))
        title = sentences(f"{victims(role, own)} ran out of execution memory")
        return failure_problem(context, own, title, evidence, fix, changes)
    if kind is Kind.BROADCAST_MEMORY:
        return without_broadcast(context, title, evidence, " Or else raise spark.driver.memory.")
    cure = _cure(context, role, own)
    changes, advice = remedies.more_heap(context, role, _wanted_mb(context, role, cure))
    example = largest_keys_in(context, own) if cure is _GROUPS else cure.example
    is_known = example or cure.batch
    writers = remedies.Remedy({}, "") if is_known else one_file_at_a_time(context, own)
    if cure.batch:
        key, *sizes = cure.batch
        is_orc = quoted(context, "(OrcColumnar)") or any(
            each.format == "orc" for each in failed_in(context, own)[0].scans
        )
        changes = remedies.smaller_batches(context, key.replace("parquet", "orc") if is_orc else key, *sizes) | changes
    fix = sentences(writers.advice, advice, cure.text, "Overhead adds nothing to the heap.")
    return failure_problem(context, own, title, evidence, fix, writers.changes | changes, example)


def one_file_at_a_time(context: Context, failures: list[Failure]) -> remedies.Remedy:
    """Return the cure for a write that the settings let keep many files open, in the heap and outside it."""
    most = context.settings.text(_WRITERS) or ""
    writes = any("InsertInto" in each.name for each in failed_in(context, failures)[1])
    if not (writes and re.fullmatch(r"[1-9]\d+", most)):
        return remedies.Remedy({}, "")
    advice = (
        f"If the write has partitionBy, let Spark write one file after another. With {_WRITERS}={most}, a task keeps "
        "up to that many open, and each has buffers of its own."
    )
    return remedies.Remedy({_WRITERS: "0"}, advice)


def _wanted_mb(context: Context, role: Role, cure: _Cure) -> float | None:
    """Return a heap for the rows that were on their way to one place, where the work shows how many there are."""
    workload, now_mb = context.snapshot.workload, remedies.heap_mb(context, role)
    if not (workload and workload.stages and now_mb):
        return None
    least_mb = max(remedies.GROWTH * now_mb, now_mb + 1024)
    if role == "driver" and not runs_in_driver(context.settings):
        last = workload.stages[-1]
        result_mb = last.totals.result_bytes / MIB * last.tasks / max(last.completed_tasks, 1)
        return max(least_mb, RESERVED_MB + RESULT_HELD * result_mb, 2 * now_mb)
    return max(least_mb, 2 * now_mb + 1024) if cure is _GROUPS else None


def _cure(context: Context, role: Role, own: list[Failure]) -> _Cure:
    """A JVM that YARN stops at once leaves no stack trace, but the plan tells what its stage was doing."""
    traces = _NEW_TRACE.split("\n".join(context.snapshot.messages))
    trace = "".join(each for each in traces if "OutOfMemoryError" in each)
    runs_tasks = role == "executor" or runs_in_driver(context.settings) or "executor driver)" in trace
    cures = _IN_TASKS * runs_tasks + _IN_DRIVER * (role == "driver")
    if traced := next((each for each in cures if re.search(each.frames, trace)), None):
        return traced
    if not runs_tasks or (role == "driver" and not stages_of(context, own) and quoted(context, "(collectToPython)")):
        return _RESULT
    query, ran = failed_in(context, own)
    if "ObjectHashAggregate" in query.operators or "FlatMapGroupsInPandas" in query.operators:
        is_percentile = any({"percentile", "median"} & {*each.functions} for each in query.plan)
        return _PERCENTILE if is_percentile else _GROUPS
    if any(each.name.startswith("Scan JDBC") for each in ran):
        return _JDBC
    stages = stages_of(context, own)
    reads_shuffle = any(stage.parents or stage.totals.shuffle_read_bytes for stage in stages)
    if not (reads_shuffle or any(each.name == "Sort" for each in ran)):
        if any(each.name == "Generate" for each in ran):
            return _LONG_ARRAYS
        caches = (at for at, each in enumerate(query.plan) if each.name == "InMemoryTableScan")
        under = (query.plan[below] for at in caches for below in places_under(query.plan, at) - {at})
        if any(each.metrics for each in under):  # so it was being filled, and not only read
            return _CACHE_BATCHES
    holding = [each for each in ran if not each.name.startswith(_STREAMING)]
    if ran and not holding and query.description.startswith(("collect", "toPandas")):
        return _RESULT
    is_columnar = any(each.name in ("Scan parquet", "Scan orc") for each in ran)
    if is_columnar and all(each.mode in ("partial", "single") and not each.keys for each in holding):
        return _LARGE_VALUES
    if any(stage.tasks >= 4 and stage.completed_tasks >= 0.75 * stage.tasks for stage in stages):
        why = "a few keys hold most rows" if reads_shuffle else "a few files or rows are far larger than the rest"
        return _Cure(f"Most of the stage's tasks did fit, so more memory only hides a skew: {why}.")
    return _Cure("The other cure is smaller partitions.")


def for_a_result(context: Context) -> remedies.Remedy:
    """Return a heap for the rows that were on their way to the driver."""
    changes, advice = remedies.more_heap(context, "driver", _wanted_mb(context, "driver", _RESULT))
    return remedies.Remedy(changes, sentences(advice, _RESULT.text))
