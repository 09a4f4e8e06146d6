"""Result rows, packed for the driver to read with numpy.

A kind of row is declared once, by the method that writes it. Its columns are found by having that
method write a blank row, and the Parquet schema and the totals follow from them.
"""

from typing import Final, NamedTuple, final

from librt.strings import BytesWriter, write_f64_le, write_i32_le, write_i64_le
from mypy_extensions import i32, i64


class Column(NamedTuple):
    name: str
    dtype: str  # numpy's
    nullable: bool = False  # NaN stands for unknown
    labels: list[str] | None = None  # the names that its numbers stand for
    stage: str = ""  # its label, if it is one of the times that add up to the service time


@final
class RowWriter:
    """With `describing`, it also lists the columns that are written."""

    def __init__(self, describing: bool = False) -> None:
        self.packed: Final = BytesWriter()
        self.columns: Final[list[Column]] = []
        self._describing: Final = describing

    def id(self, name: str, value: i64) -> None:
        if self._describing:
            self._describe(name, "<i8", False, None, "")
        write_i64_le(self.packed, value)

    def integer(self, name: str, value: i64, labels: list[str] | None = None) -> None:
        if self._describing:
            self._describe(name, "<i4", False, labels, "")
        write_i32_le(self.packed, i32(value))

    def real(self, name: str, value: float) -> None:
        if self._describing:
            self._describe(name, "<f8", False, None, "")
        write_f64_le(self.packed, value)

    def nullable(self, name: str, value: float) -> None:
        if self._describing:
            self._describe(name, "<f8", True, None, "")
        write_f64_le(self.packed, value)

    def stage(self, name: str, label: str, time_s: float) -> None:
        if self._describing:
            self._describe(name, "<f8", False, None, label)
        write_f64_le(self.packed, time_s)

    def _describe(
        self, name: str, dtype: str, nullable: bool, labels: list[str] | None, stage: str
    ) -> None:
        self.columns.append(Column(name, dtype, nullable, labels, stage))
