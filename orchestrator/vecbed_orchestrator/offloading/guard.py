"""The checks around a user's offloading policy: a class, a server or an agent."""

from numbers import Integral
from typing import Any, Final, final

from vecbed_core.errors import PolicyError
from vecbed_core.offloading.task import Route, Task
from vecbed_orchestrator.guard import GuardedCalls
from vecbed_orchestrator.offloading.policy import OffloadingPolicy, Outcome, Placement, Setup, View
from vecbed_orchestrator.offloading.user_policy import Policy


@final
class GuardedOffloading(OffloadingPolicy):
    def __init__(self, inner: Any) -> None:
        self._calls: Final = GuardedCalls(inner)
        self._who: Final = f"{self._calls.name}.decide"
        self._learns: Final[bool] = type(inner).learn is not Policy.learn

    def prepare(self, setup: Setup) -> None:
        self._calls.call("prepare", setup)

    def decide(self, task: Task, view: View) -> Route:
        return route_of(self._who, self._calls.call("decide", task, view), view)

    def learn(self, outcome: Outcome) -> None:
        if self._learns:
            self._calls.call("learn", outcome)

    def finish(self) -> None:
        self._calls.finish()


def route_of(who: str, answer: object, view: View) -> Route:
    """`who` gave the answer. A placement is left in `view.placement`."""
    if isinstance(answer, Route):
        return answer
    if not (isinstance(answer, Placement) and isinstance(answer.route, Route)):
        valid = ", ".join([f"Route.{route.name}" for route in view.routes])
        raise PolicyError(f"{who} returned {repr(answer)[:80]}, not one of {valid}.")
    route: Route = answer.route
    rsus = {each.rsu: each.vms for each in view.candidates} if route is Route.EDGE else {}
    if not _is_one_of(answer.rsu, list(rsus)):
        valid = f"The view's candidates are {list(rsus)}." if rsus else "Only the edge has RSUs."
        raise PolicyError(f"{who} named the RSU {repr(answer.rsu)[:20]}. {valid}")
    vms = view.cloud_vms if route in (Route.CLOUD_RSU, Route.CLOUD_CELLULAR) else 0
    if rsus:
        vms = view.candidates[0].vms if answer.rsu is None else rsus[int(answer.rsu)]
    if not _is_one_of(answer.vm, range(vms)):
        valid = f"They are numbered from 0 to {vms - 1}." if vms else "A vehicle has none."
        raise PolicyError(f"{who} named the VM {repr(answer.vm)[:20]}. {valid}")
    view.placement = answer
    return route


def _is_one_of(number: object, valid: list[int] | range) -> bool:
    return number is None or (isinstance(number, Integral) and int(number) in valid)
