"""A run over time, in a fixed number of bins. Tasks are binned by when they were created."""

from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecbed.task_table import Columns
from vecbed_core.meter import LoadSample
from vecbed_core.scenario import Scenario


class Timeline:
    def __init__(self, scenario: Scenario) -> None:
        self.step_s = scenario.step_s
        self.bins = bins = ceil(scenario.duration_s / self.step_s - 1e-9)
        self.edges_s = np.minimum(np.arange(bins + 1) * self.step_s, scenario.duration_s)
        self.worst_lateness_s = np.zeros(bins)
        self._live = scenario.clock == "live"
        # The bins, and after them the whole of the counted period.
        self._starts_s = np.append(self.edges_s[:-1], scenario.warmup_s)
        self._ends_s = np.append(self.edges_s[1:], scenario.duration_s)
        self._loads: dict[str, NDArray[Any]] = {}  # load x time, and time

    def add_rows(self, rows: Columns) -> NDArray[Any]:
        """Returns each row's bin."""
        bins: NDArray[Any] = (
            (rows["created_s"] / self.step_s).astype(np.intp).clip(max=self.bins - 1)
        )
        if self._live:
            np.maximum.at(self.worst_lateness_s, bins, np.nan_to_num(rows["lateness_s"]))
        return bins

    def add_loads(self, loads: list[LoadSample]) -> None:
        for load in loads:
            shared_s = np.minimum(self._ends_s, load.end_s) - np.maximum(
                self._starts_s, load.start_s
            )
            sums = self._loads.setdefault(load.resource, np.zeros((2, len(shared_s))))
            sums += np.outer([load.mean, 1.0], shared_s.clip(min=0))

    def load_by_bin(self) -> dict[str, NDArray[Any]]:
        return {name: ratio(*sums[:, :-1]) for name, sums in sorted(self._loads.items())}

    def counted_load(self) -> dict[str, float]:
        """Each resource's mean load after the warm-up."""
        totals = {name: sums[:, -1] for name, sums in sorted(self._loads.items())}
        return {name: float(area / time) for name, (area, time) in totals.items() if time > 0}


def ratio(part: NDArray[Any], whole: NDArray[Any]) -> NDArray[Any]:
    """NaN where the whole is nothing."""
    result: NDArray[Any] = part / np.where(whole > 0, whole, np.nan)
    return result
