"""A run's work on another cluster. Its SQL settings go along as changes, so that every export has them."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec

from tuning_assistant.api.recommending import recommended
from tuning_assistant.model.prediction import Prediction, Predictor
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.spark.catalog import SETTINGS
from tuning_assistant.spark.settings import spelled


def with_own_settings(run: Predictor, changes: Mapping[str, object]) -> dict[str, str | None]:
    own = {key: value for key, value in run.snapshot.conf.items() if key.startswith("spark.sql.") and key in SETTINGS}
    return {**own, **spelled(changes)}


def recommended_there(run: Predictor, start: Prediction, goal: str) -> Prediction:
    """A search begins without changes, so it takes the run's settings for the cluster's own."""
    settled: Snapshot = msgspec.structs.replace(start.snapshot, conf=dict(start.settings.conf))
    predictor = Predictor(settled, run)
    best = recommended(predictor.evaluate({}, *start.conditions), goal)
    plan = Predictor.after(start).evaluate(start.changes | best.changes, *start.conditions)
    reasons = {key: best.reasons.get(key, "The run had this setting." * (key in start.changes)) for key in plan.changes}
    return replace(plan, advice=best.advice, reasons=reasons)
