"""Work that comes in pieces so small that handling them costs more than their rows."""

import math
from collections.abc import Iterator

from tuning_assistant.advice.rule import Context, Problem, rule
from tuning_assistant.advice.rules.work.partitioning import (
    fewer_tasks,
    file_totals,
    fitting_tasks,
    has_tiny_tasks,
    launch_share,
    setup_share,
    starts_python,
    stream_fix,
)
from tuning_assistant.advice.stakes import (
    WARNING_SECONDS,
    Cost,
    assignments,
    first_proven,
    weigh,
    weigh_each,
)
from tuning_assistant.analysis.stage_runs import StageRun
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.model.work.shuffles import keeps_state
from tuning_assistant.model.work.splits import ROW_GROUP_BYTES
from tuning_assistant.units import MIB, counted, show_bytes, show_seconds, show_task_time

SMALL_FILE_BYTES = 2 * MIB  # the mean
SMALL_FILES_LEAST = 100
MANY_WARNING = 1000  # tiny tasks, or small files
_MOST_OPEN_SECONDS = 0.1  # to open one file and read its footer, on an object store


@rule(
    "tiny-tasks",
    topic="Demand",
    reads="The median task, and its time outside the run",
    threshold="200 tasks (50 that run Python) and 10 waves, of 200 ms or less (500 ms if launching takes a third); "
    "warning from 1,000 tasks, or for a stream or Python",
    fix="AQE, fewer partitions or larger splits",
)
def tiny_tasks(context: Context) -> Problem | None:
    tiny = [run for run in context.stage_runs if has_tiny_tasks(run) and not _has_small_files(run)]
    are_dear = any(starts_python(run) or run.plan.follows_checkpoint for run in tiny)
    many = are_dear or sum(run.stage.tasks for run in tiny) >= MANY_WARNING
    costs = ((run, run.own_seconds * min(_fixed_share(run), 0.9)) for run in tiny)
    if (cost := weigh(context, costs, WARNING_SECONDS if many else math.inf)) is None:
        return None
    run = cost.worst
    if any(job.lists_files and run.stage.id in job.stage_ids for job in context.workload.jobs):
        return cost.problem(
            f"Stage {run.stage.id} runs {run.stage.tasks:,} tasks only to list the input's folders",
            "Spark has to find the files before it can plan a read, and it uses a task for each folder.",
            "Filter on the partition columns, or partition the table more coarsely. No shuffle setting changes this.",
        )
    tasks = fitting_tasks(run)
    # The gain is launches that no longer happen, so what the model must confirm is the count.
    filler = next((each for each in context.stage_runs if each.stage.id == run.stage.cached_by), run)
    trials = (context.predict(changes) for changes in fewer_tasks(context, filler, tasks, tiny))
    halving = (after for after in trials if after and _halves_tasks(after, run))
    # Fewer tasks may cost the stage that fills a cache more than they save its readers.
    changes = next((after.changes for after in halving if filler is run or (context.seconds_saved(after) or 0) > 0), {})
    is_cache = bool(filler.stage.cached_rdds) and "heckpoint at" not in filler.stage.name
    refill = " Unpersist the cache first, or it keeps its partitions." * is_cache
    fix, example = (
        stream_fix(run, tasks)
        or _ready_cache_fix(filler, tasks)
        or _own_setting_fix(context, run, tasks)
        or (
            f"Give it about {tasks:,} partitions.",
            f"df = df.coalesce({tasks})  # or lower the count where the code sets it"
            if run.query
            else f"rdd = rdd.reduceByKey(add, {tasks})  # or wherever else the code sets the count",
        )
    )
    evidence = (
        f"On {counted(round(run.slots), 'slot')}, {setup_share(run):.0%} of the median task's time went on launching "
        f"it{' and its Python worker,' * starts_python(run)} and reporting back."
    )
    if keeps_state(run.stage, run.query):
        evidence = "In every batch, each task loads and commits a store of the stream's state, however little it holds."
    return cost.problem(
        f"Stage {run.stage.id} runs {run.stage.tasks:,} tasks of only {show_task_time(run.median_seconds)}",
        evidence,
        f"Set {assignments(changes)}.{refill}" if changes else fix,
        changes,
        example="" if changes else example,
    )


