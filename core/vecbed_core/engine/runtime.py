"""Nodes, their events, and the loop that drives them on either clock.

A node is a state machine with no I/O: it is handed a message or a timer, with the time, and it
sends messages and sets timers. `Runtime` as it stands is the virtual clock. The live clock
subclasses it to send some messages to other processes and to measure how late each is handled.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr, u8

from vecbed_core.config.events import ScenarioEvent
from vecbed_core.engine.event_queue import EventQueue
from vecbed_core.engine.heap import Event
from vecbed_core.engine.layout import ORCHESTRATOR, Layout

# A live run is faithful if the 99th percentile of its tasks' lateness is at most this.
FAITHFUL_LATENESS_S: Final = 0.025


@mypyc_attr(acyclic=True)
class Message(Event):
    """For the node at address `to`. The sender gives it up: it never changes it again."""

    def __init__(self, to: i64) -> None:
        super().__init__()
        self.to = to

    def fire(self, runtime: Runtime) -> None:
        node = runtime.nodes[self.to]
        node.advance_to(self.due)
        node.receive(self)


@mypyc_attr(acyclic=True)
class TaskMessage(Message):
    """A hop in a task's life. It carries what the testbed has added to the task so far."""

    def __init__(self, to: i64, task_id: i64, slip_s: float, lateness_s: float) -> None:
        super().__init__(to)
        self.task_id: Final = task_id
        self.slip_s = slip_s
        self.lateness_s = lateness_s

    def fire(self, runtime: Runtime) -> None:
        node = runtime.nodes[self.to]
        node.advance_to(self.due)
        self.slip_s += node.now - self.due
        self.lateness_s = max(self.lateness_s, runtime.lateness_s(self.due))
        node.receive(self)


@mypyc_attr(acyclic=True)
class PolicyRequest(TaskMessage):
    """A vehicle's request to the orchestrator, which its policy is to answer."""

    def __init__(self, task_id: i64, lateness_s: float) -> None:
        super().__init__(ORCHESTRATOR, task_id, 0.0, lateness_s)
        self.waited_s = 0.0  # for the orchestrator to end a pause


@final
@mypyc_attr(acyclic=True)
class NoDecision(TaskMessage):
    """Orchestrator to vehicle: a user's server has shed or failed the request, with this status."""

    def __init__(self, to: i64, task_id: i64, slip_s: float, lateness_s: float, code: i64) -> None:
        super().__init__(to, task_id, slip_s, lateness_s)
        self.code: Final = code
        self.decision_s = 0.0

    def is_shed(self) -> bool:
        """RESOURCE_EXHAUSTED; or CANCELLED, as gRPC's own servers end what overflows a queue."""
        return self.code == 8 or self.code == 1


@final
class Timer(Event):
    """A node's own timer."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._node: Final = node

    def fire(self, runtime: Runtime) -> None:
        self._node.advance_to(self.due)
        self._node.on_timer(self)


class Node:
    def __init__(self, runtime: Runtime, address: i64) -> None:
        self.runtime: Final = runtime
        self.layout: Final = runtime.layout
        self.address: Final = address
        self.now = 0.0  # never goes back

    @final
    def advance_to(self, time_s: float) -> None:
        self.now = max(self.now, time_s)

    def start(self) -> None:
        """Called once: at time 0, or when its host has been restarted."""

    def resend_state(self) -> None:
        """Called when the orchestrator has been restarted, and knows nothing."""

    def on_event(self, event: ScenarioEvent) -> None:
        """Called when an event has been added to the scenario of a run that is under way."""

    def receive(self, message: Message) -> None:
        raise NotImplementedError

    def on_timer(self, timer: Timer) -> None:
        raise NotImplementedError


class Runtime:
    def __init__(self, layout: Layout) -> None:
        self.layout: Final = layout
        self.event_queue: Final = EventQueue(layout.tasks_per_s)
        self.time_s = 0.0  # everything due before this has been handled
        self.paused = False  # makes `advance` return early; a signal handler may set it
        self.nodes: Final = vec[Node]([Node(self, -1)] * int(layout.nodes))  # -1: elsewhere
        # This stays in the cache, as the nodes do not.
        self._here: Final = vec[u8]([0] * int(layout.nodes))

    def add(self, node: Node) -> None:
        self.nodes[node.address] = node
        self._here[node.address] = 1

    def has(self, address: i64) -> bool:
        return 0 <= address < len(self._here) and self._here[address] == 1

    def start(self) -> None:
        for node in self.nodes:
            node.advance_to(self.time_s)
            node.start()

    def send(self, message: Message, due: float) -> None:
        self.event_queue.push(message, due)

    def lateness_s(self, due: float) -> float:
        """How far the real clock is past `due`, in model time."""
        return 0.0

    def discard(self, message: TaskMessage) -> None:
        """Note that a node threw `message` away because its task had timed out."""

    def advance(self, until_s: float, most: i64) -> bool:
        """Handle events due by `until_s`, at most `most` of them. True if that was all."""
        event_queue: Final = self.event_queue
        while most > 0 and not self.paused:
            event = event_queue.pop(until_s)
            if event is None:
                self.time_s = max(self.time_s, until_s)
                return True
            self.time_s = max(self.time_s, event.due)
            event.fire(self)
            most -= 1
        return False
