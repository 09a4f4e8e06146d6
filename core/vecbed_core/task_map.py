"""The tasks in flight, by id.

Most vehicles have at most one, which goes in the vehicle's own slot. That spares it the boxed key
and the two or three cache misses of a dict, to which the rest overflow.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64


@final
class TaskMap:
    def __init__(self, vehicles: int, slots: int) -> None:
        """Task ids count in steps of `vehicles`. Consecutive vehicles take consecutive slots."""
        self.size: i64 = 0
        self._vehicles: Final[i64] = vehicles
        self._mask: Final[i64] = (1 << (slots - 1).bit_length()) - 1
        self._ids: Final = vec[i64]([-1] * int(self._mask + 1))
        self._values: Final[list[object]] = [None] * int(self._mask + 1)
        self._overflow: Final[dict[int, object]] = {}

    def add(self, task_id: i64, value: object) -> None:
        slot = task_id % self._vehicles & self._mask
        self.size += 1
        if self._ids[slot] < 0:
            self._ids[slot] = task_id
            self._values[slot] = value
        else:
            self._overflow[task_id] = value

    def get(self, task_id: i64) -> object:
        slot = task_id % self._vehicles & self._mask
        return self._values[slot] if self._ids[slot] == task_id else self._overflow.get(task_id)

    def pop(self, task_id: i64) -> object:
        slot = task_id % self._vehicles & self._mask
        if self._ids[slot] == task_id:
            value = self._values[slot]
            self._ids[slot] = -1
            self._values[slot] = None
        else:
            value = self._overflow.pop(task_id, None)
        if value is not None:
            self.size -= 1
        return value
