"""The limits that stop a running application's growth."""

from dataclasses import replace

from tuning_assistant.advice.rule import Context, Problem, Severity
from tuning_assistant.advice.rules.yarn import yarn_rule
from tuning_assistant.model import yarn
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.model.yarn import Ceiling
from tuning_assistant.units import counted, uncapitalised

MATERIAL_GAIN = 0.05  # of the run time
_NODE_LIMITS = ("node-memory", "node-vcores")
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


@yarn_rule(
    "nodes-full",
    reads="Node memory and vcores",
    threshold="They stop the grant",
    fix="More workers or smaller executors",
)
def nodes_full(context: Context) -> Problem | None:
    allocation, today = context.executors_allocation, context.today
    if allocation.blocked or not is_held_back(today) or today.demand.target is None:
        return None
    binding = [each for limit, each in allocation.binding_ceilings.items() if limit in _NODE_LIMITS]
    if not binding:
        return None
    return Problem(
        "info" if today.grant.executors else "critical",
        f"The nodes hold {shortfall(today)}",
        binding[0].arithmetic,
        "No queue setting gives more. It takes smaller executors or more workers: try the Workers slider.",
    )


def is_held_back(prediction: Prediction) -> bool:
    """Whether Spark asks for more executors than it is sure to get."""
    target = prediction.demand.target
    return target is None or prediction.grant.executors < target


def shortfall(prediction: Prediction) -> str:
    """Return `3 of the 8 executors you ask for`."""
    granted, target = prediction.grant.executors, prediction.demand.target
    if target is None or (prediction.demand.dynamic and prediction.replayer is None):
        return counted(granted, "executor")
    wanted = "that your tasks could use" if prediction.demand.follows_tasks else "you ask for"
    return f"{granted:,} of the {counted(target, 'executor')} {wanted}"


def severity_of(context: Context, after: Prediction | None) -> Severity:
    """A fixed count that is not granted is always a warning. A dynamic one is, unless more would not help."""
    today = context.today
    if not today.grant.executors:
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
    room = min(each.executors for each in today.grant.ceilings if each.limit in _NODE_LIMITS)
    evidence = f"{ceiling.arithmetic} The nodes have room for {room:,}."
    return Problem(severity, f"{name} allows {shortfall(today)}", evidence, fix, yarn=keys)


def start_problem(context: Context, problem: Problem) -> Problem:
    """Soften a finding that the application cannot start, where it is already running or may start after all."""
    own = context.snapshot.own_application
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
    wider = (*_NODE_LIMITS, "queue-max") if limit == "user-limit" else _NODE_LIMITS
    return ceiling if is_held_back(prediction) and not {*wider} & {*allocation.binding} else None
