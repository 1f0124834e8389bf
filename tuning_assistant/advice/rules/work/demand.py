"""Whether the work has tasks for the slots."""

import math
from collections.abc import Iterator

from tuning_assistant.advice.rule import Context, Problem, rule
from tuning_assistant.advice.rules.work.partitioning import (
    code_fix,
    fewer_tasks,
    file_totals,
    fitting_tasks,
    has_tiny_tasks,
    launch_share,
    less_coalescing,
    more_tasks,
    repartition,
    setting_fix,
    setup_share,
    starts_python,
    stream_fix,
)
from tuning_assistant.advice.stakes import (
    INFO_SECONDS,
    WARNING_SECONDS,
    Cost,
    assignments,
    first_proven,
    short_of,
    stage_location,
    weigh,
    weigh_each,
)
from tuning_assistant.analysis.stage_runs import FEW_TASKS_SHARE, StageRun
from tuning_assistant.model.demand import RATIO
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.model.work.shuffles import keeps_state
from tuning_assistant.model.work.splits import ROW_GROUP_BYTES
from tuning_assistant.units import MIB, counted, show_bytes, show_seconds, show_task_time

LAST_WAVE_WARNING_SECONDS = 10.0
SMALL_FILE_BYTES = 2 * MIB  # the mean
SMALL_FILES_LEAST = 100
MANY_WARNING = 1000  # tiny tasks, or small files
_MOST_OPEN_SECONDS = 0.1  # to open one file and read its footer, on an object store


@rule(
    "unsplittable-input",
    topic="Demand",
    reads="A scan's files, size and task count",
    threshold="Whole-file tasks leave slots idle; info if the files average over 8 MiB",
    fix="Convert once; repartition after the read",
)
def unsplittable_input(context: Context) -> Problem | None:
    whole = [run for run in context.stage_runs if reads_whole_files(context, run)]
    idling = [run for run in whole if run.shortfall[0] in ("few-tasks", "slow-tasks")]
    cost = weigh(context, ((run, run.shortfall[1]) for run in idling))
    # A quick read still shows what a larger file will do, if Spark would have split this one.
    known = [
        run for run in whole if run.scans and run.stage.tasks < run.possible_slots and _would_be_split(context, run)
    ]
    run = max((run for run in idling or known if run.scans), key=lambda run: run.seconds, default=None)
    if run is None or (cost is None and run not in known):
        return None
    files, size_bytes = file_totals(run.scans)
    tasks, form = counted(run.stage.tasks, "task"), run.scans[0].format
    spark = (
        "Spark asks for executors only when it has tasks for them, so more" if context.today.demand.dynamic else "More"
    )
    return Problem(
        cost.severity if cost else "info",
        f"{show_bytes(size_bytes)} of {form} cannot be split: {tasks} for {counted(run.possible_slots, 'slot')}",
        f"Stage {run.stage.id} read {counted(files, 'file')} in {tasks}, the longest taking "
        f"{show_task_time(run.longest_seconds)}. A file of XML or compressed text, or one read with multiLine or "
        f"wholetext, goes to one task whole. {spark} nodes or a smaller split size change nothing.",
        "Convert it once to Parquet, or have it written as many files. "
        + "Until then, give the schema so that it is read only once. " * any(each.query is None for each in whole)
        + "A repartition straight after the read helps only if slow steps follow it.",
        example=f"df.repartition({run.possible_slots}).write.parquet(path)  # later jobs read this copy in parallel",
        seconds=cost.seconds if cost else None,
        location=stage_location(run),
    )


@rule(
    "aqe-coalescing",
    topic="Demand",
    reads="A shuffle stage's tasks against its partitions",
    threshold="Merged to half the slots or fewer",
    fix="A lower `minPartitionSize` or advisory size, `parallelismFirst`, or no coalescing",
)
def aqe_coalescing(context: Context) -> Problem | None:
    cost = weigh(context, short_of(context, "few-tasks", _was_coalesced))
    if cost is None or cost.worst.query is None:
        return None
    run, partitions = cost.worst, cost.worst.query.shuffle_partitions
    changes = first_proven(context, cost, less_coalescing(context, run))
    return cost.problem(
        f"AQE merged {partitions:,} partitions into {counted(run.stage.tasks, 'task')}, "
        f"for {counted(run.possible_slots, 'slot')}",
        f"AQE merges by size, and stage {run.stage.id} read only {show_bytes(run.stage.totals.shuffle_read_bytes)}, "
        f"but its longest task took {show_task_time(run.longest_seconds)}.",
        f"Set {assignments(changes)}. A shuffle with fewer distinct keys than slots cannot be spread in this way."
        if changes
        else "Give the count in the code: AQE leaves such a repartition alone.",
        changes,
        example="" if changes else repartition(run.possible_slots),
    )


