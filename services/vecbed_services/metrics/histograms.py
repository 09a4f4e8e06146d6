"""Prometheus histograms that are filled from arrays, and what every kind's metrics have."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from vecbed_core.arrays import Array, Columns
from vecbed_core.engine.meter import LoadSample


class KindMetrics(Protocol):
    """The metrics of one kind of run."""

    def add_rows(self, rows: Columns) -> None: ...

    def collect(self, loads: dict[str, LoadSample]) -> Iterator[Metric]: ...


class Histograms:
    """Several histograms with the same buckets."""

    def __init__(self, bounds: list[float], series: int = 1) -> None:
        self._bounds = bounds
        self._counts = np.zeros((series, len(bounds) + 1), np.int64)
        self._sums = np.zeros(series)

    def observe(self, values: Array, series: Array | None = None) -> None:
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
