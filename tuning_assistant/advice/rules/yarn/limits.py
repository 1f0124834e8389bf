"""The limits that stop a running application's growth."""

from dataclasses import replace

from tuning_assistant.advice.rule import Context, Problem, Severity
from tuning_assistant.advice.rules.yarn import yarn_rule
from tuning_assistant.model import yarn
from tuning_assistant.model.prediction import QUEUE, Prediction
from tuning_assistant.model.yarn import Ceiling
from tuning_assistant.units import counted, uncapitalised
from tuning_assistant.yarn_config.tree import QueueTree

MATERIAL_GAIN = 0.05  # of the run time
NODE_LIMITS = ("node-memory", "node-vcores")
_QUEUES_TRIED = 20
_MOST_LIFTS = 4  # lifting one limit can expose a tie with the next


@yarn_rule(
    "user-limit",
    reads="The user limit against the queue, the nodes and Spark's demand",
    threshold="It alone is lowest",
    fix="The smallest `user-limit-factor` that lifts it",
)
def user_limit(context: Context) -> Problem | None:
    return _limit_problem(
        context,
        "user-limit",
        "Your user limit",
        lift="Ask an administrator to let one user take more of the queue. Raising Spark's executor count changes "
        "nothing.",
        otherwise="Other applications under this user name use up the limit. Stop any that you started and no longer "
        "need, or use another queue.",
    )


@yarn_rule(
    "queue-max",
    reads="The maximums of the queue and its ancestors",
    threshold="Lower than the nodes and Spark's demand",
    fix="The smallest maximum that lifts it",
)
def queue_max(context: Context) -> Problem | None:
    lift = "Ask an administrator to raise the queue's maximum, or use another queue."
    return _limit_problem(context, "queue-max", "The queue's size limit", lift=lift, otherwise="Use another queue.")


def other_queue(context: Context) -> str:
    """Return a sentence on the queue that would grant the most, if that is more than today's does."""
    today, cluster = context.today, context.today.cluster
    if cluster is None:
        return ""
    tree, leaves = QueueTree(cluster), [queue for queue in cluster.queues if queue.leaf and not queue.template]
    leaves.sort(key=lambda queue: queue.quota("").used.memory_mb - tree.guaranteed(queue.path, "").memory_mb)
    plans = filter(None, (context.predict({QUEUE: tree.accepted_name(each.path)}) for each in leaves[:_QUEUES_TRIED]))
    best = max(plans, key=lambda plan: plan.grant.executors, default=today)
    if best.grant.executors <= today.grant.executors:
        return ""
    granted = counted(best.grant.executors, "executor")
    return f" If you may use it, {QUEUE}={best.changes[QUEUE]} would give you {granted} now."


def is_held_back(prediction: Prediction) -> bool:
    """Whether Spark asks for more executors than it gets."""
    target = prediction.demand.target
    return target is None or executors_of(prediction) < target


def executors_of(prediction: Prediction) -> int:
    """Return the executors that are sure or, where the grant is a range, those in it that the application holds now."""
    grant = prediction.grant
    held = 0 if prediction.changes_anything else prediction.held_now[1].memory_mb // max(grant.container_mb, 1)
    return max(grant.executors, min(held, grant.executors_high))


def shortfall(prediction: Prediction) -> str:
    """Return `3 of the 8 executors you ask for`."""
    granted, target = executors_of(prediction), prediction.demand.target
    if target is None or (prediction.demand.dynamic and prediction.replayer is None):
        return counted(granted, "executor")
    wanted = "that your tasks could use" if prediction.demand.follows_tasks else "you ask for"
    return f"{granted:,} of the {counted(target, 'executor')} {wanted}"


def severity_of(context: Context, after: Prediction | None) -> Severity:
    """A fixed count that is not granted is always a warning. A dynamic one is, unless more would not help."""
    today = context.today
    if not executors_of(today):
        return "critical"
    saved = context.seconds_saved(after)
    if today.demand.dynamic and today.runtime and saved is not None and saved < MATERIAL_GAIN * today.runtime.seconds:
        return "info"
    return "warning"


def _lifted(context: Context, limit: str) -> dict[str, str]:
    """Return the administrator's smallest change after which this limit no longer stops the application."""
    keys: dict[str, str] = {}
    plan: Prediction | None = context.today
    for _ in range(_MOST_LIFTS):
        if plan is None or plan.cluster is None or not _stopping(plan, limit):
            break
        if not (more := yarn.lift(plan.cluster, plan.request)):
            break
        keys |= more
        plan = context.predict({}, keys)
    return keys if plan else {}


def _limit_problem(context: Context, limit: str, name: str, *, lift: str, otherwise: str) -> Problem | None:
    """The fix is `lift` where an administrator's change would lift the limit, and `otherwise` where none would."""
    # Whether the application can start does not depend on its executors.
    allocation = context.allocation if context.allocation.blocked else context.executors_allocation
    today = context.today
    if not (ceiling := _stopping(today, limit)):
        return None
    keys = _lifted(context, limit)
    fix = lift if keys else otherwise
    if allocation.blocked:
        problem = Problem("critical", f"{name} leaves no room to start", ceiling.arithmetic, fix, yarn=keys)
        return start_problem(context, problem)
    severity = severity_of(context, context.predict({}, keys) if keys else None)
    room = min(each.executors for each in today.grant.ceilings if each.limit in NODE_LIMITS)
    evidence = f"{ceiling.arithmetic} The nodes have room for {room:,}."
    return Problem(severity, f"{name} allows {shortfall(today)}", evidence, fix + other_queue(context), yarn=keys)


def start_problem(context: Context, problem: Problem) -> Problem:
    """Soften a finding that the application cannot start, where it is already running or may start after all.

    It also names a queue in which it would.
    """
    own, problem = context.snapshot.own_application, replace(problem, fix=problem.fix + other_queue(context))
    if own and own.containers and own.admitted:
        when = "After a restart"
    elif context.allocation.may_start and (own is None or own.admitted):
        when = "Possibly"
    else:
        return problem
    return replace(problem, severity="warning", title=f"{when}: {uncapitalised(problem.title)}")


def _stopping(prediction: Prediction, limit: str) -> Ceiling | None:
    """Return the limit's ceiling if it is to blame. In a tie the wider limit is: nodes, then queue, then user."""
    allocation = prediction.allocation
    if allocation is None or limit not in allocation.binding:
        return None
    ceiling = allocation.binding_ceilings[limit]
    if allocation.blocked:
        return ceiling
    wider = (*NODE_LIMITS, "queue-max") if limit == "user-limit" else NODE_LIMITS
    return ceiling if is_held_back(prediction) and not {*wider} & {*allocation.binding} else None
