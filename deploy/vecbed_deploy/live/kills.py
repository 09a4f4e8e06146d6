"""A scenario's `kill` events: when to end a service's process, and when to start another."""

from bisect import insort
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from time import monotonic

from vecbed_core.config.events import ScenarioEvent
from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import RunError
from vecbed_deploy.live.ray_session import START_TIMEOUT_S, Endpoint, RaySession


@dataclass
class _KilledService:
    killed_s: float
    start_s: float
    gone: bool = False  # its last status has been read
    give_up_s: float = inf  # by the wall clock, once it is starting


class KillSchedule:
    def __init__(self, scenario: Scenario, ray: RaySession) -> None:
        self.down: dict[int, _KilledService] = {}
        self._ray = ray
        self._names = scenario.services
        self._end_s = scenario.duration_s
        self._planned: list[tuple[float, float, int]] = []
        for event in scenario.events:
            self.add(event)

    def add(self, event: ScenarioEvent) -> None:
        if event.service is not None:
            host = self._names.index(event.service)
            insort(self._planned, (event.at_s, min(event.until_s, self._end_s), host))

    def next_s(self) -> float:
        return min((at_s for at_s, _, host in self._planned if host not in self.down), default=inf)

    def cancel(self) -> None:
        """The run is ending: kill no more, and bring back what is down."""
        self._planned.clear()
        for killed in self.down.values():
            killed.start_s = 0.0

    def step(self, time_s: float) -> Iterator[tuple[int, float, Endpoint]]:
        """Do what is due. Yields each host that listens again, and when it was killed."""
        for plan in [each for each in self._planned if each[0] <= time_s]:
            _, start_s, host = plan
            if host not in self.down:  # or else it waits its turn
                self._planned.remove(plan)
                self.down[host] = _KilledService(time_s, start_s)
                self._ray.kill(host)
        for host, killed in self.down.items():
            if killed.gone and killed.give_up_s == inf and time_s >= killed.start_s:
                killed.give_up_s = monotonic() + START_TIMEOUT_S
                self._ray.start_again(host)
            if monotonic() > killed.give_up_s:
                raise RunError(f"{self._names[host]} was killed, and did not start again.")
        for endpoint in (self.down and self._ray.endpoints(timeout_s=0)) or []:
            host = self._names.index(endpoint.name)
            yield host, self.down.pop(host).killed_s, endpoint
