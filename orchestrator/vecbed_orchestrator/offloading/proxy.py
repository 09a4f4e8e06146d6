"""Stands in for a user's offloading server: from our objects to its messages, and back."""

from typing import Any

from vecbed_core.errors import PolicyError
from vecbed_core.offloading.task import ROUTES, Route, Task
from vecbed_orchestrator.offloading.guard import route_of
from vecbed_orchestrator.offloading.policy import Outcome, Placement, Setup, View
from vecbed_orchestrator.offloading.user_policy import Policy
from vecbed_orchestrator.runners.remote.calls import OutcomeCall, Service
from vecbed_orchestrator.runners.remote.encoder import Encoder
from vecbed_orchestrator.runners.remote.proxy import Asked, Proxy
from vecbed_proto import policy_pb2 as pb

_WIRE_ROUTES = {route + 1: route for route in ROUTES}
_REQUEST, _OUTCOME, _BATCH = (Encoder(x.DESCRIPTOR) for x in (pb.Request, pb.Outcome, pb.Batch))


class RemoteOffloading(Proxy, Policy):
    SERVICE = Service(
        "Offloading", "Decide", pb.Decision, _REQUEST, _BATCH, pb.Decisions, {"Learn": "outcomes"}
    )

    def prepare(self, setup: Setup) -> None:
        self._routes = setup.routes
        self.open(pb.Setup, setup)

    def decide(self, task: Task, view: View) -> Route | Placement:
        who, [answer] = self.ask([(task, view)])
        route = route_of(who, answer, view)
        return view.placement or route

    def learn(self, outcome: Outcome) -> None:
        if self.pool.wants_outcomes():
            asked = outcome.view.note
            assert isinstance(asked, Asked)
            message = _OUTCOME.encode(outcome, {"request": asked.request, "decision": asked.answer})
            self.pool.tell(OutcomeCall("Learn", asked.region, message), asked.replica)

    def request(self, subject: Task, view: View) -> Asked:
        request = _REQUEST.encode(None, {"task": subject, "view": view})
        return Asked(request, subject.vehicle // self.topology.vehicles)

    def converted(self, message: Any, who: str) -> Route | Placement:
        route = _WIRE_ROUTES.get(message.route)
        if route is None:
            valid = ", ".join(f"ROUTE_{route.name} ({route + 1})" for route in self._routes)
            raise PolicyError(f"{who} chose the route {message.route}, not {valid}.")
        rsu = message.rsu if message.HasField("rsu") else None
        vm = message.vm if message.HasField("vm") else None
        return route if rsu is None and vm is None else Placement(route, rsu, vm)
