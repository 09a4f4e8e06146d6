"""Totals over tasks, by app, route and outcome."""

from collections import Counter

import numpy as np

from vecbed.aggregation.aggregator import Aggregator, mean, named, segments
from vecbed.aggregation.log_histogram import LogHistogram
from vecbed.aggregation.packed import columns_in
from vecbed.kind import Figures, Kind
from vecbed.offloading.real_totals import CallTotals, ClientTotals
from vecbed.report import diagnosis
from vecbed_core.arrays import Array, Columns
from vecbed_core.engine.progress import Progress
from vecbed_core.offloading.calls import CALL_COLUMNS
from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.rows import STAGES
from vecbed_core.offloading.task import ROUTE_NAMES
from vecbed_core.physical.outcomes import OUTCOME_NAMES, PLACE_NAMES, SUCCESS
from vecbed_services.metrics.totals import Totals

_ALL = slice(None)
_PERCENTS = [50.0, 95.0, 99.0]


class OffloadingAggregator(Aggregator):
    scenario: OffloadingScenario

    def __init__(self, scenario: OffloadingScenario, kind: Kind) -> None:
        summed = ["service_time_s", "qoe_pct", "energy_j", *STAGES]
        super().__init__(scenario, kind, ["route", "outcome"], summed)
        self._tasks = self.totals.counts[0]  # after the warm-up, by app, route and outcome
        self._sums = {name: sums[0] for name, sums in self.totals.sums.items()}
        self.by_site = Totals((scenario.road.rsus + 1, len(OUTCOME_NAMES)))
        self._by_place = Totals((len(OUTCOME_NAMES), len(PLACE_NAMES)))
        self.by_bin = self.over_time(["route", "outcome"], ["qoe_pct", "service_time_s"])
        self.service_s = LogHistogram(len(scenario.apps))
        self._calls = CallTotals(scenario) if scenario.has_real_software else None
        self._clients = ClientTotals(scenario) if scenario.clients else None

    def add(self, progress: Progress) -> None:
        super().add(progress)
        if self._calls is not None and progress.calls:
            self._calls.add(columns_in(progress.calls, CALL_COLUMNS))

    def advice(self) -> list[str]:
        return [] if self._calls is None else self._calls.advice()

    def follow(self, rows: Columns, bins: Array) -> None:
        self.by_bin.add([bins, rows["route"], rows["outcome"]], rows)

    def count(self, rows: Columns) -> None:
        app, outcome = rows["app"], rows["outcome"]
        self.by_site.add([segments(rows, self.scenario.road.rsus), outcome], rows)
        self._by_place.add([outcome, rows["failed_at"]], rows)
        succeeded = outcome == SUCCESS
        self.service_s.add(rows["service_time_s"][succeeded], app[succeeded])
        if self._clients is not None:
            self._clients.add(rows)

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
            **({"real_services": self._calls.figures()} if self._calls else {}),
            **({"clients": self._clients.figures(self.outcome_figures)} if self._clients else {}),
        }

    def diagnosis(self) -> list[str]:
        failures = {
            (OUTCOME_NAMES[outcome], PLACE_NAMES[place]): int(count)
            for (outcome, place), count in np.ndenumerate(self._by_place.counts)
        }
        return diagnosis.lines(self.scenario, Counter(failures), int(self._tasks.sum()))

    def facts(self, detailed: bool) -> dict[str, str]:
        counts, qoe = self._tasks.sum(axis=0), self._sums["qoe_pct"].sum()
        if not counts.any():
            counts, qoe = self.totals.counts.sum(axis=(0, 1)), self.totals.sums["qoe_pct"].sum()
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
        return self.outcome_figures(counts) | {
            "service_time_s": mean(sums["service_time_s"][..., SUCCESS].sum(), counts[SUCCESS]),
            "qoe_pct": mean(sums["qoe_pct"].sum(), counts.sum()),
            "energy_j": mean(
                sums["energy_j"].sum(), self.totals.known["energy_j"][0, app, route].sum()
            ),
        }

    def _stages(self, route: int) -> dict[str, float | None]:
        succeeded = self._tasks[:, route, SUCCESS].sum()
        return {name: mean(self._sums[name][:, route, SUCCESS].sum(), succeeded) for name in STAGES}
