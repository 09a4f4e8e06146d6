"""`least-delay`: the links' quoted delays, plus the run time on what the servers have left."""

from math import inf
from typing import Final, final

from vecbed_core.offloading.task import Route, Task
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.offloading.policy import OffloadingPolicy, Setup, View


@final
class LeastDelay(OffloadingPolicy):
    def prepare(self, setup: Setup) -> None:
        self._edge_mips = setup.hardware.edge_mips
        self._cloud_mips = setup.hardware.cloud_mips
        self._onboard_mips = setup.hardware.onboard_mips
        self._pooled = setup.hardware.edge_pooled

    def decide(self, task: Task, view: View) -> Route:
        edge_load = view.edge_utilisation if self._pooled else view.rsu_utilisation
        best, best_s = view.routes[0], inf
        for route in view.routes:
            if route is Route.EDGE:
                mips = self._edge_mips * (1.0 - edge_load)
            elif route is Route.LOCAL:
                mips = self._onboard_mips
            else:
                mips = self._cloud_mips * (1.0 - view.cloud_utilisation)
            time_s = view.network_s(route) + task.length_mi / mips if mips > 0.0 else inf
            if time_s < best_s:
                best, best_s = route, time_s
        return best


NAMES: Final = {"least-delay": BuiltIn(LeastDelay, "The route that looks quickest now.")}
