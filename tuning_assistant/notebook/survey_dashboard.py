"""The survey's dashboard, made of ipywidgets' own controls."""

from functools import partial
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
import traitlets
from markupsafe import escape

from tuning_assistant.advice.stakes import assignments
from tuning_assistant.advice.survey.sizing import Job
from tuning_assistant.errors import TuningError
from tuning_assistant.model import yarn
from tuning_assistant.model.shared_queue.ledger import emptied
from tuning_assistant.notebook.dashboard import stops
from tuning_assistant.render import survey as words
from tuning_assistant.render.html import fill
from tuning_assistant.units import show_moment, show_seconds

if TYPE_CHECKING:
    from tuning_assistant.api.survey.results import Survey

_RUNS_LISTED = 200
_WIDE = {"style": {"description_width": "150px"}, "layout": {"width": "490px", "max_width": "98%"}}
_STYLE = """<style>
.ta-survey-tabs .lm-TabBar-tab { flex: 0 1 auto !important; padding: 0 16px !important }
.ta-survey-tabs .widget-html-content { min-width: 0 }
.ta-survey-tabs .widget-readout { pointer-events: none }
</style>"""  # ipywidgets loses a value that is typed beside a slider of choices
_MEANINGS = {  # by the start of a slider's label
    "User": "One user may hold this many times what the queue is guaranteed.",
    "Max": "The most that the queue may hold, even where the rest of the cluster is free.",
    "AM": "The part of the queue that may start applications, which limits how many run at once.",
}


def _explained(slider: Any) -> Any:
    meaning = next((text for start, text in _MEANINGS.items() if slider.description.startswith(start)), "")
    text = f'<div class="ta-survey"><p class="ta-survey-small">Today {escape(slider.value)}. {meaning}</p></div>'
    return widgets.HBox([slider, widgets.HTML(text, layout={"flex": "1 1 260px"})], layout={"flex_flow": "row wrap"})


def _slider(label: str, options: list[Any], today: object) -> Any:
    return widgets.SelectionSlider(options=options, value=today, description=label, continuous_update=False, **_WIDE)


class SurveyDashboard(widgets.VBox):  # type: ignore[misc]
    """
    >>> dashboard = survey.dashboard()
    >>> dashboard.plan  # the replay on screen, once a slider has moved
    """

    plan = traitlets.Any(None, help="The replay on screen.")

    def __init__(self, survey: "Survey") -> None:
        self._survey, self._period = survey, survey._period
        self._opened, self._outcome = widgets.VBox(), widgets.HTML()
        self._limits: dict[str, tuple[Any, str]] = {}  # each of YARN's keys, with its slider and today's value
        jobs, rows = self._period.jobs, words.job_rows(self._period, words.JOBS_SHOWN)
        pages = {"Jobs to fix first": widgets.VBox([self._job(job, row) for job, row in zip(jobs, rows, strict=False)])}
        if self._period.cluster and self._period.cluster.nodes and jobs:
            pages["What if"] = self._sliders()
        tabs = widgets.Tab(list(pages.values()))
        for number, title in enumerate(pages):
            tabs.set_title(number, title)
        super().__init__(
            [widgets.HTML(survey._html(0) + _STYLE), *[tabs.add_class("ta-survey-tabs")] * bool(jobs), self._opened]
        )

    def _job(self, job: Job, row: dict[str, Any]) -> Any:
        parts = [widgets.HTML(fill("survey", row=row), layout={"flex": "1 1 420px"})]
        if runs := [run for run in reversed(job.runs) if run.digest.source][:_RUNS_LISTED]:
            options = [(f"{show_moment(run.started_at)[:-4]}, {show_seconds(run.seconds)}", run.id) for run in runs]
            chosen = widgets.Dropdown(
                options=options, description="Run", style={"description_width": "30px"}, layout={"width": "270px"}
            )
            button = widgets.Button(
                description="Open", tooltip="Open this run's own dashboard", layout={"width": "70px"}
            )
            button.on_click(partial(self._open, row["name"], chosen))
            parts += [chosen, button]
        return widgets.HBox(parts, layout={"flex_flow": "row wrap", "margin": "0 0 10px"})

    def _open(self, name: str, chosen: Any, _button: Any) -> None:
        for earlier in self._opened.children:
            earlier.close()
        try:
            about = (
                f"{name}, {chosen.label}. That time includes its wait to start. The dashboard below is for its jobs, "
                "and for the cluster without the period's other applications."
            )
            self._opened.children = [
                widgets.HTML(fill("survey", spare=about)),
                self._survey.open(chosen.value).dashboard(),
            ]
        except TuningError as error:
            self._opened.children = [widgets.HTML(escape(str(error)))]

    def _sliders(self) -> Any:
        cluster = self._period.cluster
        assert cluster
        today = self._today = yarn.worker_count(emptied(cluster))
        counts = sorted({today, *stops.counts(1, max(2 * today, 8))})
        self._workers = _slider("Workers", counts, today)
        for each in yarn.admin_controls(cluster, path) if (path := self._survey._replays.busiest_queue) else ():
            if each.high is not None and f".{path}." in each.key:
                values = [f"{value:.6g}{each.suffix}" for value in stops.admin_steps(each)]
                values = values if each.value in values else [each.value, *values]
                self._limits[each.key] = _slider(each.label, values, each.value), each.value
        self._fixed = widgets.Checkbox(
            description="Give each job its new settings", disabled=not self._survey.fixes, indent=False
        )
        sliders = [self._workers, *(slider for slider, _ in self._limits.values())]
        self._starts = {control: control.value for control in (*sliders, self._fixed)}
        for control in self._starts:
            control.observe(self._moved, "value")
        reset = widgets.Button(description="Reset", layout={"width": "80px"})
        reset.on_click(self._reset)
        fewest = widgets.Button(description="Find the fewest workers", layout={"width": "200px"})
        fewest.on_click(lambda _: self._show(find_fewest=True))
        told = f"Move a slider to play the same period again. The limits are those of the queue {path}."
        self._outcome.value = fill("survey", spare=told)
        return widgets.VBox([*map(_explained, sliders), self._fixed, widgets.HBox([fewest, reset]), self._outcome])

    def _moved(self, _change: Any) -> None:
        self._show()

    def _reset(self, _button: Any) -> None:
        for control, start in self._starts.items():
            control.unobserve(self._moved, "value")
            control.value = start
            control.observe(self._moved, "value")
        self._show()

    def _show(self, *, find_fewest: bool = False) -> None:
        admin = {key: slider.value for key, (slider, today) in self._limits.items() if slider.value != today}
        changes, spare = self._survey.fixes if self._fixed.value else {}, None
        self._outcome.value = fill("survey", spare="Playing the period again…")
        try:
            if find_fewest:
                count = self._survey.fewest_workers(yarn=admin, changes=changes)
                spare = words.spare_workers(self._today, count)
                self._workers.value = min(
                    each for each in self._workers.options if each >= (count or self._workers.value)
                )
            self.plan = self._survey.what_if(workers=self._workers.value, yarn=admin, changes=changes)
            keys = f"For the administrator: {assignments(admin)}." * bool(admin)
            self._outcome.value = fill("survey", spare=spare, **self.plan._parts()) + fill("survey", spare=keys)
        except TuningError as error:
            self._outcome.value = fill("survey", spare=str(error))

    def __repr__(self) -> str:
        return repr(self._survey) if hasattr(self, "_survey") else "SurveyDashboard"
