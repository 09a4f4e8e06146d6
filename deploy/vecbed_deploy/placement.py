"""The hosts of a live run, and which nodes each has."""

from vecbed_core.layout import Layout
from vecbed_core.scenario import Scenario

ORCHESTRATOR_HOST, RSU_HOST = range(2)


def host_of_each_node(scenario: Scenario) -> list[int]:
    layout = Layout(scenario)
    if scenario.clock == "virtual":
        return [0] * layout.nodes
    first = len(scenario.services) - scenario.live.fleets
    fleets = [first + block % scenario.live.fleets for block in range(layout.fleets)]
    clouds = [first - 1] * layout.regions  # in a market, these addresses have no nodes
    return [ORCHESTRATOR_HOST, *clouds, *[RSU_HOST] * layout.rsus, *fleets]
