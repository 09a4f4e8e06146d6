"""The parts that reports' plots are made of, as Plotly's plain JSON.

Its Python classes cost a second to load.
"""

from typing import Any

import numpy as np

from vecbed.aggregation.timeline import Timeline, ratio
from vecbed.report import formatting
from vecbed_core.arrays import Array
from vecbed_core.engine.runtime import FAITHFUL_LATENESS_S

type Figure = dict[str, Any]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#8C8C8C"]
COLOURS += ["#000000", "#F0E442"]
COLOURS += [
    "#332288",
    "#882255",
    "#999933",
    "#DDB892",
    "#44AA99",
    "#661100",
]  # so that each outcome has its own
_MOST_MARKS = 50


def plot(title: str, note: str, traces: list[Figure], x: str, y: str, **layout: Any) -> Figure:
    axis = {"gridcolor": "#e8eaee", "zeroline": False, "exponentformat": "none", "automargin": True}
    layout["xaxis"] = {**axis, "title": {"text": x}, **layout.get("xaxis", {})}
    layout["yaxis"] = {
        **axis,
        "title": {"text": y, "standoff": 10},
        "rangemode": "tozero",
        **layout.get("yaxis", {}),
    }
    common = {
        "colorway": COLOURS,
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#333a45"},
        "margin": {"l": 56, "r": 30, "t": 26, "b": 44},
        "modebar": {"orientation": "v"},
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.02,
            "yanchor": "bottom",
            "traceorder": "normal",
        },
        "showlegend": any("name" in trace for trace in traces),
    }
    return {"title": title, "note": note, "data": traces, "layout": common | layout}


def values(array: Array) -> list[float | None]:
    return [None if np.isnan(value) else float(f"{value:.5g}") for value in array.tolist()]


def bars(title: str, note: str, x: str, rows: list[str], parts: dict[str, list[float]]) -> Figure:
    traces = [
        {"type": "bar", "orientation": "h", "y": rows, "x": values(np.array(sizes)), "name": name}
        | {"marker": {"color": COLOURS[index % len(COLOURS)]}}
        for index, (name, sizes) in enumerate(parts.items())
        if any(sizes)
    ]
    y = {"autorange": "reversed", "type": "category", "ticksuffix": " "}
    return plot(title, note, traces, x, "", barmode="stack", yaxis=y)


def _faded(colour: str) -> str:
    return f"rgba({','.join(map(str, bytes.fromhex(colour[1:])))},0.65)"


def _band(start: float, end: float, rgb: str) -> Figure:
    band = {"type": "rect", "yref": "paper", "x0": start, "x1": end, "y0": 0, "y1": 1}
    return band | {"fillcolor": f"rgba({rgb},0.11)", "line": {"width": 0}}


class OverTime:
    """Draws arrays that have a value for each of the timeline's bins."""

    def __init__(self, summary: dict[str, Any], timeline: Timeline) -> None:
        end_s = summary["duration_s"]
        self._timeline = timeline
        self._unit, size_s = formatting.time_unit(end_s)
        self._shown = timeline.edges_s[:-1] < end_s
        edges = timeline.edges_s / size_s
        self._middles = values(((edges[:-1] + edges[1:]) / 2)[self._shown])
        self._end = float(edges[self._shown.sum()])
        self._shapes = [_band(0, summary["warmup_s"] / size_s, "120,130,145")]
        self._numbers = []
        for number, event in enumerate(summary["events"][:_MOST_MARKS], 1):
            start = event["at_s"] / size_s
            self._shapes.append(_band(start, (event["until_s"] or end_s) / size_s, "213,94,0"))
            place = {"x": start, "y": 1, "yref": "paper", "xanchor": "left", "yanchor": "top"}
            style = {"showarrow": False, "bgcolor": "#fff", "font": {"color": "#8f2410"}}
            self._numbers.append({"text": f"<b>{number}</b>", **place, **style})

    def line(self, y: Array, colour: int = 0, dash: str = "solid", **more: Any) -> Figure:
        style = {"color": COLOURS[colour % len(COLOURS)], "width": 1.8, "dash": dash}
        mode = "lines" if len(self._middles) > 1 else "markers"
        return {
            "x": self._middles,
            "y": values(y[self._shown]),
            "mode": mode,
            "line": style,
            **more,
        }

    def stack(self, counts: Array, labels: list[str], whole: Array) -> list[Figure]:
        return [
            self.line(100 * ratio(column, whole), index, name=labels[index], stackgroup="all")
            | {"fillcolor": _faded(COLOURS[index]), "line": {"width": 0}}
            for index, column in enumerate(counts.T)
            if column.any()
        ]

    def figure(
        self, title: str, note: str, traces: list[Figure], y: str, whole: bool = False
    ) -> Figure:
        """`whole` fixes the scale at 0 to 100."""
        layout: Figure = {"shapes": self._shapes, "annotations": self._numbers}
        layout |= {
            "hovermode": "x unified",
            "xaxis": {"range": [0, self._end]},
            "yaxis": {"range": [0, 102]} if whole else {},
        }
        return plot(title, note, traces, f"Model time ({self._unit})", y, **layout)

    def lateness(self) -> Figure:
        worst_s = self._timeline.worst_lateness_s
        limit = np.full(len(worst_s), 1000 * FAITHFUL_LATENESS_S)
        lines = [
            self.line(1000 * worst_s, name="Worst task"),
            self.line(limit, 5, "dash", name="Limit for the 99th percentile"),
        ]
        about = "How late the testbed itself was. This is not the policy's doing."
        return self.figure("Testbed lateness", about, lines, "Lateness (ms)")
