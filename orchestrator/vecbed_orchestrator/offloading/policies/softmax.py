"""`softmax` and `softmax-app`: Boltzmann exploration, the bandit paper's Algorithm 2.

The paper gives no temperature. docs/policies.md has the sweep that chose the default.
"""

from functools import partial
from math import exp
from typing import Final, final

from vecbed_core.engine.draws import pick
from vecbed_core.errors import InputError
from vecbed_core.offloading.task import Route, Task, route_code
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.offloading.policies.bandit import Bandit
from vecbed_orchestrator.offloading.policy import View


@final
class Softmax(Bandit):
    def __init__(self, per_app: bool, temperature: object = 0.1) -> None:
        super().__init__(per_app)
        if not isinstance(temperature, int | float) or not temperature > 0:
            raise InputError(f"temperature: must be a number above 0, got {temperature!r}.")
        self._temperature: Final = float(temperature)

    def decide(self, task: Task, view: View) -> Route:
        arms = self.arms(task)
        highest = 0.0
        for route in view.routes:
            highest = max(highest, arms[route_code(route)].value)
        weights = [
            exp((arms[route_code(route)].value - highest) / self._temperature)
            for route in view.routes
        ]
        return view.routes[pick(weights, self.setup.draw(task))]


NAMES: Final = {
    "softmax": BuiltIn(partial(Softmax, False), "One soft-max bandit.", ("temperature",)),
    "softmax-app": BuiltIn(partial(Softmax, True), "One for each app.", ("temperature",)),
}
