"""The gRPC service `vecbed.v1.Host`, around any set of nodes."""

import asyncio
import gc
import json
import traceback
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from math import inf
from time import monotonic, process_time
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from vecbed_core.config.events import ScenarioEvent
from vecbed_core.engine.progress import Hosted
from vecbed_core.errors import PolicyError, RunError
from vecbed_proto import testbed_pb2 as pb
from vecbed_proto.channels import SERVER_OPTIONS, SERVICE
from vecbed_services.transport.auth import TokenAuth
from vecbed_services.transport.live_runtime import LiveRuntime
from vecbed_services.transport.peer import Peer
from vecbed_services.transport.tick_loop import TickLoop

# The driver takes a core to record a status's rows, so a busy fleet sends them in small lots.
_STATUS_PERIODS_S = 0.04, 0.2
_ROWS_PER_STATUS = 1000
_LOAD_PERIOD_S = 1.0
# How long a host that is told to finish goes on reading; longer if it still expects outcomes.
_LAST_FRAMES_S = 0.1
_LAST_OUTCOMES_S = 1.0

type Context = grpc.aio.ServicerContext[Any, Any]


class Host:
    """Construct it on the event loop that will run it, then `serve` it."""

    def __init__(
        self,
        runtime: LiveRuntime,
        index: int,
        payloads: bool,
        token: str,
        output: Callable[[], str],
    ) -> None:
        self.on_start: Callable[[], None] = lambda: None
        self.on_parcel: Callable[[pb.Parcel], None] = lambda parcel: None
        self._runtime = runtime
        self._index = index
        self._payloads = payloads
        self._token = token
        self._output = output
        self._loop = asyncio.get_running_loop()
        self._tick_loop = TickLoop(runtime, self.fail)
        self._error: Exception | None = None
        self._connected = self._started = False
        self._finish_s = inf
        self._early_log: Sequence[str] = []

    async def serve(self, nodes: Hosted, ip: str, port: int) -> str:
        """Listen, and return the address. Port 0 takes a free one."""
        self._nodes = nodes
        self._server = server = grpc.aio.server(
            interceptors=[TokenAuth(self._token)], options=SERVER_OPTIONS
        )
        ack, unary = pb.Ack.SerializeToString, grpc.unary_unary_rpc_method_handler
        methods: dict[str, Any] = {
            "Deliver": grpc.stream_unary_rpc_method_handler(self._deliver, None, ack),
            "Connect": unary(self._connect, pb.Peers.FromString, pb.Unreached.SerializeToString),
            "Clock": unary(self._clock, pb.Start.FromString, pb.Reading.SerializeToString),
            "Run": grpc.unary_stream_rpc_method_handler(
                self._run, pb.Start.FromString, pb.Status.SerializeToString
            ),
            "Inject": unary(self._inject, pb.Event.FromString, ack),
            "Drain": unary(self._drain, pb.Ack.FromString, ack),
            "Finish": unary(self._finish, pb.Ack.FromString, ack),
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, methods)])
        health_service = health.aio.HealthServicer()
        await health_service.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
        services = [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(services, server)
        ip = f"[{ip}]" if ":" in ip else ip
        try:
            port = server.add_insecure_port(f"{ip}:{port}")
        except RuntimeError:
            raise RunError(f"live.first_port: a service cannot listen on {ip}:{port}.") from None
        await server.start()
        return f"{ip}:{port}"

    def act(self, action: Callable[[], None]) -> None:
        """Run `action` on the nodes' behalf. If it raises, the run ends."""
        self._tick_loop.then(action)

    def advance(self) -> None:
        """Something has been added to the runtime that may be due already."""
        self._tick_loop.on_frame()

    def fail(self, error: Exception) -> None:
        """End the run."""
        self._error = self._error or error

    def call_soon(self, action: Callable[[], None]) -> None:
        """The same, from any thread."""
        self._loop.call_soon_threadsafe(self.act, action)

    async def _deliver(self, frames: AsyncIterator[bytes], context: Context) -> pb.Ack:
        async for frame in frames:
            try:
                for parcel in self._runtime.accept(frame):
                    self.on_parcel(parcel)
            except (ValueError, DecodeError) as error:
                await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
            self._tick_loop.on_frame()
        return pb.Ack()

    async def _connect(self, peers: pb.Peers, context: Context) -> pb.Unreached:
        runtime, known = self._runtime, self._tick_loop.peers
        for index, address in enumerate(peers.addresses):
            # With a fixed port, a peer that was restarted has the address that it had.
            if index == self._index or (index in known and index not in peers.changed):
                continue
            if index in known:
                await known.pop(index).close()
            if not address:
                runtime.outboxes[index].close()
                continue
            peer = Peer(address, runtime.outboxes[index], self._payloads, self._token)
            if not await peer.connect():
                return pb.Unreached(hosts=[index])
            known[index] = peer
            if self._connected and index < runtime.orchestrators:
                self.act(runtime.resend_state)
        if not self._connected:
            self._connected = True
            runtime.time_s = peers.from_s
            runtime.start()
            self._early_log = self._nodes.progress(read_loads=True).log  # loads count from now
            # A full collection over the imports and the nodes would stall the host mid-run.
            gc.freeze()
        return pb.Unreached()

    async def _clock(self, correction: pb.Start, context: Context) -> pb.Reading:
        if correction.epoch_s and self._started:
            self._runtime.epoch_s = correction.epoch_s
        return pb.Reading(now_s=monotonic())

    async def _run(self, start: pb.Start, context: Context) -> AsyncIterator[pb.Status]:
        if self._started:
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, "already running")
        self._started, self._cpu_s = True, process_time()
        self._runtime.epoch_s = start.epoch_s
        self._tick_loop.start()
        self.on_start()
        runtime, (shortest_s, period_s) = self._runtime, _STATUS_PERIODS_S
        if runtime.has_fleet():
            lot_s = _ROWS_PER_STATUS / (runtime.layout.tasks_per_s * runtime.speed)
            period_s = max(shortest_s, min(period_s, lot_s))
        load_period_s = max(period_s, min(_LOAD_PERIOD_S, 1 / self._runtime.speed))
        loads_due_s = max(start.epoch_s, monotonic()) + load_period_s
        while self._error is None and not self._finished():
            await asyncio.sleep(period_s - (monotonic() - start.epoch_s) % period_s)
            self._tick_loop.catch_up()
            read_loads = monotonic() + period_s / 2 >= loads_due_s
            loads_due_s += load_period_s * read_loads
            yield self._status(read_loads)
        self._tick_loop.stop()
        status = self._status(read_loads=True)
        if isinstance(self._error, PolicyError):
            status.policy_error = str(self._error)
        elif isinstance(self._error, RunError):
            status.run_error = str(self._error)
        elif self._error is not None:
            status.testbed_error = "".join(traceback.format_exception(self._error))
        yield status

    async def _inject(self, request: pb.Event, context: Context) -> pb.Ack:
        event = ScenarioEvent.model_validate(json.loads(request.json))
        # If this host is already past its start, the run is no longer that of its scenario.
        self._runtime.dropped += self._runtime.time_s > event.at_s and self._started
        self.act(partial(self._nodes.inject, event))
        return pb.Ack()

    async def _drain(self, request: pb.Ack, context: Context) -> pb.Ack:
        self._nodes.drain()
        return pb.Ack()

    async def _finish(self, request: pb.Ack, context: Context) -> pb.Ack:
        self._finish_s = monotonic()
        return pb.Ack()

    def _finished(self) -> bool:
        timeout_s = _LAST_FRAMES_S if self._nodes.drained() else _LAST_OUTCOMES_S
        if monotonic() < self._finish_s + timeout_s:
            return False
        try:
            return self._nodes.close()
        except Exception as error:
            self.fail(error)
            return True

    def _status(self, read_loads: bool) -> pb.Status:
        progress = self._nodes.progress(read_loads)
        dropped, self._runtime.dropped = self._runtime.dropped, 0
        before_s, self._cpu_s = self._cpu_s, process_time()
        loads = [load._asdict() for load in progress.loads]
        progress.cpu_s, progress.dropped = self._cpu_s - before_s, dropped
        progress.discarded_late_s, self._runtime.discarded_late_s = (
            self._runtime.discarded_late_s,
            0.0,
        )
        progress.output = self._output()
        progress.log, self._early_log = [*self._early_log, *progress.log], []
        fields: dict[str, Any] = vars(progress) | {"loads": loads}
        return pb.Status(**fields)
