"""Totals over the calls to real services, and over the tasks of real clients."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from vecbed.aggregation.aggregator import mean, named
from vecbed.aggregation.log_histogram import LogHistogram
from vecbed.kind import Figures
from vecbed_core.arrays import Array, Columns
from vecbed_core.offloading.calls import ENDINGS, ERROR_STATUS, OK
from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.services import TIERS
from vecbed_core.offloading.sites import mips_at
from vecbed_core.physical.outcomes import OUTCOME_NAMES, SUCCESS
from vecbed_services.metrics.totals import Totals

_PERCENTS = [50.0, 95.0, 99.0]
_MEANS = ["call_s", "compute_s", "input_kb", "output_kb"]
_FAR_OFF = 2.0  # times


def _percentiles(times_s: LogHistogram, series: int) -> Figures:
    return times_s.named(_PERCENTS, 1, series) or {f"p{each:g}": None for each in _PERCENTS}


class CallTotals:
    """By app and tier. Means are of the calls that succeeded."""

    def __init__(self, scenario: OffloadingScenario) -> None:
        self._scenario = scenario
        sites = range(scenario.road.rsus)
        self._slowdowns = np.array([[scenario.slowdown_at(t, s) for s in sites] for t in TIERS])
        self._totals = Totals((len(scenario.apps), len(TIERS), len(ENDINGS)), _MEANS)
        self._compute_s = LogHistogram(len(scenario.apps) * len(TIERS))
        self._statuses: Counter[tuple[int, int, int]] = Counter()

    def add(self, calls: Columns) -> None:
        counted = calls["started_s"] * self._scenario.speed >= self._scenario.warmup_s
        calls = {name: column[counted] for name, column in calls.items()}
        app, tier, ending = calls["app"], calls["tier"], calls["ending"]
        site = calls["server_rsu"] % self._scenario.road.rsus
        calls["compute_s"] = calls["call_s"] * self._slowdowns[tier, site]
        self._totals.add([app, tier, ending], calls)
        series: Array = app * len(TIERS) + tier
        self._compute_s.add(calls["compute_s"][ending == OK], series[ending == OK])
        errors = np.column_stack([app, tier, calls["status"]])[ending == ERROR_STATUS]
        self._statuses.update(map(tuple, errors.tolist()))

    def figures(self) -> Figures:
        scenario = self._scenario
        return {
            name: {
                tier: self._figures(index, name, tier)
                for tier in scenario.open_tiers
                if app.service.at(tier, 0)
            }
            for index, (name, app) in enumerate(scenario.apps.items())
            if app.service
        }

    def advice(self) -> list[str]:
        """Policies plan with the scenario's length, which may be far from what was measured."""
        lines = []
        for name, tiers in self.figures().items():
            tier = next((tier for tier, each in tiers.items() if each["compute_s"]), None)
            if tier is None:
                continue
            took_s, told_s = tiers[tier]["compute_s"], tiers[tier]["modelled"]["compute_s"]
            if abs(took_s - told_s) > 0.01 and not 1 / _FAR_OFF <= told_s / took_s <= _FAR_OFF:
                length_mi = took_s * np.mean(mips_at(self._scenario, tier))
                lines.append(
                    f"Policies were told that {name} takes {1000 * told_s:,.0f} ms at {tier}, and "
                    f"it took {1000 * took_s:,.0f} ms. To tell them that, set apps.{name}.length "
                    f"to {length_mi:.0f} MI."
                )
        return lines

    def _figures(self, index: int, name: str, tier: str) -> Figures:
        app, cell = self._scenario.apps[name], (index, TIERS.index(tier))
        counts, sums = self._totals.counts[cell], self._totals.sums
        statuses = {str(key[2]): n for key, n in sorted(self._statuses.items()) if key[:2] == cell}
        return {
            "calls": int(counts.sum()),
            "failed": named(ENDINGS[1:], counts[1:]),
            "error_statuses": statuses,
            **{key: mean(sums[key][cell][OK], counts[OK]) for key in _MEANS},
            "compute_percentiles_s": _percentiles(self._compute_s, index * len(TIERS) + cell[1]),
            "modelled": {
                "compute_s": float(app.length_mi / np.mean(mips_at(self._scenario, tier))),
                "input_kb": float(app.input_kb),
                "output_kb": float(app.output_kb),
            },
        }


class ClientTotals:
    def __init__(self, scenario: OffloadingScenario) -> None:
        self._clients = sorted(scenario.clients, key=lambda client: client.port)
        shape = len(self._clients), len(OUTCOME_NAMES)
        self._totals = Totals(shape, ["service_time_s", "qoe_pct"], ["energy_j"])
        self._service_s = LogHistogram(len(self._clients))

    def add(self, rows: Columns) -> None:
        theirs = rows["client"] > 0
        rows = {name: rows[name][theirs] for name in ("client", "outcome", *self._totals.sums)}
        place = np.searchsorted([client.port for client in self._clients], rows["client"])
        self._totals.add([place, rows["outcome"]], rows)
        succeeded = rows["outcome"] == SUCCESS
        self._service_s.add(rows["service_time_s"][succeeded], place[succeeded])

    def figures(self, of_outcomes: Callable[[Array], Figures]) -> Figures:
        """By port."""
        found, sums = {}, self._totals.sums
        for place, client in enumerate(self._clients):
            counts = self._totals.counts[place]
            found[str(client.port)] = {
                "app": client.app,
                "vehicle": client.vehicle,
                **of_outcomes(counts),
                "service_time_s": mean(sums["service_time_s"][place, SUCCESS], counts[SUCCESS]),
                "service_time_percentiles_s": _percentiles(self._service_s, place),
                "qoe_pct": mean(sums["qoe_pct"][place].sum(), counts.sum()),
                "energy_j": mean(
                    sums["energy_j"][place].sum(), self._totals.known["energy_j"][place].sum()
                ),
            }
        return found
