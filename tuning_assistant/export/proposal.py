"""What to ask of an administrator, and the case for it."""

from dataclasses import dataclass
from functools import partial

from tuning_assistant.advice.diagnosis import diagnose
from tuning_assistant.advice.rule import Problem
from tuning_assistant.advice.rules import rules_on
from tuning_assistant.errors import SettingError
from tuning_assistant.model import yarn
from tuning_assistant.model.neighbours import borrowers, rooms_for_others
from tuning_assistant.model.prediction import Prediction, Predictor
from tuning_assistant.render import sentences
from tuning_assistant.snapshot.cluster import NOTHING, Cluster, Resources
from tuning_assistant.units import counted, listed, show_mb, show_seconds
from tuning_assistant.yarn_config.tree import QueueTree
from tuning_assistant.yarn_config.values import CAPACITY, FAIR

_OTHERS_LISTED = 8
_MOST_LIFTS = 5  # container size, running applications, AM share, user limit, queue maximum


@dataclass(frozen=True)
class Proposal:
    """The plan's own change to the cluster or, if it makes none to YARN's settings, one that lifts its limit."""

    before: Prediction
    after: Prediction
    failures: tuple[Problem, ...] = ()  # those that the change cures

    @property
    def is_empty(self) -> bool:
        return self.after is self.before

    def reasons(self) -> list[str]:
        before, after = self.before, self.after
        cured = [f"{each.title}. {each.evidence}" for each in self.failures]
        if cured and (before.allocation is None or before.grant == after.grant):
            return cured
        if before.allocation is None:
            return ["Nothing is known about the cluster. Read it with resource_manager=URL, or use ta.describe."]
        lines = [*cured, f"{_who(before)} {_gets(before)}"]
        lines += [f"{sentences.limit_name(ceiling.limit)}: {ceiling.arithmetic}" for ceiling in _binding(before)]
        if self.is_empty:
            return [_why_nothing(before), *lines]
        lines.append(f"With this change it {_gets(after)}")
        if next_limits := [sentences.limit_name(ceiling.limit) for ceiling in _binding(after)]:
            lines[-1] += f" What stops it then: {listed(next_limits)}."
        if after.grant.executors != before.grant.executors > 0 and before.runtime and after.runtime:
            was = show_seconds(before.runtime.seconds)
            whose = "Its jobs" if after.data_scale == 1 else f"On {sentences.data(after)}, its jobs"
            lines[-1] += f" {whose} would take about {sentences.time_range(after.runtime)}, in place of {was}."
        return lines

    def effect_on_others(self) -> list[str]:
        """Return a line for each queue whose room changes, the largest change first."""
        if self.is_empty or self.after.allocation is None:
            return []
        earlier = {room.name: room for room in rooms_for_others(self.before)}
        vcores = self.after.allocation.counts_vcores

        def size(resources: Resources) -> str:
            return show_mb(resources.memory_mb) + (f" and {counted(resources.vcores, 'vcore')}" if vcores else "")

        pairs = [
            (earlier[room.name], room) for room in rooms_for_others(self.after) if earlier.get(room.name, room) != room
        ]
        pairs.sort(key=lambda pair: -abs(pair[0].available.memory_mb - pair[1].available.memory_mb))
        lines = []
        for old, new in pairs[:_OTHERS_LISTED]:
            is_user = new.name.startswith("another user")
            line = f"{'A' + new.name[1:] if is_user else new.name} could still get {size(new.available)}"
            line += (
                ", as today." if size(new.available) == size(old.available) else f", in place of {size(old.available)}."
            )
            if not is_user:
                line += f" Its guarantee {'stays' if new.guaranteed == old.guaranteed else 'becomes'}"
                # The Fair Scheduler's default policy shares out memory alone.
                line += f" {size(new.guaranteed) if new.guaranteed.vcores else show_mb(new.guaranteed.memory_mb)}."
            lines.append(line)
        if unlisted := len(pairs[_OTHERS_LISTED:]):
            lines.append(f"{counted(unlisted, 'more queue')} changed less.")
        lines = lines or ["No other queue or user would be left with less room."]
        if self.after.yarn:
            lines.append("The change holds for other applications too, not only for this one.")
        return lines


def proposal(prediction: Prediction) -> Proposal:
    changes = prediction.changes
    evaluate = partial(
        Predictor.after(prediction).evaluate, data_scale=prediction.data_scale, growing=prediction.growing
    )
    after = prediction if prediction.yarn else _lifted(prediction)
    found = [] if prediction.origin else diagnose(Predictor.after(prediction), rules_on("Failures")).found
    failures = tuple(each.problem for each in found if each.problem.yarn)
    if cures := {key: value for each in failures for key, value in each.yarn.items()}:
        after = evaluate(changes, cures | after.yarn, prediction.workers)
    if after.yarn:  # the workers are not the administrator's change, so they count on both sides
        return Proposal(evaluate(changes, None, prediction.workers), after, failures)
    return Proposal(prediction if prediction.workers is None else evaluate(changes), after)


