"""Whether Spark asks for the executors that the work could use."""

import math
import re

from tuning_assistant.advice.recommender import shapes
from tuning_assistant.advice.rule import Context, Problem, Severity, rule
from tuning_assistant.advice.stakes import WARNING_SECONDS, assignments
from tuning_assistant.analysis.stage_runs import room_for
from tuning_assistant.model.containers import master_is, slots_per_executor
from tuning_assistant.model.demand import INITIAL, INSTANCES, MAXIMUM, MINIMUM, RATIO, unthrottled
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.model.work.cores import Cores
from tuning_assistant.spark.settings import Changes
from tuning_assistant.units import counted, show_mb, show_seconds

GAIN_SHARE = 0.2  # of the job time, which more executors must save
CHOSEN_WARNING_SECONDS = 60.0  # saved, where the count may be a budget or the room is unknown
SINGLE_CORE_EXECUTORS = 4
NOT_GRANTED_SECONDS = 20.0
_GROWTH_WITHOUT_CLUSTER = 2
_TASK_CPUS = "spark.task.cpus"


@rule(
    "max-executors",
    topic="Allocation",
    reads="The limits that bind, and a replay on more executors",
    threshold="Saves 20% of the job time; warning from 3 s, or 60 s if the cluster is unknown. Info before any job",
    fix="Raise `maxExecutors`",
)
def max_executors(context: Context) -> Problem | None:
    today = context.today
    if not today.demand.dynamic or today.is_local or not context.settings.is_set(MAXIMUM):
        return None
    most, room = context.settings.integer(MAXIMUM), room_for(today)
    if "max-executors" not in today.grant.binding or (room is not None and room <= most):
        return None
    if room is not None and today.runtime is None:
        return Problem(
            "info",
            f"maxExecutors stops you at {most:,} of the {room:,} executors that there is room for",
            f"{MAXIMUM} is {most:,}. No job was seen, so whether the work could use more is not known.",
            "Raise it if tasks wait. Spark still asks only for what its tasks need.",
            {MAXIMUM: str(room)},
        )
    if not context.stage_runs or today.observed_slots < today.grant.slots:  # it never got that far
        return None
    return _more_executors(context, MAXIMUM, most, WARNING_SECONDS if room else CHOSEN_WARNING_SECONDS)


@rule(
    "fixed-executors",
    topic="Allocation",
    reads="The limits that bind, and a replay on more executors, without dynamic allocation",
    threshold="Saves 20% and 3 s; warning from 60 s",
    fix="Raise `spark.executor.instances`",
)
def fixed_executors(context: Context) -> Problem | None:
    if not context.on_yarn or context.today.demand.dynamic or not context.stage_runs:
        return None
    count = context.allocation.executors
    if "requested" not in context.today.grant.binding or (room_for(context.today) or 0) <= count:
        return None
    return _more_executors(context, INSTANCES, count, CHOSEN_WARNING_SECONDS)


@rule(
    "throttled-requests",
    topic="Allocation",
    reads="`executorAllocationRatio` and the backlog time-outs, and a replay with Spark's defaults for them",
    threshold="Saves 20% and 3 s; warning from 60 s",
    fix="Those defaults",
)
def throttled_requests(context: Context) -> Problem | None:
    changes = {} if context.today.is_local else unthrottled(context.settings)
    after, room = context.predict(changes) if changes else None, room_for(context.today)
    if after and room and after.grant.executors > room:  # more slots than the nodes have cores
        after = context.predict(changes | shapes.up_to(context.today, room, lower=True))
    if after is None or not (severity := _worth(context, after)):
        return None
    told = {key: context.settings.text(key) for key in changes}
    what = f"for only {context.settings.number(RATIO):.0%} of the executors that its tasks could use"
    if RATIO not in changes or (len(changes) > 1 and context.today.observed_slots < context.today.grant.slots):
        what = "for more executors only after tasks have waited a long time"
    return Problem(
        severity,
        f"Spark asks {what}",
        f"That comes from {assignments(told)}. The work had at most {counted(context.today.observed_slots, 'slot')}.",
        f"Set {assignments(changes)}, as Spark does by default. You then hold more of the queue, for less time."
        + f" Keep {MAXIMUM} at {room}, which the nodes have cores for." * (MAXIMUM in after.changes),
        after.changes,
        explains=tuple(("slow-start", run.stage.id) for run in context.stage_runs),
    )


