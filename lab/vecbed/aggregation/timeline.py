"""A run over time, in a fixed number of bins. Tasks are binned by when they were created."""

from math import ceil

import numpy as np

from vecbed_core.arrays import Array, Columns
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.meter import LoadSample


class Timeline:
    """In an endless run the bins double in width whenever they run out."""

    def __init__(self, scenario: Scenario) -> None:
        self.step_s = scenario.step_s
        self.bins = 200 if scenario.endless else ceil(scenario.duration_s / self.step_s - 1e-9)
        self._scenario = scenario
        self._series: list[tuple[Array, np.ufunc]] = []
        self.worst_lateness_s = self.follow(np.zeros(self.bins), np.maximum)
        self._live = scenario.clock == "live"
        self._loads: dict[str, Array] = {}  # for each bin: load x time, and time
        self._counted: dict[str, Array] = {}  # the same after the warm-up
        self._reach(0.0)

    def follow(self, series: Array, merge: np.ufunc = np.add) -> Array:
        """Keep an array that has a row for each bin in step with the bins."""
        self._series.append((series, merge))
        return series

    def add_rows(self, rows: Columns) -> Array:
        """Returns each row's bin."""
        if self._scenario.endless:
            self._reach(rows["created_s"].max(initial=0))
        bins: Array = (rows["created_s"] / self.step_s).astype(np.intp).clip(max=self.bins - 1)
        if self._live:
            np.maximum.at(self.worst_lateness_s, bins, np.nan_to_num(rows["lateness_s"]))
        return bins

    def add_loads(self, loads: list[LoadSample]) -> None:
        for load in loads:
            if self._scenario.endless:
                self._reach(load.end_s)
            if load.resource not in self._loads:
                self._loads[load.resource] = self.follow(np.zeros((self.bins, 2)))
                self._counted[load.resource] = np.zeros(2)
            shared_s = np.minimum(self._ends_s, load.end_s)
            shared_s -= np.maximum(self._starts_s, load.start_s)
            sums = np.outer(shared_s.clip(min=0), [load.mean * load.members, load.members])
            self._loads[load.resource] += sums[:-1]
            self._counted[load.resource] += sums[-1]

    def _reach(self, time_s: float) -> None:
        while time_s >= self.bins * self.step_s:
            self.step_s *= 2
            for series, merge in self._series:
                series[: self.bins // 2] = merge(series[::2], series[1::2])
                series[self.bins // 2 :] = 0
        duration_s = self._scenario.duration_s
        self.edges_s = np.minimum(np.arange(self.bins + 1) * self.step_s, duration_s)
        # The bins, and after them the whole of the counted period.
        self._starts_s = np.append(self.edges_s[:-1], self._scenario.warmup_s)
        self._ends_s = np.append(self.edges_s[1:], duration_s)

    def load_by_bin(self) -> dict[str, Array]:
        return {name: ratio(*sums.T) for name, sums in sorted(self._loads.items())}

    def counted_load(self) -> dict[str, float]:
        """Each resource's mean load after the warm-up."""
        totals = dict(sorted(self._counted.items()))
        return {name: float(area / time) for name, (area, time) in totals.items() if time > 0}


def ratio(part: Array, whole: Array) -> Array:
    """NaN where the whole is nothing."""
    result: Array = part / np.where(whole > 0, whole, np.nan)
    return result
