"""`ucb-app`: one UCB1 bandit for each app, whose arms are the routes.

Algorithms 1 and 4 of Al-Tarawneh and Alnawayseh, "Performance Assessment of Context-aware Online
Learning for Task Offloading in Vehicular Edge Computing Systems", with the reward of its
equation 8. Many decisions are in flight at once, so the exploration bonus counts pulls made,
while an arm's value is the mean of the rewards received.
"""

from __future__ import annotations

from math import inf, log, sqrt
from typing import Final, final

from vecbed_core.task import ROUTES, Route, Task, route_code
from vecbed_orchestrator.policy import NativePolicy, Outcome, Setup, View


@final
class Arm:
    def __init__(self) -> None:
        self.pulls = 0.0
        self.rewards = 0.0
        self.value = 0.0

    def reward(self, amount: float) -> None:
        self.rewards += 1.0
        self.value += (amount - self.value) / self.rewards


@final
class UcbBandit:
    def __init__(self) -> None:
        self.arms: Final = [Arm() for _ in ROUTES]
        self._pulls = 0.0

    def pull(self, routes: tuple[Route, ...]) -> Route:
        """The first route never tried, or else the first with the highest upper bound."""
        spread = 2.0 * log(max(1.0, self._pulls))
        best, best_bound = routes[0], -inf
        for route in routes:
            arm = self.arms[route_code(route)]
            bound = arm.value + sqrt(spread / arm.pulls) if arm.pulls > 0.0 else inf
            if bound > best_bound:
                best, best_bound = route, bound
        self.arms[route_code(best)].pulls += 1.0
        self._pulls += 1.0
        return best


@final
class UcbApp(NativePolicy):
    def prepare(self, setup: Setup) -> None:
        self.bandits = [UcbBandit() for _ in setup.apps]

    def decide(self, task: Task, view: View) -> Route:
        return self.bandits[task.profile.index].pull(view.routes)

    def learn(self, outcome: Outcome) -> None:
        app = outcome.task.profile
        reward = app.timeliness(outcome.service_time_s) if outcome.success else 0.0
        self.bandits[app.index].arms[route_code(outcome.route)].reward(reward)
