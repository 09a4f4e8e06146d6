"""`random`: any open route, by chance. Over three routes it has EdgeCloudSim's odds."""

from typing import Final, final

from vecbed_core.engine.draws import pick
from vecbed_core.offloading.task import Route, Task
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.offloading.policy import OffloadingPolicy, Setup, View

_THREE: Final = [0.33, 0.33, 0.34]


@final
class Random(OffloadingPolicy):
    def prepare(self, setup: Setup) -> None:
        self._setup = setup

    def decide(self, task: Task, view: View) -> Route:
        weights = _THREE if len(view.routes) == 3 else [1.0] * len(view.routes)
        return view.routes[pick(weights, self._setup.draw(task))]


NAMES: Final = {"random": BuiltIn(Random, "Any open route, by chance.")}
