"""`ml-based`: the two-stage scheme of EdgeCloudSim's vehicular sample, with models fitted offline.

For each route a small network predicts success. Among the predicted successes, the least service
time by linear regression wins. `fitting.py` fits the models, on the inputs in this order:
recent tasks, length, the route's link delays up and down, and edge utilisation. "Recent" counts a
region's tasks sent to the route in the second up to its latest use, so an avoided route keeps a
stale count, as in the original.
"""

from math import exp, inf
from typing import Any, Final, final

from librt.vecs import vec

from vecbed_core.engine.draws import pick
from vecbed_core.offloading.task import CLOUD_CELLULAR, LOCAL, ROUTE_NAMES, ROUTES, Route, Task
from vecbed_core.physical.road import UNCOVERED
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.offloading.policy import OffloadingPolicy, Setup, View
from vecbed_orchestrator.offloading.recent_tasks import RecentTasks
from vecbed_orchestrator.saved_models import numbers, reading

INPUTS: Final = 5
_FALLBACK_ODDS: Final = [0.33, 0.34, 0.33]


def _weights(values: Any, inputs: int) -> vec[float]:
    """One weight for each input, then a bias."""
    return vec[float](numbers(values, inputs + 1))


def _affine(weights: vec[float], inputs: vec[float]) -> float:
    total = weights[INPUTS]
    for i in range(INPUTS):
        total += weights[i] * inputs[i]
    return total


@final
class _Models:
    def __init__(self, fitted: Any) -> None:
        hidden = [_weights(unit, INPUTS) for unit in fitted["hidden"]]
        self._hidden: Final = hidden
        self._output: Final = _weights(fitted["output"], len(hidden))
        self.service_time: Final = _weights(fitted["service_time"], INPUTS)

    def succeeds(self, inputs: vec[float]) -> bool:
        total = self._output[-1]
        for index, unit in enumerate(self._hidden):
            total += self._output[index] / (1.0 + exp(min(50.0, -_affine(unit, inputs))))
        return total > 0.0


@final
class MlBased(OffloadingPolicy):
    def __init__(self, model: Any = None) -> None:
        with reading("ml-based", model):
            self._models = [_Models(model["routes"][name]) for name in ROUTE_NAMES[:LOCAL]]

    def prepare(self, setup: Setup) -> None:
        self._setup = setup
        self._vehicles = setup.hardware.vehicles
        self._recent = RecentTasks()

    def decide(self, task: Task, view: View) -> Route:
        region = task.vehicle // self._vehicles
        best, best_s = -1, inf
        for route, models in enumerate(self._models):
            up_s, down_s = view.link_s(ROUTES[route])
            recent = float(self._recent.last_count(region, route))
            inputs = vec[float]([recent, task.length_mi, up_s, down_s, view.edge_utilisation])
            time_s = _affine(models.service_time, inputs)
            if time_s < best_s and models.succeeds(inputs):
                best, best_s = route, time_s
        if task.rsu == UNCOVERED:
            best = CLOUD_CELLULAR
        elif best < 0:
            best = pick(_FALLBACK_ODDS, self._setup.draw(task))
        self._recent.add(region, best, view.time_s)
        return ROUTES[best]


def _fit(runs: Any) -> Any:
    from vecbed_orchestrator.offloading.policies.ml_based.fitting import fit  # slow to import

    return fit(runs)


NAMES: Final = {
    "ml-based": BuiltIn(MlBased, "Offline models of success and delay.", ("model",), _fit)
}
