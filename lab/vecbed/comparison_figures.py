"""Plots of means and intervals, against the first setting that varies."""

import html
from collections import defaultdict
from typing import Any

from vecbed import estimates, wording
from vecbed.estimates import Row
from vecbed.figures import COLOURS, Figure, plot


def of_app(means: list[Row], gaps: list[Row], factors: list[str], kind: str) -> list[Figure]:
    headlines = estimates.HEADLINES[kind]
    varied = [name for name in factors[1:] if len({row[name] for row in means}) > 1]
    across, others = (varied[0] if varied else "policy"), ["policy", *varied[1:]]
    names = list(dict.fromkeys(_name(row, others) for row in means))

    def lines(table: list[Row], metric: str, title: str, note: str, y: str) -> Figure:
        scale = headlines[metric].scale
        series = defaultdict(list)
        for row in table:
            if row["metric"] == metric and row["mean"] is not None:
                series[_name(row, others)].append(row)
        traces = []
        for name, points in series.items():
            if all(isinstance(row[across], int | float) for row in points):
                points.sort(key=lambda row: row[across])
            lap, colour = divmod(names.index(name), len(COLOURS) - 1)  # the last is too pale
            reach = [scale * ((row["high"] or row["mean"]) - row["mean"]) for row in points]
            traces.append(
                {
                    "name": name,
                    "x": [_text(row[across]) for row in points],
                    "y": [scale * row["mean"] for row in points],
                    "error_y": {"array": reach, "thickness": 1, "width": 3},
                    "mode": "lines+markers",
                    "line": {
                        "color": COLOURS[colour],
                        "width": 1.6,
                        "dash": "dot" if lap else "solid",
                    },
                    "marker": {"symbol": lap, "size": 6 if varied else 10},
                }
            )
        legend = {"orientation": "v", "font": {"size": 11}}
        layout: Figure = {
            "legend": legend,
            "showlegend": bool(varied),
            "yaxis": {"rangemode": "normal"},
        }
        return plot(title, note, traces, _text(across), y, **layout)

    def stack(columns: dict[str, str], title: str) -> Figure:
        traces = []
        for index, (metric, label) in enumerate(columns.items()):
            points = [row for row in means if row["metric"] == metric]
            if any(row["mean"] for row in points):
                groups = [_name(row, others) for row in points]
                x = [groups, [str(_text(row[across])) for row in points]] if varied else groups
                marker = {"color": COLOURS[index % len(COLOURS)]}
                y = [row["mean"] for row in points]
                traces.append({"type": "bar", "name": label, "x": x, "y": y, "marker": marker})
        note = f"Means, by policy{f' and {across}' if varied else ''}."
        axis = {"tickfont": {"size": 10}, "type": "multicategory" if varied else "category"}
        figure = plot(title, note, traces, "", "Tasks (%)", barmode="stack", xaxis=axis)
        return figure | {"wide": sum(row["metric"] in headlines for row in means) > 36}

    note = "Means over seeds, with 95% intervals."
    figures = [lines(means, key, each.title, note, each.heading) for key, each in headlines.items()]
    if gaps:
        metric, first = next(iter(headlines.items()))
        note = f"Less that of {gaps[0]['baseline']}, seed by seed."
        figures.append(lines(gaps, metric, "Paired difference", note, first.heading))
    causes = "Not sold, by cause" if kind == "market" else "Failures by cause"
    figures.append(stack(estimates.CAUSES[kind], causes))
    if routes := estimates.SHARES[kind]:
        shares = {metric: wording.ROUTE_LABELS[route] for metric, route in routes.items()}
        figures.append(stack(shares, "Route shares"))
    return figures


def _name(row: Row, factors: list[str]) -> str:
    return str(_text(", ".join(str(row[name]) for name in factors)))


def _text(value: Any) -> Any:
    """Plotly reads some HTML in labels."""
    return html.escape(value, quote=False) if isinstance(value, str) else value
