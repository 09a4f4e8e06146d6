"""`mrok`: one allocation for everyone, priced by the online knapsack's threshold.

A resource at utilisation u costs `lowest * max(1, exp(a * u - 1))`, where `a` is
`1 + ln(highest / lowest)`. The price is the mean over compute and bandwidth, weighted by the
share of each that the allocation takes. The two bounds default to the range of prices.
"""

from math import exp, log
from typing import Final, final

from vecbed_core.config import units
from vecbed_core.market.terms import Arrival, Offer
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.market.policies.fixed_price import constant_offer
from vecbed_orchestrator.market.policy import MarketPolicy, MarketSetup, MarketView
from vecbed_orchestrator.options import quantity


@final
class Mrok(MarketPolicy):
    def __init__(
        self,
        compute: object = None,
        bandwidth: object = None,
        lowest: object = None,
        highest: object = None,
    ) -> None:
        self._allocation: Final = compute, bandwidth
        self._bounds: Final = lowest, highest

    def prepare(self, setup: MarketSetup) -> None:
        self._offer = offer = constant_offer(setup, self._allocation[0], self._allocation[1], None)
        lowest, highest = self._bounds
        low, high = setup.least.price, setup.most.price
        self._low = low if lowest is None else quantity("lowest", lowest, units.PRICE, low, high)
        if highest is not None:
            high = quantity("highest", highest, units.PRICE, self._low, high)
        self._growth = 1.0 + log(high / self._low)
        compute = offer.compute_gips / setup.compute_gips
        self._compute_weight = compute / (compute + offer.bandwidth_mhz / setup.bandwidth_mhz)

    def offer(self, arrival: Arrival, view: MarketView) -> Offer:
        price = self._compute_weight * self._threshold(view.compute_utilisation)
        price += (1.0 - self._compute_weight) * self._threshold(view.bandwidth_utilisation)
        return Offer(self._offer.compute_gips, self._offer.bandwidth_mhz, price)

    def _threshold(self, utilisation: float) -> float:
        return self._low * max(1.0, exp(self._growth * utilisation - 1.0))


NAMES: Final = {
    "mrok": BuiltIn(
        Mrok, "A price that rises with load.", ("compute", "bandwidth", "lowest", "highest")
    )
}
