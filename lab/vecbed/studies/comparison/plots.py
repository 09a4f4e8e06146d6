"""Plots of means and intervals, against the first setting that varies."""

import html
from collections import defaultdict
from functools import partial
from math import inf
from typing import Any

import numpy as np

from vecbed.kind import Kind
from vecbed.report import formatting
from vecbed.report.plots import COLOURS, Figure, plot
from vecbed.studies.comparison import estimates
from vecbed.studies.comparison.estimates import Row
from vecbed_core.config import units

_LINE_COLOURS = 8  # the next is too pale


def of_app(
    means: list[Row], gaps: list[Row], factors: list[str], kind: Kind, owners: dict[str, str]
) -> list[Figure]:
    """`owners` has, for each policy's label, the name that its options go under."""
    headlines = kind.headlines
    varied = [name for name in factors[1:] if len({row[name] for row in means}) > 1]
    across, others = (varied[0] if varied else "policy"), ["policy", *varied[1:]]
    name_of = partial(_name, others, owners)
    names = list(dict.fromkeys(name_of(row) for row in means))
    places, unit = units.on_one_scale([row[across] for row in means] if varied else [])
    x_title = _text(f"{across} ({unit})" if unit else across)

    def trace(name: str, points: list[Row], metric: str, bounds: tuple[float, float]) -> Figure:
        """An interval is drawn only as far as `bounds`, the values that there can be."""
        points = list({row[across]: row for row in points}.values())
        points.sort(key=lambda row: places.get(row[across], 0))
        scale, (lap, colour) = headlines[metric].scale, divmod(names.index(name), _LINE_COLOURS)
        y, low, high = (
            scale
            * np.clip([row["mean"] if row[end] is None else row[end] for row in points], *bounds)
            for end in ("mean", "low", "high")
        )
        errors = {"array": (high - y).tolist(), "arrayminus": (y - low).tolist()}
        return {
            "name": name,
            "x": [places.get(row[across], str(_text(row[across]))) for row in points],
            "y": y.tolist(),
            "error_y": errors | {"symmetric": False, "thickness": 1, "width": 3},
            "mode": "lines+markers" if places else "markers",
            "line": {"color": COLOURS[colour], "width": 1.6, "dash": "dot" if lap else "solid"},
            "marker": {"symbol": lap, "size": 6 if places else 10},
            "cliponaxis": False,
        }

    def lines(table: list[Row], metric: str, title: str, note: str, y: str) -> Figure:
        series = defaultdict(list)
        for row in table:
            if row["metric"] == metric and row["mean"] is not None:
                series[name_of(row)].append(row)
        bounds = (0, 100 if metric.endswith("_pct") else inf) if table is means else (-inf, inf)
        traces = [trace(name, points, metric, bounds) for name, points in series.items()]
        layout: Figure = {
            "legend": {"orientation": "v", "font": {"size": 11}, "y": 0.9},
            "showlegend": bool(varied),
            "xaxis": {"type": "linear" if places else "category"},
            "yaxis": {"rangemode": "nonnegative" if table is means else "tozero"},
        }
        if not places:  # amounts side by side are read against zero
            layout |= {"scattermode": "group", "scattergap": 0.7} if varied else {}
            layout["yaxis"] = {"rangemode": "tozero"}
        return plot(title, note, traces, x_title, y, **layout)

    def stack(columns: dict[str, str], title: str, first_colour: int = 0) -> Figure:
        traces = []
        for index, (metric, label) in enumerate(columns.items(), first_colour):
            rows = {(name_of(r), r[across]): r for r in means if r["metric"] == metric}
            points = sorted(rows.values(), key=lambda row: places.get(row[across], 0))
            if any(row["mean"] for row in points):
                groups = [name_of(row) for row in points]
                x = [groups, [str(_text(row[across])) for row in points]] if varied else groups
                marker = {"color": COLOURS[index % len(COLOURS)]}
                y = [row["mean"] for row in points]
                traces.append({"type": "bar", "name": label, "x": x, "y": y, "marker": marker})
        note = (
            f"Means, by policy{f' and {across}' if varied else ''}."
            if traces
            else "There were none."
        )
        axis = {"tickfont": {"size": 10}, "type": "multicategory" if varied else "category"}
        figure = plot(title, note, traces, "", "Tasks (%)", barmode="stack", xaxis=axis)
        if not traces:
            figure["layout"] |= {
                "xaxis": {"visible": False},
                "yaxis": {"visible": False},
            }
        return figure | {
            "wide": sum(row["metric"] in headlines for row in means) > 12 * len(headlines)
        }

    repeated = any(row["seeds"] > 1 for row in means)
    note = "Means over seeds, with 95% intervals." if repeated else "One seed each."
    figures = [lines(means, key, each.title, note, each.heading) for key, each in headlines.items()]
    if gaps:
        metric, first = next(iter(headlines.items()))
        note = f"Less that of {gaps[0]['baseline']}, seed by seed."
        figures.append(
            lines(
                gaps,
                metric,
                "Paired difference",
                note,
                f"Difference in {first.heading}".replace("%", "points"),
            )
        )
    title = f"{kind.failed}, by cause"
    figures.append(stack(estimates.causes(kind), title, kind.first_cause_colour))
    if routes := estimates.routes(kind):
        shares = {metric: formatting.ROUTE_LABELS[route] for metric, route in routes.items()}
        figures.append(stack(shares, "Route shares"))
    return figures


def _name(factors: list[str], owners: dict[str, str], row: Row) -> str:
    """A series is not told apart by another policy's options."""
    parts = [row["policy"]]
    for name in factors[1:]:
        _, owner, option = [*name.split(".", 2), "", ""][:3]
        if not name.startswith("policy_options."):
            parts.append(f"{name}={row[name]}")
        elif owner == owners[row["policy"]]:
            parts.append(f"{option}={row[name]}")
    return str(_text(", ".join(parts)))


def _text(value: Any) -> Any:
    """Plotly reads some HTML in labels."""
    return html.escape(value, quote=False) if isinstance(value, str) else value
