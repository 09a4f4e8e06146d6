"""Policies that stand in for a user's server: from our objects to its messages, and back."""

from typing import Any

from vecbed_core.errors import PolicyError
from vecbed_core.market.terms import Arrival, Offer
from vecbed_core.task import ROUTES, Route, Task
from vecbed_orchestrator.answers import offer_of, route_of
from vecbed_orchestrator.market.policy import MarketSetup, MarketView, Reply
from vecbed_orchestrator.policy import Outcome, Placement, Setup, View
from vecbed_orchestrator.remote.line import Line
from vecbed_orchestrator.remote.server import OFFLOADING, PRICING, Server
from vecbed_orchestrator.user_policy import Policy, PricingPolicy
from vecbed_proto import policy_pb2

pb: Any = policy_pb2  # its stubs do not know that a mapping can stand for a message
_NOTE_BYTES = 4096
_WIRE_ROUTES = {route + 1: route for route in ROUTES}


class Proxy:
    """A view's `note` holds the request made of it, and then the answer too."""

    server: Server
    line: Line

    def request(self, subject: Any, view: Any) -> Any:
        raise NotImplementedError

    def answer(self, message: Any, view: Any) -> object:
        """In the form that a policy's own method would return it."""
        raise NotImplementedError

    def finish(self) -> None:
        self.line.finish()

    def _ask(self, subject: Any, view: Any) -> object:
        return self.answer(self.line.ask(subject.id, self.request(subject, view)), view)

    def _keep(self, message: Any, view: Any) -> None:
        if (size := len(message.note)) > _NOTE_BYTES:
            limit = f"the limit is {_NOTE_BYTES:,}"
            raise PolicyError(f"{self.server.who} sent a note of {size:,} bytes; {limit}.")
        # A copy, without unknown fields, lets go of the whole batch that the answer came in.
        message.DiscardUnknownFields()
        view.note = view.note, message.SerializeToString()


class RemoteOffloading(Proxy, Policy):
    def __init__(self, url: str, watchdog_s: float) -> None:
        self.server = Server(url, OFFLOADING, watchdog_s)

    def prepare(self, setup: Setup) -> None:
        self._routes = [route + 1 for route in setup.routes]
        message = pb.Setup(
            apps=[_fields(pb.App, app) for app in setup.apps],
            routes=self._routes,
            seed=setup.seed,
            hardware=setup.hardware._asdict(),
            warmup_s=setup.warmup_s,
        )
        self.line = Line(self.server, message)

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
            self.server.news.append(("Learn", message))

    def request(self, subject: Task, view: View) -> Any:
        request = view.note = pb.Request()
        task, seen = request.task, request.view
        task.id = subject.id
        task.app = subject.app
        task.vehicle = subject.vehicle
        task.rsu = subject.rsu
        task.created_s = subject.created_s
        task.input_kb = subject.input_kb
        task.output_kb = subject.output_kb
        task.length_mi = subject.length_mi
        task.deadline_s = subject.deadline_s
        seen.time_s = view.time_s
        seen.routes.extend(self._routes[-len(view.routes) :])
        seen.rsu_utilisation = view.rsu_utilisation
        seen.edge_utilisation = view.edge_utilisation
        seen.cloud_utilisation = view.cloud_utilisation
        seen.wlan_up_s = view.wlan_up_s
        seen.wlan_down_s = view.wlan_down_s
        seen.wan_up_s = view.wan_up_s
        seen.wan_down_s = view.wan_down_s
        seen.cellular_up_s = view.cellular_up_s
        seen.cellular_down_s = view.cellular_down_s
        seen.cloud_vms = view.cloud_vms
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


class RemotePricing(Proxy, PricingPolicy):
    def __init__(self, url: str, watchdog_s: float) -> None:
        self.server = Server(url, PRICING, watchdog_s)

    def prepare(self, setup: MarketSetup) -> None:
        message = pb.MarketSetup(
            apps=[_fields(pb.MarketApp, app) for app in setup.apps],
            cells=setup.cells,
            compute_gips=setup.compute_gips,
            bandwidth_mhz=setup.bandwidth_mhz,
            least=_fields(pb.Terms, setup.least),
            most=_fields(pb.Terms, setup.most),
            seed=setup.seed,
        )
        self.line = Line(self.server, message)

    def offer(self, arrival: Arrival, view: MarketView) -> Offer | None:
        return offer_of(self.server.who, self._ask(arrival, view))

    def learn(self, reply: Reply) -> None:
        if "Learn" in self.server.wanted:
            self.server.news.append(("Learn", self._reply(reply)))

    def release(self, reply: Reply, held_s: float) -> None:
        if "Release" in self.server.wanted:
            released = pb.Released(reply=self._reply(reply), held_s=held_s)
            self.server.news.append(("Release", released))

    def request(self, subject: Arrival, view: MarketView) -> Any:
        arrival, seen = _fields(pb.Arrival, subject), _fields(pb.MarketView, view)
        view.note = pb.MarketRequest(arrival=arrival, view=seen)
        return view.note

    def answer(self, message: Any, view: MarketView) -> Offer | None:
        self._keep(message, view)
        return Offer(**_fields(pb.Terms, message.terms)) if message.HasField("terms") else None

    def _reply(self, reply: Reply) -> Any:
        if reply.view.note is None:  # blocked, so never asked
            reply.view.note = self.request(reply.arrival, reply.view), b""
        note: Any = reply.view.note
        return pb.Reply(
            request=note[0],
            terms=reply.offer and _fields(pb.Terms, reply.offer),
            note=pb.Quote.FromString(note[1]).note,
            accepted=reply.accepted,
            cause=reply.cause,
            revenue=reply.revenue,
        )


def _fields(kind: Any, source: object) -> dict[str, Any]:
    """The attributes of `source` that this kind of message has fields for."""
    return {name: getattr(source, name) for name in kind.DESCRIPTOR.fields_by_name}
