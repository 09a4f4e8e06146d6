"""What each of a scenario's events cost, and how long the policy took to get over it."""

from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np

from vecbed.task_table import Columns
from vecbed_core.offloading import Offloading
from vecbed_core.progress import Restart
from vecbed_core.scenario import Scenario

_BINS = 20_000
_TOLERANCE = 0.02  # of the level before
_ENOUGH_TASKS = 200  # to show that it has recovered


class Impact:
    """Follows QoE, or a market's revenue, by when tasks were created."""

    def __init__(self, scenario: Scenario) -> None:
        self.restarts: list[Restart] = []
        self._events = [event for event in scenario.events if event.what != "regions"]
        self._warmup_s = scenario.warmup_s
        # An event can also cost tasks that were created this long before it.
        self._column, self._reach_s = "payment", scenario.timeouts.decision_s
        if isinstance(scenario, Offloading):
            deadline_s = max(app.deadline_s for app in scenario.apps.values())
            self._column, self._reach_s = "qoe_pct", 2 * deadline_s
        marks_s = [time for event in self._events for time in (event.at_s, event.until_s)]
        last_s = max((time for time in marks_s if time < inf), default=0)
        span_s = 2 * last_s + 600 if scenario.endless else scenario.duration_s
        grid_s = np.linspace(0, span_s, _BINS * bool(self._events), endpoint=False)
        self._starts_s = np.unique([*grid_s, *marks_s, scenario.warmup_s, inf])
        self._sums, self._tasks = np.zeros((2, len(self._starts_s)))

    def add_rows(self, rows: Columns) -> None:
        if self._events:
            bins = np.searchsorted(self._starts_s, rows["created_s"], "right") - 1
            np.add.at(self._sums, bins, rows[self._column])
            np.add.at(self._tasks, bins, 1)

    def figures(self) -> Iterator[dict[str, Any]]:
        starts_s = sorted(event.at_s for event in self._events)
        before = self._mean(self._warmup_s, min(starts_s, default=0) - self._reach_s)
        restarts = list(self.restarts)
        for event in sorted(self._events, key=lambda event: event.at_s):
            at_s, until_s = event.at_s, event.until_s
            if restart := next((each for each in restarts if each.name == event.service), None):
                restarts.remove(restart)
                at_s, until_s = restart.killed_s, restart.back_s
            over_s = at_s if until_s == inf else until_s
            next_s = min((time for time in starts_s if time >= over_s and time > at_s), default=inf)
            during = self._mean(at_s, min(until_s, next_s))
            known = before is not None and during is not None
            yield {
                "what": event.what,
                "label": event.label,
                "at_s": at_s,
                "until_s": None if until_s == inf else until_s,
                "before": before,
                "during": during,
                "loss": None if before is None or during is None else before - during,
                "recovery_s": self._recovery_s(at_s, next_s, before or 0.0) if known else None,
            }

    def _bins(self, from_s: float, to_s: float) -> slice:
        return slice(*np.searchsorted(self._starts_s, [from_s, to_s]))

    def _mean(self, from_s: float, to_s: float) -> float | None:
        bins = self._bins(from_s, to_s)
        tasks = self._tasks[bins].sum()
        return float(self._sums[bins].sum() / tasks) if tasks else None

    def _recovery_s(self, at_s: float, next_s: float, before: float) -> float | None:
        """Until the shortfall since `at_s` peaks. Unlike a moving mean, that needs no window."""
        bins = self._bins(at_s, next_s - self._reach_s)
        shortfall = (1 - _TOLERANCE) * before * self._tasks[bins] - self._sums[bins]
        peak = int(np.append(0, shortfall.cumsum()).argmax())
        if self._tasks[bins][peak:].sum() < _ENOUGH_TASKS:
            return None
        return float(self._starts_s[bins][peak] - at_s) if peak else 0.0
