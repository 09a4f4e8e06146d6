"""The plots of a market's report."""

from typing import Any

import numpy as np

from vecbed.aggregation.timeline import ratio
from vecbed.market.aggregator import MarketAggregator
from vecbed.report.plots import COLOURS, Figure, OverTime, bars, plot, values
from vecbed_core.market.terms import SALE_OUTCOMES, SOLD


def of_tasks(summary: dict[str, Any], aggregator: MarketAggregator) -> list[Figure]:
    apps = {name: app for name, app in summary["apps"].items() if app["tasks"]}
    counts = aggregator.totals.counts[0]
    counts = counts[counts.any(axis=1)]
    shares = 100 * counts / counts.sum(axis=1, keepdims=True)
    parts = dict(zip(["sold", *SALE_OUTCOMES[1:]], shares.T.tolist(), strict=True))
    figures = [bars("Outcomes by app", "", "Arrivals (%)", list(apps), parts), _demand(aggregator)]
    if aggregator.scenario.road.rsus > 1 and not aggregator.scenario.road.trace:
        sites = aggregator.by_site
        arrivals, note = sites.counts.sum(axis=1), "Slow segments hold more vehicles."
        traces = [
            {
                "type": "bar",
                "name": name,
                "y": column[:-1].tolist(),
                "marker": {"color": COLOURS[colour]},
            }
            for name, column, colour in (
                ("Sold", sites.counts[:, SOLD], 0),
                ("Not sold", arrivals - sites.counts[:, SOLD], 6),
            )
        ]
        prices = [
            {
                "type": "bar",
                "y": values(ratio(sites.sums["price"].sum(1), sites.known["price"].sum(1))[:-1]),
            }
        ]
        figures += [
            plot("Along the road", note, traces, "RSU", "Arrivals", barmode="stack"),
            plot("Prices along the road", "Mean of the offers.", prices, "RSU", "Price ($/GI)"),
        ]
    return figures


def over_time(aggregator: MarketAggregator, draw: OverTime) -> list[Figure]:
    by_bin, loads = aggregator.by_bin, aggregator.timeline.load_by_bin()
    sums = {name: values.sum(axis=1) for name, values in by_bin.sums.items()}
    arrivals = by_bin.counts.sum(axis=1)
    money = [
        draw.line(ratio(sums[column], arrivals), index, name=name)
        for index, (column, name) in enumerate([("payment", "Revenue"), ("surplus", "Surplus")])
    ]
    used = [
        draw.line(100 * loads[name], index, name=name.title())
        for index, name in enumerate(["compute", "bandwidth"])
        if name in loads
    ]
    outcomes = draw.stack(by_bin.counts, ["sold", *SALE_OUTCOMES[1:]], arrivals)

    def offered(title: str, column: str, y: str) -> Figure:
        line = draw.line(ratio(sums[column], by_bin.known[column].sum(axis=1)))
        return draw.figure(title, "Mean of the offers.", [line], y)

    return [
        draw.figure("Revenue and consumer surplus", "", money, "For each arrival ($)"),
        draw.figure("Outcomes", "Stacked.", outcomes, "Arrivals (%)", whole=True),
        offered("Price", "price", "Price ($/GI)"),
        draw.figure("Utilisation", "Reserved at the RSUs.", used, "Utilisation (%)", whole=True),
        offered("Compute", "compute_gips", "Compute (GIPS)"),
        offered("Bandwidth", "bandwidth_mhz", "Bandwidth (MHz)"),
    ]


def _demand(aggregator: MarketAggregator) -> Figure:
    answers, edges = aggregator.answers_by_price.counts, aggregator.price_edges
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
