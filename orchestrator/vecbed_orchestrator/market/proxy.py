"""Stands in for a user's pricing server: from our objects to its messages, and back."""

from typing import Any

from vecbed_core.market.terms import Arrival, Offer
from vecbed_orchestrator.market.guard import offer_of
from vecbed_orchestrator.market.policy import MarketSetup, MarketView, Reply
from vecbed_orchestrator.market.user_policy import PricingPolicy
from vecbed_orchestrator.runners.remote.calls import OutcomeCall, Service
from vecbed_orchestrator.runners.remote.proxy import Asked, Proxy, fields_of
from vecbed_proto import policy_pb2

pb: Any = policy_pb2  # its stubs do not know that a mapping can stand for a message


class RemotePricing(Proxy, PricingPolicy):
    SERVICE = Service(
        "Pricing",
        "Offer",
        pb.Quote,
        pb.MarketBatch,
        pb.Quotes,
        {"Learn": "replies", "Release": "releases"},
    )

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
        self.open(message, setup.topology)

    def offer(self, arrival: Arrival, view: MarketView) -> Offer | None:
        who, [answer] = self.ask([(arrival, view)])
        return offer_of(who, answer)

    def learn(self, reply: Reply) -> None:
        self._tell(reply, None)

    def release(self, reply: Reply, held_s: float) -> None:
        self._tell(reply, held_s)

    def request(self, subject: Arrival, view: MarketView) -> Asked:
        arrival, seen = fields_of(pb.Arrival, subject), fields_of(pb.MarketView, view)
        region = subject.rsu // len(self.topology.rsus)
        return Asked(pb.MarketRequest(arrival=arrival, view=seen), region)

    def converted(self, message: Any, who: str) -> Offer | None:
        return Offer(**fields_of(pb.Terms, message.terms)) if message.HasField("terms") else None

    def _tell(self, reply: Reply, held_s: float | None) -> None:
        if not self.pool.wants_outcomes():
            return
        asked = reply.view.note or self.request(reply.arrival, reply.view)  # if it was blocked
        assert isinstance(asked, Asked)
        method, message = (
            "Learn",
            pb.Reply(
                request=asked.request,
                terms=reply.offer and fields_of(pb.Terms, reply.offer),
                note=pb.Quote.FromString(asked.answer).note,
                accepted=reply.accepted,
                cause=reply.cause,
                revenue=reply.revenue,
            ),
        )
        if held_s is not None:
            method, message = "Release", pb.Released(reply=message, held_s=held_s)
        self.pool.tell(OutcomeCall(method, asked.region, message), asked.replica)
