"""The metrics of a run that offloads tasks."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from vecbed_core.arrays import Columns
from vecbed_core.engine.meter import LoadSample
from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.task import NO_ROUTE, ROUTE_NAMES, open_routes
from vecbed_core.physical.outcomes import OUTCOME_NAMES, SUCCESS
from vecbed_services.metrics.histograms import Histograms
from vecbed_services.metrics.totals import Totals

_SERVICE_BUCKETS_S = [0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75, 1, 1.25, 1.5, 1.75]
_SERVICE_BUCKETS_S += [2, 2.5, 3.5, 5, 10]


class OffloadingMetrics:
    """`totals` are by warm-up, app, route and outcome."""

    def __init__(self, scenario: OffloadingScenario, totals: Totals) -> None:
        self._apps = scenario.app_names
        self._routes = [*map(int, open_routes(scenario))]
        self._totals = totals
        self._service = Histograms(_SERVICE_BUCKETS_S, len(self._apps) * len(ROUTE_NAMES))

    def add_rows(self, rows: Columns) -> None:
        app, route, succeeded = rows["app"], rows["route"], rows["outcome"] == SUCCESS
        series = app * len(ROUTE_NAMES) + route
        self._service.observe(rows["service_time_s"][succeeded], series[succeeded])

    def collect(self, loads: dict[str, LoadSample]) -> Iterator[Metric]:
        yield from self._of_tasks()
        yield from self._of_load(loads)

    def _of_tasks(self) -> Iterator[Metric]:
        routes, counts = self._routes, self._totals.counts.sum(axis=0)
        tasks = CounterMetricFamily(
            "vecbed_tasks",
            "Tasks that have ended: as a success, or by the cause of their failure.",
            labels=["app", "route", "outcome"],
        )
        for (app, route, outcome), count in np.ndenumerate(counts):
            if count or route in routes or route == NO_ROUTE:
                labels = [self._apps[app], ROUTE_NAMES[route], OUTCOME_NAMES[outcome]]
                tasks.add_metric(labels, int(count))
        yield tasks
        service = HistogramMetricFamily(
            "vecbed_service_time_seconds", "Service time of successes.", labels=["app", "route"]
        )
        for (app, name), route in product(enumerate(self._apps), routes):
            labels = [name, ROUTE_NAMES[route]]
            self._service.export(service, labels, app * len(ROUTE_NAMES) + route)
        yield service
        ended, sums = counts.sum(axis=(1, 2)), self._totals.sums
        qoe, energy_j = sums["qoe_pct"].sum((0, 2, 3)) / 100, sums["energy_j"].sum((0, 2, 3))
        mean_qoe = np.divide(qoe, ended, np.full(len(ended), np.nan), where=ended > 0)
        for kind, name, about, values in (
            (CounterMetricFamily, "vecbed_qoe", "Sum of tasks' QoE, each 0 to 1.", qoe),
            (GaugeMetricFamily, "vecbed_mean_qoe_ratio", "Mean QoE so far, 0 to 1.", mean_qoe),
            (CounterMetricFamily, "vecbed_energy_joules", "Vehicles' energy.", energy_j),
        ):
            family = kind(name, about, labels=["app"])
            for app_name, value in zip(self._apps, values, strict=True):
                family.add_metric([app_name], value)
            yield family

    def _of_load(self, loads: dict[str, LoadSample]) -> Iterator[Metric]:
        links = GaugeMetricFamily(
            "vecbed_link_utilisation_ratio",
            "Busy part of the latest window: the mean over links of a kind, and the busiest's.",
            labels=["link", "direction", "of"],
        )
        vms = GaugeMetricFamily(
            "vecbed_vm_utilisation_ratio",
            "Admitted share over the latest window: the mean over a tier's VMs, and the busiest's.",
            labels=["tier", "of"],
        )
        for resource, load in loads.items():
            name, part = resource.split("_")
            family, labels = (vms, [name]) if part == "vm" else (links, [name, part])
            family.add_metric([*labels, "mean"], load.mean)
            family.add_metric([*labels, "busiest"], load.busiest)
        yield from (links, vms)
