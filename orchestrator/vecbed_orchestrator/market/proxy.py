"""Stands in for a user's pricing server: from our objects to its messages, and back."""

from typing import Any

from vecbed_core.market.terms import Arrival, Offer
from vecbed_orchestrator.market.guard import offer_of
from vecbed_orchestrator.market.policy import MarketSetup, MarketView, Reply
from vecbed_orchestrator.market.user_policy import PricingPolicy
from vecbed_orchestrator.runners.remote.calls import OutcomeCall, Service
from vecbed_orchestrator.runners.remote.encoder import Encoder
from vecbed_orchestrator.runners.remote.proxy import Asked, Proxy
from vecbed_proto import policy_pb2 as pb

_REQUEST, _REPLY, _RELEASED, _BATCH = (
    Encoder(x.DESCRIPTOR) for x in (pb.MarketRequest, pb.Reply, pb.Released, pb.MarketBatch)
)


class RemotePricing(Proxy, PricingPolicy):
    SERVICE = Service(
        "Pricing",
        "Offer",
        pb.Quote,
        _REQUEST,
        _BATCH,
        pb.Quotes,
        {"Learn": "replies", "Release": "releases"},
    )

    def prepare(self, setup: MarketSetup) -> None:
        self.open(pb.MarketSetup, setup)

    def offer(self, arrival: Arrival, view: MarketView) -> Offer | None:
        who, [answer] = self.ask([(arrival, view)])
        return offer_of(who, answer)

    def learn(self, reply: Reply) -> None:
        self._tell(reply, None)

    def release(self, reply: Reply, held_s: float) -> None:
        self._tell(reply, held_s)

    def request(self, subject: Arrival, view: MarketView) -> Asked:
        request = _REQUEST.encode(None, {"arrival": subject, "view": view})
        return Asked(request, subject.rsu // len(self.topology.rsus))

    def converted(self, message: Any, who: str) -> Offer | None:
        terms = message.terms
        offer = Offer(terms.compute_gips, terms.bandwidth_mhz, terms.price)
        return offer if message.HasField("terms") else None

    def _tell(self, reply: Reply, held_s: float | None) -> None:
        if not self.pool.wants_outcomes():
            return
        asked = reply.view.note or self.request(reply.arrival, reply.view)  # if it was blocked
        assert isinstance(asked, Asked)
        note = pb.Quote.FromString(asked.answer).note
        given = {"request": asked.request, "terms": reply.offer, "note": note}
        method, message = "Learn", _REPLY.encode(reply, given)
        if held_s is not None:
            method, message = (
                "Release",
                _RELEASED.encode(None, {"reply": message, "held_s": held_s}),
            )
        self.pool.tell(OutcomeCall(method, asked.region, message), asked.replica)
