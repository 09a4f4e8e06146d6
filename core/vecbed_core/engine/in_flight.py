"""The tasks in flight of all a host's vehicles, by id and by age, and the rows of those that end.

One for the host stays in the cache, where one for each block would not.
"""

from math import inf
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from vecbed_core.engine.rows import RowWriter
from vecbed_core.engine.task_map import TaskMap


@mypyc_attr(acyclic=True)
class InFlightRecord:
    """The part of a vehicle's record of a task that every kind of run has."""

    def __init__(self, task_id: i64, created_s: float) -> None:
        self.task_id: Final = task_id
        self.created_s: Final = created_s
        self.number: i64 = 0  # in order of creation


@final
class InFlightTable:
    def __init__(self) -> None:
        self.rows: Final = RowWriter()
        self.by_id: Final = TaskMap()
        self.abandoned: i64 = 0  # tasks that have timed out, and that a server still holds
        self._by_age: Final[list[InFlightRecord | None]] = []  # None once it has ended
        self._first: i64 = 0  # the number of the first in that list
        self._oldest: i64 = 0  # all with lower numbers have ended

    def add(self, record: InFlightRecord) -> None:
        record.number = self._first + len(self._by_age)
        self._by_age.append(record)
        self.by_id.add(record.task_id, record)

    def remove(self, record: InFlightRecord) -> None:
        self._by_age[record.number - self._first] = None
        self.by_id.pop(record.task_id)

    def first_from(self, number: i64) -> InFlightRecord | None:
        """The oldest in flight whose number is at least this."""
        for index in range(max(number, self._oldest) - self._first, len(self._by_age)):
            if (record := self._by_age[index]) is not None:
                return record
        return None

    def oldest_s(self) -> float:
        """No task still in flight was created before this. Calling it frees memory."""
        record = self.first_from(0)
        self._oldest = self._first + len(self._by_age) if record is None else record.number
        if 2 * (self._oldest - self._first) > len(self._by_age):
            del self._by_age[: self._oldest - self._first]
            self._first = self._oldest
        return inf if record is None else record.created_s
