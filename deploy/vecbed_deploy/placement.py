"""The hosts of a live run, and which nodes each has."""

from vecbed_core.layout import Layout
from vecbed_core.scenario import Scenario

ORCHESTRATOR_HOST, CLOUD_HOST, RSU_HOST, FIRST_FLEET_HOST = range(4)


def host_names(scenario: Scenario) -> list[str]:
    return ["orchestrator", "cloud", "rsus", *(f"fleet-{i}" for i in range(scenario.live.fleets))]


def host_of_each_node(scenario: Scenario) -> list[int]:
    layout = Layout(scenario)
    if scenario.clock == "virtual":
        return [0] * layout.nodes
    fleets = [FIRST_FLEET_HOST + block % scenario.live.fleets for block in range(layout.fleets)]
    return [ORCHESTRATOR_HOST, *[CLOUD_HOST] * layout.regions, *[RSU_HOST] * layout.rsus, *fleets]
