"""The checks around a user's pricing policy: a class, a server or an agent."""

from typing import Any, Final, final

from vecbed_core.errors import PolicyError
from vecbed_core.market.terms import Arrival, Offer
from vecbed_orchestrator.guard import GuardedCalls
from vecbed_orchestrator.market.policy import MarketPolicy, MarketSetup, MarketView, Reply


@final
class GuardedPricing(MarketPolicy):
    def __init__(self, inner: Any) -> None:
        self._calls: Final = GuardedCalls(inner)
        self._who: Final = f"{self._calls.name}.offer"

    def prepare(self, setup: MarketSetup) -> None:
        self._calls.call("prepare", setup)

    def offer(self, arrival: Arrival, view: MarketView) -> Offer | None:
        return offer_of(self._who, self._calls.call("offer", arrival, view))

    def learn(self, reply: Reply) -> None:
        self._calls.call("learn", reply)

    def release(self, reply: Reply, held_s: float) -> None:
        self._calls.call("release", reply, held_s)

    def finish(self) -> None:
        self._calls.finish()


def offer_of(who: str, answer: object) -> Offer | None:
    if answer is None:
        return None
    if isinstance(answer, Offer) and (
        answer.compute_gips >= 0.0 and answer.bandwidth_mhz >= 0.0 and answer.price >= 0.0
    ):
        return answer
    raise PolicyError(
        f"{who} returned {repr(answer)[:120]}. Decline, or give "
        "Offer(compute_gips, bandwidth_mhz, price) with no value negative or NaN."
    )
