"""Builds the nodes of one host. Both clocks come through here; the virtual one has one host."""

from __future__ import annotations

from typing import Final, final

from vecbed_core.meter import Meter
from vecbed_core.progress import Progress
from vecbed_core.rows import RowWriter
from vecbed_core.runtime import Runtime
from vecbed_core.world import World
from vecbed_deploy.placement import host_of_each_node
from vecbed_loadgen.fleet import Fleet
from vecbed_loadgen.workload import Demand
from vecbed_orchestrator.desk import Desk
from vecbed_orchestrator.orchestrator import Orchestrator
from vecbed_services.cloud import Cloud
from vecbed_services.rsu import Rsu


@final
class Assembly:
    """`desk` is given on the host of the orchestrator, and only there."""

    def __init__(self, runtime: Runtime, world: World, host: int, desk: Desk | None) -> None:
        layout = world.layout
        self._runtime: Final = runtime
        self._host: Final = host
        self._desk: Final = desk
        self._arrivals_end_s: float = world.scenario.duration_s
        self._meter: Final = Meter()
        self._rows: Final = RowWriter()
        self._fleets: Final[list[Fleet]] = []
        self._orchestrator: Final = None if desk is None else Orchestrator(runtime, world, desk)
        if self._orchestrator is not None:
            runtime.add(self._orchestrator)
        host_of = host_of_each_node(world.scenario)
        for region in range(layout.regions):
            if host_of[layout.cloud_address(region)] == host:
                runtime.add(Cloud(runtime, world, region, self._meter))
        for rsu in range(layout.rsus):
            if host_of[layout.rsu_address(rsu)] == host:
                runtime.add(Rsu(runtime, world, rsu, self._meter))
        demand = Demand(world)
        for block in range(layout.fleets):
            if host_of[layout.first_fleet + block] == host:
                self._fleets.append(Fleet(runtime, demand, block, self._rows))
                runtime.add(self._fleets[-1])

    def progress(self, read_loads: bool) -> Progress:
        time_s = self._runtime.time_s
        in_flight = 0
        settled_s = time_s
        for fleet in self._fleets:
            in_flight += fleet.in_flight()
            settled_s = min(settled_s, fleet.oldest_s())
        return Progress(
            self._host,
            time_s,
            self._rows.take(),
            in_flight,
            min(time_s, self._arrivals_end_s),
            settled_s,
            self.drained(),
            self._meter.read(time_s) if read_loads else [],
        )

    def drain(self) -> None:
        self._arrivals_end_s = min(self._arrivals_end_s, self._runtime.time_s)
        for fleet in self._fleets:
            fleet.stop_arrivals()

    def drained(self) -> bool:
        if self._orchestrator is not None and not self._orchestrator.drained():
            return False
        return all(fleet.drained() for fleet in self._fleets)

    def close(self) -> bool:
        return self._desk is None or self._desk.close()
