"""The Altair charts of several runs: a trial's, a history's and a whole queue's."""

from collections.abc import Sequence
from typing import Any

import altair as alt
from markupsafe import Markup

from tuning_assistant.render import vega

Rows = Sequence[dict[str, Any]]
_BLUE, _PALE, _ORANGE, _GREY, _FREE = "#2f6fbd", "#a9c6ea", "#b9690f", "#737c87", "#eceff2"
QUEUE_PARTS = {"busy": _BLUE, "held but idle": _PALE, "held, use unknown": _GREY, "free": _FREE, "waited for": _ORANGE}


def runs(rows: Rows, colours: dict[str, str]) -> Any:
    """Each row has `run`, `seconds`, `kind`, `tip`, and perhaps `predicted`."""
    kinds = list(dict.fromkeys(row["kind"] for row in rows))
    palette = [colours.get(kind, _BLUE) for kind in kinds]
    x = alt.X("run:O", title="Run", axis=alt.Axis(labelAngle=0, labelOverlap=True))
    colour = alt.Color("kind:N", title=None, scale=alt.Scale(domain=kinds, range=palette))
    base = alt.Chart(alt.InlineData(values=list(rows)))
    layers = [base.mark_bar().encode(x, alt.Y("seconds:Q", title="Seconds"), colour, tooltip="tip:N")]
    if any(row.get("predicted") for row in rows):
        stroke = alt.Stroke("mark:N", title=None, scale=alt.Scale(range=["black"]))
        points = base.transform_filter("datum.predicted").transform_calculate(mark="'predicted'")
        layers.append(points.mark_point(size=60).encode(x, alt.Y("predicted:Q"), stroke))
    return _styled(alt.layer(*layers), width=min(max(48 * len(rows), 200), 600), height=130)


def trial(rows: Rows) -> Any:
    return runs(rows, {"today's settings": _GREY, "other settings": _PALE, "stopped early": _ORANGE})


def history(rows: Rows) -> Any:
    return runs(rows, dict.fromkeys(("failed", "interrupted", "unfinished"), _ORANGE))


def queue(rows: Rows, unit: str, width: int) -> Any:
    """Each row has `at` in milliseconds, a `part` of QUEUE_PARTS, and its `amount`."""
    parts = [part for part in QUEUE_PARTS if any(row["part"] == part and row["amount"] for row in rows)]
    scale = alt.Scale(domain=parts, range=[QUEUE_PARTS[part] for part in parts])
    rows = [row | {"order": parts.index(row["part"])} for row in rows if row["part"] in parts]
    span_ms = max((row["at"] for row in rows), default=0) - min((row["at"] for row in rows), default=0)
    axis = alt.Axis(grid=False, tickCount=6, format="%d %b %H:%M" if span_ms > 86_400_000 else "%H:%M")
    chart = alt.Chart(alt.InlineData(values=rows)).mark_area(interpolate="step-after")
    return _styled(
        chart.encode(
            alt.X("at:T", title="Time (UTC)", axis=axis, scale=alt.Scale(type="utc")),
            alt.Y("amount:Q", title=unit),
            alt.Color("part:N", title=None, scale=scale, legend=alt.Legend(orient="top")),
            alt.Order("order:Q"),
            tooltip=["part:N", alt.Tooltip("amount:Q", title=unit, format=",.1f")],
        ),
        width=width,
        height=150,
    )


def as_svg(chart: Any) -> Markup:
    spec = {key: value for key, value in chart.to_dict(validate=False).items() if key != "$schema"}
    return vega.element(spec, "A chart is missing.")


def _styled(chart: Any, **size: int) -> Any:
    text = {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": 400}
    chart = chart.properties(**size).configure(
        background="white",
        font="Liberation Sans, Arial, sans-serif",
        padding={"left": 8, "top": 8, "bottom": 8, "right": 24},
    )
    return chart.configure_axis(**text).configure_legend(columnPadding=24, **text).configure_view(stroke=None)
