"""How the policies of markets are found, wrapped and prepared."""

from vecbed_core.engine.draws import Draws
from vecbed_core.market.config import MarketScenario
from vecbed_core.market.world import MarketWorld
from vecbed_core.physical.topology import topology_of
from vecbed_orchestrator.built_in import gathered
from vecbed_orchestrator.market import policies
from vecbed_orchestrator.market.guard import GuardedPricing
from vecbed_orchestrator.market.policy import MarketSetup
from vecbed_orchestrator.market.user_policy import PricingPolicy
from vecbed_orchestrator.policy_kind import PolicyKind


def _setup(scenario: MarketScenario, seed: int, draws: Draws) -> MarketSetup:
    world, cell = MarketWorld(scenario), scenario.cell
    capacities = cell.compute_gips, cell.bandwidth_mhz
    return MarketSetup(
        world.apps,
        world.layout.rsus,
        *capacities,
        world.least,
        world.most,
        seed,
        draws,
        topology_of(scenario),
    )


MARKET_POLICIES = PolicyKind(
    built_in=gathered(policies),
    explorer="random-offer",
    longest_exploration_s=1e7,
    user_base=PricingPolicy,
    method="offer",
    subject="arrival",
    guard=GuardedPricing,
    proxy="vecbed_orchestrator.market.proxy:RemotePricing",
    setup=_setup,
)