@rule(
    "too-few-tasks",
    topic="Demand",
    reads="Tasks against the slots held, or that dynamic allocation could bring",
    threshold="Half the slots or fewer, less those that other stages used",
    fix="Shuffle partitions or split size; else code that suits JDBC, a window, `coalesce`, a cache or an RDD",
)
def too_few_tasks(context: Context) -> Problem | None:
    costs = short_of(context, "few-tasks", lambda run: not _was_coalesced(run) and not reads_whole_files(context, run))
    if (cost := weigh(context, costs)) is None:
        return _never_asked(context)
    run, slots = cost.worst, cost.worst.possible_slots
    changes = first_proven(context, cost, more_tasks(context, run, slots))
    fix, example = (setting_fix(run, changes), "") if changes else code_fix(run, slots)
    held = f" Dynamic allocation could have brought {counted(slots, 'slot')}, but Spark had no tasks to ask for them."
    return cost.problem(
        f"Stage {run.stage.id} has {counted(run.stage.tasks, 'task')} for {counted(slots, 'slot')}",
        f"It took {show_seconds(run.seconds)}, and more executors would not have shortened it."
        f"{held if context.today.demand.dynamic and slots > run.last_slots else ''}",
        fix,
        changes,
        example=example,
    )


@rule(
    "last-wave",
    topic="Demand",
    reads="Tasks, slots and the stage's time",
    threshold="The last wave fills 40% of the slots or less; warning from 10 s",
    fix="A count that fills every wave",
)
def last_wave(context: Context) -> Problem | None:
    costs = short_of(context, "last-wave", lambda run: not reads_whole_files(context, run))
    if (cost := weigh(context, costs, LAST_WAVE_WARNING_SECONDS)) is None:
        return None
    run, slots = cost.worst, cost.worst.peak_slots
    waves, last = math.ceil(run.stage.tasks / slots), run.stage.tasks % slots
    changes = first_proven(context, cost, more_tasks(context, run, waves * slots))
    fix, example = (setting_fix(run, changes), "") if changes else code_fix(run, waves * slots)
    if not (changes or run.plan.has_few_keys or run.plan.follows_checkpoint):
        fix = f"Give it {waves * slots:,} tasks, which fills every wave."
    return cost.problem(
        f"The last wave of stage {run.stage.id} uses {last:,} of {counted(slots, 'slot')}",
        f"{counted(run.stage.tasks, 'task')} of about {show_task_time(run.median_seconds)} ran in {waves:,} waves, and "
        f"the slots were {run.busy_seconds / run.seconds / slots:.0%} busy.",
        fix,
        changes,
        example=example,
    )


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
        or _ready_cache_fix(run, filler, tasks)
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


def _never_asked(context: Context) -> Problem | None:
    """Explain a cluster that dynamic allocation leaves empty, where the tasks are too short for that to cost much."""
    today, runs = context.today, context.stage_runs
    if not runs or today.grant.binding != ("tasks",) or any(reads_whole_files(context, run) for run in runs):
        return None
    if context.settings.number(RATIO) < 1:  # then it is not for lack of tasks
        return None
    run = max(runs, key=lambda run: run.own_seconds)
    short = run.shortfall[1] < INFO_SECONDS and run.median_seconds - run.warm_up_seconds >= INFO_SECONDS
    if not short or today.grant.slots > FEW_TASKS_SHARE * run.possible_slots:
        return None
    return Problem(
        "info",
        f"The work asks for only {today.grant.slots:,} of the {run.possible_slots:,} slots that there is room for",
        f"Dynamic allocation asks only for the tasks that it has, and the longest stage, {run.stage.id}, has "
        f"{run.stage.tasks:,}. At {show_task_time(run.median_seconds)} each, they end before new executors would help.",
        "On larger data, give it more partitions: more nodes or a higher maximum change nothing by themselves.",
        location=stage_location(run),
    )


def reads_whole_files(context: Context, run: StageRun) -> bool:
    if run.query is None and run.stage.is_text_reader and run.stage.totals.input_bytes:
        # The pass that infers the schema belongs to no query.
        later = (other for other in context.stage_runs if other.query and other.stage.id > run.stage.id)
        return any(other.stage.tasks == run.stage.tasks and _is_unsplittable(other) for other in later)
    return _is_unsplittable(run)


def _is_unsplittable(run: StageRun) -> bool:
    """Unless the scans say so, this is inferred from the task count, which a limit or a coalesce() also lowers."""
    files, size_bytes = file_totals(run.scans)
    if run.query is None or run.plan.kind != "scan" or run.plan.divisible or not files:
        return False
    certain = all(scan.splittable is False for scan in run.scans)
    return run.stage.totals.input_bytes >= size_bytes / 2 and (certain or "Coalesce" not in run.query.operators)


def _would_be_split(context: Context, run: StageRun) -> bool:
    files, size_bytes = file_totals(run.scans)
    return size_bytes / files > 2 * context.settings.size_bytes("spark.sql.files.openCostInBytes")


def _was_coalesced(run: StageRun) -> bool:
    """Whether the shuffle had enough partitions before AQE merged them. If it had not, their count is at fault."""
    partitions = run.query.shuffle_partitions if run.query else None
    enough = (partitions or 0) > FEW_TASKS_SHARE * run.possible_slots
    plan = run.query.plan if run.query else ()
    enough &= not run.plan.has_few_keys
    return run.plan.kind == "shuffle" and enough and (not plan or any("ShuffleRead" in each.name for each in plan))


def _ready_cache_fix(run: StageRun, filler: StageRun, tasks: int) -> tuple[str, str] | None:
    scans = [each for each in (run.query.plan if run.query else ()) if each.is_scan and run.stage.id in each.stages]
    if (
        filler is not run
        or run.stage.totals.shuffle_read_bytes
        or {each.name for each in scans} != {"InMemoryTableScan"}
    ):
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
