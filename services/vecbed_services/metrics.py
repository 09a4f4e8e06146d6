"""The run's one `/metrics` endpoint.

Task metrics are derived from the rows that the driver writes, warm-up included, so they agree
with `tasks.parquet`. No label names a vehicle or an RSU, so their number does not grow with scale.
"""

import threading
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from vecbed_core.errors import InputError
from vecbed_core.meter import LoadSample
from vecbed_core.scenario import Scenario
from vecbed_core.task import NO_ROUTE, OUTCOME_NAMES, ROUTE_NAMES, SUCCESS, open_routes
from vecbed_services.channels import LOOPBACK

_SERVICE_BUCKETS_S = [0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75, 1, 1.25, 1.5, 1.75]
_SERVICE_BUCKETS_S += [2, 2.5, 3.5, 5, 10]
_FINE_BUCKETS_S = [1e-6, 1e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015]
_FINE_BUCKETS_S += [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5]


class _Histograms:
    """Several histograms with the same buckets, filled from arrays."""

    def __init__(self, bounds: list[float], series: int = 1) -> None:
        self._bounds = bounds
        self._counts = np.zeros((series, len(bounds) + 1), np.int64)
        self._sums = np.zeros(series)

    def observe(self, values: NDArray[Any], series: NDArray[Any] | None = None) -> None:
        known = ~np.isnan(values)
        values = values[known]
        series = np.zeros(len(values), np.intp) if series is None else series[known]
        np.add.at(self._counts, (series, np.searchsorted(self._bounds, values)), 1)
        np.add.at(self._sums, series, values)

    def export(self, family: HistogramMetricFamily, labels: list[str], series: int = 0) -> Metric:
        bounds = map(floatToGoString, [*self._bounds, np.inf])
        buckets = list(zip(bounds, self._counts[series].cumsum().tolist(), strict=True))
        family.add_metric(labels, buckets, self._sums[series])
        return family


class Metrics(Collector):
    """Serves from construction until `close`. Port 0 takes a free one."""

    def __init__(self, scenario: Scenario, port: int) -> None:
        self.time_s = 0.0
        self.in_flight = 0
        self.dropped = 0
        self.faithful = True
        self._scenario = scenario
        self._apps = list(scenario.apps)
        self._lock = threading.Lock()
        self._tasks = np.zeros((len(self._apps), len(ROUTE_NAMES), len(OUTCOME_NAMES)), np.int64)
        self._qoe = np.zeros(len(self._apps))
        self._energy_j = np.zeros(len(self._apps))
        self._service = _Histograms(_SERVICE_BUCKETS_S, len(self._apps) * len(ROUTE_NAMES))
        self._decision = _Histograms(_FINE_BUCKETS_S)
        self._lateness = _Histograms(_FINE_BUCKETS_S)
        self._loads: dict[str, LoadSample] = {}
        registry = CollectorRegistry()
        registry.register(self)
        try:
            self._server, _ = start_http_server(port, LOOPBACK, registry)
        except OSError as error:
            raise InputError(
                f"metrics-port: cannot listen on {port}: {error.strerror}. "
                "Choose another, or 0 for any free port."
            ) from None
        self.url = f"http://{LOOPBACK}:{self._server.server_port}/metrics"

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def add_rows(self, rows: Mapping[str, NDArray[Any]]) -> None:
        app, route, succeeded = rows["app"], rows["route"], rows["outcome"] == SUCCESS
        with self._lock:
            np.add.at(self._tasks, (app, route, rows["outcome"]), 1)
            np.add.at(self._qoe, app, rows["qoe_pct"] / 100)
            np.add.at(self._energy_j, app, np.nan_to_num(rows["energy_j"]))
            series = app * len(ROUTE_NAMES) + route
            self._service.observe(rows["service_time_s"][succeeded], series[succeeded])
            self._decision.observe(rows["decision_s"])
            self._lateness.observe(rows["lateness_s"])

    def add_loads(self, loads: list[LoadSample]) -> None:
        with self._lock:
            self._loads.update({load.resource: load for load in loads})

    def collect(self) -> list[Metric]:
        with self._lock:
            return [*self._of_tasks(), *self._of_load(), *self._of_run()]

    def _of_tasks(self) -> Iterator[Metric]:
        routes = [*map(int, open_routes(self._scenario))]
        tasks = CounterMetricFamily(
            "vecbed_tasks",
            "Tasks that have ended: as a success, or by the cause of their failure.",
            labels=["app", "route", "outcome"],
        )
        for (app, route, outcome), count in np.ndenumerate(self._tasks):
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
        about = "The policy's thinking time, and the wait behind it."
        yield self._decision.export(
            HistogramMetricFamily("vecbed_decision_time_seconds", about), []
        )
        about = "The most that the testbed handled any hop of a task after it was due."
        yield self._lateness.export(HistogramMetricFamily("vecbed_lateness_seconds", about), [])
        ended = self._tasks.sum(axis=(1, 2))
        mean_qoe = np.divide(self._qoe, ended, np.full(len(ended), np.nan), where=ended > 0)
        for kind, name, about, values in (
            (CounterMetricFamily, "vecbed_qoe", "Sum of tasks' QoE, each 0 to 1.", self._qoe),
            (GaugeMetricFamily, "vecbed_mean_qoe_ratio", "Mean QoE so far, 0 to 1.", mean_qoe),
            (CounterMetricFamily, "vecbed_energy_joules", "Vehicles' energy.", self._energy_j),
        ):
            family = kind(name, about, labels=["app"])
            for app_name, value in zip(self._apps, values, strict=True):
                family.add_metric([app_name], value)
            yield family

    def _of_load(self) -> Iterator[Metric]:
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
        for resource, load in self._loads.items():
            name, part = resource.split("_")
            family, labels = (vms, [name]) if part == "vm" else (links, [name, part])
            family.add_metric([*labels, "mean"], load.mean)
            family.add_metric([*labels, "busiest"], load.busiest)
        yield from (links, vms)

    def _of_run(self) -> Iterator[Metric]:
        scenario = self._scenario
        info = {"policy": scenario.policy, "clock": scenario.clock, "seed": str(scenario.seed)}
        yield InfoMetricFamily("vecbed_run", "What is running.", info)
        yield GaugeMetricFamily("vecbed_model_time_seconds", "The run's clock.", self.time_s)
        yield GaugeMetricFamily("vecbed_tasks_in_flight", "Created, not ended.", self.in_flight)
        yield GaugeMetricFamily("vecbed_faithful", "1 if faithful so far.", int(self.faithful))
        yield CounterMetricFamily(
            "vecbed_dropped_messages", "Messages that the testbed dropped.", self.dropped
        )
