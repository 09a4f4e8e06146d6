"""A run's measured figures, beside those of its twin."""

import numpy as np

from vecbed.kind import Figures
from vecbed.report import formatting, pages
from vecbed.report.formatting import number
from vecbed.report.plots import COLOURS, Figure, plot, values
from vecbed_core.arrays import Columns
from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.task import ROUTE_NAMES
from vecbed_core.physical.outcomes import SUCCESS

# Each figure's heading, its unit's size, and how it is written.
_SHOWN = {
    "tasks": ("Successes", 1, ",.0f"),
    "input_kb": ("Input (KB)", 1, ",.1f"),
    "output_kb": ("Output (KB)", 1, ",.1f"),
    "compute_s": ("Compute (ms)", 1000, ",.1f"),
    "compute_p95_s": ("p95", 1000, ",.1f"),
    "service_time_s": ("Service time (ms)", 1000, ",.1f"),
    "service_time_p95_s": ("p95", 1000, ",.1f"),
}
HEADINGS = ["App and route", "", *(heading for heading, _, _ in _SHOWN.values())]
_PERCENTS = np.arange(0.5, 100, 0.5)


def compared(
    scenario: OffloadingScenario, apps: list[str], measured: Columns, modelled: Columns
) -> list[Figures]:
    """Of the successes: for each app on all routes, and then on each if it took several."""
    found = []
    for app in apps:
        both = {
            "measured": _successes(measured, scenario, app),
            "modelled": _successes(modelled, scenario, app),
        }
        routes = sorted({route for rows in both.values() for route in rows["route"].tolist()})
        for route in [None, *routes * (len(routes) > 1)]:
            line = {"app": app, "route": "all" if route is None else ROUTE_NAMES[route]}
            found.append(line | {name: _figures(rows, route) for name, rows in both.items()})
    return found


def lines(figures: list[Figures]) -> list[list[str]]:
    def title(each: Figures) -> str:
        route = formatting.ROUTE_LABELS.get(each["route"])
        return f"{each['app']}: {route}" if route else str(each["app"])

    return [
        [
            title(each) * (side == "measured"),
            side,
            *(number(each[side][key], form, "", size) for key, (_, size, form) in _SHOWN.items()),
        ]
        for each in figures
        for side in ("measured", "modelled")
    ]


def page(
    name: str,
    scenario: OffloadingScenario,
    apps: list[str],
    measured: Columns,
    modelled: Columns,
    figures: list[Figures],
    notes: list[str],
) -> str:
    curves = [
        _curves(
            f"{app}: {title.lower()}",
            f"{title} (ms)",
            column,
            [_successes(rows, scenario, app) for rows in (measured, modelled)],
        )
        for app in apps
        for column, title in (("compute_s", "Compute time"), ("service_time_s", "Service time"))
    ]
    table = {"headings": HEADINGS, "lines": lines(figures)}
    return pages.page("calibration.html", name=name, notes=notes, curves=curves, **table)


def _successes(rows: Columns, scenario: OffloadingScenario, app: str) -> Columns:
    """A twin has no clients, so theirs are left out where the app has others."""
    chosen = (rows["app"] == scenario.app_names.index(app)) & (rows["outcome"] == SUCCESS)
    if "client" in rows and (chosen & (rows["client"] == 0)).any():
        chosen &= rows["client"] == 0
    return {name: column[chosen] for name, column in rows.items()}


def _figures(rows: Columns, route: int | None) -> Figures:
    chosen = np.full(len(rows["route"]), True) if route is None else rows["route"] == route
    found: Figures = dict.fromkeys(_SHOWN) | {"tasks": int(chosen.sum())}
    for key in [*_SHOWN][1:] if chosen.any() else []:
        column = rows[key.replace("_p95", "")][chosen]
        found[key] = float(np.percentile(column, 95) if "_p95" in key else column.mean())
    return found


def _curves(title: str, axis: str, column: str, both: list[Columns]) -> Figure:
    traces = [
        {
            "x": values(1000 * np.percentile(rows[column], _PERCENTS)),
            "y": _PERCENTS.tolist(),
            "name": name,
            "mode": "lines",
            "line": {"color": colour, "width": 1.8, "dash": dash},
        }
        for rows, name, colour, dash in zip(
            both, ["Measured", "Modelled"], COLOURS, ["solid", "dash"], strict=False
        )
        if len(rows[column])
    ]
    return plot(
        title, "Of the successes.", traces, axis, "Done by then (%)", xaxis={"rangemode": "tozero"}
    )
