"""The run's one `/metrics` endpoint.

Task metrics are read from the totals behind the run's summary, warm-up included, so they agree
with `tasks.parquet`. The number of series does not grow with scale.
Each has the label `run`, so that runs on one port are not taken for one that was reset.
"""

import threading
from collections.abc import Callable, Iterator
from time import monotonic, sleep

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
)
from prometheus_client.registry import Collector

from vecbed_core.arrays import Columns
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.meter import LoadSample, merged
from vecbed_core.engine.progress import Progress
from vecbed_core.physical.outcomes import STATUS_NAMES
from vecbed_proto.channels import LOOPBACK
from vecbed_services.metrics.endpoint import Endpoint
from vecbed_services.metrics.histograms import Histograms, KindMetrics
from vecbed_services.metrics.totals import Totals

_DOWN_AFTER_S = 2.0
_FINE_BUCKETS_S = [1e-6, 1e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015]
_FINE_BUCKETS_S += [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5]


class Metrics(Collector):
    """Listens from construction until `close`, and has values from `begin`."""

    def __init__(self, port: int | None, host: str = LOOPBACK) -> None:
        self.time_s = 0.0
        self.in_flight = 0
        self.dropped = 0
        self.lost_outcomes = 0
        self.faithful = True
        self._run: str | None = None
        self._finished = False
        self.lock = threading.Lock()  # held by whoever changes the totals, or calls `add`
        self._decision = Histograms(_FINE_BUCKETS_S)
        self._lateness = Histograms(_FINE_BUCKETS_S)
        self._loads: dict[tuple[int, str], LoadSample] = {}
        registry = CollectorRegistry()
        registry.register(self)
        self._endpoint = Endpoint(registry, host, port)
        self.url = self._endpoint.url

    def begin(
        self,
        run: str,
        scenario: Scenario,
        results: list[KindMetrics],
        errors: Totals,
        cpu_s: list[float],
    ) -> None:
        """The caller keeps up `errors`, by warm-up and status, and each host's `cpu_s`."""
        self._results = results
        self._errors = errors
        self._scenario = scenario
        self._services = scenario.services if scenario.clock == "live" else []
        self._cpu_s = cpu_s
        self._heard_s = [monotonic()] * len(scenario.services)
        self._run = run.encode(errors="replace").decode()

    def linger(self, on_waiting: Callable[[], None], cut_short: Callable[[], bool]) -> None:
        """Wait until whoever has been scraping has had the last values."""
        self._finished, since_s = True, monotonic()
        if self._endpoint.awaited(since_s):
            on_waiting()
            while self._endpoint.awaited(since_s) and not cut_short():
                sleep(0.05)
            sleep(0.1)  # for the answer to be sent

    def close(self) -> None:
        self._endpoint.close()

    def add_rows(self, rows: Columns) -> None:
        for results in self._results:
            results.add_rows(rows)
        self._decision.observe(rows["decision_s"])
        self._lateness.observe(rows["lateness_s"])

    def add(self, progress: Progress) -> None:
        self._heard_s[progress.host] = monotonic()
        self._loads.update({(progress.host, load.resource): load for load in progress.loads})

    def collect(self) -> list[Metric]:
        if self._run is None:
            return []
        with self.lock:
            loads = merged(self._loads.values())
            families = [family for each in self._results for family in each.collect(loads)]
            families += [*self._of_run(), *self._of_services()]
        for family in families:
            for sample in family.samples:
                sample.labels["run"] = self._run
        return families

    def _of_services(self) -> Iterator[Metric]:
        about = "0 if the service has sent no status for two seconds."
        up = GaugeMetricFamily("vecbed_service_up", about, labels=["service"])
        about = "CPU time of the service's process."
        cpu = CounterMetricFamily("vecbed_service_cpu_seconds", about, labels=["service"])
        for name, heard_s, cpu_s in zip(self._services, self._heard_s, self._cpu_s, strict=False):
            up.add_metric([name], int(self._finished or monotonic() < heard_s + _DOWN_AFTER_S))
            cpu.add_metric([name], cpu_s)
        yield from (up, cpu)

    def _of_run(self) -> Iterator[Metric]:
        about = "The policy's thinking time, and the wait behind it."
        yield self._decision.export(
            HistogramMetricFamily("vecbed_decision_time_seconds", about), []
        )
        about = "The most that the testbed handled any hop of a task after it was due."
        yield self._lateness.export(HistogramMetricFamily("vecbed_lateness_seconds", about), [])
        about = "Requests that the policy's server failed, by gRPC status."
        errors = CounterMetricFamily("vecbed_decision_errors", about, labels=["code"])
        for code, count in zip(STATUS_NAMES[1:], self._errors.counts.sum(0)[1:], strict=True):
            errors.add_metric([code], int(count))
        yield errors
        about = "Outcomes that the policy's server did not take."
        yield CounterMetricFamily("vecbed_lost_outcomes", about, self.lost_outcomes)
        scenario = self._scenario
        info = {"policy": scenario.policy, "clock": scenario.clock, "seed": str(scenario.seed)}
        yield InfoMetricFamily("vecbed_run", "What is running.", info)
        yield GaugeMetricFamily("vecbed_model_time_seconds", "The run's clock.", self.time_s)
        yield GaugeMetricFamily("vecbed_tasks_in_flight", "Created, not ended.", self.in_flight)
        yield GaugeMetricFamily("vecbed_faithful", "1 if faithful so far.", int(self.faithful))
        yield GaugeMetricFamily("vecbed_finished", "1 once it has ended.", int(self._finished))
        yield CounterMetricFamily(
            "vecbed_dropped_messages", "Messages that the testbed dropped.", self.dropped
        )
