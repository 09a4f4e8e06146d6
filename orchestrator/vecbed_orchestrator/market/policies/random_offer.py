"""`random-offer`: compute, bandwidth and price, each uniform over its range."""

from typing import Final, final

from vecbed_core.market.terms import Arrival, Offer
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.market.policy import MarketPolicy, MarketSetup, MarketView


@final
class RandomOffer(MarketPolicy):
    def prepare(self, setup: MarketSetup) -> None:
        self._setup = setup

    def offer(self, arrival: Arrival, view: MarketView) -> Offer:
        setup = self._setup
        return setup.between(setup.draw(arrival, 0), setup.draw(arrival, 1), setup.draw(arrival, 2))


NAMES: Final = {"random-offer": BuiltIn(RandomOffer, "Any offer, by chance.")}
