"""`mab`: the bandit of EdgeCloudSim's vehicular sample, as it behaves there.

Two quirks are kept, because the papers compare against them. An arm's cost is not a mean: each
outcome adds to it, with a weight of 1/count. And cloud run time starts as a whole number of
seconds, which is 0. So it sorts tasks by length more than it learns.
"""

from math import floor, inf, log, sqrt
from typing import Final, final

from librt.vecs import vec

from vecbed_core.offloading.task import LOCAL, ROUTES, Route, Task, route_code
from vecbed_core.physical.road import UNCOVERED
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.offloading.policy import OffloadingPolicy, Outcome, Setup, View

_PENALTIES_S: Final = [1.25, 2.0, 2.75]  # for the first three apps; others get twice the deadline


@final
class Mab(OffloadingPolicy):
    def prepare(self, setup: Setup) -> None:
        lengths = [app.length_mi for app in setup.apps]
        self._hardware = setup.hardware
        self._shortest_mi = min(lengths)
        self._range_mi = max(1.0, max(lengths) - min(lengths))
        self.costs = vec[float]([0.0] * LOCAL)
        self._counts = vec[float]([1.0] * LOCAL)
        self._rounds = 1.0
        self._begun = False

    def decide(self, task: Task, view: View) -> Route:
        if task.rsu == UNCOVERED:
            return Route.CLOUD_CELLULAR
        if not self._begun:
            self._begin(task, view)
        size = min(1.0, max(0.0, (task.length_mi - self._shortest_mi) / self._range_mi))
        spread = (1.0 - size) * log(self._rounds)
        best, best_bound = 0, inf
        for arm in range(LOCAL):
            bound = self.costs[arm] - sqrt(spread / self._counts[arm])
            if bound < best_bound:
                best, best_bound = arm, bound
        return ROUTES[best]

    def learn(self, outcome: Outcome) -> None:
        task, arm = outcome.task, route_code(outcome.route)
        app = task.profile
        time_s = outcome.service_time_s
        if not outcome.success:
            time_s = _PENALTIES_S[app.index] if app.index < 3 else 2.0 * app.deadline_s
        self.costs[arm] += time_s / max(1.0, task.length_mi) / self._counts[arm]
        self._counts[arm] += 1.0
        self._rounds += 1.0

    def _begin(self, task: Task, view: View) -> None:
        self._begun = True
        edge_s = task.length_mi / self._hardware.edge_mips
        cloud_s = float(floor(task.length_mi / self._hardware.cloud_mips))
        for arm in range(LOCAL):
            up_s, down_s = view.link_s(ROUTES[arm])
            time_s = up_s + down_s + (cloud_s if arm else edge_s)
            self.costs[arm] = time_s / max(1.0, task.length_mi)


NAMES: Final = {"mab": BuiltIn(Mab, "EdgeCloudSim's bandit, which sorts tasks by length.")}
