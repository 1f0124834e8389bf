"""Every failure on record for an application, wherever it was reported."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from weakref import WeakKeyDictionary

from tuning_assistant.advice.places import keys_in_code, largest_keys
from tuning_assistant.advice.rule import Context, Lacks, Location, Problem, Rule, Severity
from tuning_assistant.advice.rules.failures import KILLS
from tuning_assistant.analysis import refusals
from tuning_assistant.model.containers import runs_in_driver
from tuning_assistant.snapshot.plans import Operator
from tuning_assistant.snapshot.workload import Query, Stage, Workload
from tuning_assistant.spark.messages import HEAP_ERRORS, Failure, Kind, Role, how_it_ended, recognise, with_suspects
from tuning_assistant.spark.settings import Changes
from tuning_assistant.units import capitalised, counted

OTHER_MEMORY_ERRORS = (Kind.METASPACE, Kind.PERMGEN, Kind.DIRECT_MEMORY, Kind.ARRAY_LIMIT, Kind.THREADS)
_WARNINGS = (Kind.CODEGEN, Kind.LARGE_TASK, Kind.GLOBAL_WINDOW, Kind.RELEASED, Kind.NO_RESOURCE_MANAGER)
MEMORY_DEATHS = (*KILLS, Kind.MEMORY_PROTECTION, Kind.MACHINE_MEMORY, *HEAP_ERRORS, *OTHER_MEMORY_ERRORS)
NAMES: dict[Role, str] = {"executor": "an executor", "driver": "the driver", "am": "the ApplicationMaster"}

_read: WeakKeyDictionary[Context, list[Failure]] = WeakKeyDictionary()  # a dozen rules ask about the same application
_causes: dict[str, tuple[Kind, ...]] = {}  # by rule: the failures that it reports as a cause


def failure_rule(
    id: str,
    *kinds: Kind,
    threshold: str,
    fix: str,
    reads: str = "Failure reports",
    unless: tuple[Kind, ...] = (),
    is_cause: bool = True,
) -> Callable[[Callable[[Context, list[Failure]], Problem | None]], Rule]:
    """Make a rule of a function that is given the failures of these kinds, if there are any and none of `unless`.

    The cause that comes first in a log leads the findings, and consequences come after every cause.
    """
    if is_cause:
        _causes[id] = kinds

    def decorate(advise: Callable[[Context, list[Failure]], Problem | None]) -> Rule:
        def judge(context: Context) -> Problem | None:
            failures = reported(context, *kinds)
            problem = advise(context, failures) if failures and not reported(context, *unless) else None
            return problem and replace(problem, location=problem.location or place_of(context, failures))

        return Rule(id, "Failures", reads, threshold, fix, judge)

    return decorate


def reported(context: Context, *kinds: Kind) -> list[Failure]:
    """Return the failures of these kinds, in the order of the kinds."""
    if context.snapshot.workload is None and not context.snapshot.messages:
        raise Lacks("a record of failures: load the event log, or paste the errors into %%tune_explain")
    found = [failure for kind in kinds for failure in _on_record(context) if failure.kind is kind]
    return found and context.standing(found, lambda failure: failure.stage_id)


def first_reported(context: Context, rule_id: str) -> float:
    """Return where among the failures on record this rule's cause first appears."""
    if rule_id not in _causes:
        return math.inf
    return next((at for at, each in enumerate(_on_record(context)) if each.kind in _causes[rule_id]), math.inf)


def has_cause(context: Context, consequence: Kind) -> bool:
    """Whether anything on record accounts for this failure. The kinds are in order, from causes to consequences."""
    messages = context.snapshot.messages
    if refusals.am_wait(messages) or refusals.too_large(messages):
        return True
    return any(each.kind.value < consequence.value and each.kind not in _WARNINGS for each in _on_record(context))


def stages_of(context: Context, failures: Sequence[Failure]) -> list[Stage]:
    """Return the recorded stages that met these failures."""
    stage_ids = {failure.stage_id for failure in failures}
    return [stage for stage in context.snapshot.work.stages if stage.id in stage_ids]


