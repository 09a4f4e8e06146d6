"""The pending events of a process, as a calendar queue (Brown, "Calendar Queues", 1988).

Time is cut into short days, dealt round a ring of small heaps. A day holds few events, so adding or
taking one is cheap however many are pending. The length of a day affects only speed: events leave
by time, and by order of arrival when times are equal.
"""

from math import inf
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from vecbed_core.heap import Entry, Heap

_DAYS_PER_TASK: Final = 8.0  # a task is about a dozen events
# A ring of more and shorter days falls out of the cache, which costs more than it saves.
_MOST_DAYS_PER_S: Final = 8000.0
_LAST_DAY: Final = 2.0**52  # later days would not be exact as floats; they are all this one


@final
class Agenda:
    def __init__(self, tasks_per_s: float) -> None:
        days = 1 << min(10, max(4, int(tasks_per_s).bit_length()))
        self._heaps: Final = vec[Heap]([Heap() for _ in range(days)])
        self._mask: Final[i64] = days - 1
        self._days_per_s: Final = min(_DAYS_PER_TASK * tasks_per_s, _MOST_DAYS_PER_S)
        self._today: i64 = 0  # nothing is due on an earlier day
        self.size: i64 = 0

    def push(self, entry: Entry, due: float) -> None:
        """Add `entry`, or move it if it is here already."""
        self.remove(entry)
        day = self._day(due)
        if day < self._today or self.size == 0:
            self._today = day
        self._heaps[day & self._mask].push(entry, due)
        self.size += 1

    def remove(self, entry: Entry) -> None:
        if entry.slot >= 0:
            self._heaps[self._day(entry.due) & self._mask].remove(entry)
            self.size -= 1

    def first_due(self) -> float:
        return self._first_heap().first_due if self.size else inf

    def pop(self, until: float) -> Entry | None:
        """Take out the earliest entry, if it is due by `until`."""
        if self.size == 0:
            return None
        heap = self._first_heap()
        if heap.first_due > until:
            return None
        first = heap.first
        heap.remove(first)
        self.size -= 1
        return first

    def _day(self, due: float) -> i64:
        return i64(min(due * self._days_per_s, _LAST_DAY))

    def _first_heap(self) -> Heap:
        day = self._today
        lap_end = day + self._mask + 1
        tomorrow = float(day + 1)
        earliest = inf
        while day < lap_end:
            due = self._heaps[day & self._mask].first_due
            if due * self._days_per_s < tomorrow:
                break
            earliest = min(earliest, due)
            day += 1
            tomorrow += 1.0
        else:
            day = self._day(earliest)
        self._today = day
        return self._heaps[day & self._mask]
