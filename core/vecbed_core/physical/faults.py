"""The state of each link, server and the orchestrator over time, from the scenario's events.

Like the road, this is the physical world, so any node may ask. No policy can.
"""

from bisect import bisect_right
from math import inf
from typing import Final, final

from vecbed_core.config.events import ScenarioEvent
from vecbed_core.config.scenario import Scenario

REGIONAL: Final = -1  # in place of a segment, for what a whole region shares


@final
class Condition:
    """What these events do together."""

    def __init__(self, events: list[ScenarioEvent]) -> None:
        self.capacity = 1.0  # the part that is left
        self.delay_s = 0.0
        self.kept = 1.0  # the chance that a transfer escapes the events' loss
        for event in events:
            self.capacity *= event.capacity
            self.delay_s += event.delay_s or 0.0
            self.kept *= 1.0 - (event.loss or 0.0)
        self.down: Final = self.capacity < 1e-9


HEALTHY: Final = Condition([])


@final
class FaultSchedule:
    """One resource's condition from each of `times_s` on."""

    def __init__(self, events: list[ScenarioEvent]) -> None:
        spans: list[tuple[float, float]] = [(event.at_s, event.until_s) for event in events]
        self.is_constant: Final = not events
        self.times_s: Final = sorted({time for span in spans for time in span if time < inf})
        self._conditions: Final = [HEALTHY] + [
            Condition([events[i] for i, span in enumerate(spans) if span[0] <= time < span[1]])
            for time in self.times_s
        ]

    def at(self, time_s: float) -> Condition:
        return HEALTHY if self.is_constant else self._conditions[bisect_right(self.times_s, time_s)]

    def next_change_s(self, after_s: float) -> float:
        index = bisect_right(self.times_s, after_s)
        return self.times_s[index] if index < len(self.times_s) else inf

    def up_from_s(self, time_s: float) -> float:
        while self.at(time_s).down and time_s < inf:
            time_s = self.next_change_s(time_s)
        return time_s


@final
class Faults:
    def __init__(self, scenario: Scenario) -> None:
        self.events: Final[list[ScenarioEvent]] = []
        # Whether any event does these, so that a run with none need not look.
        self.adds_delay = self.kills = self.takes_rsus_down = False
        self._named: Final[set[int]] = set()
        self._schedules: Final[dict[tuple[str, int], FaultSchedule]] = {}
        for event in scenario.events:
            self.add(event)

    def add(self, event: ScenarioEvent) -> None:
        """Whoever holds a schedule that it affects must ask for that again."""
        self.events.append(event)
        self.adds_delay |= bool(event.delay_s)
        self.kills |= event.service is not None
        self.takes_rsus_down |= event.affects("edge")
        self._named.update(event.rsus or [])
        self._schedules.clear()

    def schedule(self, resource: str, segment: int) -> FaultSchedule:
        """`resource` is a kind of link, `edge`, `cloud` or `orchestrator`."""
        key = resource, segment if segment in self._named else REGIONAL
        if key not in self._schedules:
            events = [event for event in self.events if event.affects(resource, segment)]
            self._schedules[key] = FaultSchedule(events)
        return self._schedules[key]
