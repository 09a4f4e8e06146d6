"""A priority queue whose entries can be moved or removed in place.

`heapq` would need a tuple and a boxed float for each entry and cannot move one; every task
passes through here about twenty times. Entries with equal keys leave in the order they came.
"""

from math import inf
from typing import Final, final

from librt.vecs import append, pop, vec
from mypy_extensions import i64, mypyc_attr


@mypyc_attr(acyclic=True)
class Entry:
    """Something that is in at most one heap at a time, ordered by `due`."""

    def __init__(self) -> None:
        self.due = 0.0
        self.order: i64 = 0
        self.slot: i64 = -1


def _before(a: Entry, b: Entry) -> bool:
    return a.due < b.due or (a.due == b.due and a.order < b.order)


@final
class Heap:
    def __init__(self) -> None:
        self.entries = vec[Entry]()
        self._pushes: i64 = 0

    def size(self) -> i64:
        return len(self.entries)

    def first_due(self) -> float:
        return self.entries[0].due if len(self.entries) else inf

    def push(self, entry: Entry, due: float) -> None:
        """Add `entry`, or move it if it is here already."""
        entry.due = due
        entry.order = self._pushes
        self._pushes += 1
        if entry.slot < 0:
            self.entries = append(self.entries, entry)
            self._raise(entry, len(self.entries) - 1)
        else:
            self._settle(entry, entry.slot)

    def pop(self) -> Entry:
        first = self.entries[0]
        self.remove(first)
        return first

    def remove(self, entry: Entry) -> None:
        """Take `entry` out, if it is here."""
        slot = entry.slot
        if slot < 0:
            return
        entry.slot = -1
        self.entries, last = pop(self.entries)
        if last is not entry:
            self._settle(last, slot)

    def _settle(self, entry: Entry, slot: i64) -> None:
        # Walk the gap down to a leaf, then raise the entry: one comparison a level, not two.
        entries: Final = self.entries
        size: Final = len(entries)
        child = 2 * slot + 1
        while child < size:
            if child + 1 < size:
                child += i64(_before(entries[child + 1], entries[child]))
            moved = entries[child]
            moved.slot = slot
            entries[slot] = moved
            slot = child
            child = 2 * slot + 1
        self._raise(entry, slot)

    def _raise(self, entry: Entry, slot: i64) -> None:
        entries: Final = self.entries
        while slot > 0:
            above = (slot - 1) >> 1
            parent = entries[above]
            if not _before(entry, parent):
                break
            parent.slot = slot
            entries[slot] = parent
            slot = above
        entry.slot = slot
        entries[slot] = entry
