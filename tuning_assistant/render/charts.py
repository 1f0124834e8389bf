"""The Altair charts. Each is a fixed spec over a dataset named "rows", which chart_rows.py fills on every move.

Text and rules use `currentColor`, so one spec serves light and dark themes. Bars are also labelled in words.
Importing Altair takes two seconds, so the dashboard reads the specs from charts.json, which `make charts` writes.
"""

import json
from pathlib import Path
from typing import Any

import altair as alt

_INK = "currentColor"
_COLOURS = {
    "others": "#68717c",
    "other jobs under your name": "#8a63b8",
    "you": "#2f6fbd",
    "other apps": "#68717c",
    "ApplicationMaster": "#b9690f",
    "executors": "#2f6fbd",
    "tasks": "#2f6fbd",
    "stops you": "#b9690f",
    "ceiling": "#737c87",
}


_TIP = alt.Tooltip("tip:N")


def charts() -> dict[str, alt.LayerChart]:
    return {
        "queue": _bars(left=116, right=140, legend_at=(0, 20)),
        "ceilings": _bars(right=90),
        "nodes": _bars(legend_at=(50, 0)),
        "tasks": _bars(),
        "curve": _curve(),
        "timeline": _timeline(),
    }


def specs() -> dict[str, dict[str, Any]]:
    # Without a schema's version, each vl-convert reads them with its own Vega-Lite.
    return {name: {k: v for k, v in chart.to_dict().items() if k != "$schema"} for name, chart in charts().items()}


def filled(name: str, data: dict[str, Any]) -> alt.LayerChart:
    """Return a chart that holds its own rows."""
    chart = charts()[name].properties(data=alt.InlineData(values=data["rows"]), width=460, height=data["height"])
    chart.config.background = "white"
    return chart


def _bars(*, left: int = 130, right: int = 164, legend_at: tuple[int, int] | None = None) -> alt.LayerChart:
    """Horizontal bars. `start` and `end` are shares of the width; `top`, `middle` and `bottom` are pixels."""
    start = alt.X("start:Q", scale=alt.Scale(domain=[0, 1]), axis=None)
    span = {"x": start, "x2": alt.X2("end:Q"), "y": alt.Y("top:Q", scale=None), "y2": alt.Y2("bottom:Q")}
    point = {"x": start, "y": alt.Y("middle:Q", scale=None), "text": alt.Text("text:N")}
    key = legend_at and alt.Legend(
        title=None, orient="none", direction="horizontal", legendX=legend_at[0], legendY=legend_at[1]
    )
    # The colours come from the rows, so that the legend names only the parts that are drawn.
    colour = alt.Fill("part:N", scale=alt.Scale(range=alt.FieldRange("colour")), legend=key)
    bars = _only("bar").transform_calculate(colour=f"{json.dumps(_COLOURS)}[datum.part]")

    def text(mark: str, **style: Any) -> Any:
        weight = alt.ExprRef("datum.bold ? 700 : 400")
        return _only(mark).mark_text(**{"color": _INK, "fontWeight": weight, **style}).encode(**point)

    layers = [
        _only("room").mark_rect(fill=_INK, fillOpacity=0.1).encode(tooltip=_TIP, **span),
        bars.mark_rect().encode(fill=colour, tooltip=_TIP, **span),
        _only("rule")
        .mark_rule(color=_INK, strokeWidth=1.5, strokeDash=[3, 2])
        .encode(x=start, y=span["y"], y2=alt.Y2("bottom:Q")),
        text("inside", color="white"),
        text("note", align=alt.ExprRef("datum.align")),
        text("title", align="left", dx=-left),
        text("name", align="right", dx=-8, limit=left - 8),
        text("value", align="left", dx=8, limit=right - 8),
    ]
    return _styled(layers, left=left, right=right, top=0, bottom=0)


