"""Nodes that are full, out of service, or set aside under a label."""

from tuning_assistant.advice.rule import Context, Problem
from tuning_assistant.advice.rules.yarn import yarn_rule
from tuning_assistant.advice.rules.yarn.limits import NODE_LIMITS, executors_of, is_held_back, severity_of, shortfall
from tuning_assistant.model import yarn
from tuning_assistant.model.yarn import Ceiling
from tuning_assistant.units import counted

_LABEL = "spark.yarn.executor.nodeLabelExpression"
_MANY_OUT = 0.1  # of the workers


@yarn_rule(
    "nodes-full",
    reads="Node memory and vcores",
    threshold="They stop the grant",
    fix="More workers or smaller executors",
)
def nodes_full(context: Context) -> Problem | None:
    today = context.today
    if not (ceiling := _full_nodes(context)) or today.demand.target is None:
        return None
    return Problem(
        "info" if executors_of(today) else "critical",
        f"The nodes hold {shortfall(today)}",
        ceiling.arithmetic,
        "No queue setting gives more. It takes smaller executors or more workers: try the Workers slider.",
    )


@yarn_rule(
    "nodes-out",
    reads="Workers that are unhealthy, lost or being decommissioned, on a cluster without an autoscaler",
    threshold="The other nodes stop the grant; a warning from a tenth of the workers",
    fix="An administrator brings them back",
)
def nodes_out(context: Context) -> Problem | None:
    cluster = context.today.cluster
    if not (_full_nodes(context) and cluster) or cluster.may_grow:
        return None
    draining = sum(node.draining for node in cluster.nodes)
    out, count = cluster.unusable_nodes + draining, len(cluster.nodes) + cluster.unusable_nodes
    if not out:
        return None
    state = ", or ".join(["unhealthy or lost"] * (out > draining) + ["being decommissioned"] * bool(draining))
    after = context.predict({}, workers=yarn.worker_count(cluster) + out) if out < count else None
    more = f" If they are like the others, you would get {after.grant.executors:,} with them." if after else ""
    return Problem(
        severity_of(context, after) if out >= _MANY_OUT * count else "info",
        f"{out:,} of the {counted(count, 'worker')} {'is' if out == 1 else 'are'} {state}",
        f"YARN puts nothing new on such a worker. You get {shortfall(context.today)}.{more}",
        "Ask an administrator whether they can come back."
        + " YARN's report on each node gives the cause, often a full disk." * (out > draining),
        example="yarn node -list -states UNHEALTHY,LOST,DECOMMISSIONING\nyarn node -status NODE_ID",
        seconds=context.seconds_saved(after) or None,
        explains=(("nodes-full", None),),
    )


@yarn_rule(
    "labelled-nodes",
    reads="The grant on each node label that the queue may use",
    threshold="The unlabelled nodes stop the grant, and a label gives more; info",
    fix="That label, if its nodes are meant for you",
)
def labelled_nodes(context: Context) -> Problem | None:
    today = context.today
    if not _full_nodes(context) or today.cluster is None or context.settings.is_set(_LABEL):
        return None
    labels = sorted({node.label for node in today.cluster.nodes} - {""})
    plans = filter(None, (context.predict({_LABEL: label}) for label in labels))
    best = max(plans, key=lambda plan: plan.grant.executors, default=today)
    if best.grant.executors <= today.grant.executors:
        return None
    return Problem(
        "info",
        f"Nodes labelled {best.changes[_LABEL]!r:.40} have room for {counted(best.grant.executors, 'executor')}",
        f"They take only executors that ask for their label, which your queue may use. You get {shortfall(today)}.",
        "Ask for that label, unless those nodes are kept for other work. All your executors then run there.",
        best.changes,
        seconds=context.seconds_saved(best) or None,
    )


def _full_nodes(context: Context) -> Ceiling | None:
    """Return the nodes' ceiling, if it keeps a started application from what it asks for."""
    allocation = context.executors_allocation
    if allocation.blocked or not is_held_back(context.today):
        return None
    return next((each for limit, each in allocation.binding_ceilings.items() if limit in NODE_LIMITS), None)
