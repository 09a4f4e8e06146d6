"""Makes each request of a real client a task of its vehicle, and answers when that task ends."""

import asyncio
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from vecbed_core.offloading.clients import Requester, task_number
from vecbed_core.offloading.rows import STAGES, TASK_COLUMNS
from vecbed_core.offloading.task import EDGE, LOCAL, ROUTE_NAMES, Task
from vecbed_core.offloading.world import OffloadingWorld
from vecbed_core.physical.job import UNSET, Job
from vecbed_core.physical.outcomes import (
    OUTCOME_NAMES,
    PLACE_NAMES,
    SERVICE_ERROR,
    SUCCESS,
    TESTBED_OVERLOAD,
)
from vecbed_proto.testbed_pb2 import Head
from vecbed_services.real.bodies import Fields, Message, generated, why_failed
from vecbed_services.real.courier import Courier
from vecbed_services.transport.live_runtime import LiveRuntime

_ROW = struct.Struct(
    "<" + "".join({"<i8": "q", "<i4": "i"}.get(c.dtype, "d") for c in TASK_COLUMNS)
)
_NAMES = [column.name for column in TASK_COLUMNS]
_TIMINGS = ", ".join(f"{name[:-2]};dur=%.3f" for name in [*STAGES, "total_s"]).encode()
_MODELLED = Message(Head(), b"")  # the answer of an app with no service, made when it is due
_MOST_PER_S = 10_000  # of one host's requests; a restarted host numbers its own beyond that


class Reply(NamedTuple):
    """For a client: the service's answer, or else why there is none."""

    answer: Message | None
    fields: Fields  # our own headers
    cause: str = ""
    why: str = ""

    @property
    def is_timeout(self) -> bool:
        return self.cause in ("timeout", "decision_timeout")


type Submit = Callable[[Message, Callable[[Reply], None]], None]


def refusal(cause: str, why: str) -> Reply:
    """To a request that does not become a task."""
    return Reply(None, [(b"Vecbed-Outcome", cause.encode())], cause, f"{cause}: {why}")


class Gateway:
    """`arrive` hands a task to its vehicle, at its time of creation."""

    def __init__(
        self,
        runtime: LiveRuntime,
        world: OffloadingWorld,
        courier: Courier,
        arrive: Callable[[Task, Requester], None],
    ) -> None:
        self.runtime = runtime
        self.world = world
        self.courier = courier
        self.requests: dict[int, _Request] = {}  # by task
        self.is_open = False
        self._arrive = arrive
        self._count = 0
        courier.on_answer = self._answered

    def open(self) -> None:
        self.is_open = True
        self._count = int(_MOST_PER_S * self.runtime.time_s / self.runtime.speed)

    def submit(self, client: int, request: Message, reply: Callable[[Reply], None]) -> None:
        """`client` is its place in the scenario's list. `reply` is called from the event loop."""
        runtime, scenario, loop = self.runtime, self.world.scenario, asyncio.get_running_loop()
        now_s = max(runtime.time_s, runtime.clock_s())
        if not self.is_open or now_s >= scenario.duration_s:
            loop.call_soon(reply, refusal("run_ended", "the run takes no more requests"))
            return
        if request.head.is_shed:
            runtime.dropped += 1
            loop.call_soon(reply, refusal("testbed_overload", "too many bytes are in flight"))
            return
        settings, self._count = scenario.clients[client], self._count + 1
        vehicle, app = settings.vehicle, self.world.apps[scenario.app_names.index(settings.app)]
        number = task_number(client, len(scenario.clients), self._count)
        task_id, rsu = (
            runtime.layout.task_id(vehicle, number),
            self.world.road.locate(vehicle, now_s)[0],
        )
        sizes = len(request.data) / 1000, app.output_kb, app.length_mi
        self.requests[task_id] = requester = _Request(self, settings.app, request, reply)
        self._arrive(Task(task_id, vehicle, app, now_s, rsu, *sizes), requester)

    def _answered(self, task_id: int, answer: Message) -> None:
        if (request := self.requests.get(task_id)) is not None:
            request.answered(answer)


