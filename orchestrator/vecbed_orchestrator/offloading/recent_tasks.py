"""The stream paper's "recent tasks": how many of a region's took a route in the last second."""

from collections import deque
from typing import Final, final

from vecbed_core.offloading.task import ROUTES

WINDOW_S: Final = 1.0


@final
class RecentTasks:
    """For each region and route, times must not fall."""

    def __init__(self) -> None:
        self._times_s: Final[dict[int, deque[float]]] = {}

    def add(self, region: int, route: int, time_s: float) -> int:
        """Returns the count with this task in it."""
        self._of(region, route).append(time_s)
        return self.count(region, route, time_s)

    def count(self, region: int, route: int, time_s: float) -> int:
        times_s = self._of(region, route)
        while times_s and times_s[0] <= time_s - WINDOW_S:
            times_s.popleft()
        return len(times_s)

    def last_count(self, region: int, route: int) -> int:
        """As it was when it was last counted."""
        return len(self._of(region, route))

    def _of(self, region: int, route: int) -> deque[float]:
        key = region * len(ROUTES) + route
        if key not in self._times_s:
            self._times_s[key] = deque()
        return self._times_s[key]
