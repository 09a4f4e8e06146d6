"""The nodes' part of each kind of run: its world, its nodes, its tasks and its rows."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.in_flight import InFlightTable
from vecbed_core.engine.meter import Meter
from vecbed_core.engine.rows import Column
from vecbed_core.engine.runtime import Node, Runtime
from vecbed_core.market.rows import SALE_COLUMNS
from vecbed_core.market.world import MarketWorld
from vecbed_core.offloading.executors import ExecutorFactory, RealExecutors
from vecbed_core.offloading.rows import TASK_COLUMNS
from vecbed_core.offloading.world import OffloadingWorld
from vecbed_core.physical.world import World
from vecbed_loadgen.fleet import TaskSource
from vecbed_loadgen.market.arrivals import ArrivalModel, Arrivals
from vecbed_loadgen.market.fleet import MarketFleet
from vecbed_loadgen.offloading.fleet import FleetContext, OffloadingFleet
from vecbed_loadgen.offloading.workload import Workload, WorkloadModel
from vecbed_orchestrator.market.node import MarketOrchestrator
from vecbed_orchestrator.node import Orchestrator
from vecbed_orchestrator.offloading.node import OffloadingOrchestrator
from vecbed_orchestrator.runners.inline import PolicyRunner
from vecbed_services.market.rsu import MarketRsu
from vecbed_services.offloading.cloud import Cloud
from vecbed_services.offloading.rsu import Rsu

type Factory = Callable[[int], Node]  # from a node's number among those of its role


class NodeKind(NamedTuple):
    world: Callable[[Any], World]
    orchestrator: Callable[[Runtime, Any, PolicyRunner], Orchestrator]
    factories: Callable[
        [Runtime, Any, Meter, InFlightTable, RealExecutors | None], dict[str, Factory]
    ]  # by role
    task_sources: Callable[[Any], Callable[[int], TaskSource]]  # from a fleet's number
    columns: list[Column]


def _offloading_nodes(
    runtime: Runtime,
    world: OffloadingWorld,
    meter: Meter,
    in_flight: InFlightTable,
    real: RealExecutors | None,
) -> dict[str, Factory]:
    executors = ExecutorFactory(runtime, world.scenario, real).at
    context = FleetContext(world, in_flight, partial(executors, "onboard"))
    return {
        "clouds": lambda region: Cloud(runtime, world, region, meter, executors("cloud")),
        "rsus": lambda rsu: Rsu(runtime, world, rsu, meter, executors("edge", rsu)),
        "fleets": partial(OffloadingFleet, runtime, context),
    }


def _market_nodes(
    runtime: Runtime,
    world: MarketWorld,
    meter: Meter,
    in_flight: InFlightTable,
    real: RealExecutors | None,
) -> dict[str, Factory]:
    model = ArrivalModel(world)
    return {
        "rsus": lambda rsu: MarketRsu(runtime, world, rsu, meter),
        "fleets": lambda block: MarketFleet(runtime, model, block, in_flight),
    }


NODE_KINDS = {
    "offloading": NodeKind(
        world=OffloadingWorld,
        orchestrator=OffloadingOrchestrator,
        factories=_offloading_nodes,
        task_sources=lambda world: partial(Workload, WorkloadModel(world)),
        columns=TASK_COLUMNS,
    ),
    "market": NodeKind(
        world=MarketWorld,
        orchestrator=MarketOrchestrator,
        factories=_market_nodes,
        task_sources=lambda world: partial(Arrivals, ArrivalModel(world)),
        columns=SALE_COLUMNS,
    ),
}


def world_of(scenario: Scenario) -> World:
    return NODE_KINDS[scenario.kind].world(scenario)


def task_sources(scenario: Scenario, fleets: Iterable[int] | None = None) -> list[TaskSource]:
    """Of these fleets, or of all, for creating their tasks again without running them."""
    world = world_of(scenario)
    make = NODE_KINDS[scenario.kind].task_sources(world)
    return [*map(make, range(world.layout.fleets) if fleets is None else fleets)]
