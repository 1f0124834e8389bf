"""The findings, whose buttons move a fix onto the sliders."""

from dataclasses import replace

from tuning_assistant.advice.diagnosis import diagnose
from tuning_assistant.model.prediction import Prediction, Predictor
from tuning_assistant.notebook.dashboard.draft import Draft
from tuning_assistant.render.findings import findings_html
from tuning_assistant.render.html import fill


class Fixes:
    def __init__(self, predictor: Predictor) -> None:
        self.diagnosis = diagnose(predictor)
        self._fixed = {at: found.after for at, found in enumerate(self.diagnosis.found) if found.after}
        self._html: dict[frozenset[int], str] = {}

    def tried(self, number: int, draft: Draft) -> Draft:
        """Return the draft with one finding's changes on top of what is there."""
        fixed, problem = self._fixed[number], self.diagnosis.found[number].problem
        reasons = draft.reasons | dict.fromkeys(list(fixed.changes.items())[:1], f"{problem.title}.")
        return replace(draft.copy(), spark=draft.spark | fixed.changes, yarn=draft.yarn | fixed.yarn, reasons=reasons)

    def applied(self, prediction: Prediction) -> frozenset[int]:
        return frozenset(
            number
            for number, fixed in self._fixed.items()
            if fixed.changes.items() <= prediction.changes.items() and fixed.yarn.items() <= prediction.yarn.items()
        )

    def html(self, prediction: Prediction) -> str:
        if (applied := self.applied(prediction)) not in self._html:
            self._html[applied] = findings_html(self.diagnosis, applied=applied)
        seen = ["These findings are about the run that was seen, and not about more or less data."]
        return fill("notes", lines=seen * (prediction.data_scale != 1)) + self._html[applied]
