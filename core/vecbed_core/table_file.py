"""A table from a Parquet file, or from a CSV file as people save it.

That may have any usual separator, a title above the header, empty rows and columns, any letter case
in the header, and decimal commas. A number that could be read in two ways is refused.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecbed_core.errors import InputError, choices

MAX_CSV_BYTES = 200_000_000
MAX_CELLS = 200_000_000
_SEPARATORS = "\t;|,"  # where several fit, commas are the likeliest to be part of the text
_SPACES = str.maketrans({"\u2212": "-"} | dict.fromkeys(" \u00a0\u202f\u2009'\u2019"))
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_DECIMAL = re.compile(r"[-+]?[\d.,]*([.,])\d+([eE][-+]?\d+)?%?")


def key_of(name: str) -> str:
    """A column's name without its letter case or punctuation."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


class Table:
    def __init__(self, path: str | Path) -> None:
        self.path = path = Path(path).expanduser()
        self._lines: Sequence[int] | None = None
        self._separator = ","
        try:
            with path.open("rb") as file:
                is_parquet = file.read(4) == b"PAR1"
            self.names, self._columns = self._parquet() if is_parquet else self._csv()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror or error}.") from None
        self.keys = [key_of(name) for name in self.names]
        for key, count in Counter(self.keys).items():
            if count > 1:
                raise InputError(f"{path} has {count} columns called '{key:.60}'.")
        self.rows = len(self._columns[0]) if self._columns else 0
        if not self.rows:
            raise InputError(f"{path} has no rows under a header.")

    def has(self, name: str) -> bool:
        return key_of(name) in self.keys

    def keep(self, chosen: NDArray[np.bool_]) -> None:
        rows: list[int] = np.flatnonzero(chosen).tolist()
        self._columns = [np.asarray(column)[rows] for column in self._columns]
        self._lines = self._lines and [self._lines[row] for row in rows]
        self.rows = len(rows)

    def where(self, row: int) -> str:
        return f"{self.path}, " + (f"line {self._lines[row]}" if self._lines else f"row {row + 1}")

    def texts(self, name: str) -> list[str]:
        return [str(cell) for cell in self._column(name)]

    def numbers(self, name: str) -> NDArray[np.float64]:
        """All are finite."""
        cells = self._column(name)
        try:
            if self._separator != "," and self._decimal_mark == ",":
                raise ValueError
            values = np.asarray(cells, float)
        except (ValueError, TypeError):
            values = np.array(
                [self._number(name, row, str(cell)) for row, cell in enumerate(cells)]
            )
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise self._not_a_number(name, row, cells[row])
        return values

    def _column(self, name: str) -> Any:
        if not self.has(name):
            raise InputError(
                f"{self.path} has no column '{name:.60}'. {choices(name, self.names[:50])}"
            )
        return self._columns[self.keys.index(key_of(name))]

    def _number(self, name: str, row: int, cell: str) -> float:
        text, mark = cell.translate(_SPACES), self._decimal_mark
        text, scale = (text[:-1], 100) if text.endswith("%") else (text, 1)
        if mark is None and _GROUPED[","].fullmatch(text) and text.count(",") == 1:
            raise InputError(
                f"{self.where(row)}: {name} is '{cell}', which could be {text.replace(',', '')} or "
                f"{text.replace(',', '.')}. Save the file with no thousands separators."
            )
        group = "." if mark == "," else ","
        whole, point, rest = text.partition(mark or ".")
        try:
            if group in whole and not _GROUPED[group].fullmatch(whole):
                raise ValueError
            return float(f"{whole.replace(group, '')}{'.' * len(point)}{rest}") / scale
        except ValueError:
            raise self._not_a_number(name, row, cell) from None

    def _not_a_number(self, name: str, row: Any, cell: object) -> InputError:
        what = "empty" if cell in ("", None) else f"'{cell!s:.40}'"
        return InputError(f"{self.where(row)}: {name} is {what}, which is not a number.")

    @cached_property
    def _decimal_mark(self) -> str | None:
        """By the first number that can be read in only one way."""
        for row in zip(*self._columns, strict=True):
            for cell in row:
                text = str(cell).translate(_SPACES).removesuffix("%")
                if (match := _DECIMAL.fullmatch(text)) and text.count(match[1]) == 1:  # noqa: SIM102
                    if not _GROUPED[match[1]].fullmatch(text):
                        return match[1]
        return None

    def _parquet(self) -> tuple[list[str], list[Any]]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            file = pq.ParquetFile(self.path)
            if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
                raise InputError(f"{self.path} has more than the limit of {MAX_CELLS:,} cells.")
            table = file.read()
        except pa.ArrowException as error:
            raise InputError(f"cannot read {self.path} as Parquet: {error}") from None
        kept = [i for i, name in enumerate(table.column_names) if not name.startswith("__index")]
        return [table.column_names[i] for i in kept], [table[i].to_numpy() for i in kept]

    def _csv(self) -> tuple[list[str], list[Any]]:
        if self.path.stat().st_size > MAX_CSV_BYTES:
            raise InputError(f"{self.path} is over {MAX_CSV_BYTES:,} bytes. Use Parquet for that.")
        text = self.path.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise InputError(f"{self.path} is not UTF-8 text. Save it as CSV UTF-8, or as Parquet.")
        try:
            self._separator, width = max((_shape(text, each) for each in _SEPARATORS), key=_fit)[:2]
            return self._cells(text, width)
        except csv.Error as error:
            raise InputError(f"cannot read {self.path} as CSV: {error}.") from None

    def _cells(self, text: str, width: int) -> tuple[list[str], list[Any]]:
        reader, header = _reader(text, self._separator), list[str]()
        rows, self._lines = [], list[int]()
        for line in reader:
            cells = [cell.strip() for cell in line]
            filled = len(cells) - cells.count("")
            if not filled or cells == header or (filled < width and cells[0].startswith("#")):
                continue
            if not header:
                header = cells if filled >= min(width, max(2, width - 1)) else []
            elif any(cells[len(header) :]):
                count = f"{len(cells)} cells, and the header has {len(header)}"
                raise InputError(f"{self.path}, line {reader.line_num} has {count}.")
            else:
                rows.append(cells[: len(header)] + [""] * (len(header) - len(cells)))
                self._lines.append(reader.line_num)
        if header and all(re.fullmatch(r"[-+\d.,eE]*", name) for name in header):
            raise InputError(f"{self.path} needs a header: a first row that names the columns.")
        # A column with no name is empty, or is the index that pandas or R has written.
        named = [pair for pair in zip(header, zip(*rows, strict=True), strict=False) if pair[0]]
        return [name for name, _ in named], [column for _, column in named]


def _reader(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _shape(text: str, separator: str) -> tuple[str, int, int]:
    """The commonest number of filled cells in the first rows, and how many rows have it."""
    rows = islice(_reader(text[:1_000_000], separator), 200)
    counts = Counter(filter(None, (sum(bool(cell.strip()) for cell in row) for row in rows)))
    width, rows_of_it = max(counts.items(), key=lambda each: each[::-1], default=(1, 0))
    return separator, width, rows_of_it


def _fit(shape: tuple[str, int, int]) -> int:
    return shape[2] if shape[1] > 1 else 0
