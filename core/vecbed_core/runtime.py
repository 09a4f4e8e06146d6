"""Nodes, their events, and the loop that drives them on either clock.

A node is a state machine with no I/O: it is handed a message or a timer, with the time, and it
sends messages and sets timers. `Runtime` as it stands is the virtual clock. The live clock
subclasses it to send some messages to other processes and to measure how late each is handled.
"""

from __future__ import annotations

from typing import Final

from mypy_extensions import i64, mypyc_attr

from vecbed_core.heap import Entry, Heap
from vecbed_core.layout import Layout

# A live run is faithful if the 99th percentile of its tasks' lateness is at most this.
FAITHFUL_LATENESS_S: Final = 0.025


@mypyc_attr(acyclic=True)
class Event(Entry):
    """Something that happens to the node at address `to`, at model time `due`."""

    def __init__(self, to: int) -> None:
        super().__init__()
        self.to = to

    def fire(self, node: Node) -> None:
        raise NotImplementedError


@mypyc_attr(acyclic=True)
class Message(Event):
    """An event from another node. The sender gives it up: it never touches it again."""

    def fire(self, node: Node) -> None:
        node.receive(self)


@mypyc_attr(acyclic=True)
class TaskMessage(Message):
    """A hop in a task's life. It carries what the testbed has added to the task so far."""

    def __init__(self, to: int, task_id: int, slip_s: float, lateness_s: float) -> None:
        super().__init__(to)
        self.task_id: Final = task_id
        self.slip_s = slip_s
        self.lateness_s = lateness_s

    def fire(self, node: Node) -> None:
        self.slip_s += node.now - self.due
        self.lateness_s = max(self.lateness_s, node.runtime.lateness_s(self.due))
        node.receive(self)


class Alarm(Event):
    """A node's own timer."""

    def fire(self, node: Node) -> None:
        node.wake(self)


class Node:
    def __init__(self, runtime: Runtime, address: int) -> None:
        self.runtime: Final = runtime
        self.layout: Final = runtime.layout
        self.address: Final = address
        self.now = 0.0  # never goes back

    def start(self) -> None:
        """Called once, at time 0."""

    def receive(self, message: Message) -> None:
        raise NotImplementedError

    def wake(self, alarm: Alarm) -> None:
        raise NotImplementedError


class Runtime:
    def __init__(self, layout: Layout) -> None:
        self.layout: Final = layout
        self.agenda: Final = Heap()
        self.nodes: Final[list[Node | None]] = [None] * layout.nodes
        self.time_s = 0.0  # everything due before this has been handled
        self.paused = False  # makes `advance` return early; a signal handler may set it

    def add(self, node: Node) -> None:
        self.nodes[node.address] = node

    def start(self) -> None:
        for node in self.nodes:
            if node is not None:
                node.start()

    def send(self, message: Message, due: float) -> None:
        self.agenda.push(message, due)

    def lateness_s(self, due: float) -> float:
        """How far the real clock is past `due`, in model time."""
        return 0.0

    def discard(self, message: TaskMessage) -> None:
        """Note that a node threw `message` away because its task had timed out."""

    def advance(self, until_s: float, most: i64) -> bool:
        """Handle events due by `until_s`, at most `most` of them. True if that was all."""
        agenda: Final = self.agenda
        while agenda.first_due() <= until_s:
            if most == 0 or self.paused:
                return False
            most -= 1
            event = agenda.pop()
            assert isinstance(event, Event)
            node = self.nodes[event.to]
            assert node is not None
            if event.due > node.now:
                node.now = event.due
            if event.due > self.time_s:
                self.time_s = event.due
            event.fire(node)
        self.time_s = max(self.time_s, until_s)
        return True
