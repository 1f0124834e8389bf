"""What the user has changed on screen so far."""

from dataclasses import dataclass, field, replace

from tuning_assistant.model.prediction import Prediction, Predictor
from tuning_assistant.spark.settings import Changes, Settings


@dataclass
class Draft:
    spark: Changes = field(default_factory=dict)
    yarn: dict[str, str] = field(default_factory=dict)
    workers: int | None = None
    data_scale: float = 1
    growing: tuple[str, ...] = ()
    pushed: dict[str, Changes] = field(default_factory=dict)  # the counts before a control pushed them, by its key
    set_aside: Changes = field(default_factory=dict)  # the counts of the other kind of allocation
    reasons: dict[tuple[str, str | None], str] = field(default_factory=dict)  # each holds for one value of its key
    # A recommendation's words have figures of its whole plan, so they go with the next move.
    advice: str = ""
    advised: dict[str, str] = field(default_factory=dict)  # its reason for each change

    def copy(self) -> "Draft":
        spark, yarn, pushed = dict(self.spark), dict(self.yarn), dict(self.pushed)
        return replace(self, spark=spark, yarn=yarn, pushed=pushed, advice="", advised={})

    def settings(self, today: Settings) -> Settings:
        return today.changed(self.spark)

    def evaluate(self, predictor: Predictor) -> Prediction:
        prediction = predictor.evaluate(self.spark, self.yarn, self.workers, self.data_scale, self.growing)
        reasons = self.advised | {
            key: self.reasons[key, value] for key, value in prediction.changes.items() if (key, value) in self.reasons
        }
        return replace(prediction, reasons=reasons, advice=self.advice) if reasons or self.advice else prediction
