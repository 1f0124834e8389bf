"""What a prediction rests on that was neither measured nor configured."""

from collections.abc import Iterator

from tuning_assistant.model.kyuubi import engines
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.model.work import CAVEAT
from tuning_assistant.snapshot.cluster import (
    AM_SHARE,
    AUTOSCALING,
    CALCULATOR,
    HIDDEN_USE,
    MAXIMUM_ALLOCATION,
    PLACEMENT,
    QUEUE_LIMITS,
)
from tuning_assistant.snapshot.facts import ASSUMED_SPARK
from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.spark.catalog import CURRENT_KEYS, SETTINGS, Version

_DECIDED_BY = {"max-allocation": MAXIMUM_ALLOCATION, "am-limit": AM_SHARE, "node-vcores": CALCULATOR}


def assumptions(prediction: Prediction) -> tuple[Note, ...]:
    allocation, runtime = prediction.allocation, prediction.runtime
    return (
        *_unexplained_containers(prediction),
        *prediction.snapshot.assumed,
        *(allocation.assumptions if allocation else ()),
        *(prediction.sharing.assumptions() if prediction.sharing else ()),
        *_unknown(prediction),
        *_not_modelled(prediction),
        *(each for each in (runtime.assumptions if runtime else ()) if each.about != CAVEAT),
    )


def deciding(prediction: Prediction) -> list[Note]:
    """Return the assumptions without which the grant could be quite another, and which are said with it."""
    binding = prediction.grant.binding
    subjects = {QUEUE_LIMITS, PLACEMENT, HIDDEN_USE, AUTOSCALING}
    subjects |= {subject for limit, subject in _DECIDED_BY.items() if limit in binding}
    return [each for each in (prediction.cluster.assumed if prediction.cluster else ()) if each.about in subjects]


def _unexplained_containers(prediction: Prediction) -> Iterator[Note]:
    """The running executors check the sizing rules, which some distributions alter."""
    own, today = prediction.snapshot.own_application, prediction.today
    executors = own.containers - (not own.unmanaged) if own else 0
    if executors < 1 or today.snapshot.source == "description":
        return
    held_mb = today.held_now[1].memory_mb / executors
    if held_mb != today.grant.container_mb:
        yield note("container-size", held_mb=held_mb, explained_mb=today.grant.container_mb)


def _unknown(prediction: Prediction) -> Iterator[Note]:
    snapshot, demand = prediction.snapshot, prediction.demand
    if snapshot.cluster is None:
        yield note("no-cluster")
    elif snapshot.source == "event-log":
        yield note("cluster-as-now")
    if snapshot.spark_version is None:
        yield note("spark-version", version=_dotted(ASSUMED_SPARK))
    if demand.dynamic and all(ceiling.limit != "tasks" for ceiling in demand.ceilings):
        yield note("no-job-seen")


def _not_modelled(prediction: Prediction) -> Iterator[Note]:
    settings, workload = prediction.settings, prediction.snapshot.work
    if gpus := [key for key in settings.conf if key.startswith("spark.executor.resource.")]:
        yield note("other-resources", key=gpus[0])
    if workload.profiles:
        yield note("resource-profiles")
    if prediction.cluster and settings.text("spark.master") != "yarn":
        yield note("as-if-on-yarn")
    for key in prediction.changes:
        setting = SETTINGS.get(CURRENT_KEYS.get(key, key))
        if key in engines.MODELLED or (setting is None and prediction.changes[key] is None):
            continue
        if setting is None:
            yield note("key-unchecked", key=key)
        elif settings.version < setting.since:
            yield note("key-too-new", key=key, version=_dotted(setting.since))


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))
