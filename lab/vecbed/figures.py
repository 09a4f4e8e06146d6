"""The report's plots, as Plotly's plain JSON: its Python classes cost a second to load."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecbed import wording
from vecbed.tally import Tally
from vecbed.timeline import Timeline, ratio
from vecbed_core.runtime import FAITHFUL_LATENESS_S
from vecbed_core.scenario import Scenario
from vecbed_core.task import OUTCOME_NAMES, ROUTE_NAMES, SUCCESS

Figure = dict[str, Any]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#8C8C8C"]
COLOURS += ["#000000", "#F0E442"]
_STAGE_LABELS = {
    "control_s": "Asking",
    "decision_s": "Deciding",
    "upload_s": "Upload",
    "backhaul_s": "MAN and WAN",
    "propagation_s": "Propagation",
    "compute_s": "Compute",
    "download_s": "Download",
    "slip_s": "Testbed slip",
}
_LINK_LABELS = {"wlan": "WLAN", "man": "MAN", "wan": "WAN", "cellular": "Cellular"}
_PERCENTS = [0.01, *np.arange(0.5, 99.1, 0.5).tolist(), 99.5, 99.9]


def plot(title: str, note: str, traces: list[Figure], x: str, y: str, **layout: Any) -> Figure:
    axis = {"gridcolor": "#e8eaee", "zeroline": False, "automargin": True}
    layout["xaxis"] = {**axis, "title": {"text": x}, **layout.get("xaxis", {})}
    layout["yaxis"] = {
        **axis,
        "title": {"text": y},
        "rangemode": "tozero",
        **layout.get("yaxis", {}),
    }
    common = {
        "colorway": COLOURS,
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#333a45"},
        "margin": {"l": 56, "r": 12, "t": 26, "b": 44},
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


def values(array: NDArray[Any]) -> list[float | None]:
    return [None if np.isnan(value) else float(f"{value:.5g}") for value in array.tolist()]


def of_tasks(scenario: Scenario, summary: dict[str, Any], tally: Tally) -> list[Figure]:
    """Plots of the counted tasks."""
    if not summary["tasks"]:
        return []
    return [_distribution(scenario, tally), _stages(summary), _shares(summary), _road(tally)]


def over_time(scenario: Scenario, summary: dict[str, Any], timeline: Timeline) -> list[Figure]:
    edges_s = timeline.edges_s
    shown = edges_s[:-1] < summary["duration_s"]
    middles_s = values(((edges_s[:-1] + edges_s[1:]) / 2)[shown])
    tasks = timeline.tasks.sum(axis=(1, 2))
    if not tasks.any():
        return []
    warmup = {"type": "rect", "yref": "paper", "x0": 0, "x1": scenario.warmup_s, "y0": 0, "y1": 1}
    warmup |= {"fillcolor": "rgba(120,130,145,0.13)", "line": {"width": 0}}

    def line(y: NDArray[Any], colour: int = 0, dash: str = "solid", **more: Any) -> Figure:
        style = {"color": COLOURS[colour % len(COLOURS)], "width": 1.8, "dash": dash}
        mode = "lines" if len(middles_s) > 1 else "markers"
        return {"x": middles_s, "y": values(y[shown]), "mode": mode, "line": style, **more}

    def stack(counts: NDArray[Any], labels: list[str]) -> list[Figure]:
        return [
            line(100 * ratio(column, tasks), index, name=labels[index], stackgroup="all")
            for index, column in enumerate(counts.T)
            if column.any()
        ]

    def figure(title: str, note: str, traces: list[Figure], y: str, **layout: Any) -> Figure:
        x = {"range": [0, float(edges_s[shown.sum()])]}
        layout |= {"shapes": [warmup], "xaxis": x, "hovermode": "x unified"}
        return plot(title, note, traces, "Model time (s)", y, **layout)

    by_outcome, loads = timeline.tasks.sum(axis=1), timeline.load_by_bin()
    whole = {"range": [0, 102]}
    service_ms = 1000 * ratio(timeline.service_sum_s, by_outcome[:, SUCCESS])
    links = [
        line(100 * loads[f"{link}_{way}"], index, dash, name=f"{label} {way}")
        for index, (link, label) in enumerate(_LINK_LABELS.items())
        for way, dash in (("up", "solid"), ("down", "dot"))
        if f"{link}_{way}" in loads
    ]
    vms = [
        line(100 * loads[f"{tier}_vm"], index, name=tier.title())
        for index, tier in enumerate(["edge", "cloud"])
        if f"{tier}_vm" in loads
    ]
    routes = stack(timeline.tasks.sum(axis=2), [wording.ROUTE_LABELS[r] for r in ROUTE_NAMES])
    failures = stack(by_outcome[:, 1:], OUTCOME_NAMES[1:]) or [line(0.0 * tasks)]
    qoe = [line(ratio(timeline.qoe_sum, tasks))]
    figures = [
        figure("Quality of experience", "Failures count as 0.", qoe, "QoE (%)", yaxis=whole),
        figure("Failures", "By cause, stacked.", failures, "Tasks (%)"),
        figure("Routes chosen", "Stacked.", routes, "Tasks (%)", yaxis=whole),
        figure("Service time", "Mean of the successes.", [line(service_ms)], "Service time (ms)"),
        figure("Links", "Mean over the links of each kind.", links, "Time busy (%)", yaxis=whole),
        figure("VMs", "Mean admitted share.", vms, "Utilisation (%)"),
    ]
    if scenario.clock == "live":
        limit = np.full(len(tasks), 1000 * FAITHFUL_LATENESS_S)
        lateness = [
            line(1000 * timeline.worst_lateness_s, name="Worst task"),
            line(limit, 5, "dash", name="Limit for the 99th percentile"),
        ]
        about = "How late the testbed itself was. This is not the policy's doing."
        figures.append(figure("Testbed lateness", about, lateness, "Lateness (ms)"))
    return figures


def _distribution(scenario: Scenario, tally: Tally) -> Figure:
    traces, deadlines = [], []
    for index, (name, app) in enumerate(scenario.apps.items()):
        if times_s := tally.service_s.percentiles(_PERCENTS, index):
            style = {"color": COLOURS[index % len(COLOURS)], "width": 1.8}
            x = values(1000 * np.array(times_s))
            traces.append({"x": x, "y": _PERCENTS, "name": name, "mode": "lines", "line": style})
            deadline = dict.fromkeys(["x0", "x1"], 1000 * app.deadline_s) | {"y0": 0, "y1": 100}
            deadlines.append(deadline | {"type": "line", "line": style | {"dash": "dot"}})
    note = "Of the successes. Dotted lines are the apps' deadlines."
    layout: Figure = {"shapes": deadlines, "xaxis": {"rangemode": "tozero"}}
    return plot(
        "Service time by app", note, traces, "Service time (ms)", "Done by then (%)", **layout
    )


def _bars(title: str, note: str, x: str, rows: list[str], parts: dict[str, list[float]]) -> Figure:
    traces = [
        {"type": "bar", "orientation": "h", "y": rows, "x": values(np.array(sizes)), "name": name}
        | {"marker": {"color": COLOURS[index]}}
        for index, (name, sizes) in enumerate(parts.items())
        if any(sizes)
    ]
    y = {"autorange": "reversed", "type": "category", "ticksuffix": " "}
    return plot(title, note, traces, x, "", barmode="stack", yaxis=y)


def _stages(summary: dict[str, Any]) -> Figure:
    routes = {route: each for route, each in summary["routes"].items() if each["succeeded"]}
    parts = {
        label: [1000 * each["stages"][stage] for each in routes.values()]
        for stage, label in _STAGE_LABELS.items()
    }
    rows = [wording.ROUTE_LABELS[route] for route in routes]
    return _bars("Where the time goes", "Mean of each route's successes.", "Time (ms)", rows, parts)


def _shares(summary: dict[str, Any]) -> Figure:
    apps = {name: app for name, app in summary["apps"].items() if app["tasks"]}
    parts = {
        label: [100 * app["route_tasks"].get(route, 0) / app["tasks"] for app in apps.values()]
        for route, label in wording.ROUTE_LABELS.items()
    }
    return _bars("Routes by app", "What the policy chose.", "Tasks (%)", list(apps), parts)


def _road(tally: Tally) -> Figure:
    succeeded = tally.by_segment[:, SUCCESS]
    failed = tally.by_segment.sum(axis=1) - succeeded
    traces = [
        {"type": "bar", "y": counts.tolist(), "name": name, "marker": {"color": COLOURS[colour]}}
        for name, counts, colour in (("Succeeded", succeeded, 0), ("Failed", failed, 5))
    ]
    note = "By the cell in which each task was created. Slow segments hold more vehicles."
    return plot("Along the road", note, traces, "RSU", "Tasks", barmode="stack")
