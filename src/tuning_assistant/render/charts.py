"""The Altair charts. Each is a fixed spec over a dataset named "rows", which chart_rows.py fills on every move.

Text and rules use `currentColor`, so one spec serves light and dark themes. Bars are also labelled in words.
"""

from typing import Any

import altair as alt

_INK = "currentColor"
_COLOURS = {
    "other users": "#737c87",
    "your other apps": "#8a63b8",
    "other apps": "#737c87",
    "AM": "#b9690f",
    "executors": "#2f6fbd",
    "tasks": "#2f6fbd",
    "stops you": "#b9690f",
    "ceiling": "#737c87",
}


def specs() -> dict[str, dict[str, Any]]:
    charts = {
        "queue": _bars(["other users", "your other apps", "AM", "executors"], left=128, right=132),
        "ceilings": _bars([], left=128, right=132),
        "nodes": _bars(["other apps", "AM", "executors"], left=128, right=132),
        "tasks": _bars([], left=128, right=170),
    }
    return {name: chart.to_dict(validate=False) for name, chart in charts.items()}


def _bars(legend: list[str], *, left: int, right: int) -> alt.LayerChart:
    """Horizontal bars. `start` and `end` are shares of the width; `top`, `middle` and `bottom` are pixels."""
    base = alt.Chart(alt.NamedData("rows"))
    start = alt.X("start:Q", scale=alt.Scale(domain=[0, 1]), axis=None)
    span = {"x": start, "x2": "end:Q", "y": alt.Y("top:Q", scale=None), "y2": "bottom:Q"}
    point = {"x": start, "y": alt.Y("middle:Q", scale=None), "text": "text:N"}
    key = alt.Legend(title=None, values=legend, orient="none", direction="horizontal", legendX=0, legendY=0)
    colour = alt.Fill(
        "part:N", scale=alt.Scale(domain=list(_COLOURS), range=list(_COLOURS.values())), legend=key if legend else None
    )

    def only(mark: str) -> alt.Chart:
        return base.transform_filter(alt.datum.mark == mark)

    def text(mark: str, **style: Any) -> Any:
        weight = alt.ExprRef("datum.bold ? 700 : 400")
        return only(mark).mark_text(**{"color": _INK, "fontWeight": weight, **style}).encode(**point)

    layers = [
        only("room").mark_rect(fill=_INK, fillOpacity=0.1).encode(**span),
        only("bar").mark_rect().encode(fill=colour, **span),
        only("rule")
        .mark_rule(color=_INK, strokeWidth=1.5, strokeDash=[3, 2])
        .encode(x=start, y=span["y"], y2="bottom:Q"),
        text("inside", color="white", fontSize=10.5),
        text("note", fontSize=10.5, align=alt.ExprRef("datum.align"), opacity=0.8),
        text("title", align="left", dx=-left),
        text("name", align="right", dx=-8, limit=left - 8),
        text("value", align="left", dx=8, limit=right - 8),
    ]
    chart: alt.LayerChart = (
        alt.layer(*layers)
        .properties(
            width=300, height=100, autosize="none", padding={"left": left, "right": right, "top": 0, "bottom": 0}
        )
        .configure(background="transparent", font="system-ui, sans-serif", aria=False)
        .configure_view(stroke=None)
        .configure_text(fontSize=11.5)
        .configure_legend(labelColor=_INK, labelFontSize=11, symbolType="square", symbolSize=90, symbolStrokeWidth=0)
    )
    return chart
