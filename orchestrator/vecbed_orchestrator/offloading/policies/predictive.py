"""`predictive`: odds in inverse proportion to recent failures, as in EdgeCloudSim's sample.

Its quirks are kept, because the papers compare against them. It ignores service time, so with no
failures it is random. It does not adapt during the warm-up. Its draw is from 0.01 to 0.99.
"""

from math import floor
from typing import Final, final

from vecbed_core.engine.draws import pick
from vecbed_core.offloading.task import LOCAL, ROUTES, Route, Task, route_code
from vecbed_core.physical.road import UNCOVERED
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.offloading.policy import OffloadingPolicy, Outcome, Setup, View

_WINDOW_S: Final = 0.125
_KEPT: Final = 4
_CLEAN: Final = 0.1  # the score of a window in which nothing failed
_WARMUP_ODDS: Final = [0.34, 0.33, 0.33]


@final
class _Record:
    def __init__(self) -> None:
        self.failed = 0.0
        self.ended = 0.0
        self.scores = [_CLEAN] * _KEPT  # oldest first

    def close_window(self) -> None:
        self.scores.append(100.0 * self.failed / self.ended if self.failed else _CLEAN)
        del self.scores[0]
        self.failed = self.ended = 0.0

    def odds(self) -> float:
        total = 0.0
        for index, score in enumerate(self.scores):
            total += (index + 1) * score
        return 1.0 / total


@final
class Predictive(OffloadingPolicy):
    def prepare(self, setup: Setup) -> None:
        self._setup = setup
        self._records = [_Record() for _ in range(LOCAL)]
        self._window = 0
        self.odds = [1.0] * LOCAL

    def decide(self, task: Task, view: View) -> Route:
        if task.rsu == UNCOVERED:
            return Route.CLOUD_CELLULAR
        self._reach(view.time_s)
        odds = self.odds if view.time_s > self._setup.warmup_s else _WARMUP_ODDS
        return ROUTES[pick(odds, 0.01 + 0.98 * self._setup.draw(task))]

    def learn(self, outcome: Outcome) -> None:
        self._reach(outcome.task.created_s + outcome.service_time_s)
        record = self._records[route_code(outcome.route)]
        record.ended += 1.0
        record.failed += 0.0 if outcome.success else 1.0

    def _reach(self, time_s: float) -> None:
        window = floor(time_s / _WINDOW_S)
        if window > self._window:
            for record in self._records:
                for _ in range(min(window - self._window, _KEPT + 1)):
                    record.close_window()
            self._window = window
            self.odds = [record.odds() for record in self._records]


NAMES: Final = {
    "predictive": BuiltIn(Predictive, "EdgeCloudSim's rule: avoid routes that just failed.")
}
