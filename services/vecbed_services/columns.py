"""Reading a batch of a `Frame` a whole column at a time."""

from typing import Any, Final, final

from librt.vecs import vec
from mypy_extensions import i32, i64, u8


@final
class Table:
    def __init__(self, batch: Any) -> None:
        self.batch: Final = batch
        due_s: bytes = batch.due_s
        self._rows: Final = len(due_s) // 8
        self.due_s: Final = self.floats(due_s)

    def floats(self, column: bytes) -> vec[float]:
        return vec[float](self._view(column, "d", 8))

    def longs(self, column: bytes) -> vec[i64]:
        return vec[i64](self._view(column, "q", 8))

    def ints(self, column: bytes) -> vec[i32]:
        return vec[i32](self._view(column, "i", 4))

    def codes(self, column: bytes) -> vec[u8]:
        """An enum's values, which are varints of one byte."""
        return vec[u8](self._view(column, "B", 1))

    def _view(self, column: bytes, kind: Any, width: int) -> Any:
        if len(column) != width * self._rows:
            raise ValueError("a batch's columns must be packed, and all of one length")
        return memoryview(column).cast(kind)
