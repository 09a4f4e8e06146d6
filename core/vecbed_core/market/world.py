"""What every node of a market may know because it never changes."""

from typing import Final, final

from vecbed_core.market.capacity import CellCapacity
from vecbed_core.market.config import MarketScenario
from vecbed_core.market.terms import MarketApp, Offer
from vecbed_core.physical.world import World


@final
class MarketWorld(World):
    def __init__(self, scenario: MarketScenario) -> None:
        super().__init__(scenario)
        self.scenario: Final = scenario
        cached = scenario.cached
        self.apps: Final = [
            MarketApp(index, name, app.complexity, app.input_kb.mean, name in cached)
            for index, (name, app) in enumerate(scenario.apps.items())
        ]
        offers = scenario.offers
        compute, bandwidth, price = offers.compute_gips, offers.bandwidth_mhz, offers.price
        self.least: Final = Offer(compute.low, bandwidth.low, price.low)
        self.most: Final = Offer(compute.high, bandwidth.high, price.high)
        self.offer_timeout_s: Final[float] = scenario.timeouts.offer_s

    def new_capacity(self) -> CellCapacity:
        return CellCapacity(self.scenario.cell.compute_gips, self.scenario.cell.bandwidth_mhz)