def place_of(context: Context, failures: Sequence[Failure]) -> Location | None:
    first = next((failure for failure in failures if failure.stage_id is not None), None)
    if first is None:
        return None
    stages = stages_of(context, [first])
    return context.locate(stages[0]) if stages else Location(stage=first.stage_id)


def failed_in(context: Context, failures: Sequence[Failure]) -> tuple[Query, list[Operator]]:
    """Return the query that met these failures, or an empty one, and the operators of its stage that did."""
    place = place_of(context, failures) or Location()
    query = next((each for each in context.snapshot.work.queries if each.id == place.query), Query(id=0))
    return query, [each for each in query.plan if place.stage in each.stages]


def feeds_broadcast(context: Context, failures: Sequence[Failure]) -> bool:
    """Whether they met the stage that gathers a table for a broadcast, which Spark runs on a thread of its own."""
    is_aside = any("withThreadLocalCaptured" in stage.name for stage in stages_of(context, failures)[:1])
    operators = failed_in(context, failures)[0].operators
    return is_aside and "BroadcastExchange" in operators and "Subquery" not in operators


def largest_keys_in(context: Context, failures: Sequence[Failure]) -> str:
    """Return code that finds the largest groups of the stage that met these failures."""
    place = place_of(context, failures) or Location()
    return largest_keys(keys_in_code(context, place.query, place.stage))


def quoted(context: Context, pattern: str) -> str:
    """Return the first group of the pattern's first match in any failure's text, or nothing."""
    stages = context.snapshot.work.stages
    texts = (*context.snapshot.messages, *(reason for stage in stages for reason in stage.failures))
    return next((match[1] for text in texts if (match := re.search(pattern, text))), "")


def _on_record(context: Context) -> list[Failure]:
    if context not in _read:
        failures = list(_all_of(context))
        foreign = [failure for failure in failures if failure.kind is Kind.NOT_SPARK]
        is_sparks = context.snapshot.workload or any("org.apache.spark" in line for line in context.snapshot.messages)
        _read[context] = foreign if foreign and not is_sparks else [each for each in failures if each not in foreign]
    return _read[context]


def of_one_role(failures: Sequence[Failure]) -> tuple[Role, list[Failure]]:
    """Return the role to advise on, and its failures. The driver comes first, since the application dies with it."""
    roles: tuple[Role, ...] = ("driver", "am", "executor")
    named = {failure.role for failure in failures}
    role = next((role for role in roles if role in named), roles[-1])
    return role, [failure for failure in failures if failure.role in (role, None)]


def for_each_role(failures: Sequence[Failure], advise: Callable[[Role, list[Failure]], Problem]) -> Problem | None:
    """Advise on the first role, and add the executors' cure if they met the same end as the driver."""
    if not failures:
        return None
    role, own = of_one_role(failures)
    first = advise(role, own)
    if role == "executor" or not (executors := [failure for failure in failures if failure.role == "executor"]):
        return first
    also = advise("executor", executors)
    fix = f"{first.fix} The changes cover the executors too." if also.changes else first.fix
    return replace(first, evidence=f"{first.evidence} {also.title}.", fix=fix, changes=also.changes | first.changes)


def failure_problem(
    context: Context,
    failures: Sequence[Failure],
    title: str,
    evidence: str,
    fix: str,
    changes: Changes | None = None,
    example: str = "",
    severity: Severity = "critical",
) -> Problem:
    """Return a problem that names the stage which met these failures."""
    evidence = sentences(evidence, aftermath(context, failures))
    location = place_of(context, failures)
    return Problem(severity, sentences(title), evidence, fix, changes or {}, example=example, location=location)


def victims(role: Role, failures: Sequence[Failure]) -> str:
    """Return `3 executors` or `the driver`. A log repeats each loss, so only distinct ids count."""
    executors = {failure.executor_id for failure in failures} - {None}
    containers = {failure.container_id for failure in failures} - {None}
    count = max(len(executors), len(containers))
    return counted(count, "executor") if role == "executor" and count > 1 else NAMES[role]