@rule(
    "task-cpus",
    topic="Allocation",
    reads="`spark.task.cpus`, and a replay with one core for each task",
    threshold="Saves 20% and 3 s with no new memory warning; info",
    fix="One core for each task, unless tasks run threads",
)
def reserved_cores(context: Context) -> Problem | None:
    each, today = context.settings.integer(_TASK_CPUS), context.today
    has_gpu = any(key.startswith("spark.task.resource.") for key in context.settings.conf)  # which limits tasks too
    if (
        each == 1
        or has_gpu
        or today.is_local
        or not (after := context.predict({_TASK_CPUS: "1"}))
        or not _worth(context, after)
    ):
        return None
    if after.memory and today.memory and len(after.memory.warnings) > len(today.memory.warnings):
        return None
    cores = today.executor.vcores
    spare = f" {cores % each} of each executor's {cores} cores can never be used." * bool(cores % each)
    return Problem(
        "info",
        f"Each task reserves {each} cores, so an executor runs only {cores // each:,} at once",
        f"{_TASK_CPUS} is {each}.{spare}",
        f"Set {_TASK_CPUS}=1, unless your tasks run several threads, as in training a model, or need the memory.",
        after.changes,
    )


@rule(
    "executors-not-granted",
    topic="Allocation",
    reads="The executors that a run asked for and held, where the cluster is not known",
    threshold="It never held them all, in 20 s or more",
    fix="Read the cluster, to see which limit it met",
)
def executors_not_granted(context: Context) -> Problem | None:
    workload, settings = context.workload, context.settings
    key = MINIMUM if context.today.demand.dynamic else INSTANCES
    if context.snapshot.cluster or not _in_containers(context) or not settings.is_set(key) or not workload.executors:
        return None
    asked, first_at = settings.integer(key), min(executor.added_at for executor in workload.executors)
    held = Cores(workload).peak // max(max(executor.cores for executor in workload.executors), 1)
    if not 0 < held < asked or (workload.seen_until or 0) - first_at < NOT_GRANTED_SECONDS * 1000:
        return None
    gpus = settings.text("spark.executor.resource.gpu.amount")
    each = f"{counted(context.today.executor.vcores, 'core')} and {show_mb(context.today.executor.memory_mb)}"
    waited = any(stage.tasks > held * slots_per_executor(settings) for stage in workload.stages)
    seconds = context.job_seconds * (1 - held / asked) if waited and context.stage_runs else None
    return Problem(
        "warning" if (seconds or 0) >= WARNING_SECONDS else "info",
        f"The run asked for {counted(asked, 'executor')} and got {held:,}",
        f"Each needs {each}{f', and {gpus} GPU' if gpus else ''}. The cluster or the queue had no room for the rest, "
        "and Spark does not say so.",
        "Give resource_manager=URL to see which limit it met. Smaller executors often fit where large ones do not.",
        seconds=seconds,
    )


