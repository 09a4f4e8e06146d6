"""Builds the nodes of one host. Both clocks come through here; the virtual one has one host."""

from typing import Final, final

from vecbed_core.config.events import ScenarioEvent
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.in_flight import InFlightTable
from vecbed_core.engine.meter import Meter
from vecbed_core.engine.progress import Progress
from vecbed_core.engine.runtime import Runtime
from vecbed_core.offloading.executors import RealExecutors
from vecbed_core.physical.world import World
from vecbed_deploy.node_kinds import NODE_KINDS
from vecbed_deploy.placement import host_of_each_node
from vecbed_loadgen.fleet import Fleet
from vecbed_orchestrator.node import Orchestrator
from vecbed_orchestrator.runners.inline import PolicyRunner


@final
class HostNodes:
    """`runner` is given on the host of the orchestrator, and only there."""

    def __init__(
        self,
        runtime: Runtime,
        scenario: Scenario,
        world: World,
        host: int,
        runner: PolicyRunner | None,
        real: RealExecutors | None = None,
    ) -> None:
        self._runtime: Final = runtime
        self._world: Final = world
        self._host: Final = host
        self._runner: Final = runner
        self._arrivals_end_s = world.duration_s
        self._meter: Final = Meter(world.layout.rsu_groups)
        self._in_flight: Final = InFlightTable()
        self._fleets: Final[list[Fleet]] = []
        kind, layout, host_of = NODE_KINDS[scenario.kind], world.layout, host_of_each_node(scenario)
        self._orchestrator: Orchestrator | None = None
        if runner is not None:
            self._orchestrator = orchestrator = kind.orchestrator(runtime, world, runner)
            runtime.add(orchestrator)
        addresses = {
            "clouds": range(layout.cloud_address(0), layout.first_rsu),
            "rsus": range(layout.first_rsu, layout.first_fleet),
            "fleets": range(layout.first_fleet, layout.nodes),
        }
        for role, make in kind.factories(
            runtime, world, self._meter, self._in_flight, real
        ).items():
            for number, address in enumerate(addresses[role]):
                if host_of[address] == host:
                    runtime.add(node := make(number))
                    if isinstance(node, Fleet):
                        self._fleets.append(node)

    def rows_so_far(self) -> bytes:
        """Those that the next progress will start with."""
        return self._in_flight.rows.packed.getvalue()

    def progress(self, read_loads: bool) -> Progress:
        time_s, in_flight = self._runtime.time_s, self._in_flight
        rows = in_flight.rows.packed.getvalue()
        in_flight.rows.packed.truncate(0)
        progress = Progress(
            self._host,
            time_s,
            rows,
            in_flight.by_id.size,
            min(time_s, self._arrivals_end_s),
            min(time_s, in_flight.oldest_s()),
            self.drained(),
            self._meter.read(time_s) if read_loads else [],
            0.0 if self._orchestrator is None else self._orchestrator.take_revenue(),
        )
        if self._runner is not None:
            self._runner.add_to(progress)
        return progress

    def inject(self, event: ScenarioEvent) -> None:
        self._world.faults.add(event)
        for node in self._runtime.nodes:
            node.on_event(event)

    def drain(self) -> None:
        self._arrivals_end_s = min(self._arrivals_end_s, self._runtime.time_s)
        for fleet in self._fleets:
            fleet.stop_arrivals()

    def drained(self) -> bool:
        if self._orchestrator is not None and not self._orchestrator.drained():
            return False
        return not (self._in_flight.by_id.size or any(fleet.arriving() for fleet in self._fleets))

    def close(self) -> bool:
        return self._runner is None or self._runner.close()
