"""A priority queue whose entries can be removed in place.

`heapq` would need a tuple and a boxed float for each entry and cannot remove one.
Entries with equal keys leave in the order they came.
"""

from math import inf
from typing import TYPE_CHECKING, Final, final

from librt.vecs import append, vec
from mypy_extensions import i64, mypyc_attr

if TYPE_CHECKING:
    from vecbed_core.runtime import Runtime


@mypyc_attr(acyclic=True)
class Entry:
    """Something that is in at most one heap at a time, ordered by `due`."""

    def __init__(self) -> None:
        self.due = 0.0
        self.order: i64 = 0
        self.slot: i64 = -1

    def happen(self, runtime: Runtime) -> None:
        """For entries of an agenda. It is declared here to spare each event a type check."""
        raise NotImplementedError


_VACANT: Final = Entry()


def _before(a: Entry, b: Entry) -> bool:
    return a.due < b.due or (a.due == b.due and a.order < b.order)


@final
class Heap:
    """Most heaps hold one entry or none, so the earliest is kept apart from the rest."""

    def __init__(self) -> None:
        self.first = _VACANT
        self.size: i64 = 0
        self.first_due = inf
        self._pushes: i64 = 0
        # Slot n is at index n - 1. Room made now is room that no mid-run collection must scan.
        self._rest = vec[Entry]([_VACANT] * 7)

    def at(self, slot: i64) -> Entry:
        return self._rest[slot - 1] if slot else self.first

    def push(self, entry: Entry, due: float) -> None:
        entry.due = due
        entry.order = self._pushes
        self._pushes += 1
        self.insert(entry)

    def insert(self, entry: Entry) -> None:
        """Add an entry that has its `due` and its `order`."""
        if self.size == 0:
            self.size = 1
            self._place(entry, 0)
            return
        slot = self.size
        self.size = slot + 1
        if slot > len(self._rest):
            self._rest = append(self._rest, entry)
        self._raise(entry, slot)

    def remove(self, entry: Entry) -> None:
        """Take out an entry that is here."""
        slot = entry.slot
        entry.slot = -1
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
        elif last is not entry:
            self._settle(last, slot)

    def _settle(self, entry: Entry, slot: i64) -> None:
        # Walk the gap down to a leaf, then raise the entry: one comparison a level, not two.
        child = 2 * slot + 1
        while child < self.size:
            if child + 1 < self.size:
                child += i64(_before(self._rest[child], self._rest[child - 1]))
            self._place(self._rest[child - 1], slot)
            slot = child
            child = 2 * slot + 1
        self._raise(entry, slot)

    def _raise(self, entry: Entry, slot: i64) -> None:
        while slot > 0:
            above = (slot - 1) >> 1
            parent = self.at(above)
            if not _before(entry, parent):
                break
            self._place(parent, slot)
            slot = above
        self._place(entry, slot)

    def _place(self, entry: Entry, slot: i64) -> None:
        entry.slot = slot
        if slot:
            self._rest[slot - 1] = entry
        else:
            self.first = entry
            self.first_due = entry.due
