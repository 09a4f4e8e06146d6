"""`ucb` and `ucb-app`: UCB1 over the routes, the bandit paper's Algorithm 1."""

from functools import partial
from math import inf, log, sqrt
from typing import Final, final

from vecbed_core.offloading.task import Route, Task, route_code
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.offloading.policies.bandit import Bandit
from vecbed_orchestrator.offloading.policy import View


@final
class Ucb(Bandit):
    def decide(self, task: Task, view: View) -> Route:
        """The first route never tried, or else the first with the highest upper bound."""
        arms = self.arms(task)
        pulls = 0.0
        for arm in arms:
            pulls += arm.pulls
        spread = 2.0 * log(max(1.0, pulls))
        best, best_bound = view.routes[0], -inf
        for route in view.routes:
            arm = arms[route_code(route)]
            bound = arm.value + sqrt(spread / arm.pulls) if arm.pulls > 0.0 else inf
            if bound > best_bound:
                best, best_bound = route, bound
        arms[route_code(best)].pulls += 1.0
        return best


NAMES: Final = {
    "ucb": BuiltIn(partial(Ucb, False), "One UCB1 bandit for all apps."),
    "ucb-app": BuiltIn(partial(Ucb, True), "One UCB1 bandit for each app."),
}
