"""The foot of the dashboard: the plan in a chosen format, and the files that can be downloaded."""

from msgspec.structs import replace

from tuning_assistant.advice.summary import summarise
from tuning_assistant.errors import TuningError
from tuning_assistant.export import FORMATS, contents, default_format
from tuning_assistant.model.prediction import Prediction, Predictor
from tuning_assistant.render import panels
from tuning_assistant.render.html import fill
from tuning_assistant.snapshot.facts import Planned
from tuning_assistant.spark.catalog import Effect, effect_of
from tuning_assistant.store import snapshots
from tuning_assistant.units import counted, cut

_EFFECTS = {
    Effect.DRIVER: "They need a new driver, so restart the kernel and run the cell first.",
    Effect.SESSION: "The cell restarts Spark with them, and keeps your other settings.",
    Effect.NOW: "The cell applies them at once, with no restart.",
}


class Exports:
    def __init__(self) -> None:
        self.chosen: str | None = None  # None: the format that suits the source

    def html(self, prediction: Prediction) -> str:
        name = self.chosen or default_format(prediction)
        try:
            text, problem = FORMATS[name].write(prediction), None
        except TuningError as error:
            text, problem = None, str(error)
        changes = contents.shown_changes(prediction, for_kyuubi=True)
        lines = [
            (f"remove {key}" if value is None else f"{key} = {cut(value, 60)}", contents.why(prediction, key))
            for key, value in changes.items()
        ]
        if changes:
            effect = next(text for each, text in _EFFECTS.items() if each in map(effect_of, changes))
            effect = (
                f"{counted(len(changes), 'change')}. "
                f"{effect if name == 'builder' else f'Format: {FORMATS[name].label}.'}"
            )
            effect = effect.replace("They need", "It needs").replace(" them", " it") if len(changes) == 1 else effect
        else:
            effect = "No Spark setting is changed yet. Try a fix or move a slider, and you get code that applies it."
        return fill(
            "cell",
            text=text,
            problem=problem,
            lines=lines,
            needs=contents.needs(prediction),
            effect=effect,
            labels={key: each.label for key, each in FORMATS.items() if each.is_quick},
            chosen=name,
            caveats=FORMATS[name].caveats(prediction) if text else [],
            is_cell=FORMATS[name].is_cell,
            context=panels.context(prediction.snapshot),
        )

    def file(self, kind: str, prediction: Prediction) -> tuple[str, str]:
        """Return the name and the text of the "report", the "snapshot" or a format."""
        if kind == "snapshot":
            changes = contents.shown_changes(prediction, for_kyuubi=True)
            yarn, workers, data_scale, growing = prediction.conditions
            planned = Planned(spark=changes, yarn=yarn, workers=workers, data_scale=data_scale, growing=growing)
            snapshot = replace(prediction.snapshot, planned=planned if prediction.changes_anything else None)
            return "tuning-snapshot.json", snapshots.dumps(snapshot, summarise(Predictor.after(prediction)))
        if kind == "report":
            from tuning_assistant.export.report import report_page

            return "tuning-report.html", report_page(prediction)
        return FORMATS[kind].file_name, FORMATS[kind].write(prediction)
