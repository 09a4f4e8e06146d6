"""`stream`: the live orchestrator that the stream paper leaves as future work.

For each route a stream classifier predicts success, from the features of that paper's Table 3.
Among the predicted successes, `sgd-app`'s regression picks the quickest. A few tasks take any
route, or one that was given up could never be seen to recover.
"""

from collections import deque
from importlib import import_module
from typing import Final, final

from librt.vecs import append, vec

from vecbed_core import units
from vecbed_core.task import ROUTES, Route, Task, route_code
from vecbed_orchestrator.listing import BuiltIn
from vecbed_orchestrator.options import quantity
from vecbed_orchestrator.policies.ml_based import RECENT_S
from vecbed_orchestrator.policies.sgd import Sgd
from vecbed_orchestrator.policy import NativePolicy, Outcome, Setup, View
from vecbed_orchestrator.streams.model import Model, Sample


@final
class Stream(NativePolicy):
    def __init__(self, learner: object = "LB+EFDT", exploration: object = "2%") -> None:
        self._learner: Final = learner
        self._exploration: Final = quantity("exploration", exploration, units.FRACTION, 0, 1)
        self._regression: Final = Sgd(True)

    def prepare(self, setup: Setup) -> None:
        create = import_module("vecbed_orchestrator.streams.learners").create
        self._setup = setup
        self._vehicles = setup.hardware.vehicles
        self._classifiers: list[Model] = [
            create(self._learner, len(ROUTES) * setup.seed + code) for code in range(len(ROUTES))
        ]
        self._regression.prepare(setup)
        self._uses_s: dict[int, list[deque[float]]] = {}

    def decide(self, task: Task, view: View) -> Route:
        region, routes = task.vehicle // self._vehicles, view.routes
        if region not in self._uses_s:
            self._uses_s[region] = [deque() for _ in ROUTES]
        uses_s = self._uses_s[region]
        samples = [_sample(task, view, route, uses_s[route_code(route)]) for route in routes]
        if self._setup.draw(task) < self._exploration:
            index = int(self._setup.draw(task, 1) * len(routes))
        else:
            chances = [self._chance(route, samples[i]) for i, route in enumerate(routes)]
            likely = tuple([route for i, route in enumerate(routes) if chances[i] > 0.5])
            best = self._regression.quickest(task, view, likely) if likely else None
            index = chances.index(max(chances)) if best is None else routes.index(best)
        uses_s[route_code(routes[index])].append(view.time_s)
        view.note = samples[index]
        return routes[index]

    def learn(self, outcome: Outcome) -> None:
        sample = outcome.view.note
        assert isinstance(sample, Sample)
        self._classifiers[route_code(outcome.route)].learn(sample, int(outcome.success))
        self._regression.learn(outcome)

    def _chance(self, route: Route, sample: Sample) -> float:
        return abs(self._classifiers[route_code(route)].chance(sample))  # untrained, it hopes


def _sample(task: Task, view: View, route: Route, uses_s: deque[float]) -> Sample:
    while uses_s and uses_s[0] <= view.time_s - RECENT_S:
        uses_s.popleft()
    up_s, down_s = view.link_s(route)
    recent = float(len(uses_s) + 1)
    values = vec[float]([task.length_mi, recent, task.input_kb, task.output_kb, up_s, down_s])
    return Sample(append(values, 100.0 * view.edge_utilisation) if route is Route.EDGE else values)


NAMES: Final = {
    "stream": BuiltIn(Stream, "Online classifiers of success.", ("learner", "exploration"))
}