def _own_setting_fix(context: Context, run: StageRun, tasks: int) -> tuple[str, str] | None:
    """For where no one count suits all the queries."""
    key = context.settings.shuffle_key
    if not (run.query and run.plan.kind == "shuffle" and run.query.shuffle_partitions == run.stage.tasks):
        return None
    fix = f"Its count comes from {key}. Lower that to about {tasks:,} for this query alone."
    return fix, f'spark.conf.set("{key}", {tasks})'


@rule(
    "small-files",
    topic="Demand",
    reads="A scan's files and size",
    threshold="100 files averaging under 2 MiB, each blamed for at most 0.1 s; warning from 1,000 files",
    fix="Compact them; larger splits if each has a task of its own",
)
def small_files(context: Context) -> Iterator[Problem]:
    costs = [(run, _opening_seconds(run)) for run in context.stage_runs if _has_small_files(run)]
    many = any(file_totals(run.scans)[0] >= MANY_WARNING for run, _ in costs)
    return (_small_files(context, cost) for cost in weigh_each(context, costs, WARNING_SECONDS if many else math.inf))


def _small_files(context: Context, cost: Cost) -> Problem:
    run = cost.worst
    files, size_bytes = file_totals(run.scans)
    compacted = max(
        math.ceil(size_bytes / ROW_GROUP_BYTES["parquet"]), min(run.last_slots, size_bytes // SMALL_FILE_BYTES), 1
    )
    example = (
        f"df.repartition({compacted}).write.parquet(compacted_path)\n"
        "# For a partitioned table, one file in each folder:\n"
        'df.repartition("day").write.partitionBy("day").parquet(path)\n'
        '# For a Delta table:\nspark.sql("OPTIMIZE table")'
    )
    if any(scan.format == "iceberg" for scan in run.scans):
        example = """spark.sql("CALL catalog.system.rewrite_data_files('db.table')")  # within each partition"""
    fix = (
        "Compact the files, best in the job that writes them. Larger splits mean fewer tasks, but every file must "
        "still be listed and opened."
    )
    is_unpacked = run.stage.tasks > files / 4
    if changes := first_proven(context, cost, fewer_tasks(context, run, fitting_tasks(run), ()) if is_unpacked else ()):
        fix = f"Set {assignments(changes)}, so that one task reads many files. Compacting them would save more."
    return cost.problem(
        f"Stage {run.stage.id} reads {files:,} files of only {show_bytes(size_bytes / files)} on average",
        f"It took {show_seconds(run.seconds)} for {show_bytes(size_bytes)}, or "
        f"{show_task_time(run.stage.totals.run_ms / files / 1000)} of task time a file.",
        fix,
        changes,
        example,
    )


def _ready_cache_fix(run: StageRun, tasks: int) -> tuple[str, str] | None:
    """`run` is the first stage to use a cache, and so seems to fill it, although earlier work may have."""
    scans = [each for each in (run.query.plan if run.query else ()) if each.is_scan and run.stage.id in each.stages]
    if run.stage.totals.shuffle_read_bytes or {each.name for each in scans} != {"InMemoryTableScan"}:
        return None
    return (
        f"It reads a cache of that many partitions, which no setting changes. Cache it again in about {tasks:,}.",
        f"df = df.unpersist().coalesce({tasks}).cache()",
    )


def _halves_tasks(after: Prediction, run: StageRun) -> bool:
    return any(plan.stage_id == run.stage.id and 2 * plan.tasks <= run.stage.tasks for plan in after.stages)


def _fixed_share(run: StageRun) -> float:
    """Opening its file or shuffle costs a tiny task as much again as launching it, and a stream's state the rest."""
    if starts_python(run):
        return setup_share(run)
    return 1 if keeps_state(run.stage, run.query) else 2 * launch_share(run)


def _has_small_files(run: StageRun) -> bool:
    files, size_bytes = file_totals(run.scans)
    many = files >= max(SMALL_FILES_LEAST, 2 * run.slots)
    return many and size_bytes / files < SMALL_FILE_BYTES and not run.is_peek


def _opening_seconds(run: StageRun) -> float:
    """Spark does not time the opening of files, so each is blamed for no more than an opening can take."""
    files, size_bytes = file_totals(run.scans)
    opening_share = min(files * _MOST_OPEN_SECONDS / run.busy_seconds, 1) if run.busy_seconds else 0
    return run.own_seconds * opening_share * (1 - size_bytes / files / SMALL_FILE_BYTES)
