"""The plots of an offloading run's report."""

from typing import Any

import numpy as np

from vecbed.aggregation.timeline import ratio
from vecbed.offloading.aggregator import OffloadingAggregator
from vecbed.report import formatting
from vecbed.report.plots import COLOURS, Figure, OverTime, bars, plot, values
from vecbed_core.offloading.rows import STAGES
from vecbed_core.offloading.task import ROUTE_NAMES
from vecbed_core.physical.outcomes import OUTCOME_NAMES, SUCCESS

_LINK_LABELS = {"wlan": "WLAN", "man": "MAN", "wan": "WAN", "cellular": "Cellular"}
_PERCENTS = [0.01, *np.arange(0.5, 99.1, 0.5).tolist(), 99.5, 99.9]


def of_tasks(summary: dict[str, Any], aggregator: OffloadingAggregator) -> list[Figure]:
    figures = [_distribution(aggregator), _stages(summary), _shares(summary)]
    return figures if aggregator.scenario.road.trace else [*figures, _road(aggregator)]


def over_time(aggregator: OffloadingAggregator, draw: OverTime) -> list[Figure]:
    counts, sums = aggregator.by_bin.counts, aggregator.by_bin.sums
    by_outcome, loads = counts.sum(axis=1), aggregator.timeline.load_by_bin()
    tasks, line, figure = by_outcome.sum(axis=1), draw.line, draw.figure
    service_ms = 1000 * ratio(
        sums["service_time_s"][..., SUCCESS].sum(axis=1), by_outcome[:, SUCCESS]
    )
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
    routes = draw.stack(
        counts.sum(axis=2), [formatting.ROUTE_LABELS[r] for r in ROUTE_NAMES], tasks
    )
    failures = draw.stack(by_outcome[:, 1:], OUTCOME_NAMES[1:], tasks) or [line(0.0 * tasks)]
    qoe = [line(ratio(sums["qoe_pct"].sum(axis=(1, 2)), tasks))]
    return [
        figure("Quality of experience", "Failures count as 0.", qoe, "QoE (%)", whole=True),
        figure("Failures", "By cause, stacked.", failures, "Tasks (%)"),
        figure("Routes chosen", "Stacked.", routes, "Tasks (%)", whole=True),
        figure("Service time", "Mean of the successes.", [line(service_ms)], "Service time (ms)"),
        figure("Links", "Mean over the links of each kind.", links, "Time busy (%)", whole=True),
        figure("VMs", "Mean admitted share.", vms, "Utilisation (%)"),
    ]


def _distribution(aggregator: OffloadingAggregator) -> Figure:
    traces, deadlines = [], []
    for index, (name, app) in enumerate(aggregator.scenario.apps.items()):
        if times_s := aggregator.service_s.percentiles(_PERCENTS, index):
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


def _stages(summary: dict[str, Any]) -> Figure:
    routes = {route: each for route, each in summary["routes"].items() if each["succeeded"]}
    parts = {
        label: [1000 * each["stages"][stage] for each in routes.values()]
        for stage, label in STAGES.items()
    }
    rows = [formatting.ROUTE_LABELS[route] for route in routes]
    return bars("Where the time goes", "Mean of each route's successes.", "Time (ms)", rows, parts)


def _shares(summary: dict[str, Any]) -> Figure:
    apps = {name: app for name, app in summary["apps"].items() if app["tasks"]}
    parts = {
        label: [100 * app["route_tasks"].get(route, 0) / app["tasks"] for app in apps.values()]
        for route, label in formatting.ROUTE_LABELS.items()
    }
    return bars("Routes by app", "What the policy chose.", "Tasks (%)", list(apps), parts)


def _road(aggregator: OffloadingAggregator) -> Figure:
    succeeded = aggregator.by_site.counts[:-1, SUCCESS]
    failed = aggregator.by_site.counts[:-1].sum(axis=1) - succeeded
    traces = [
        {"type": "bar", "y": counts.tolist(), "name": name, "marker": {"color": COLOURS[colour]}}
        for name, counts, colour in (("Succeeded", succeeded, 0), ("Failed", failed, 5))
    ]
    note = "By the cell in which each task was created. Slow segments hold more vehicles."
    return plot("Along the road", note, traces, "RSU", "Tasks", barmode="stack")
