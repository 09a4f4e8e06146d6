"""The plots of a market's report."""

from typing import Any

import numpy as np

from vecbed.figures import COLOURS, Figure, OverTime, bars, plot, values
from vecbed.market.tally import MarketTally
from vecbed.timeline import ratio
from vecbed_core.market.terms import SALE_OUTCOMES, SOLD


def of_tasks(summary: dict[str, Any], tally: MarketTally) -> list[Figure]:
    apps = {name: app for name, app in summary["apps"].items() if app["tasks"]}
    counts = tally.by_app.arrivals[tally.by_app.arrivals.any(axis=1)]
    shares = 100 * counts / counts.sum(axis=1, keepdims=True)
    parts = dict(zip(["sold", *SALE_OUTCOMES[1:]], shares.T.tolist(), strict=True))
    figures = [bars("Outcomes by app", "", "Arrivals (%)", list(apps), parts), _demand(tally)]
    if tally.scenario.road.rsus > 1 and not tally.scenario.road.trace:
        sums = tally.by_segment
        arrivals, note = sums.arrivals.sum(axis=1), "Slow segments hold more vehicles."
        traces = [
            {
                "type": "bar",
                "name": name,
                "y": column[:-1].tolist(),
                "marker": {"color": COLOURS[colour]},
            }
            for name, column, colour in (
                ("Sold", sums.arrivals[:, SOLD], 0),
                ("Not sold", arrivals - sums.arrivals[:, SOLD], 6),
            )
        ]
        prices = [{"type": "bar", "y": values(ratio(sums.of["price"], sums.of["offers"])[:-1])}]
        figures += [
            plot("Along the road", note, traces, "RSU", "Arrivals", barmode="stack"),
            plot("Prices along the road", "Mean of the offers.", prices, "RSU", "Price ($/GI)"),
        ]
    return figures


def over_time(tally: MarketTally, draw: OverTime) -> list[Figure]:
    sums, loads = tally.by_bin.of, tally.timeline.load_by_bin()
    arrivals = tally.by_bin.arrivals.sum(axis=1)
    money = [
        draw.line(ratio(sums[column], arrivals), index, name=name)
        for index, (column, name) in enumerate([("payment", "Revenue"), ("surplus", "Surplus")])
    ]
    used = [
        draw.line(100 * loads[name], index, name=name.title())
        for index, name in enumerate(["compute", "bandwidth"])
        if name in loads
    ]
    outcomes = draw.stack(tally.by_bin.arrivals, ["sold", *SALE_OUTCOMES[1:]], arrivals)

    def offered(title: str, column: str, y: str) -> Figure:
        line = draw.line(ratio(sums[column], sums["offers"]))
        return draw.figure(title, "Mean of the offers.", [line], y)

    return [
        draw.figure("Revenue and consumer surplus", "", money, "For each arrival ($)"),
        draw.figure("Outcomes", "Stacked.", outcomes, "Arrivals (%)", whole=True),
        offered("Price", "price", "Price ($/GI)"),
        draw.figure("Utilisation", "Reserved at the RSUs.", used, "Utilisation (%)", whole=True),
        offered("Compute", "compute_gips", "Compute (GIPS)"),
        offered("Bandwidth", "bandwidth_mhz", "Bandwidth (MHz)"),
    ]


def _demand(tally: MarketTally) -> Figure:
    answers, edges = tally.answers_by_price, tally.price_edges
    offers = answers.sum(axis=1)
    trace = {
        "x": values((edges[:-1] + edges[1:]) / 2),
        "y": values(100 * ratio(answers[:, 0], offers)),
        "mode": "markers",
        "marker": {"size": values(4 + 20 * np.sqrt(offers / offers.max(initial=1)))},
        "text": [f"{count:,} offers" for count in offers.tolist()],
    }
    note = "A dot's area follows the number of offers."
    axes: Figure = {"xaxis": {"rangemode": "tozero"}, "yaxis": {"range": [-4, 104]}}
    return plot("Demand", note, [trace], "Price ($/GI)", "Accepted (%)", **axes)
