"""`fixed`: each app has its own probability for each route, whatever the load.

The defaults are Table 2 of Al-Tarawneh, "Data Stream Classification Algorithms for Workload
Orchestration in Vehicular Edge Computing: A Comparative Evaluation". An app that is in neither
that table nor `probabilities` is split evenly over the open routes.
"""

from typing import Final, final

from vecbed_core.engine.draws import pick
from vecbed_core.errors import InputError, choices
from vecbed_core.offloading.task import CLOUD_CELLULAR, ROUTE_NAMES, ROUTES, Route, Task, route_code
from vecbed_core.physical.road import UNCOVERED
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.offloading.policy import OffloadingPolicy, Setup, View

_TABLE_2: Final = {
    "traffic": [0.60, 0.23, 0.17],
    "danger": [0.30, 0.53, 0.17],
    "infotainment": [0.23, 0.60, 0.17],
}


@final
class Fixed(OffloadingPolicy):
    """`probabilities` maps an app to its routes: `{"traffic": {"edge": 0.8, "cloud_rsu": 0.2}}`."""

    def __init__(self, probabilities: object = None) -> None:
        self._given: Final = probabilities

    def prepare(self, setup: Setup) -> None:
        given = {} if self._given is None else self._given
        names = [app.name for app in setup.apps]
        if not isinstance(given, dict):
            raise InputError(f"probabilities: expected apps under it. {choices('', names)}")
        for name in given:
            if name not in names:
                raise InputError(f"probabilities.{name}: unknown app. {choices(name, names)}")
        even = [1.0 if route in setup.routes else 0.0 for route in ROUTES]
        self._setup = setup
        self._weights = [
            _read(name, given[name], setup) if name in given else _TABLE_2.get(name, even)
            for name in names
        ]

    def decide(self, task: Task, view: View) -> Route:
        weights, draw = self._weights[task.profile.index], self._setup.draw(task)
        if task.rsu != UNCOVERED:
            return ROUTES[pick(weights, draw)]
        return view.routes[pick(weights[CLOUD_CELLULAR:], draw)]  # cellular, if none has a share


def _read(app: str, row: object, setup: Setup) -> list[float]:
    key = f"probabilities.{app}"
    routes = [ROUTE_NAMES[route_code(route)] for route in setup.routes]
    if not isinstance(row, dict):
        raise InputError(f"{key}: expected routes under it. {choices('', routes)}")
    weights = [0.0] * len(ROUTES)
    for route, value in row.items():
        if route not in routes:
            raise InputError(f"{key}.{route}: not an open route. {choices(route, routes)}")
        if not isinstance(value, int | float) or not 0 <= value <= 1:
            raise InputError(f"{key}.{route}: must be a number from 0 to 1, got {value!r}.")
        weights[ROUTE_NAMES.index(route)] = float(value)
    if abs(sum(weights) - 1.0) > 0.0101:
        raise InputError(f"{key}: the probabilities add up to {sum(weights):g}, not 1.")
    return weights


NAMES: Final = {
    "fixed": BuiltIn(Fixed, "Fixed route probabilities for each app.", ("probabilities",))
}
