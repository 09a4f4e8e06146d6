"""The live clock: the same loop, with some nodes in other processes and an eye on real time."""

from collections import deque
from collections.abc import Iterator
from math import inf
from time import monotonic
from typing import Any, Final, cast, final

from librt.vecs import vec
from mypy_extensions import i64

from vecbed_core.engine.layout import ORCHESTRATOR
from vecbed_core.engine.runtime import FAITHFUL_LATENESS_S, Message, Runtime, TaskMessage
from vecbed_core.offloading.messages import Feedback, LoadReport
from vecbed_core.physical.job import COMPUTE, ENDED, Job
from vecbed_core.physical.outcomes import SUCCESS, TESTBED_OVERLOAD
from vecbed_core.physical.world import World
from vecbed_services.transport import wire

# Messages that may wait for one peer, and events that a host may hold. Beyond these it sheds.
OUTBOX_LIMIT: Final = 200_000
EVENT_QUEUE_LIMIT: Final = 2_000_000
_FRAME_MESSAGES: Final = 5_000  # about 1 MB, where gRPC refuses 4 MiB
PARCEL_BYTES: Final = 1 << 18  # of one parcel's chunk, and about the most of them in a frame


@final
class Outbox:
    """Messages for one peer."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.parcels: Final[deque[Iterator[Any]]] = deque()  # those of each body, made as they go
        self.flush_s = inf  # when the most urgent of them must leave
        self.open = True
        self._left_behind = False

    def close(self) -> None:
        """The peer is down, and what is sent to it is lost with it."""
        self.open = self._left_behind = False
        self.messages.clear()
        self.parcels.clear()
        self.flush_s = inf

    def flushing(self) -> None:
        """The sender has been told to send what is here."""
        self.flush_s = inf

    def overfull(self) -> bool:
        """Whether the last frame left anything behind."""
        return self._left_behind or bool(self.parcels)

    def take_parcels(self) -> list[Any]:
        """The bodies take turns, so that a large one holds up no other."""
        taken: list[Any] = []
        room = PARCEL_BYTES
        while self.parcels and room > 0:
            parcel = next(self.parcels[0], None)
            if parcel is None or parcel.HasField("head"):
                self.parcels.popleft()
            else:
                self.parcels.rotate(-1)
            if parcel is not None:
                taken.append(parcel)
                room -= parcel.ByteSize()
        return taken

    def take_frame(self) -> list[Message]:
        taken = self.messages[:_FRAME_MESSAGES]
        del self.messages[:_FRAME_MESSAGES]
        self._left_behind = bool(self.messages)
        return taken


@final
class LiveRuntime(Runtime):
    """`host_of` gives the host of each address. The first hosts each have an orchestrator."""

    def __init__(self, world: World, host_of: list[int], hosts: int, orchestrators: int) -> None:
        super().__init__(world.layout)
        self.outboxes: Final = [Outbox() for _ in range(hosts)]
        self.orchestrators: Final = orchestrators
        self.speed: Final = world.speed
        self.epoch_s = inf
        self.dropped = 0
        self.discarded_late_s = 0.0
        self._apps: Final[list[Any]] = cast(Any, world).apps
        self._host_of: Final = vec[i64](host_of)
        self._drop_lateness_s: Final = max(FAITHFUL_LATENESS_S, world.decision_timeout_s / 4)

    def has_fleet(self) -> bool:
        return any(self.has(to) for to in range(self.layout.first_fleet, self.layout.nodes))

    def resend_state(self) -> None:
        for node in self.nodes:
            node.resend_state()

    def clock_s(self) -> float:
        """The real clock, as model time."""
        return (monotonic() - self.epoch_s) * self.speed

    def lateness_s(self, due: float) -> float:
        return max(0.0, self.clock_s() - due)

    def discard(self, message: TaskMessage) -> None:
        # The task's row cannot show this lateness, as it was written at the time-out. If it was
        # enough to have caused the time-out, the fault is ours and not the policy's.
        self.discarded_late_s = max(self.discarded_late_s, message.lateness_s)
        if message.lateness_s > self._drop_lateness_s:
            self.dropped += 1

    def send(self, message: Message, due: float) -> None:
        if self.has(message.to):
            self.event_queue.push(message, due)
            return
        shared = self.orchestrators > 1 and message.to == ORCHESTRATOR
        outbox = self.outboxes[self._shard(message) if shared else self._host_of[message.to]]
        if not outbox.open:
            return
        message.due = due
        if len(outbox.messages) >= OUTBOX_LIMIT:
            self._shed(message)
            return
        outbox.messages.append(message)
        # Spend half of a long delay on gathering a bigger frame, and keep half for the RPC.
        slack_s = due - self.time_s - 0.005 * self.speed
        outbox.flush_s = min(outbox.flush_s, self.time_s + 0.5 * slack_s)

    def host_of(self, address: i64) -> i64:
        return self._host_of[address]

    def accept(self, frame: bytes) -> Any:
        """Returns the frame's parcels."""
        messages, parcels = wire.decode(frame, self._apps)
        for message in messages:
            if not self.has(message.to):
                raise ValueError(f"node {message.to} is not on this host")
            if not 0.0 <= message.due < inf:
                raise ValueError("due_s must be finite and not negative")
        for message in messages:
            if self.event_queue.size < EVENT_QUEUE_LIMIT:
                self.event_queue.push(message, message.due)
            else:
                self._shed(message)
        return parcels

    def next_s(self) -> float:
        """When there is next something to handle or to send."""
        next_s = self.event_queue.idle_until_s()
        for outbox in self.outboxes:
            next_s = min(next_s, outbox.flush_s)
        return next_s

    def _shard(self, message: Message) -> int:
        """The orchestrator of the message's region."""
        layout: Final = self.layout
        if isinstance(message, LoadReport):
            rsu = message.sender - layout.first_rsu
            region = layout.region_of(rsu) if rsu >= 0 else message.sender - layout.cloud_address(0)
        else:
            assert isinstance(message, (TaskMessage, Feedback))
            region = layout.home_of(layout.vehicle_of(message.task_id))
        return region % self.orchestrators

    def _shed(self, message: Message) -> None:
        """Drop a message, and tell its vehicle if that is still possible."""
        self.dropped += 1
        if not isinstance(message, TaskMessage):
            return
        notice = Job(self.layout.fleet_of(message.task_id), message.task_id, 0.0, 0.0)
        notice.outcome = TESTBED_OVERLOAD
        if notice.to != message.to:
            self.send(notice, self.time_s)


def payload_bytes(messages: list[Message]) -> int:
    """The size of the inputs and outputs that these messages stand for."""
    total_kb = 0.0
    for message in messages:
        if isinstance(message, Job) and (message.step != ENDED or message.outcome == SUCCESS):
            total_kb += message.input_kb if message.step <= COMPUTE else message.output_kb
    return round(1000 * total_kb)
