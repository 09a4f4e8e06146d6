"""The run's one `/metrics` endpoint.

Task metrics are derived from the rows that the driver writes, warm-up included, so they agree
with `tasks.parquet`. No label names a vehicle or an RSU, so their number does not grow with scale.
"""

import threading
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
)
from prometheus_client.registry import Collector

from vecbed_core.errors import InputError
from vecbed_core.market.scenario import Market
from vecbed_core.meter import LoadSample
from vecbed_core.offloading import Offloading
from vecbed_core.scenario import Scenario
from vecbed_proto.channels import LOOPBACK
from vecbed_services.histograms import Histograms, Results, Rows
from vecbed_services.market.metrics import MarketMetrics
from vecbed_services.task_metrics import TaskMetrics

_FINE_BUCKETS_S = [1e-6, 1e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015]
_FINE_BUCKETS_S += [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5]


def _results_of(scenario: Scenario) -> Results:
    if isinstance(scenario, Market):
        return MarketMetrics(scenario)
    assert isinstance(scenario, Offloading)
    return TaskMetrics(scenario)


class Metrics(Collector):
    """Serves from construction until `close`. Port 0 takes a free one."""

    def __init__(self, scenario: Scenario, port: int) -> None:
        self.time_s = 0.0
        self.in_flight = 0
        self.dropped = 0
        self.faithful = True
        self._scenario = scenario
        self._lock = threading.Lock()
        self._results = _results_of(scenario)
        self._decision = Histograms(_FINE_BUCKETS_S)
        self._lateness = Histograms(_FINE_BUCKETS_S)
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

    def add_rows(self, rows: Rows) -> None:
        with self._lock:
            self._results.add_rows(rows)
            self._decision.observe(rows["decision_s"])
            self._lateness.observe(rows["lateness_s"])

    def add_loads(self, loads: list[LoadSample]) -> None:
        with self._lock:
            self._loads.update({load.resource: load for load in loads})

    def collect(self) -> list[Metric]:
        with self._lock:
            return [*self._results.collect(self._loads), *self._of_run()]

    def _of_run(self) -> Iterator[Metric]:
        about = "The policy's thinking time, and the wait behind it."
        yield self._decision.export(
            HistogramMetricFamily("vecbed_decision_time_seconds", about), []
        )
        about = "The most that the testbed handled any hop of a task after it was due."
        yield self._lateness.export(HistogramMetricFamily("vecbed_lateness_seconds", about), [])
        scenario = self._scenario
        info = {"policy": scenario.policy, "clock": scenario.clock, "seed": str(scenario.seed)}
        yield InfoMetricFamily("vecbed_run", "What is running.", info)
        yield GaugeMetricFamily("vecbed_model_time_seconds", "The run's clock.", self.time_s)
        yield GaugeMetricFamily("vecbed_tasks_in_flight", "Created, not ended.", self.in_flight)
        yield GaugeMetricFamily("vecbed_faithful", "1 if faithful so far.", int(self.faithful))
        yield CounterMetricFamily(
            "vecbed_dropped_messages", "Messages that the testbed dropped.", self.dropped
        )
