"""`sgd-arm` and `sgd-app`: the route whose online linear model predicts the least service time.

The bandit paper's Algorithms 5 and 6, with the features of its Table I. Routes take turns until
each model has a first batch. A failure is learned as the penalty time of its Table II.
"""

from functools import partial
from math import inf
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from vecbed_core.offloading.task import ROUTES, App, Route, Task, route_code
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.offloading.policy import OffloadingPolicy, Outcome, Setup, View
from vecbed_orchestrator.options import whole

# The paper used Weka's SGD and gives no settings. These are Weka's usual defaults.
_RATE: Final = 0.01
_L2: Final = 1e-4
_PASSES: Final = 500
_FEATURES: Final = 4
_PENALTIES_S: Final = {"traffic": 1.25, "danger": 2.25, "infotainment": 2.5}


def features(task: Task, view: View, route: Route) -> vec[float]:
    up_s, down_s = view.link_s(route)
    load = view.edge_utilisation if route is Route.EDGE else 0.0
    return vec[float]([task.length_mi, up_s, down_s, load])


def penalty_s(app: App) -> float:
    """For an app that is not the paper's, the time at which its QoE reaches 0."""
    return _PENALTIES_S.get(app.name, 2.0 * app.deadline_s)


@final
class LinearModel:
    """Squared loss, on inputs scaled to the range of the first batch.

    An input outside that range is taken at its edge, or the steps would overshoot and diverge.
    """

    def __init__(self, batch: int) -> None:
        self.ready = False
        self.weights: Final = vec[float]([0.0] * _FEATURES)
        self.bias = 0.0
        self._batch: Final = batch
        self._waiting: Final[list[tuple[vec[float], float]]] = []
        self._lows: Final = vec[float]([0.0] * _FEATURES)
        self._scales: Final = vec[float]([0.0] * _FEATURES)

    def predict(self, inputs: vec[float]) -> float:
        total = self.bias
        for i in range(_FEATURES):
            total += self.weights[i] * self._scaled(inputs, i)
        return total

    def learn(self, inputs: vec[float], target: float) -> None:
        if self.ready:
            self._step(inputs, target)
            return
        self._waiting.append((inputs, target))
        if len(self._waiting) < self._batch:
            return
        for i in range(_FEATURES):
            column = [row[i] for row, _ in self._waiting]
            low, high = min(column), max(column)
            self._lows[i] = low
            self._scales[i] = 1.0 / (high - low) if high - low > 1e-12 else 0.0
        for _ in range(_PASSES):
            for row, value in self._waiting:
                self._step(row, value)
        self._waiting.clear()
        self.ready = True

    def _step(self, inputs: vec[float], target: float) -> None:
        step = _RATE * (target - self.predict(inputs))
        for i in range(_FEATURES):
            self.weights[i] = self.weights[i] * (1.0 - _RATE * _L2) + step * self._scaled(inputs, i)
        self.bias += step

    def _scaled(self, inputs: vec[float], i: i64) -> float:
        return min(1.0, max(0.0, (inputs[i] - self._lows[i]) * self._scales[i]))


@final
class Sgd(OffloadingPolicy):
    def __init__(self, per_app: bool, batch: object = 100) -> None:
        self._per_app: Final = per_app
        self._batch: Final = whole("batch", batch, 1, 10_000)

    def prepare(self, setup: Setup) -> None:
        self.models = [[LinearModel(self._batch) for _ in ROUTES] for _ in setup.apps]
        self._turns = [0] * len(setup.apps)

    def decide(self, task: Task, view: View) -> Route:
        return self.quickest(task, view, view.routes)

    def quickest(self, task: Task, view: View, routes: tuple[Route, ...]) -> Route:
        learner = task.profile.index if self._per_app else 0
        best, best_s = routes[0], inf
        for route in routes:
            model = self.models[learner][route_code(route)]
            if not model.ready:
                self._turns[learner] += 1
                return routes[(self._turns[learner] - 1) % len(routes)]
            time_s = model.predict(features(task, view, route))
            if time_s < best_s:
                best, best_s = route, time_s
        return best

    def learn(self, outcome: Outcome) -> None:
        task = outcome.task
        model = self.models[task.profile.index if self._per_app else 0][route_code(outcome.route)]
        time_s = outcome.service_time_s if outcome.success else penalty_s(task.profile)
        model.learn(features(task, outcome.view, outcome.route), time_s)


NAMES: Final = {
    "sgd-arm": BuiltIn(partial(Sgd, False), "A delay model for each route.", ("batch",)),
    "sgd-app": BuiltIn(partial(Sgd, True), "One for each route and app.", ("batch",)),
}
