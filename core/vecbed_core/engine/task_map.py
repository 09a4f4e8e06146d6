"""The tasks in flight, by id: a hash table with linear probing.

A dict would box each id, and miss the cache three times in finding it.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

_EMPTY: Final = -1
_GOLDEN: Final = 0x61C88647  # of 2**32; multiplying by it scatters ids that are near each other


@final
class TaskMap:
    def __init__(self) -> None:
        self.size: i64 = 0
        self._mask: i64 = 15
        self._shift: i64 = 28
        self._ids = vec[i64]([_EMPTY] * 16)
        self._values: list[object] = [None] * 16

    def add(self, task_id: i64, value: object) -> None:
        if 3 * self.size > self._mask:
            self._grow()
        slot = self._find(task_id)
        self.size += i64(self._ids[slot] == _EMPTY)
        self._ids[slot], self._values[slot] = task_id, value

    def get(self, task_id: i64) -> object:
        return self._values[self._find(task_id)]

    def pop(self, task_id: i64) -> object:
        gap = slot = self._find(task_id)
        if self._ids[gap] == _EMPTY:
            return None
        value = self._values[gap]
        self.size -= 1
        # Later ids that were pushed past the gap move back into it, or they could not be found.
        while (other := self._ids[slot := (slot + 1) & self._mask]) != _EMPTY:
            if (slot - self._home(other)) & self._mask >= (slot - gap) & self._mask:
                self._ids[gap], self._values[gap] = other, self._values[slot]
                gap = slot
        self._ids[gap], self._values[gap] = _EMPTY, None
        return value

    def _home(self, task_id: i64) -> i64:
        return ((task_id & 0xFFFFFFFF) * _GOLDEN & 0xFFFFFFFF) >> self._shift

    def _find(self, task_id: i64) -> i64:
        """Its slot, or the empty one where it would go."""
        slot = self._home(task_id)
        while (other := self._ids[slot]) != task_id and other != _EMPTY:
            slot = (slot + 1) & self._mask
        return slot

    def _grow(self) -> None:
        ids, values = self._ids, self._values
        slots = 2 * len(values)
        self.size, self._mask, self._shift = 0, slots - 1, self._shift - 1
        self._ids, self._values = vec[i64]([_EMPTY] * slots), [None] * slots
        for slot, task_id in enumerate(ids):
            if task_id != _EMPTY:
                self.add(task_id, values[slot])
