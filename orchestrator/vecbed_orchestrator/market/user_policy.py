"""The class that users subclass.

It is left interpreted: a subclass of a compiled class loses its attributes when it is pickled.
"""

from vecbed_core.market.terms import Arrival, Offer
from vecbed_orchestrator.market.policy import MarketSetup, MarketView, Reply


class PricingPolicy:
    """For a market: subclass this and write `offer`. Calls come one at a time."""

    def prepare(self, setup: MarketSetup) -> None:
        """Called once, before the first arrival."""

    def offer(self, arrival: Arrival, view: MarketView) -> Offer | None:
        """None declines. An offer is cut to the scenario's ranges and to what is free."""
        raise NotImplementedError

    def learn(self, reply: Reply) -> None:
        """Called once for each arrival of a cached app, blocked ones too."""

    def release(self, reply: Reply, held_s: float) -> None:
        """Called when a sale's capacity comes back, `held_s` after it was accepted."""

    def finish(self) -> None:
        """Called once, at the end: the place to save state and close files."""