class _Request(Requester):
    def __init__(
        self, gateway: Gateway, app: str, request: Message, reply: Callable[[Reply], None]
    ) -> None:
        self._gateway = gateway
        self._app = app
        self._protocol = request.head.protocol
        self._request: Message | None = request
        self._reply = reply
        self._withdrawals: list[Callable[[], None]] = []
        self._answer: Message | None = None
        self._early_job: Job | None = None

    def send(self, job: Job) -> bool:
        """To each host at which the job may run."""
        runtime, world = self._gateway.runtime, self._gateway.world
        layout, request, self._request = runtime.layout, self._request, None
        assert request is not None
        services = world.scenario.apps[self._app].service
        if services is None:
            self._answer = _MODELLED
            return True
        if job.route == EDGE:
            rsus = [job.forward_to(world.vms_per_rsu), job.origin if job.vm == UNSET else UNSET]
            tier, addresses = "edge", [layout.rsu_address(rsu) for rsu in rsus if rsu >= 0]
        elif job.route == LOCAL:
            tier, addresses = "onboard", [layout.fleet_of(job.task_id)]
        else:
            region = layout.home_of(layout.vehicle_of(job.task_id))
            tier, addresses = "cloud", [layout.cloud_address(region)]
        if services.at(tier, 0) is None:
            return False
        for host in {runtime.host_of(address) for address in addresses}:
            self._withdrawals.append(self._gateway.courier.send_request(host, job.task_id, request))
        return True

    def awaits_answer(self, job: Job) -> bool:
        if job.outcome not in (SUCCESS, SERVICE_ERROR):
            return False
        if self._answer is None:
            runtime = self._gateway.runtime
            job.due, self._early_job = runtime.nodes[job.to].now, job
            return True
        if self._answer.head.is_shed:
            job.outcome = TESTBED_OVERLOAD
        return False

    def answered(self, answer: Message) -> None:
        self._answer = answer
        if self._early_job is not None:
            self._gateway.runtime.send(self._early_job, self._early_job.due)

    def ended(self, row: bytes) -> None:
        task = dict(zip(_NAMES, _ROW.unpack(row), strict=True))
        del self._gateway.requests[task["task_id"]]
        if self._answer is None and self._early_job is not None:
            self._gateway.runtime.dropped += 1  # it timed out on our carrying, not on the model's
        if self._answer is None or len(self._withdrawals) > 1:
            for withdraw in self._withdrawals:
                withdraw()
        asyncio.get_running_loop().call_soon(self._reply, self._reply_to(task))

    def _reply_to(self, task: dict[str, Any]) -> Reply:
        cause, place = OUTCOME_NAMES[task["outcome"]], PLACE_NAMES[task["failed_at"]]
        times_ms = [1000 * task[name] for name in [*STAGES, "service_time_s"]]
        fields = [
            (b"Vecbed-Task-Id", b"%d" % task["task_id"]),
            (b"Vecbed-Route", ROUTE_NAMES[task["route"]].encode()),
            (b"Vecbed-Outcome", cause.encode()),
            (b"Vecbed-Rsu", b"%d" % task["rsu"]),
            (b"Server-Timing", _TIMINGS % tuple(times_ms)),
        ]
        why = cause if place == "none" else f"{cause} at {place}"
        answer = self._answer if task["outcome"] in (SUCCESS, SERVICE_ERROR) else None
        if answer is _MODELLED:
            answer = Message(Head(), generated(task["output_kb"], self._protocol))
        elif answer is not None and answer.head.is_error and answer.head.protocol != self._protocol:
            why, answer = f"{why}: {why_failed(answer.head)}", None
        elif answer is not None and answer.head.is_shed:
            answer, why = None, "testbed_overload: too many bytes are in flight"
        elif cause == "route_closed" and self._request is None and not self._withdrawals:
            why = f"{cause}: {self._app} has no service on the route that the policy chose"
        return Reply(answer, fields, cause, why)
