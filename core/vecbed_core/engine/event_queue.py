"""The pending events of a process, as a calendar queue (Brown, "Calendar Queues").

Time is cut into days so short that most have one event or none. The coming days form a ring, with
a bit for each that has events, so the next is found without a search and without touching any
event. Two heaps take the rest: what is due today or overdue, and what lies beyond the ring.
The length of a day affects only speed: events leave by time, and by order of arrival when times
are equal.
"""

from math import frexp, inf, ldexp
from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i32, i64

from vecbed_core.engine.heap import Event, Heap

_DAYS_PER_TASK: Final = 64.0  # a task is about a dozen events
_LEAST_DAYS: Final = 1 << 12
_MOST_DAYS: Final = 1 << 18  # a larger ring falls out of the cache, which costs more than it saves
_LAST_DAY: Final = 2.0**52  # later days would not be exact as floats; they are all this one
_NONE: Final = -1
_IN_RING: Final = 1 << 40  # added to an event's slot in the ring, to tell it from one in a heap
_DE_BRUIJN: Final = 0x077CB531  # times each power of two, its top five of 32 bits differ


def _key(bit: i64) -> i64:
    return (bit * _DE_BRUIJN & 0xFFFFFFFF) >> 27


@final
class EventQueue:
    def __init__(self, tasks_per_s: float) -> None:
        # A power of two, so that a day's start is exact. The ring spans a second or more.
        days_per_s = ldexp(1.0, frexp(min(_DAYS_PER_TASK * tasks_per_s, _MOST_DAYS - 1.0))[1])
        days = max(_LEAST_DAYS, int(days_per_s))
        self.size: i64 = 0
        self._days_per_s: Final = days_per_s
        self._mask: Final[i64] = days - 1
        self._today: i64 = 0
        self._pushes: i64 = 0
        self._due: Final = Heap()
        self._beyond: Final = Heap()
        # Each day of the ring is a list of slots. An event that has left one is skipped there.
        self._heads: Final = vec[i32]([_NONE] * days)
        self._bits: Final = vec[i64]([0] * (days >> 5))
        self._bit_numbers: Final = vec[i64](sorted(range(32), key=lambda n: _key(1 << n)))
        self._events = vec[Event]()
        self._links = vec[i32]()
        self._free: i64 = _NONE
        self._beyond_day = i64(_LAST_DAY)  # of the first event beyond the ring

    def push(self, event: Event, due: float) -> None:
        """Add `event`, or move it if it is here already."""
        if event.slot >= 0:
            self.remove(event)
        event.due = due
        event.order = self._pushes
        self._pushes += 1
        self.size += 1
        day = self._day(due)
        if day <= self._today:
            self._due.insert(event)
        elif day > self._today + self._mask:
            self._beyond.insert(event)
            self._beyond_day = min(self._beyond_day, day)
        else:
            self._list(event, day & self._mask)

    def remove(self, event: Event) -> None:
        if event.slot < 0:
            return
        self.size -= 1
        if event.slot >= _IN_RING:
            event.slot = -1
        elif self._day(event.due) <= self._today:
            self._due.remove(event)
        else:
            self._take_from_beyond(event)

    def idle_until_s(self) -> float:
        """Nothing is due before this. It is after any `until` that `pop` has just refused."""
        if self._due.size:
            return self._due.first_due
        return float(self._next_day()) / self._days_per_s if self.size else inf

    def pop(self, until: float) -> Event | None:
        """Take out the earliest event, if it is due by `until`."""
        while self._due.size == 0:
            day = self._next_day()
            if self.size == 0 or float(day) > until * self._days_per_s:
                return None
            self._today = day
            while self._beyond_day == day and self._beyond.size:
                event = self._beyond.first
                self._take_from_beyond(event)
                self._due.insert(event)
            at = day & self._mask
            slot = i64(self._heads[at])
            self._heads[at] = _NONE
            self._bits[at >> 5] &= ~(1 << (at & 31))
            while slot != _NONE:
                event, following = self._events[slot], i64(self._links[slot])
                self._links[slot] = i32(self._free)
                self._free = slot
                if event.slot == _IN_RING + slot:
                    if following == _NONE and self._due.size == 0 and event.due <= until:
                        event.slot = -1  # alone, as is usual
                        self.size -= 1
                        return event
                    self._due.insert(event)
                slot = following
        if self._due.first_due > until:
            return None
        event = self._due.first
        self._due.remove(event)
        self.size -= 1
        return event

    def _day(self, due: float) -> i64:
        return i64(min(due * self._days_per_s, _LAST_DAY))

    def _list(self, event: Event, at: i64) -> None:
        slot = self._free
        if slot == _NONE:
            slot = len(self._events)
            self._events, self._links = append(self._events, event), append(self._links, _NONE)
        self._free = i64(self._links[slot])
        self._events[slot], self._links[slot] = event, self._heads[at]
        self._heads[at] = i32(slot)
        self._bits[at >> 5] |= 1 << (at & 31)
        event.slot = _IN_RING + slot

    def _take_from_beyond(self, event: Event) -> None:
        self._beyond.remove(event)
        self._beyond_day = self._day(self._beyond.first_due)

    def _next_day(self) -> i64:
        """The first after today that has a list, or an event beyond the ring."""
        if self.size == self._beyond.size:
            return self._beyond_day
        day = self._today + 1
        bits = self._bits[(day & self._mask) >> 5] >> (day & 31)
        while bits == 0:
            day = (day | 31) + 1
            bits = self._bits[(day & self._mask) >> 5]
        return min(self._beyond_day, day + self._bit_numbers[_key(bits & -bits)])
