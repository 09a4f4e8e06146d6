"""Stands in for a user's offloading server: from our objects to its messages, and back."""

from typing import Any

from vecbed_core.errors import PolicyError
from vecbed_core.offloading.task import ROUTES, Route, Task
from vecbed_orchestrator.offloading.guard import route_of
from vecbed_orchestrator.offloading.policy import Outcome, Placement, Setup, View
from vecbed_orchestrator.offloading.user_policy import Policy
from vecbed_orchestrator.runners.remote.calls import OutcomeCall, Service
from vecbed_orchestrator.runners.remote.proxy import Asked, Proxy, fields_of
from vecbed_proto import policy_pb2

pb: Any = policy_pb2  # its stubs do not know that a mapping can stand for a message
_WIRE_ROUTES = {route + 1: route for route in ROUTES}
_TASK_FIELDS, _VIEW_FIELDS = (
    [field.name for field in message.DESCRIPTOR.fields if not field.is_repeated]
    for message in (pb.Task, pb.View)
)


class RemoteOffloading(Proxy, Policy):
    SERVICE = Service(
        "Offloading", "Decide", pb.Decision, pb.Batch, pb.Decisions, {"Learn": "outcomes"}
    )

    def prepare(self, setup: Setup) -> None:
        self._routes = [route + 1 for route in setup.routes]
        message = pb.Setup(
            apps=[fields_of(pb.App, app) for app in setup.apps],
            routes=self._routes,
            seed=setup.seed,
            hardware=setup.hardware._asdict(),
            warmup_s=setup.warmup_s,
        )
        self.open(message, setup.topology)

    def decide(self, task: Task, view: View) -> Route | Placement:
        who, [answer] = self.ask([(task, view)])
        route = route_of(who, answer, view)
        return view.placement or route

    def learn(self, outcome: Outcome) -> None:
        if self.pool.wants_outcomes():
            asked = outcome.view.note
            assert isinstance(asked, Asked)
            message = pb.Outcome(
                request=asked.request,
                success=outcome.success,
                cause=outcome.cause,
                service_time_s=outcome.service_time_s,
                qoe_pct=outcome.qoe_pct,
            )
            message.decision.MergeFromString(asked.answer)
            self.pool.tell(OutcomeCall("Learn", asked.region, message), asked.replica)

    def request(self, subject: Task, view: View) -> Asked:
        request = pb.Request()
        task, seen = request.task, request.view
        for name in _TASK_FIELDS:
            setattr(task, name, getattr(subject, name))
        seen.routes.extend(self._routes[-len(view.routes) :])
        for name in _VIEW_FIELDS:
            setattr(seen, name, getattr(view, name))
        add = seen.candidates.add
        for rsu, utilisation, vms in view.candidates:
            add(rsu=rsu, utilisation=utilisation, vms=vms)
        if view.rsus_down:
            seen.rsus_down.extend(view.rsus_down)
        return Asked(request, subject.vehicle // self.topology.vehicles)

    def converted(self, message: Any, who: str) -> Route | Placement:
        route = _WIRE_ROUTES.get(message.route)
        if route is None:
            valid = ", ".join(f"{pb.Route.Name(number)} ({number})" for number in self._routes)
            raise PolicyError(f"{who} chose the route {message.route}, not {valid}.")
        rsu = message.rsu if message.HasField("rsu") else None
        vm = message.vm if message.HasField("vm") else None
        return route if rsu is None and vm is None else Placement(route, rsu, vm)
