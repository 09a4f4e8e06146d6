"""Stands in for a user's pricing server: from our objects to its messages, and back."""

from typing import Any

from vecbed_core.market.terms import Arrival, Offer
from vecbed_orchestrator.market.guard import offer_of
from vecbed_orchestrator.market.policy import MarketSetup, MarketView, Reply
from vecbed_orchestrator.market.user_policy import PricingPolicy
from vecbed_orchestrator.runners.remote.client import BlockingClient
from vecbed_orchestrator.runners.remote.proxy import Proxy, fields_of
from vecbed_orchestrator.runners.remote.server import Server, Service
from vecbed_proto import policy_pb2

pb: Any = policy_pb2  # its stubs do not know that a mapping can stand for a message
_SERVICE = Service(
    "Pricing",
    "Offer",
    pb.Quote,
    pb.MarketBatch,
    pb.Quotes,
    {"Learn": "replies", "Release": "releases"},
)


class RemotePricing(Proxy, PricingPolicy):
    def __init__(self, url: str, watchdog_s: float) -> None:
        self.server = Server(url, _SERVICE, watchdog_s)

    def prepare(self, setup: MarketSetup) -> None:
        message = pb.MarketSetup(
            apps=[fields_of(pb.MarketApp, app) for app in setup.apps],
            cells=setup.cells,
            compute_gips=setup.compute_gips,
            bandwidth_mhz=setup.bandwidth_mhz,
            least=fields_of(pb.Terms, setup.least),
            most=fields_of(pb.Terms, setup.most),
            seed=setup.seed,
        )
        self.client = BlockingClient(self.server, message)

    def offer(self, arrival: Arrival, view: MarketView) -> Offer | None:
        return offer_of(self.server.who, self._ask(arrival, view))

    def learn(self, reply: Reply) -> None:
        if "Learn" in self.server.wanted:
            self.server.feedback.append(("Learn", self._reply(reply)))

    def release(self, reply: Reply, held_s: float) -> None:
        if "Release" in self.server.wanted:
            released = pb.Released(reply=self._reply(reply), held_s=held_s)
            self.server.feedback.append(("Release", released))

    def request(self, subject: Arrival, view: MarketView) -> Any:
        arrival, seen = fields_of(pb.Arrival, subject), fields_of(pb.MarketView, view)
        view.note = pb.MarketRequest(arrival=arrival, view=seen)
        return view.note

    def answer(self, message: Any, view: MarketView) -> Offer | None:
        self._keep(message, view)
        return Offer(**fields_of(pb.Terms, message.terms)) if message.HasField("terms") else None

    def _reply(self, reply: Reply) -> Any:
        if reply.view.note is None:  # blocked, so never asked
            reply.view.note = self.request(reply.arrival, reply.view), b""
        note: Any = reply.view.note
        return pb.Reply(
            request=note[0],
            terms=reply.offer and fields_of(pb.Terms, reply.offer),
            note=pb.Quote.FromString(note[1]).note,
            accepted=reply.accepted,
            cause=reply.cause,
            revenue=reply.revenue,
        )
