"""Who else holds the queue, and what ending each would be worth."""

from dataclasses import dataclass

from tuning_assistant.model import yarn
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.snapshot.cluster import Application


@dataclass(frozen=True)
class Neighbour:
    application: Application
    without: yarn.Allocation  # the plan's allocation once it has ended


def other_applications(prediction: Prediction) -> list[Application]:
    """Return this queue's applications, then other queues', which share the nodes; the largest first."""
    if prediction.cluster is None or prediction.allocation is None:
        return []
    path = prediction.allocation.queue.path
    return sorted(prediction.cluster.applications, key=lambda app: (app.queue != path, -app.used.memory_mb))


def borrowers(prediction: Prediction) -> set[str]:
    """Return the queues that hold more than their guarantee, if this one gets an executor less than its guarantee."""
    if prediction.allocation is None:
        return set()
    room, grant = prediction.allocation.queue, prediction.grant
    used_mb = (room.used_by_user + room.used_by_others).memory_mb + grant.used_mb
    others = rooms_for_others(prediction) if used_mb + grant.container_mb <= room.guaranteed.memory_mb else ()
    return {each.name for each in others if each.used.memory_mb > each.guaranteed.memory_mb}


def neighbours(prediction: Prediction, most: int) -> list[Neighbour]:
    cluster = prediction.cluster
    if cluster is None:
        return []
    return [
        Neighbour(app, yarn.allocate(yarn.without(cluster, [app.id]), prediction.request))
        for app in other_applications(prediction)[:most]
    ]


def rooms_for_others(prediction: Prediction) -> tuple[yarn.OtherRoom, ...]:
    cluster, allocation = prediction.cluster, prediction.allocation
    return yarn.room_for_others(cluster, prediction.request, allocation) if cluster and allocation else ()
