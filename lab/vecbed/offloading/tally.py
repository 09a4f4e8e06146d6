"""Totals over tasks, by app, route and outcome."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecbed import diagnosis
from vecbed.distribution import Distribution
from vecbed.tally import Figures, Tally, accumulate, mean, named, segments
from vecbed.task_table import Columns
from vecbed_core.offloading import Offloading
from vecbed_core.rows import STAGES
from vecbed_core.task import OUTCOME_NAMES, PLACE_NAMES, ROUTE_NAMES, SUCCESS

_ALL = slice(None)
_SUMMED = ["service_time_s", "qoe_pct", *STAGES]
_PERCENTS = [50.0, 95.0, 99.0]


class OffloadingTally(Tally):
    def __init__(self, scenario: Offloading) -> None:
        super().__init__(scenario)
        self.scenario = scenario
        kinds, bins = (len(ROUTE_NAMES), len(OUTCOME_NAMES)), self.timeline.bins
        self._tasks = np.zeros((len(scenario.apps), *kinds), np.int64)
        self._sums = {
            name: np.zeros(self._tasks.shape) for name in [*_SUMMED, "energy_j", "energy_known"]
        }
        self.by_site = np.zeros((scenario.road.rsus + 1, len(OUTCOME_NAMES)), np.int64)
        self._by_place = np.zeros((len(OUTCOME_NAMES), len(PLACE_NAMES)), np.int64)
        self.service_s = Distribution(len(scenario.apps))
        self.tasks_by_bin = self.timeline.follow(np.zeros((bins, *kinds), np.int64))
        self.qoe_by_bin = self.timeline.follow(np.zeros(bins))
        self.service_s_by_bin = self.timeline.follow(np.zeros(bins))

    def follow(self, rows: Columns, bins: NDArray[Any]) -> None:
        accumulate(self.tasks_by_bin, _cells(bins, rows))
        accumulate(self.qoe_by_bin, bins, rows["qoe_pct"])
        accumulate(
            self.service_s_by_bin, bins, rows["service_time_s"] * (rows["outcome"] == SUCCESS)
        )

    def count(self, rows: Columns) -> None:
        app, outcome = rows["app"], rows["outcome"]
        cells, known = _cells(app.astype(np.intp), rows), ~np.isnan(rows["energy_j"])
        accumulate(self._tasks, cells)
        for name in _SUMMED:
            accumulate(self._sums[name], cells, rows[name])
        accumulate(self._sums["energy_j"], cells, np.where(known, rows["energy_j"], 0))
        accumulate(self._sums["energy_known"], cells, known)
        sites = segments(rows, self.scenario.road.rsus)
        np.add.at(self.by_site.reshape(-1), sites * len(OUTCOME_NAMES) + outcome, 1)
        accumulate(self._by_place, outcome * len(PLACE_NAMES) + rows["failed_at"])
        succeeded = outcome == SUCCESS
        self.service_s.add(rows["service_time_s"][succeeded], app[succeeded])

    def figures(self) -> Figures:
        by_route = self._tasks.sum(axis=(0, 2))
        return {
            **self._figures(_ALL, _ALL),
            "service_time_percentiles_s": self.service_s.named(_PERCENTS),
            "apps": {
                name: {
                    **self._figures(index, _ALL),
                    "service_time_percentiles_s": self.service_s.named(_PERCENTS, 1, index),
                    "route_tasks": named(ROUTE_NAMES, self._tasks[index].sum(axis=1)),
                }
                for index, name in enumerate(self.scenario.apps)
            },
            "routes": {
                name: {**self._figures(_ALL, route), "stages": self._stages(route)}
                for route, name in enumerate(ROUTE_NAMES)
                if by_route[route]
            },
        }

    def diagnosis(self) -> list[str]:
        failures = {
            (OUTCOME_NAMES[outcome], PLACE_NAMES[place]): int(count)
            for (outcome, place), count in np.ndenumerate(self._by_place)
        }
        return diagnosis.lines(self.scenario, Counter(failures), int(self._by_place.sum()))

    def facts(self, detailed: bool) -> dict[str, str]:
        counts, qoe = self._tasks.sum(axis=0), self._sums["qoe_pct"].sum()
        if not counts.any():
            counts, qoe = self.tasks_by_bin.sum(axis=0), self.qoe_by_bin.sum()
        facts = {}
        if total := counts.sum():
            by_outcome, by_route = counts.sum(axis=0), counts.sum(axis=1)
            facts["failed"] = f"{100 * (1 - by_outcome[SUCCESS] / total):.2f}%"
            facts["QoE"] = f"{qoe / total:.1f}%"
            if detailed:
                causes = named(OUTCOME_NAMES[1:], by_outcome[1:]).items()
                facts["failed"] += "".join(f"  {cause} {n:,}" for cause, n in causes)
                routes = named(ROUTE_NAMES, by_route).items()
                facts["routes"] = "  ".join(f"{route} {n / total:.0%}" for route, n in routes)
        return facts

    def _figures(self, app: int | slice, route: int | slice) -> Figures:
        counts = self._tasks[app, route].reshape(-1, len(OUTCOME_NAMES)).sum(axis=0)
        sums = {name: values[app, route] for name, values in self._sums.items()}
        return self.endings(counts) | {
            "service_time_s": mean(sums["service_time_s"][..., SUCCESS].sum(), counts[SUCCESS]),
            "qoe_pct": mean(sums["qoe_pct"].sum(), counts.sum()),
            "energy_j": mean(sums["energy_j"].sum(), sums["energy_known"].sum()),
        }

    def _stages(self, route: int) -> dict[str, float | None]:
        succeeded = self._tasks[:, route, SUCCESS].sum()
        return {name: mean(self._sums[name][:, route, SUCCESS].sum(), succeeded) for name in STAGES}


def _cells(first: NDArray[Any], rows: Columns) -> NDArray[Any]:
    cells: NDArray[Any] = (first * len(ROUTE_NAMES) + rows["route"]) * len(OUTCOME_NAMES)
    cells += rows["outcome"]
    return cells
