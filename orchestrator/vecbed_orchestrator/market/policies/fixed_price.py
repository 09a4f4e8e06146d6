"""`fixed-price`: the same offer to everyone. What is not given is the middle of its range."""

from typing import Final, final

from vecbed_core.config import units
from vecbed_core.market.terms import Arrival, Offer
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.market.policy import MarketPolicy, MarketSetup, MarketView
from vecbed_orchestrator.options import quantity


def constant_offer(setup: MarketSetup, compute: object, bandwidth: object, price: object) -> Offer:
    low, middle, high = setup.least, setup.between(0.5, 0.5, 0.5), setup.most
    gips, mhz, dollars = middle.compute_gips, middle.bandwidth_mhz, middle.price
    if compute is not None:
        gips = quantity("compute", compute, units.GIPS, low.compute_gips, high.compute_gips)
    if bandwidth is not None:
        ends = low.bandwidth_mhz, high.bandwidth_mhz
        mhz = quantity("bandwidth", bandwidth, units.SPECTRUM, *ends)
    if price is not None:
        dollars = quantity("price", price, units.PRICE, low.price, high.price)
    return Offer(gips, mhz, dollars)


@final
class FixedPrice(MarketPolicy):
    def __init__(
        self, compute: object = None, bandwidth: object = None, price: object = None
    ) -> None:
        self._given: Final = compute, bandwidth, price

    def prepare(self, setup: MarketSetup) -> None:
        self._offer = constant_offer(setup, *self._given)

    def offer(self, arrival: Arrival, view: MarketView) -> Offer:
        return self._offer


NAMES: Final = {
    "fixed-price": BuiltIn(FixedPrice, "One offer for all.", ("compute", "bandwidth", "price"))
}
