"""A priority queue whose events can be removed in place.

`heapq` would need a tuple and a boxed float for each event and cannot remove one.
Events with equal keys leave in the order they came.
"""

from math import inf
from typing import Any, Final, final

from librt.vecs import append, vec
from mypy_extensions import i64, mypyc_attr


@mypyc_attr(acyclic=True)
class Event:
    """Something that is due at a time. It is in at most one heap or event queue at once."""

    def __init__(self) -> None:
        self.due = 0.0
        self.order: i64 = 0
        self.slot: i64 = -1

    def fire(self, runtime: Any) -> None:
        """Called by the `Runtime` when the event is due."""
        raise NotImplementedError


_VACANT: Final = Event()


def _before(a: Event, b: Event) -> bool:
    return a.due < b.due or (a.due == b.due and a.order < b.order)


@final
class Heap:
    """Most heaps hold one event or none, so the earliest is kept apart from the rest."""

    def __init__(self) -> None:
        self.first = _VACANT
        self.size: i64 = 0
        self.first_due = inf
        self._pushes: i64 = 0
        # Slot n is at index n - 1. Room made now is room that no mid-run collection must scan.
        self._rest = vec[Event]([_VACANT] * 7)

    def at(self, slot: i64) -> Event:
        return self._rest[slot - 1] if slot else self.first

    def push(self, event: Event, due: float) -> None:
        event.due = due
        event.order = self._pushes
        self._pushes += 1
        self.insert(event)

    def insert(self, event: Event) -> None:
        """Add an event that has its `due` and its `order`."""
        if self.size == 0:
            self.size = 1
            self._place(event, 0)
            return
        slot = self.size
        self.size = slot + 1
        if slot > len(self._rest):
            self._rest = append(self._rest, event)
        self._raise(event, slot)

    def remove(self, event: Event) -> None:
        """Take out an event that is here."""
        slot = event.slot
        event.slot = -1
        size = self.size - 1
        self.size = size
        if size == 0:
            self.first = _VACANT
            self.first_due = inf
            return
        last = self._rest[size - 1]
        self._rest[size - 1] = _VACANT
        if size == 1 and slot == 0:
            self._place(last, 0)
        elif last is not event:
            self._settle(last, slot)

    def _settle(self, event: Event, slot: i64) -> None:
        # Walk the gap down to a leaf, then raise the event: one comparison a level, not two.
        child = 2 * slot + 1
        while child < self.size:
            if child + 1 < self.size:
                child += i64(_before(self._rest[child], self._rest[child - 1]))
            self._place(self._rest[child - 1], slot)
            slot = child
            child = 2 * slot + 1
        self._raise(event, slot)

    def _raise(self, event: Event, slot: i64) -> None:
        while slot > 0:
            above = (slot - 1) >> 1
            parent = self.at(above)
            if not _before(event, parent):
                break
            self._place(parent, slot)
            slot = above
        self._place(event, slot)

    def _place(self, event: Event, slot: i64) -> None:
        event.slot = slot
        if slot:
            self._rest[slot - 1] = event
        else:
            self.first = event
            self.first_due = event.due