def aftermath(context: Context, failures: Sequence[Failure]) -> str:
    """Return a sentence on the stages that met these failures; nothing where no stage did."""
    stage_ids = {failure.stage_id for failure in failures} - {None}
    if not (stages := stages_of(context, failures)):
        return f"It happened in stage {min(filter(None, stage_ids), default=0)}." if stage_ids else ""
    worst = max(stages, key=lambda stage: (stage.status == "failed", stage.failed_tasks))
    retried = f"had to retry {counted(worst.failed_tasks, 'task')}" if worst.failed_tasks else "was running"
    outcome = "failed" if worst.status == "failed" else retried
    others = f", and {counted(len(stage_ids) - 1, 'other stage')} met the same" if len(stage_ids) > 1 else ""
    return f"Stage {worst.id} {outcome}{others}."


def unattributed(failures: Sequence[Failure]) -> str:
    if any(failure.role for failure in failures):
        return ""
    return "The text does not say which JVM, so an executor is assumed; in the driver's own log, it is the driver."


def sentences(*parts: str) -> str:
    return " ".join(capitalised(part) for part in parts if part)


def _all_of(context: Context) -> Iterator[Failure]:
    conf, image = context.settings.conf, context.snapshot.dataproc_image
    on_dataproc = image is not None and not image.startswith("1.")  # whose workers have no memory protection

    @cache  # most reasons repeat
    def read(*lines: str) -> list[Failure]:
        return [with_suspects(each, conf, on_dataproc=on_dataproc) for each in recognise(lines)]

    told = read(*context.snapshot.messages)
    # YARN's report of an exit ends with that container's own log, whose lines do not say whose they are.
    roles = {failure.role for failure in told if failure.kind.value <= Kind.SIGTERM.value} - {None}
    only_role = roles.pop() if len(roles) == 1 else None
    runs_tasks: Role = "driver" if runs_in_driver(context.settings) and not context.is_pasted else "executor"
    workload = context.snapshot.work
    # An executor that died under an earlier cell is no fault of this one, unless the application has ended.
    executors = (
        workload.executors if context.snapshot.has_ended and not workload.omits_latest else workload.own_executors
    )
    ended = cache(lambda reason, tail: how_it_ended(reason, tail, conf=conf, on_dataproc=on_dataproc))
    endings = {
        executor.id: replace(
            failure,
            role="executor",
            executor_id=executor.id,
            host=executor.host or failure.host,
            stage_id=_stage_at(workload, executor.removed_at) if failure.kind in MEMORY_DEATHS else None,
        )
        for executor in executors
        if (failure := ended(executor.removed_reason or "", executor.log_tail))
    }

    def settled(failure: Failure, role: Role | None, stage_id: int | None) -> Failure:
        """A task hears only of its executor's exit code, whereas that executor's own log may have told why."""
        ending = endings.get(failure.executor_id or "")
        if ending and failure.kind in (Kind.SIGTERM, Kind.SIGKILL):
            failure = replace(failure, kind=ending.kind, suspects=ending.suspects)
        return replace(failure, role=runs_tasks if role == "executor" else role, stage_id=stage_id)

    yield from endings.values()
    for stage in workload.stages:
        for failure in (failure for reason in stage.failures for failure in read(reason)):
            yield settled(failure, "driver" if failure.role == "driver" else "executor", stage.id)
    for query in (each for each in workload.queries if each.failure):
        own = (stage_id for (stage_id, _), job in context.owners.items() if job.query_id == query.id)
        last = max(own, default=None)
        yield from (settled(failure, "driver", last) for failure in read(query.failure))
    # A driver that dies leaves its stage unfinished.
    is_cut_off = context.snapshot.cell and context.snapshot.has_ended
    cut_off = max((stage.id for stage in workload.stages if is_cut_off and stage.status == "active"), default=None)
    for failure in told:
        is_its_end = failure.stage_id is None and failure.role == "driver" and failure.kind in HEAP_ERRORS
        yield settled(failure, failure.role or only_role, cut_off if is_its_end else failure.stage_id)


def _stage_at(workload: Workload, at: int | None) -> int | None:
    """Return the stage that was running at this time, which by default is when the application was last seen."""
    at = at or workload.seen_until or 0
    running = [
        stage for stage in workload.stages if (stage.submitted_at or math.inf) <= at <= (stage.ended_at or at) + 1000
    ]
    return max(running, key=lambda stage: (stage.failed_tasks, stage.id)).id if running else None
