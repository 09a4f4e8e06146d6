"""How the scenario's surges, shifts of mix and idle regions change the pace of arrivals.

A gap is drawn as if nothing happened, and then used up at the pace of each phase in turn. So the
arrivals before an event are the same with it and without it.
"""

from bisect import bisect_right
from math import floor, inf
from typing import Final, final

from vecbed_core.config.events import ScenarioEvent
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.draws import pick

_RAMP_STEPS: Final = 20


def _turning_points_s(event: ScenarioEvent) -> list[float]:
    ramp_s: float = event.ramp_s or 0.0
    offsets_s = [ramp_s * step / _RAMP_STEPS for step in range(_RAMP_STEPS + 1)]
    return [time for each in offsets_s for time in (event.at_s + each, event.until_s - each)]


def _surge(event: ScenarioEvent, time_s: float) -> float:
    rate: float = event.rate or 1.0
    ramp_s: float = event.ramp_s or 0.0
    inside_s: float = min(time_s - event.at_s, event.until_s - time_s)
    if inside_s >= ramp_s:
        return rate
    return 1.0 + (rate - 1.0) * (floor(_RAMP_STEPS * inside_s / ramp_s) + 0.5) / _RAMP_STEPS


@final
class _Phase:
    """Surges multiply. Of mixes, and of counts of active regions, the latest holds."""

    def __init__(
        self, events: list[ScenarioEvent], names: list[str], shares: list[float], time_s: float
    ) -> None:
        self.shares = shares
        self.paces: Final = [1.0] * len(names)
        self.regions = inf
        for event in events:
            if not event.at_s <= time_s < event.until_s:
                continue
            if event.shares is not None:
                self.shares = [event.shares.get(name, 0.0) for name in names]
            elif event.active is not None:
                self.regions = event.active
            else:
                for app, name in enumerate(names):
                    if event.apps is None or name in event.apps:
                        self.paces[app] *= _surge(event, time_s)

    def pace(self, app: int, region: int) -> float:
        return self.paces[app] * min(1.0, max(0.0, self.regions - float(region)))


@final
class ArrivalModulation:
    """`shares` and `gaps_s` are the apps' own, before any event."""

    def __init__(self, scenario: Scenario, shares: list[float], gaps_s: list[float]) -> None:
        self._vehicles: Final[int] = scenario.vehicles
        self._names: Final[list[str]] = scenario.app_names
        self._shares: Final = shares
        self._gaps_s: Final = gaps_s
        self._known_events = -1
        self.follow(scenario.events)

    def follow(self, timeline: list[ScenarioEvent]) -> None:
        """The scenario's events, which can only grow in number."""
        if len(timeline) == self._known_events:
            return
        self._known_events = len(timeline)
        events = [each for each in timeline if each.kind.modulates_arrivals]
        events.sort(key=lambda event: event.at_s)
        self.is_constant = not events
        times_s = {time for event in events for time in _turning_points_s(event)}
        self._ends_s = sorted({time for time in times_s if time > 0.0} | {inf})
        self._phases: list[_Phase] = []
        start_s = 0.0
        for end_s in self._ends_s:
            middle_s = (start_s + min(end_s, start_s + 1.0)) / 2
            self._phases.append(_Phase(events, self._names, self._shares, middle_s))
            start_s = end_s

    def of_vehicle(
        self, vehicle: int, draw: float, after_s: float, gaps: float
    ) -> tuple[float, int]:
        """When a vehicle has used up so many mean gaps, and the app that `draw` then gives it."""
        return self._use_up(vehicle, draw, 0, after_s, gaps)

    def of_stream(self, vehicle: int, app: int, after_s: float, gap_s: float) -> float:
        """The same for one app's stream, in a market. There a mix is of the arrivals."""
        return self._use_up(vehicle, -1.0, app, after_s, gap_s / self._gaps_s[app])[0]

    def _use_up(
        self, vehicle: int, draw: float, app: int, time_s: float, gaps: float
    ) -> tuple[float, int]:
        for index in range(bisect_right(self._ends_s, time_s), len(self._phases)):
            phase, end_s = self._phases[index], self._ends_s[index]
            app = pick(phase.shares, draw) if draw >= 0.0 else app
            pace = phase.pace(app, vehicle // self._vehicles)
            pace *= 1.0 if draw >= 0.0 else phase.shares[app] / self._shares[app]
            if pace > 0.0:
                due_s = time_s + self._gaps_s[app] * gaps / pace
                if due_s < end_s:
                    return due_s, app
                gaps = max(0.0, gaps - (end_s - time_s) * pace / self._gaps_s[app])
            time_s = end_s
        return inf, app