def _lifted(prediction: Prediction) -> Prediction:
    """Lifting one limit exposes the next, so go on, and keep the last step that gained an executor."""
    best = prediction
    for _ in range(_MOST_LIFTS):
        cluster, allocation, request = prediction.cluster, prediction.allocation, prediction.request
        if cluster is None or allocation is None or not _binding(prediction):
            break
        keys = _admitting(cluster, request, allocation) or yarn.lift(cluster, request)
        if keys.items() <= prediction.yarn.items():
            break
        try:
            prediction = Predictor.after(prediction).evaluate(
                prediction.changes, prediction.yarn | keys, *prediction.conditions[1:]
            )
        except SettingError:
            break
        best = max(best, prediction, key=lambda each: (each.grant.executors, each.grant.executors_high))
    return best


def _admitting(cluster: Cluster, request: yarn.Request, allocation: yarn.Allocation) -> dict[str, str]:
    """Return the settings that let in an application refused for its size."""
    chain, fair = QueueTree(cluster).chain(allocation.queue.path), cluster.scheduler == "fair"
    keys = {}
    if "max-allocation" in allocation.binding:
        asked = request.executor.at_least(request.am or NOTHING)
        if asked.memory_mb > cluster.maximum.memory_mb:
            keys["yarn.scheduler.maximum-allocation-mb"] = str(asked.memory_mb)
        if asked.vcores > cluster.maximum.vcores:
            keys["yarn.scheduler.maximum-allocation-vcores"] = str(asked.vcores)
        if any(_refuses(queue.max_allocation, asked) for queue in chain):
            size = asked.at_least(allocation.largest)
            name = f"{FAIR}{{}}.maxContainerAllocation" if fair else f"{CAPACITY}{{}}.maximum-allocation"
            key = name.format(chain[-1].path)
            if not fair and cluster.older_than(3, 3):  # which has a key for each resource
                keys |= {f"{key}-mb": str(size.memory_mb), f"{key}-vcores": str(size.vcores)}
            else:
                keys[key] = f"memory-mb={size.memory_mb},vcores={size.vcores}"
    return keys


def _refuses(most: Resources, asked: Resources) -> bool:
    """A queue's maximum allocation is 0 where it sets none."""
    return 0 < most.memory_mb < asked.memory_mb or 0 < most.vcores < asked.vcores


def _binding(prediction: Prediction) -> list[yarn.Ceiling]:
    """Return YARN's limits that keep the application from what it asks for."""
    allocation, wanted = prediction.allocation, prediction.request.executors
    if allocation is None or (allocation.executors == wanted and not allocation.blocked):
        return []
    return list(allocation.binding_ceilings.values())


def _who(prediction: Prediction) -> str:
    snapshot, allocation = prediction.snapshot, prediction.allocation
    user = f" of user {snapshot.user}" if snapshot.user else ""
    queue = f" in {allocation.queue.path}" if allocation else ""
    who = f"{snapshot.app_id or 'A Spark application'}{user}{queue}"
    if prediction.changes:
        who += ", once its owner has restarted it with other Spark settings, which need nothing from you,"
    return who


def _gets(prediction: Prediction) -> str:
    grant, wanted = prediction.grant, prediction.request.executors
    count = sentences.executor_range(grant)
    size = f"{counted(prediction.executor.vcores, 'core')} and {show_mb(grant.container_mb)} each"
    if wanted == grant.executors:
        return f"gets the {counted(wanted, 'executor')} that it asks for ({size})."
    if wanted is None:
        return f"gets {count} executor{'' if count == '1' else 's'} ({size}), and would take more."
    return f"gets {count} of the {counted(wanted, 'executor')} that it asks for ({size})."


def _why_nothing(prediction: Prediction) -> str:
    limits = {ceiling.limit for ceiling in _binding(prediction)}
    if not limits:
        return "Nothing is needed from an administrator: no YARN limit stops this plan."
    if limits & {"node-memory", "node-vcores"}:
        if others := sorted(borrowers(prediction))[:_OTHERS_LISTED]:
            return (
                f"The nodes are full, and this queue gets less than its guarantee. Preemption in {listed(others)}, or "
                "a lower maximum there, would give it back."
            )
        return "No queue setting would help: the nodes are full. That takes more workers, or smaller executors."
    if "max-allocation" in limits:
        return "No queue setting would help: no node has room for such a container."
    return "No change is proposed for this limit. An administrator may know why it is there."
