"""`stream`: the live orchestrator that the stream paper leaves as future work.

For each route a stream classifier predicts success, from the features of that paper's Table 3.
Among the predicted successes, `sgd-app`'s regression picks the quickest. A few tasks take any
route, or one that was given up could never be seen to recover.
"""

from importlib import import_module
from typing import Final, final

from librt.vecs import append, vec

from vecbed_core.config import units
from vecbed_core.offloading.task import ROUTES, Route, Task, route_code
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.learners.model import Model, Sample
from vecbed_orchestrator.offloading.policies.sgd import Sgd
from vecbed_orchestrator.offloading.policy import OffloadingPolicy, Outcome, Setup, View
from vecbed_orchestrator.offloading.recent_tasks import RecentTasks
from vecbed_orchestrator.options import quantity


@final
class Stream(OffloadingPolicy):
    def __init__(self, learner: object = "LB+EFDT", exploration: object = "2%") -> None:
        self._learner: Final = learner
        self._exploration: Final = quantity("exploration", exploration, units.FRACTION, 0, 1)
        self._regression: Final = Sgd(True)

    def prepare(self, setup: Setup) -> None:
        create = import_module("vecbed_orchestrator.learners.configurations").create
        self._setup = setup
        self._vehicles = setup.hardware.vehicles
        self._classifiers: list[Model] = [
            create(self._learner, len(ROUTES) * setup.seed + code) for code in range(len(ROUTES))
        ]
        self._regression.prepare(setup)
        self._recent = RecentTasks()

    def decide(self, task: Task, view: View) -> Route:
        region, routes = task.vehicle // self._vehicles, view.routes
        samples = [
            _sample(task, view, route, self._recent.count(region, route_code(route), view.time_s))
            for route in routes
        ]
        if self._setup.draw(task) < self._exploration:
            index = int(self._setup.draw(task, 1) * len(routes))
        else:
            chances = [self._chance(route, samples[i]) for i, route in enumerate(routes)]
            likely = tuple([route for i, route in enumerate(routes) if chances[i] > 0.5])
            best = self._regression.quickest(task, view, likely) if likely else None
            index = chances.index(max(chances)) if best is None else routes.index(best)
        self._recent.add(region, route_code(routes[index]), view.time_s)
        view.note = samples[index]
        return routes[index]

    def learn(self, outcome: Outcome) -> None:
        sample = outcome.view.note
        assert isinstance(sample, Sample)
        self._classifiers[route_code(outcome.route)].learn(sample, int(outcome.success))
        self._regression.learn(outcome)

    def _chance(self, route: Route, sample: Sample) -> float:
        """An untrained classifier predicts success, so that its route is tried."""
        return abs(self._classifiers[route_code(route)].chance(sample))


def _sample(task: Task, view: View, route: Route, others: int) -> Sample:
    up_s, down_s = view.link_s(route)
    recent = float(others + 1)
    values = vec[float]([task.length_mi, recent, task.input_kb, task.output_kb, up_s, down_s])
    return Sample(append(values, 100.0 * view.edge_utilisation) if route is Route.EDGE else values)


NAMES: Final = {
    "stream": BuiltIn(Stream, "Online classifiers of success.", ("learner", "exploration"))
}
