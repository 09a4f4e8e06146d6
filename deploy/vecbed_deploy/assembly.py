"""Builds the nodes of one host. Both clocks come through here; the virtual one has one host."""

from typing import Final, final

from vecbed_core.market.scenario import Market
from vecbed_core.market.world import MarketWorld
from vecbed_core.meter import Meter
from vecbed_core.offloading import Offloading
from vecbed_core.progress import Progress
from vecbed_core.register import Register
from vecbed_core.runtime import Node, Runtime
from vecbed_core.scenario import Scenario
from vecbed_core.world import Ground, World
from vecbed_deploy.placement import host_of_each_node
from vecbed_loadgen.block import Block
from vecbed_loadgen.fleet import Fleet, Garage
from vecbed_loadgen.market.arrivals import Traffic
from vecbed_loadgen.market.buyers import Buyers
from vecbed_orchestrator.desk import Asker, Desk
from vecbed_orchestrator.market.broker import Broker
from vecbed_orchestrator.orchestrator import Orchestrator
from vecbed_services.cloud import Cloud
from vecbed_services.market.rsu import MarketRsu
from vecbed_services.rsu import Rsu


def world_of(scenario: Scenario) -> Ground:
    if isinstance(scenario, Market):
        return MarketWorld(scenario)
    assert isinstance(scenario, Offloading)
    return World(scenario)


@final
class Assembly:
    """`desk` is given on the host of the orchestrator, and only there."""

    def __init__(self, runtime: Runtime, world: Ground, host: int, desk: Desk | None) -> None:
        self._runtime: Final = runtime
        self._host: Final = host
        self._desk: Final = desk
        self._arrivals_end_s = world.duration_s
        self._meter: Final = Meter()
        self._register: Final = Register()
        self._fleets: Final[list[Block]] = []
        self._orchestrator: Asker | None = None
        if isinstance(world, MarketWorld):
            nodes = self._market(world, host_of_each_node(world.scenario))
        else:
            assert isinstance(world, World)
            nodes = self._offloading(world, host_of_each_node(world.scenario))
        for node in nodes:
            runtime.add(node)
            if isinstance(node, Block):
                self._fleets.append(node)
            elif isinstance(node, Asker):
                self._orchestrator = node

    def _offloading(self, world: World, host_of: list[int]) -> list[Node]:
        runtime, layout, meter = self._runtime, world.layout, self._meter
        garage = Garage(world, self._register)
        nodes: list[Node] = [] if self._desk is None else [Orchestrator(runtime, world, self._desk)]
        for region in self._here(host_of, layout.cloud_address(0), layout.regions):
            nodes.append(Cloud(runtime, world, region, meter))
        for rsu in self._here(host_of, layout.first_rsu, layout.rsus):
            nodes.append(Rsu(runtime, world, rsu, meter))
        for block in self._here(host_of, layout.first_fleet, layout.fleets):
            nodes.append(Fleet(runtime, garage, block))
        return nodes

    def _market(self, world: MarketWorld, host_of: list[int]) -> list[Node]:
        runtime, layout, traffic = self._runtime, world.layout, Traffic(world)
        nodes: list[Node] = [] if self._desk is None else [Broker(runtime, world, self._desk)]
        for rsu in self._here(host_of, layout.first_rsu, layout.rsus):
            nodes.append(MarketRsu(runtime, world, rsu, self._meter))
        for block in self._here(host_of, layout.first_fleet, layout.fleets):
            nodes.append(Buyers(runtime, traffic, block, self._register))
        return nodes

    def _here(self, host_of: list[int], first: int, count: int) -> list[int]:
        return [number for number in range(count) if host_of[first + number] == self._host]

    def rows_so_far(self) -> bytes:
        """Those that the next progress will start with."""
        return self._register.rows.getvalue()

    def progress(self, read_loads: bool) -> Progress:
        time_s, register = self._runtime.time_s, self._register
        rows = register.rows.getvalue()
        register.rows.truncate(0)
        return Progress(
            self._host,
            time_s,
            rows,
            register.by_id.size,
            min(time_s, self._arrivals_end_s),
            min(time_s, register.oldest_s()),
            self.drained(),
            self._meter.read(time_s) if read_loads else [],
            self._orchestrator.take_revenue() if isinstance(self._orchestrator, Broker) else 0.0,
        )

    def drain(self) -> None:
        self._arrivals_end_s = min(self._arrivals_end_s, self._runtime.time_s)
        for fleet in self._fleets:
            fleet.stop_arrivals()

    def drained(self) -> bool:
        if self._orchestrator is not None and not self._orchestrator.drained():
            return False
        return not (self._register.by_id.size or any(fleet.arriving() for fleet in self._fleets))

    def close(self) -> bool:
        return self._desk is None or self._desk.close()
