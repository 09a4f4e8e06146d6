"""What every node of any kind of run may know, because it never changes."""

from typing import Any, Final

from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.layout import Layout
from vecbed_core.physical.faults import Faults
from vecbed_core.physical.road import RingRoad, Road, TraceRoad


class World:
    def __init__(self, scenario: Scenario) -> None:
        self.layout: Final = Layout(scenario)
        self.arrays: Final[Any] = scenario.arrays
        self.road: Final[Road] = (
            TraceRoad(scenario, self.arrays) if scenario.road.trace else RingRoad(scenario)
        )
        self.faults: Final = Faults(scenario)
        self.speed: Final[float] = scenario.speed
        self.duration_s: Final[float] = scenario.duration_s
        self.control_latency_s: Final[float] = scenario.control.latency_s
        self.decision_timeout_s: Final[float] = scenario.timeouts.decision_s
