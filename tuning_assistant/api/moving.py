"""A run's work on another cluster. Its SQL settings go along as changes, so that every export has them."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec

from tuning_assistant.api.recommending import recommended
from tuning_assistant.model.prediction import Prediction, Predictor
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.spark.catalog import SETTINGS
from tuning_assistant.spark.settings import spelled


def with_own_settings(run: Snapshot, cluster: Snapshot, changes: Mapping[str, object]) -> dict[str, str | None]:
    """The run's settings beat the cluster's defaults, but not what the user wrote into its description."""
    own_keys = cluster.session.own_keys if cluster.session else cluster.conf
    stated = own_keys if cluster.source == "description" else ()
    keys = [key for key in run.conf if key.startswith("spark.sql.") and key in SETTINGS and key not in stated]
    return {**{key: run.conf[key] for key in keys}, **spelled(changes)}


def recommended_there(run: Predictor, start: Prediction, goal: str) -> Prediction:
    """A search begins without changes, so it takes the run's settings for the cluster's own."""
    settled: Snapshot = msgspec.structs.replace(start.snapshot, conf=dict(start.settings.conf))
    predictor = Predictor(settled, run)
    best = recommended(predictor.evaluate({}, *start.conditions), goal)
    searched = Predictor.after(start).only(job.id for job in best.snapshot.work.jobs) if start.has_work else None
    plan = (searched or Predictor.after(start)).evaluate(start.changes | best.changes, *start.conditions)
    reasons = {key: best.reasons.get(key, "The run had this setting." * (key in start.changes)) for key in plan.changes}
    return replace(plan, advice=best.advice, reasons=reasons)
