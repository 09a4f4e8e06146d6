"""How many actors a live run has, which nodes each hosts, and which machine each is on."""

from collections import Counter
from math import ceil
from typing import NamedTuple

from vecbed_core.config.scenario import MAX_ACTORS, Scenario
from vecbed_core.engine.layout import FLEET_SIZE, Layout
from vecbed_core.errors import InputError, choices

ORCHESTRATOR_HOST = 0  # and after it, any other shards of the orchestrator
# What keeps about half a core busy in each role. docs/cluster.md has the measurements.
_TASKS_PER_S = {"rsus": 40_000, "clouds": 80_000, "fleets": 40_000}


class Machine(NamedTuple):
    """A node of a Ray cluster."""

    id: str
    address: str
    resources: dict[str, float]
    has_driver: bool = False


def sharded(scenario: Scenario, cores: float) -> Scenario:
    """With a number for each role that the scenario leaves to the load and the cores."""
    most = max(1, min(MAX_ACTORS, int(cores - 1 - scenario.live.orchestrators) // 3))
    load = scenario.tasks_per_s * scenario.speed
    counts = {
        role: getattr(scenario.live, role) or max(1, min(most, ceil(load / rate)))
        for role, rate in _TASKS_PER_S.items()
    }
    return scenario.model_copy(update={"live": scenario.live.model_copy(update=counts)})


def host_of_each_node(scenario: Scenario) -> list[int]:
    """Regions are dealt round each role's actors, so that an actor has few peers to talk to."""
    layout, roles = Layout(scenario), scenario.roles
    if scenario.clock == "virtual":
        return [0] * layout.nodes

    def dealt(role: str, regions: list[int]) -> list[int]:
        first, actors = roles.index(role) if role in roles else 0, roles.count(role) or 1
        turns = regions if layout.regions >= actors else range(len(regions))
        return [first + turn % actors for turn in turns]

    fleets = [block * FLEET_SIZE // layout.region_vehicles for block in range(layout.fleets)]
    return [
        ORCHESTRATOR_HOST,
        *dealt("clouds", [*range(layout.regions)]),  # in a market these addresses have no nodes
        *dealt("rsus", [*map(layout.region_of, range(layout.rsus))]),
        *dealt("fleets", fleets if layout.region_vehicles >= FLEET_SIZE else [*range(len(fleets))]),
    ]


def machine_of_each_host(scenario: Scenario, machines: list[Machine]) -> list[Machine]:
    """Each goes where there are the most cores for each actor. Pinned roles choose first.

    A fleet with a real client goes beside the driver if it may, so that the client's port is local.
    """
    roles, pins = scenario.roles, scenario.live.resources.model_dump()
    host_of, layout = host_of_each_node(scenario), Layout(scenario)
    gateways = {host_of[layout.fleet_address(c.vehicle)] for c in getattr(scenario, "clients", [])}
    placed: dict[int, Machine] = {}
    actors: Counter[str] = Counter()
    for host in sorted(range(len(roles)), key=lambda host: pins[roles[host]] is None):
        resource = pins[roles[host]] or "CPU"
        able = [machine for machine in machines if machine.resources.get(resource)]
        if host in gateways and pins[roles[host]] is None:
            able = [machine for machine in machines if machine.has_driver] or able
        if not able:
            known = sorted({name for machine in machines for name in machine.resources})
            raise InputError(
                f"live.resources.{roles[host]}: no host of the cluster has the Ray resource "
                f"'{resource:.60}'. {choices(resource, known)}"
            )
        placed[host] = max(able, key=lambda m: m.resources.get("CPU", 0) / (1 + actors[m.id]))
        actors[placed[host].id] += 1
    return [placed[host] for host in range(len(roles))]
