"""Metrics for each RSU. Regions are copies of one road, so an RSU's series is over all of them."""

from collections.abc import Iterator

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from vecbed_core.arrays import Columns
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.layout import Layout
from vecbed_core.engine.meter import LoadSample
from vecbed_services.metrics.totals import Totals

# Of these columns, those that a kind of row has: each one's metric, help and scale.
_SUMS = {
    "qoe_pct": ("vecbed_rsu_qoe", "Sum of QoE, each 0 to 1.", 0.01),
    "payment": ("vecbed_rsu_revenue_dollars", "What devices have paid.", 1.0),
    "service_time_s": ("vecbed_rsu_service_time_seconds", "Sum of successes' service times.", 1.0),
}


class RsuMetrics:
    """A task counts at the RSU in whose cell it was created."""

    def __init__(self, scenario: Scenario, columns: list[str]) -> None:
        layout = Layout(scenario)
        self._rsus, self._size = rsus, size = layout.region_rsus, layout.rsu_group_size
        ends = [(first, min(first + size, rsus) - 1) for first in range(0, rsus, size)]
        self._labels = [f"{first}-{last}" if last > first else f"{first}" for first, last in ends]
        # By group, and by whether it failed. The last group is of those out of range.
        self._totals = Totals((len(ends) + 1, 2), [name for name in _SUMS if name in columns])

    def add_rows(self, rows: Columns) -> None:
        groups = np.where(
            rows["rsu"] < 0, len(self._labels), rows["rsu"] % self._rsus // self._size
        )
        self._totals.add([groups, rows["outcome"] != 0], rows)

    def collect(self, loads: dict[str, LoadSample]) -> Iterator[Metric]:
        about = "Tasks that have ended, by the cell that they were created in."
        tasks = CounterMetricFamily("vecbed_rsu_tasks", about, labels=["rsu", "result"])
        for label, counts in zip(self._labels, self._totals.counts.tolist(), strict=False):
            tasks.add_metric([label, "success"], counts[0])
            tasks.add_metric([label, "failure"], counts[1])
        yield tasks
        for column, sums in self._totals.sums.items():
            name, about, scale = _SUMS[column]
            family = CounterMetricFamily(name, about, labels=["rsu"])
            for label, total in zip(self._labels, sums[:, 0].tolist(), strict=False):
                family.add_metric([label], scale * total)
            yield family
        about = "The load of an RSU's links and VMs over the latest window."
        gauge = GaugeMetricFamily("vecbed_rsu_utilisation_ratio", about, labels=["rsu", "resource"])
        for resource, load in loads.items():
            for label, total, count in zip(
                self._labels, load.by_rsu, load.rsu_members, strict=False
            ):
                if count:
                    gauge.add_metric([label, resource], total / count)
        yield gauge
