"""What each of a scenario's events cost, and how long the policy took to get over it.

An event is charged with every task that was in flight while it lasted. Two events' effects cannot
be told apart, so it is measured only up to the next event, and only if results were at their usual
level when it began.
"""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from vecbed.kind import Objective
from vecbed_core.arrays import Columns
from vecbed_core.config.events import ScenarioEvent
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.progress import Restart

_BINS = 20_000
_FIRST_SPAN_S = 625.0  # of an endless run's bins, which double in width as it goes
_TOLERANCE = 0.02  # of the level before
_ENOUGH_TASKS = 200  # to show that it has recovered


class _Span(NamedTuple):
    event: ScenarioEvent
    at_s: float
    until_s: float


class _Shortfall(NamedTuple):
    peak_s: float  # from the event's start; 0 if results never fell
    is_over: bool  # enough tasks follow the peak to tell


class Impact:
    """Follows the objective: QoE, or a market's revenue."""

    def __init__(self, scenario: Scenario, objective: Objective) -> None:
        self.restarts: list[Restart] = []
        self._events = [event for event in scenario.events if event.what != "regions"]
        self._warmup_s = scenario.warmup_s
        # An event can also cost tasks that were created this long before it.
        self._reach_s = scenario.useful_life_s
        self._objective = objective
        # A live run may be given events as it goes.
        self._is_kept = bool(self._events) or scenario.clock == "live"
        self._is_endless = scenario.endless
        self._span_s = _FIRST_SPAN_S if scenario.endless else scenario.duration_s
        # In each bin, the worth and the number of the tasks that were created, and that ended.
        self._starts_s = np.zeros(1)
        self._created, self._ended = np.zeros((2, 2, 1))
        self._lay_out_bins()

    def add_event(self, event: ScenarioEvent) -> None:
        if event.what != "regions":
            self._events.append(event)
            self._lay_out_bins()

    def _lay_out_bins(self) -> None:
        """Each new bin is some old ones together, or else begins where no task has yet been."""
        marks_s = [time for event in self._events for time in (event.at_s, event.until_s)]
        grid_s = np.linspace(0, self._span_s, _BINS * self._is_kept, endpoint=False)
        starts_s = np.unique(np.append(grid_s, [0, *marks_s, self._warmup_s, inf]))
        bins = np.searchsorted(starts_s, self._starts_s, "right") - 1
        self._created, self._ended = (
            np.array([np.bincount(bins, series, len(starts_s)) for series in totals])
            for totals in (self._created, self._ended)
        )
        self._starts_s = starts_s

    def add_rows(self, rows: Columns) -> None:
        if not self._is_kept:
            return
        while self._is_endless and rows["created_s"].max(initial=0) > self._span_s / 2:
            self._span_s *= 2
            self._lay_out_bins()
        ended_s = rows["created_s"] + rows[self._objective.settled_after]
        for totals, time_s in ((self._created, rows["created_s"]), (self._ended, ended_s)):
            bins = np.searchsorted(self._starts_s, time_s, "right") - 1
            np.add.at(totals[0], bins, rows[self._objective.column])
            np.add.at(totals[1], bins, 1)

    def figures(self) -> list[dict[str, Any]]:
        spans, found = self._spans(), list[dict[str, Any]]()
        first_s = min((span.at_s for span in spans), default=0)
        before = _mean(self._created[:, self._bins(self._warmup_s, first_s - self._reach_s)].sum(1))
        is_down = False  # whether results are still down from an earlier event
        for span in spans:
            event, at_s, until_s = span
            others = {n: each for n, each in enumerate(spans, 1) if each is not span}
            overlaps = [n for n, x in others.items() if x.at_s < until_s and at_s < x.until_s]
            next_s = min((x.at_s for x in others.values() if x.at_s >= at_s), default=inf)
            alone_until_s = until_s if next_s >= until_s else next_s - self._reach_s
            # A ramp does its harm by degrees, so no part of it stands for the whole.
            has_ramp = any(spans[n - 1].event.ramp_s for n in overlaps) or event.ramp_s
            is_alone = not (is_down or alone_until_s <= at_s or (overlaps and has_ramp))
            during = _mean(self._in_flight(at_s, alone_until_s if is_alone else until_s))
            loss = recovery_s = None
            if before is not None:
                shortfall = self._shortfall(at_s, next_s, before)
                if is_alone and during is not None:
                    loss = before - during
                    recovery_s = self._recovery_s(span, shortfall, spans, before)
                is_down = not shortfall.is_over and (
                    shortfall.peak_s > 0 or is_down or next_s - self._reach_s <= at_s
                )
            found.append(
                {
                    "what": event.what,
                    "label": event.label,
                    "at_s": at_s,
                    "until_s": None if until_s == inf else until_s,
                    "overlaps": overlaps or ([] if is_alone or not found else [len(found)]),
                    "before": before,
                    "during": during,
                    "loss": loss,
                    "recovery_s": recovery_s,
                }
            )
        return found

    def _spans(self) -> list[_Span]:
        """In order of their starts. A kill's is when the service was really down."""
        spans, restarts = [], list(self.restarts)
        for event in sorted(self._events, key=lambda event: event.at_s):
            if restart := next((each for each in restarts if each.name == event.service), None):
                restarts.remove(restart)
                spans.append(_Span(event, restart.killed_s, restart.back_s))
            else:
                spans.append(_Span(event, event.at_s, event.until_s))
        return spans

    def _bins(self, from_s: float, to_s: float) -> slice:
        return slice(*np.searchsorted(self._starts_s, [from_s, to_s]))

    def _in_flight(self, from_s: float, to_s: float) -> Any:
        """The worth and the number of the tasks that were in flight at any time between these."""
        bins = self._bins(from_s, to_s)
        return self._created[:, : bins.stop].sum(1) - self._ended[:, : bins.start].sum(1)

    def _shortfall(self, at_s: float, next_s: float, before: float) -> _Shortfall:
        """Summed from `at_s`, it peaks when results are back. That needs no moving window."""
        bins = self._bins(at_s, max(at_s, next_s - self._reach_s))
        worth, tasks = np.column_stack([self._in_flight(at_s, at_s), self._created[:, bins]])
        tasks[0] *= bins.stop > bins.start
        shortfall = ((1 - _TOLERANCE) * before * tasks - worth) * (tasks > 0)
        peak = int(np.append(0, shortfall.cumsum()).argmax())
        peak_s = self._starts_s[min(bins.start + max(1, peak - 1), bins.stop)] - at_s if peak else 0
        return _Shortfall(float(peak_s), bool(tasks[peak:].sum() >= _ENOUGH_TASKS))

    def _recovery_s(
        self, span: _Span, shortfall: _Shortfall, spans: list[_Span], before: float
    ) -> float | None:
        """If results were not back by the next event, it looks on to the first after its end."""
        if not shortfall.is_over and span.until_s < inf:
            later_s = [
                each.at_s for each in spans if each.at_s >= span.until_s and each is not span
            ]
            shortfall = self._shortfall(span.at_s, min(later_s, default=inf), before)
        return shortfall.peak_s if shortfall.is_over else None


def _mean(totals: Any) -> float | None:
    worth, tasks = totals
    return max(0.0, float(worth / tasks)) if tasks else None