@rule(
    "gpu-bound",
    topic="Allocation",
    reads="Pasted settings that give each executor GPUs, and any count of workers and GPUs in the text",
    threshold="The executors need more GPUs than the text says there are; info if it does not say",
    fix="Fewer and larger executors, or more GPUs",
)
def gpu_bound(context: Context) -> Problem | None:
    settings, text = context.settings, " ".join(context.snapshot.messages)
    each = settings.text("spark.executor.resource.gpu.amount") or ""
    if not context.is_pasted or not re.fullmatch("[1-9][0-9]?", each) or (asked := settings.integer(INSTANCES, 0)) < 2:
        return None
    evidence = f"Each executor takes {counted(int(each), 'GPU')} for itself, however many cores and GiB are free."
    fix = "Ask for as many executors as there are GPUs for, each with more cores, or add GPUs."
    workers, gpus = re.search(r"\b(\d{1,4}) (?:worker|node)s\b", text), re.search(r"\b(\d{1,2}) (?:\w+ )?GPUs?\b", text)
    if not (workers and gpus and re.search(r"\b(each|per)\b", text)):
        return Problem("info", f"{asked:,} executors need {asked * int(each):,} GPUs", evidence, fix)
    fit = int(workers[1]) * (int(gpus[1]) // int(each))
    if not 0 < fit < asked:
        return None
    evidence += f" The text speaks of {workers[0]} with {gpus[0]} each."
    return Problem(
        "warning", f"There are GPUs for only {fit:,} of the {asked:,} executors", evidence, fix, {INSTANCES: str(fit)}
    )


@rule(
    "single-core-executors",
    topic="Allocation",
    reads="`spark.executor.cores`, on YARN or Kubernetes",
    threshold="4 or more executors of one core, without GPUs; info",
    fix="The same slots in larger executors",
)
def single_core_executors(context: Context) -> Problem | None:
    settings = context.settings
    if context.is_pasted and not settings.is_set(shapes.CORES):
        return None
    # Elsewhere an executor takes all of a worker's cores by default, and a GPU is often tied to one task.
    accelerated = any(key.startswith("spark.executor.resource.") for key in settings.conf)
    if not _in_containers(context) or accelerated or settings.integer(shapes.CORES) != 1:
        return None
    today, workload = context.today, context.snapshot.workload
    count = today.observed_slots or today.grant.executors
    if count < SINGLE_CORE_EXECUTORS or (workload and any(one.cores > 1 for one in workload.executors)):
        return None
    # At least two executors remain, and those that give just today's slots come first.
    sizes = sorted((cores for cores in (4, 3, 2) if 2 * cores <= count), key=lambda cores: -count % cores / count > 0.1)
    trials = (context.predict(_merged(today, cores)) for cores in sizes)
    after = next((trial for trial in trials if trial and trial.grant.slots >= today.grant.slots), None)
    if after is None:
        return None
    before_mb, after_mb = today.grant.container_mb, after.grant.container_mb / after.executor.vcores
    saving = f" A slot takes {show_mb(before_mb)}, and would take {show_mb(after_mb)}." if after_mb < before_mb else ""
    return Problem(
        "info",
        f"Each of {count:,} executors runs only one task at a time",
        f"spark.executor.cores is 1{'' if settings.is_set(shapes.CORES) else ' by default'}, so every task needs a "
        f"JVM of its own, with its own start-up, overhead and copy of each broadcast.{saving}",
        f"Use executors of {after.executor.vcores} cores with the same heap for each task, unless the code is not "
        "thread-safe.",
        after.changes,
    )


def _worth(context: Context, after: Prediction | None) -> Severity | None:
    """Judge a change to what someone may have chosen on purpose."""
    saved_seconds = context.seconds_saved(after) or 0
    if saved_seconds < max(GAIN_SHARE * context.job_seconds, WARNING_SECONDS):
        return None
    return "warning" if saved_seconds >= CHOSEN_WARNING_SECONDS else "info"


def _in_containers(context: Context) -> bool:
    return context.on_yarn or master_is(context.settings, "k8s")


def _more_executors(context: Context, key: str, count: int, warning_seconds: float) -> Problem | None:
    today, room = context.today, room_for(context.today)
    most_tasks = (today.replayer and today.replayer.peak_tasks(today.settings)) or 0
    alone = [run for run in context.stage_runs if run.stage.tasks > today.grant.slots]
    waited = alone or (context.stage_runs if most_tasks > today.grant.slots else [])
    if not waited:
        return None
    run = max(waited, key=lambda run: run.own_seconds)
    useful = math.ceil(most_tasks / slots_per_executor(context.settings))
    may_grow = key == MAXIMUM and today.cluster and today.cluster.may_grow
    after = context.predict({key: str(useful if may_grow else min(useful, room or _GROWTH_WITHOUT_CLUSTER * count))})
    saved_seconds = context.seconds_saved(after) or 0
    gains = saved_seconds >= max(GAIN_SHARE * context.job_seconds, WARNING_SECONDS)
    # A short job may end before new executors come, but it shows the limit that a longer one will meet.
    held_back = (
        key == MAXIMUM and run.stage.tasks >= 2 * today.grant.slots and run.own_seconds >= context.job_seconds / 2
    )
    if after is None or not (gains or (room and held_back)):
        return None
    limit = "maxExecutors holds" if key == MAXIMUM else "A fixed count holds"
    slots = counted(today.grant.slots, "slot")
    ran = f"Stage {run.stage.id} ran {run.stage.tasks:,} tasks on {slots} in {show_seconds(run.seconds)}"
    ran = ran if alone else f"Stages that ran side by side had {most_tasks:,} tasks for {slots}"
    known = f"There is room for {room:,}." if room else "Whether the cluster had room for more is not known."
    return Problem(
        "warning" if gains and saved_seconds >= warning_seconds else "info",
        f"{limit} you at {counted(count, 'executor')} while tasks wait",
        f"{ran}. {known}",
        f"Set {assignments(after.changes)}."
        + ("" if key == MAXIMUM else " Dynamic allocation would give them back between jobs."),
        after.changes,
    )


def _merged(today: Prediction, cores: int) -> Changes:
    """Return the same slots in executors of this many cores."""
    settings, changes = today.settings, shapes.keeping_memory(today, cores)
    for key in (INSTANCES, MINIMUM, INITIAL, MAXIMUM) if today.demand.dynamic else (INSTANCES,):
        if settings.is_set(key):
            changes[key] = str(math.ceil(settings.integer(key) / cores))
    return changes