def _curve() -> alt.LayerChart:
    x = alt.X("executors:Q", title=None, axis=alt.Axis(tickMinStep=1, grid=False), scale=alt.Scale(nice=False))
    y = alt.Y("time:Q", title=None, axis=alt.Axis(tickCount=4))
    plan_colour = alt.ExprRef(f"datum.plan ? '{_COLOURS['stops you']}' : '{_INK}'")

    def by_side(near_axis: str, elsewhere: str) -> alt.ExprRef:
        return alt.ExprRef(f"scale('x', datum.executors) < 90 ? {near_axis} : {elsewhere}")

    layers = [
        _only("curve")
        .mark_area(color=_COLOURS["tasks"], opacity=0.25)
        .encode(x, y=alt.Y("low:Q"), y2=alt.Y2("high:Q")),
        _only("curve").mark_line(color=_COLOURS["tasks"]).encode(x, y),
        _only("curve").mark_circle(size=200, opacity=0).encode(x, y, tooltip=_TIP),
        _only("ceiling").mark_rule(color=_INK, strokeDash=[3, 2]).encode(x),
        _only("ceiling")
        .mark_text(color=_INK, align=by_side("'left'", "'right'"), dx=by_side("4", "-4"), y=6)
        .encode(x, text=alt.Text("text:N")),
        _only("point").mark_circle(size=70, opacity=1, color=plan_colour).encode(x, y),
        _only("point")
        .mark_text(color=_INK, align="left", dx=6, dy=alt.ExprRef("datum.under ? 13 : -8"), fontWeight=700)
        .encode(x, y, text=alt.Text("text:N")),
        _title(),
    ]
    return _styled(layers, left=36, right=16, top=24, bottom=20)


def _timeline() -> alt.LayerChart:
    x = alt.X("time:Q", title=None, axis=alt.Axis(grid=False, tickCount=8), scale=alt.Scale(nice=False))
    runs = ["observed", "predicted"]
    legend = alt.Legend(
        title=None, orient="none", direction="horizontal", legendX=alt.ExprRef("width - 170"), legendY=-20
    )
    colour = alt.Color("run:N", scale=alt.Scale(range=[_COLOURS["ceiling"], _COLOURS["tasks"]]), legend=legend)
    dashes = alt.StrokeDash("run:N", scale=alt.Scale(domain=runs, range=[[1, 0], [4, 2]]), legend=None)
    busy = alt.Y("busy:Q", title=None, stack=None, axis=alt.Axis(tickCount=2))
    layers = [
        _only("slots").mark_area(opacity=0.45, interpolate="step-before").encode(x, busy, colour),
        _only("slots").mark_line(interpolate="step-before").encode(x, colour, dashes, y=alt.Y("held:Q")),
        _only("slots").mark_circle(size=200, opacity=0).encode(x, busy, tooltip=_TIP),
        _title(),
    ]
    return _styled(layers, left=36, right=16, top=24, bottom=20)


def _only(mark: str) -> Any:
    return alt.Chart(transform=[alt.FilterTransform(filter=f"datum.mark === '{mark}'")])


def _title() -> Any:
    return (
        _only("title").mark_text(color=_INK, fontWeight=700, align="left", x=-36, y=-15).encode(text=alt.Text("text:N"))
    )


def _styled(layers: list[Any], **padding: Any) -> alt.LayerChart:
    config = alt.Config(
        background="transparent",
        font="system-ui, sans-serif",
        aria=False,
        view=alt.ViewConfig(stroke=None),
        text=alt.MarkConfig(fontSize=12),
        axis=alt.AxisConfig(
            labelFontSize=12,
            labelColor=_INK,
            domainColor=_INK,
            tickColor=_INK,
            gridColor=_INK,
            gridOpacity=0.12,
            title=None,
        ),
        legend=alt.LegendConfig(
            labelColor=_INK, labelFontSize=12, labelLimit=0, symbolType="square", symbolSize=90, symbolStrokeWidth=0
        ),
    )
    size = {"width": 300, "height": 100, "autosize": "none", "padding": padding}
    return alt.LayerChart(alt.NamedData("rows"), layers, config=config, **size)  # type: ignore[arg-type]


if __name__ == "__main__":
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(spec)}" for name, spec in specs().items())
    Path(__file__).with_suffix(".json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")
