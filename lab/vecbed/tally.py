"""Running totals over the tasks created after the warm-up."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecbed.distribution import Distribution
from vecbed.task_table import Columns
from vecbed_core.rows import STAGES
from vecbed_core.runtime import FAITHFUL_LATENESS_S
from vecbed_core.scenario import Scenario
from vecbed_core.task import OUTCOME_NAMES, ROUTE_NAMES, SUCCESS, TESTBED_LOST, TESTBED_OVERLOAD


class Tally:
    """`tasks` and each of `sums` are indexed by app, route and outcome."""

    def __init__(self, scenario: Scenario) -> None:
        shape = len(scenario.apps), len(ROUTE_NAMES), len(OUTCOME_NAMES)
        self.tasks = np.zeros(shape, np.int64)
        self._summed = ["service_time_s", "qoe_pct", *STAGES]
        self.sums = {name: np.zeros(shape) for name in [*self._summed, "energy_j", "energy_known"]}
        self.by_segment = np.zeros((scenario.road.rsus, len(OUTCOME_NAMES)), np.int64)
        self.service_s = Distribution(len(scenario.apps))
        self.lateness_s = Distribution()
        self.decision_s = Distribution()
        self.dropped = 0
        self._timed = 0
        self._late = 0
        self._live = scenario.clock == "live"

    def add_rows(self, rows: Columns) -> None:
        if rows["warmup"].any():
            counted = ~rows["warmup"]
            rows = {name: column[counted] for name, column in rows.items()}
        app, outcome = rows["app"], rows["outcome"]
        cells = (app.astype(np.intp) * len(ROUTE_NAMES) + rows["route"]) * len(
            OUTCOME_NAMES
        ) + outcome

        def total(weights: NDArray[Any] | None) -> NDArray[Any]:
            return np.bincount(cells, weights, self.tasks.size).reshape(self.tasks.shape)

        self.tasks += total(None)
        for name in self._summed:
            self.sums[name] += total(rows[name])
        known = ~np.isnan(rows["energy_j"])
        self.sums["energy_j"] += total(np.where(known, rows["energy_j"], 0))
        self.sums["energy_known"] += total(known)
        segments = rows["rsu"] % len(self.by_segment)
        np.add.at(self.by_segment.reshape(-1), segments * len(OUTCOME_NAMES) + outcome, 1)
        succeeded = outcome == SUCCESS
        self.service_s.add(rows["service_time_s"][succeeded], app[succeeded])
        if self._live:
            timed = outcome != TESTBED_LOST
            self.lateness_s.add(rows["lateness_s"][timed])
            self.decision_s.add(rows["decision_s"][timed])
            self._timed += int(timed.sum())
            self._late += int((rows["lateness_s"] > FAITHFUL_LATENESS_S).sum())

    def unfaithful_because(self) -> str | None:
        reasons = []
        if 100 * self._late > self._timed:
            reasons.append(
                f"{100 * self._late / self._timed:.1f}% of tasks were handled more than "
                f"{1000 * FAITHFUL_LATENESS_S:.0f} ms late, where 1% is allowed"
            )
        if self.dropped:
            reasons.append(f"the testbed dropped {self.dropped:,} messages")
        if lost := int(self.tasks[:, :, TESTBED_OVERLOAD:].sum()):
            reasons.append(f"the testbed lost {lost:,} tasks")
        return "; ".join(reasons) or None
