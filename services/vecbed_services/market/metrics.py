"""The metrics of a market."""

from collections.abc import Iterator

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from vecbed_core.arrays import Columns
from vecbed_core.engine.meter import LoadSample
from vecbed_core.market.config import MarketScenario
from vecbed_core.market.terms import SALE_OUTCOMES
from vecbed_services.metrics.histograms import Histograms
from vecbed_services.metrics.totals import Totals

_SUMS = {
    "payment": ("vecbed_revenue_dollars", "What devices have paid."),
    "surplus": ("vecbed_consumer_surplus_dollars", "What devices have saved by offloading."),
}
_OFFERS = {
    "price": ("vecbed_offer_price_dollars", "Prices offered, for each GI of work."),
    "compute_gips": ("vecbed_offer_compute_gips", "Compute offered."),
    "bandwidth_mhz": ("vecbed_offer_bandwidth_mhz", "Bandwidth offered."),
}
_BUCKETS = 20


class MarketMetrics:
    """`totals` are by warm-up, app and outcome."""

    def __init__(self, scenario: MarketScenario, totals: Totals) -> None:
        self._apps = apps = scenario.app_names
        self._totals = totals
        self._offers = {}
        for column in _OFFERS:
            distribution = getattr(scenario.offers, column)
            edges = np.linspace(distribution.low, distribution.high, _BUCKETS + 1)
            self._offers[column] = Histograms(sorted({float(f"{x:.3g}") for x in edges}), len(apps))

    def add_rows(self, rows: Columns) -> None:
        for column, histograms in self._offers.items():
            histograms.observe(rows[column], rows["app"])

    def collect(self, loads: dict[str, LoadSample]) -> Iterator[Metric]:
        about = "Arrivals that have ended: as a sale (success), or by why there was none."
        tasks = CounterMetricFamily("vecbed_tasks", about, labels=["app", "outcome"])
        for (app, outcome), count in np.ndenumerate(self._totals.counts.sum(axis=0)):
            tasks.add_metric([self._apps[app], SALE_OUTCOMES[outcome]], int(count))
        yield tasks
        for column, (name, about) in _SUMS.items():
            total = CounterMetricFamily(name, about, labels=["app"])
            for app_name, value in zip(
                self._apps, self._totals.sums[column].sum((0, 2)), strict=True
            ):
                total.add_metric([app_name], value)
            yield total
        for column, (name, about) in _OFFERS.items():
            offers = HistogramMetricFamily(name, about, labels=["app"])
            for app, app_name in enumerate(self._apps):
                self._offers[column].export(offers, [app_name], app)
            yield offers
        cells = GaugeMetricFamily(
            "vecbed_cell_utilisation_ratio",
            "Reserved part of the latest window: the mean over the cells, and the busiest's.",
            labels=["resource", "of"],
        )
        for resource, load in loads.items():
            cells.add_metric([resource, "mean"], load.mean)
            cells.add_metric([resource, "busiest"], load.busiest)
        yield cells
