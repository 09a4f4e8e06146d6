"""Carries clients' requests to the servers' hosts, and the answers back, beside the task traffic.

A body sets out as soon as it is known where it may be needed. So it travels while the model's
links are carrying its task, and that time is hidden as the time of every other hop is.
"""

from collections.abc import Callable, Generator
from copy import deepcopy
from time import monotonic

from vecbed_proto.testbed_pb2 import Parcel
from vecbed_services.real.bodies import Body, Budget, Message
from vecbed_services.transport.live_runtime import PARCEL_BYTES, LiveRuntime

type Shipment = Generator[Parcel]


class Courier:
    """A request waits here until its job starts or its task has ended."""

    def __init__(self, runtime: LiveRuntime, host: int, keep_s: float) -> None:
        self.budget = Budget()
        self.on_request: Callable[[int], None] = lambda task_id: None
        self.on_answer: Callable[[int, Message], None] = lambda task_id, answer: None
        self._runtime = runtime
        self._host = host
        self._keep_s = keep_s
        # Each with when it is given up, as its sender may have been killed. The oldest is first.
        self._partial: dict[int, tuple[float, Body]] = {}
        self._requests: dict[int, tuple[float, Message]] = {}

    def send_request(self, host: int, task_id: int, request: Message) -> Callable[[], None]:
        """Returns what withdraws it."""
        shipment = _parcels(Parcel.REQUEST, task_id, request)

        def withdraw() -> None:
            shipment.close()
            self._ship(host, (p for p in [Parcel(kind=Parcel.WITHDRAWAL, task_id=task_id)]))

        self._ship(host, shipment)
        return withdraw

    def send_answer(self, task_id: int, answer: Message) -> None:
        host = self._runtime.host_of(self._runtime.layout.fleet_of(task_id))
        self._ship(host, _parcels(Parcel.ANSWER, task_id, answer))

    def take_request(self, task_id: int) -> Message | None:
        return self._requests.pop(task_id, (0.0, None))[1]

    def receive(self, parcel: Parcel) -> None:
        task_id, until_s = parcel.task_id, monotonic() + self._keep_s
        if parcel.kind == Parcel.WITHDRAWAL:
            self._partial.pop(task_id, None)
            self._requests.pop(task_id, None)
            return
        body = self._partial.setdefault(task_id, (until_s, Body(self.budget)))[1]
        body.add(parcel.chunk)
        if parcel.HasField("head"):
            del self._partial[task_id]
            # A copy, or the head would keep its whole frame in memory.
            message = Message.of(deepcopy(parcel.head), body)
            if parcel.kind == Parcel.ANSWER:
                self.on_answer(task_id, message)
            else:
                self._requests[task_id] = until_s, message
                self.on_request(task_id)

    def drop_stale(self) -> None:
        now_s = monotonic()
        for held in (self._partial, self._requests):
            for task_id in [task_id for task_id, each in held.items() if each[0] < now_s]:
                del held[task_id]

    def _ship(self, host: int, shipment: Shipment) -> None:
        if host == self._host:
            for parcel in shipment:
                self.receive(parcel)
        elif (outbox := self._runtime.outboxes[host]).open:
            outbox.parcels.append(shipment)
            outbox.flush_s = min(outbox.flush_s, self._runtime.time_s)


def _parcels(kind: Parcel.Kind.ValueType, task_id: int, message: Message) -> Shipment:
    data = memoryview(message.data)
    for start in range(0, len(data) or 1, PARCEL_BYTES):
        end = start + PARCEL_BYTES
        head = message.head if end >= len(data) else None
        yield Parcel(kind=kind, task_id=task_id, chunk=bytes(data[start:end]), head=head)
