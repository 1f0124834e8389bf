"""What the containers of a plan cost while its jobs run."""

from typing import TYPE_CHECKING, NamedTuple

from tuning_assistant.model.work import Runtime
from tuning_assistant.snapshot.cluster import NOTHING, Resources
from tuning_assistant.snapshot.notes import Note

if TYPE_CHECKING:
    from tuning_assistant.model.prediction import Prediction


class Cost(NamedTuple):
    usd: float
    low: float
    high: float
    basis: Note


def cost_of(plan: "Prediction", runtime: Runtime, driver: Resources = NOTHING) -> Cost | None:
    usage, cluster, price = runtime.usage, plan.cluster, plan.snapshot.price
    if price is None:
        return None
    # Under the memory-only calculator YARN books one vcore for a container, whatever it runs.
    vcores = plan.executor.vcores if cluster is None or cluster.counts_vcores else 1
    am = Resources(plan.grant.am_mb, int(plan.am is not None)).at_least(driver)
    mb_seconds = usage.executor_seconds * plan.grant.container_mb + usage.seconds * am.memory_mb
    vcore_seconds = usage.executor_seconds * vcores + usage.seconds * am.vcores
    times = (runtime.seconds, runtime.low, runtime.high) if plan.changes_anything else (usage.seconds,) * 3
    likely, low, high = (each / (usage.seconds or 1) for each in times)
    hours = price.worker_hours(mb_seconds, vcore_seconds)
    return Cost(hours * likely * price.usd, hours * low * price.low, hours * high * price.high, price.basis)
