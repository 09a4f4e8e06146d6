"""Stands in for a user's offloading server: from our objects to its messages, and back."""

from typing import Any

from vecbed_core.errors import PolicyError
from vecbed_core.offloading.task import ROUTES, Route, Task
from vecbed_orchestrator.offloading.guard import route_of
from vecbed_orchestrator.offloading.policy import Outcome, Placement, Setup, View
from vecbed_orchestrator.offloading.user_policy import Policy
from vecbed_orchestrator.runners.remote.client import BlockingClient
from vecbed_orchestrator.runners.remote.proxy import Proxy, fields_of
from vecbed_orchestrator.runners.remote.server import Server, Service
from vecbed_proto import policy_pb2

pb: Any = policy_pb2  # its stubs do not know that a mapping can stand for a message
_WIRE_ROUTES = {route + 1: route for route in ROUTES}
_TASK_FIELDS, _VIEW_FIELDS = (
    [field.name for field in message.DESCRIPTOR.fields if not field.is_repeated]
    for message in (pb.Task, pb.View)
)
_SERVICE = Service(
    "Offloading", "Decide", pb.Decision, pb.Batch, pb.Decisions, {"Learn": "outcomes"}
)


class RemoteOffloading(Proxy, Policy):
    def __init__(self, url: str, watchdog_s: float) -> None:
        self.server = Server(url, _SERVICE, watchdog_s)

    def prepare(self, setup: Setup) -> None:
        self._routes = [route + 1 for route in setup.routes]
        message = pb.Setup(
            apps=[fields_of(pb.App, app) for app in setup.apps],
            routes=self._routes,
            seed=setup.seed,
            hardware=setup.hardware._asdict(),
            warmup_s=setup.warmup_s,
        )
        self.client = BlockingClient(self.server, message)

    def decide(self, task: Task, view: View) -> Route | Placement:
        route = route_of(self.server.who, self._ask(task, view), view)
        return view.placement or route

    def learn(self, outcome: Outcome) -> None:
        if self.server.wanted:
            note: Any = outcome.view.note
            message = pb.Outcome(
                request=note[0],
                success=outcome.success,
                cause=outcome.cause,
                service_time_s=outcome.service_time_s,
                qoe_pct=outcome.qoe_pct,
            )
            message.decision.MergeFromString(note[1])
            self.server.feedback.append(("Learn", message))

    def request(self, subject: Task, view: View) -> Any:
        request = view.note = pb.Request()
        task, seen = request.task, request.view
        for name in _TASK_FIELDS:
            setattr(task, name, getattr(subject, name))
        seen.routes.extend(self._routes[-len(view.routes) :])
        for name in _VIEW_FIELDS:
            setattr(seen, name, getattr(view, name))
        add = seen.candidates.add
        for rsu, utilisation, vms in view.candidates:
            add(rsu=rsu, utilisation=utilisation, vms=vms)
        return request

    def answer(self, message: Any, view: View) -> Route | Placement:
        route = _WIRE_ROUTES.get(message.route)
        if route is None:
            valid = ", ".join(f"{pb.Route.Name(number)} ({number})" for number in self._routes)
            raise PolicyError(f"{self.server.who} chose the route {message.route}, not {valid}.")
        self._keep(message, view)
        rsu = message.rsu if message.HasField("rsu") else None
        vm = message.vm if message.HasField("vm") else None
        return route if rsu is None and vm is None else Placement(route, rsu, vm)
