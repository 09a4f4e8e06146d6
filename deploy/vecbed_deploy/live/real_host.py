"""One host's part in a run with real services or clients, around its nodes."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from math import inf
from pathlib import Path
from time import monotonic

from vecbed_core.config.events import ScenarioEvent
from vecbed_core.engine.progress import Progress
from vecbed_core.errors import RunError
from vecbed_core.offloading.clients import Requester
from vecbed_core.offloading.services import Endpoint, Function
from vecbed_core.offloading.task import Task
from vecbed_core.offloading.world import OffloadingWorld
from vecbed_core.physical.compute.processor import Executor
from vecbed_deploy.assembly import HostNodes
from vecbed_deploy.live import real_bundle
from vecbed_deploy.live.plan import Plan
from vecbed_deploy.live.real_bundle import RealBundle, under
from vecbed_loadgen.offloading.fleet import ClientArrival
from vecbed_services.real.courier import Courier
from vecbed_services.real.endpoint_service import EndpointService, Line
from vecbed_services.real.executor import CallTable, RealExecutor
from vecbed_services.real.function_service import FunctionService, Surroundings
from vecbed_services.real.gateway import Gateway
from vecbed_services.real.grpc_port import GrpcPort
from vecbed_services.real.http_port import HttpPort
from vecbed_services.real.payloads import AppPayloads
from vecbed_services.real.service import Service
from vecbed_services.transport.host import Host
from vecbed_services.transport.live_runtime import LiveRuntime

_LAST_ANSWERS_S = 3.0  # how long the run's end waits for clients that are slow to take theirs


class RealHost:
    """`open` it before the run. `say` writes to the user's terminal."""

    def __init__(
        self,
        plan: Plan,
        bundle: RealBundle,
        index: int,
        runtime: LiveRuntime,
        world: OffloadingWorld,
        host: Host,
        say: Callable[[str], object],
    ) -> None:
        self._plan, self._bundle, self._runtime, self._host = plan, bundle, runtime, host
        self._scenario = scenario = world.scenario
        self._say = say
        self._root = Path("/") if plan.context else Path.cwd()
        bundle.unpack(self._root)
        self._courier = Courier(runtime, index, 1.0 + world.task_timeout_s / world.speed)
        self._table = CallTable(runtime, self._courier)
        self._gateway = Gateway(runtime, world, self._courier, self._arrive)
        self._services: dict[tuple[str, Endpoint | Function], Service] = {}  # by app
        self._lines: dict[tuple[object, ...], Line] = {}
        self._payloads: dict[str, AppPayloads] = {}
        self._is_advancing = False
        self._stopped = asyncio.Event()
        self._busy_until_s = inf
        self._nodes = HostNodes(runtime, scenario, world, index, None, self._executor)
        if runtime.has_fleet():
            for name in scenario.apps:  # a vehicle's processor is made only when it is used
                self._executor(name, "onboard", -1)
        self._clients = {
            number: client
            for number, client in enumerate(scenario.clients)
            if runtime.has(runtime.layout.fleet_address(client.vehicle))
        }
        self._ports = [
            (HttpPort if client.protocol == "http" else GrpcPort)(
                client, self._courier.budget, partial(self._gateway.submit, number)
            )
            for number, client in self._clients.items()
        ]
        host.on_parcel, host.on_start = self._courier.receive, self._start

    async def open(self) -> None:
        if self._plan.machines and not self._plan.is_restart:
            services = {service: name for name, service in self._services}
            real_bundle.check(services, [*self._clients.values()], self._bundle.ca)
        for service in self._services.values():
            if isinstance(service, FunctionService):
                await service.open()

    def progress(self, read_loads: bool) -> Progress:
        self._courier.drop_stale()
        progress, table = self._nodes.progress(read_loads), self._table
        progress.drained, progress.calls = self.drained(), table.rows.packed.getvalue()
        table.rows.packed.truncate(0)
        progress.log, table.log = table.log, []
        return progress

    def inject(self, event: ScenarioEvent) -> None:
        self._nodes.inject(event)

    def drain(self) -> None:
        self._nodes.drain()
        self._gateway.is_open = False
        self._stopped.set()

    def drained(self) -> bool:
        return self._nodes.drained() and (not self._ports or self._busy_until_s < monotonic())

    def close(self) -> bool:
        return self._nodes.close()

    def _executor(self, app: str, tier: str, rsu: int) -> Executor | None:
        scenario = self._scenario
        if (named := scenario.service_at(app, tier, rsu)) is None:
            return None
        if (app, named) not in self._services:
            self._services[app, named] = self._service(app, named)
        if app not in self._payloads:
            files = [under(self._root, path) for path in real_bundle.payload_files(scenario, app)]
            self._payloads[app] = AppPayloads(files, scenario.seed, self._courier.budget)
        times = scenario.slowdown_at(tier, rsu), scenario.timeouts.task_s
        service, payloads = self._services[app, named], self._payloads[app].request
        return RealExecutor(*times, (app, tier, rsu), service, payloads, self._table)

    def _service(self, app: str, named: Endpoint | Function) -> Service:
        bundle, budget, home = self._bundle, self._courier.budget, self._plan.context
        if isinstance(named, Endpoint):
            if named[:4] not in self._lines:
                self._lines[named[:4]] = Line(named, bundle.ca, self._act)
            return EndpointService(named, self._lines[named[:4]], budget, bundle.tokens.get(app))
        if named.source.endswith(".py"):
            named = named._replace(source=str(under(self._root, named.source)))
        environ = home.environ if home else dict(os.environ)
        cwd = str(under(self._root, bundle.cwd))
        around = Surroundings(cwd, environ, budget, self._act, self._say)
        return FunctionService(named, self._scenario.apps[app].workers, around)

    def _act(self, action: Callable[[], None]) -> None:
        """Run something that may add events, and then handle them with any others of this turn."""
        try:
            action()
        except Exception as error:
            self._host.fail(error)
        if not self._is_advancing:
            self._is_advancing = True
            asyncio.get_running_loop().call_soon(self._advance)

    def _advance(self) -> None:
        self._is_advancing = False
        self._host.advance()

    def _arrive(self, task: Task, requester: Requester) -> None:
        arrival = ClientArrival(task, requester)
        self._act(partial(self._runtime.event_queue.push, arrival, task.created_s))

    def _start(self) -> None:
        if self._ports:
            self._serving = asyncio.create_task(self._serve_clients())

    async def _serve_clients(self) -> None:
        """From the run's time 0, or the host's return, until arrivals stop."""
        runtime = self._runtime
        await asyncio.sleep(max(0.0, runtime.time_s - runtime.clock_s()) / runtime.speed + 0.002)
        if not self._stopped.is_set():
            self._gateway.open()
        for port, client in zip(self._ports, self._clients.values(), strict=True):
            try:
                await port.open()
            except OSError as error:
                self._host.fail(RunError(real_bundle.cannot_listen(client, error)))
                return
            address = f"{client.protocol}://{client.host}:{client.port}"
            self._table.log.append(
                line := f"Vehicle {client.vehicle} takes {client.app} at {address}"
            )
            self._say(f"{line}\n")
        left_s = (self._scenario.duration_s - runtime.clock_s()) / runtime.speed
        await asyncio.wait(
            [asyncio.create_task(self._stopped.wait())], timeout=max(0.0, left_s) + 0.002
        )
        self._gateway.is_open = False
        self._closing = asyncio.gather(*(port.close() for port in self._ports))
        while self._gateway.requests:
            await asyncio.sleep(0.02)
        self._busy_until_s = monotonic() + _LAST_ANSWERS_S
        await asyncio.sleep(0.02)
        while any(port.is_writing() for port in self._ports):
            await asyncio.sleep(0.02)
        self._busy_until_s = 0.0
