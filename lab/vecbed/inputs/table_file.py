"""A table from a Parquet file, or from a CSV file as people save it.

That may have any usual separator, a title above the header, empty rows and columns, any letter case
in the header, decimal commas, and a last row of totals. A number that could be read in two ways
is refused.
"""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecbed.inputs import xml_file
from vecbed_core.arrays import Array
from vecbed_core.errors import InputError, choices

MAX_BYTES = 2_000_000_000
MAX_CELLS = 100_000_000
_SEPARATORS = "\t;|,"  # where several fit, commas are the likeliest to be part of the text
_ASIDES = "#", "```"
_TOTALS = {"total", "totals", "total:", "grand total", "sum"}
_SPACES = str.maketrans({"\u2212": "-"} | dict.fromkeys(" \u00a0\u202f\u2009'\u2019"))
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_DECIMAL = re.compile(r"[-+]?[\d.,]*([.,])\d+([eE][-+]?\d+)?%?")
_VALUE = re.compile(r"[-+]?\d[\d.,:/ +TZeE-]*")  # a number or a time
_INVISIBLE = str.maketrans(dict.fromkeys("\u200b\u2060\ufeff"))


def plain(text: str) -> str:
    """With one ordinary space in place of any run of spaces, no-break ones included."""
    return " ".join(text.translate(_INVISIBLE).split())


def key_of(name: str) -> str:
    """A column's name without its letter case or punctuation."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


class Table:
    def __init__(self, path: str | Path, wanted: Iterable[str] | None = None) -> None:
        """The file may be gzipped. Naming the `wanted` columns saves the memory of the rest."""
        self.path = path = Path(path).expanduser()
        self._wanted = None if wanted is None else {*map(key_of, wanted)}
        self._lines: Array | None = None
        self._separator = ","
        self._total_row = -1  # the last that is labelled as a total
        try:
            with xml_file.opened(path) as file:
                is_parquet = file.read(4) == b"PAR1"
                file.seek(0)
                self.all_names, self._columns = (self._parquet if is_parquet else self._csv)(file)
        except xml_file.BROKEN as error:
            raise xml_file.unreadable(path, error) from None
        self.names = [name for name in self.all_names if self._keeps(name)]
        self.keys = [key_of(name) for name in self.names]
        for key, count in Counter(self.keys).items():
            if count > 1:
                self._check_header()
                raise InputError(f"{path} has {count} columns called '{key:.60}'.")
        self.rows = len(self._columns[0]) if self._columns else 0
        if not self.rows and (self.names or not self.all_names):
            self._check_header()
            raise InputError(f"{path} has no rows under a header.")
        if self._ends_in_totals():
            self.keep(np.arange(self.rows) < self._total_row)

    def has(self, name: str) -> bool:
        return key_of(name) in self.keys

    def first_of(self, names: list[str]) -> str:
        for name in filter(self.has, names):
            return name
        self._check_header()
        hint = choices(names[0], self.all_names[:50]).replace("Valid choices", "It has")
        raise InputError(f"{self.path} has no column '{' or '.join(names):.200}'. {hint}")

    def unused_note(self, used: Iterable[str]) -> list[str]:
        """A line that names the columns other than these, if there are any."""
        keys = {*map(key_of, used)}
        unused = ", ".join(name for name in self.all_names if key_of(name) not in keys)
        return [f"{self.path.name}: these columns were not used: {unused:.200}."] if unused else []

    def keep(self, chosen: NDArray[np.bool_]) -> None:
        self._columns = [np.asarray(column)[chosen] for column in self._columns]
        self._lines = np.arange(1, self.rows + 1) if self._lines is None else self._lines
        self._lines, self.rows = self._lines[chosen], int(chosen.sum())

    def where(self, row: int | np.integer) -> str:
        number = row + 1 if self._lines is None else self._lines[row]
        return f"{self.path}, {'line' if self._separator else 'row'} {number}"

    def filled(self, name: str) -> NDArray[np.bool_]:
        return np.fromiter(map(bool, self.texts(name)), bool, self.rows)

    def texts(self, name: str, most: int | None = None) -> list[str]:
        cells = self.column(name)[:most].tolist()
        return ["" if cell is None or cell != cell else str(cell) for cell in cells]

    def labels(self, name: str) -> tuple[list[str], NDArray[np.int32]]:
        """Its different texts in order of appearance, and which of them each row has."""
        spellings: dict[str, int] = {}
        rows = np.array([spellings.setdefault(text, len(spellings)) for text in self.texts(name)])
        labels: dict[str, int] = {}
        merged = [labels.setdefault(plain(text), len(labels)) for text in spellings]
        return list(labels), np.array(merged, np.int32)[rows.astype(np.intp)]

    def numbers(self, name: str, blank: float | None = None) -> NDArray[np.float64]:
        """All are finite. `blank` stands for an empty cell, which is otherwise refused."""
        cells = self.column(name)
        rows = np.arange(self.rows) if blank is None else np.flatnonzero(self.filled(name))
        values = np.full(self.rows, blank, float)
        try:
            if cells.dtype.kind in "mM" or (
                self._separator.strip(",") and self._decimal_mark == ","
            ):
                raise ValueError
            values[rows] = cells if blank is None else cells[rows]
        except ValueError, TypeError:
            values[rows] = [self._number(name, row, str(cells[row])) for row in rows.tolist()]
        for row in rows[~np.isfinite(values[rows])][:1]:
            raise self._not_a_number(name, row, cells[row])
        return values

    def column(self, name: str) -> Array:
        column: Array = self._columns[self.keys.index(key_of(self.first_of([name])))]
        return column

    def _keeps(self, name: str) -> bool:
        return self._wanted is None or key_of(name) in self._wanted

    def _check_header(self) -> None:
        """For when the header is not as expected: it may be the first row of values."""
        if self._separator and any(map(_VALUE.fullmatch, self.all_names)):
            raise self._no_header()

    def _no_header(self) -> InputError:
        return InputError(f"{self.path} has no header. It needs a header row to name its columns.")

    def _ends_in_totals(self) -> bool:
        """A site, too, may be called Total. So each of the row's numbers must be a sum."""
        if not 0 < self._total_row == self.rows - 1:
            return False
        for name, column in zip(self.names, self._columns, strict=True):
            if column[-1] and column[-1].lower() not in _TOTALS:
                try:
                    values = self.numbers(name, blank=0)
                except InputError:
                    return False
                if not isclose(values[:-1].sum(), values[-1], rel_tol=1e-4, abs_tol=0.005):
                    return False
        return True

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
        for row in islice(zip(*self._columns, strict=True), 100_000):
            for cell in row:
                text = str(cell).translate(_SPACES).removesuffix("%")
                if (match := _DECIMAL.fullmatch(text)) and text.count(match[1]) == 1:  # noqa: SIM102
                    if not _GROUPED[match[1]].fullmatch(text):
                        return match[1]
        return None

    def _parquet(self, source: Any) -> tuple[list[str], list[Any]]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        self._separator = ""
        try:
            file = pq.ParquetFile(pa.BufferReader(source.read(MAX_BYTES)))
            names = [name for name in file.schema_arrow.names if not name.startswith("__index")]
            kept = [*filter(self._keeps, names)]
            if file.metadata.num_rows * len(kept) > MAX_CELLS:
                raise InputError(f"{self.path} has more than the limit of {MAX_CELLS:,} cells.")
            return names, [column.to_numpy() for column in file.read(kept).columns]
        except pa.ArrowException as error:
            why = f"It may be cut short, or over {MAX_BYTES:,} bytes: {error}"
            raise InputError(f"cannot read {self.path} as Parquet. {why}") from None

    def _csv(self, source: Any) -> tuple[list[str], list[Any]]:
        text = io.TextIOWrapper(source, "utf-8-sig", "replace")
        if "\0" in (start := text.read(1_000_000)):
            raise InputError(f"{self.path} is not UTF-8 text. Save it as CSV UTF-8, or as Parquet.")
        text.seek(0)
        self._separator = max(_SEPARATORS, key=lambda each: _commonest(start, each, len)[1])
        width = _commonest(start, self._separator, lambda row: sum(map(bool, map(str.strip, row))))
        return self._cells(self._records(text, width[0]), width[0])

    def _records(self, text: io.TextIOWrapper, width: int) -> Iterator[tuple[int, list[str]]]:
        """Each with its line. A quote that is never closed would take in the rows after it."""
        reader, number = _reader(self._lines_of(text), self._separator), 1
        try:
            for cells in reader:
                if reader.line_num > number and any(self._holds_rows(x, width) for x in cells):
                    raise csv.Error("it takes in the rows after it")
                yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            why = f"a quote is not closed ({error})" if reader.line_num > number else error
            raise InputError(f"{self.path}, line {number}: {why}.") from None

    def _holds_rows(self, cell: str, width: int) -> bool:
        breaks = len(cell.split("\n")) - cell.split("\n").count("") - 1
        return breaks > 0 and cell.count(self._separator) >= breaks * (width - 1)

    def _lines_of(self, text: io.TextIOWrapper) -> Iterator[str]:
        size = 0
        while line := text.readline(1_000_000):
            if (size := size + len(line)) > MAX_BYTES:
                raise InputError(f"{self.path} is over the limit of {MAX_BYTES:,} bytes.")
            yield line

    def _cells(
        self, records: Iterator[tuple[int, list[str]]], width: int
    ) -> tuple[list[str], list[Any]]:
        header: list[str] = []
        for _, line in records:
            cells = [cell.strip() for cell in line]
            if not _is_aside(cells, width) and _filled(cells) >= min(width, max(2, width - 1)):
                header = cells
                break
        # A column with no name is empty, or is the index that pandas or R has written.
        kept = [i for i, name in enumerate(header) if name and self._keeps(name)]
        cells_kept, lines = list[str](), array("q")
        for number, line in records:
            # Most rows are whole and start with a number, and need no closer look.
            if len(line) != len(header) or not line[0][:1].isdigit() or line[0] == header[0]:
                cells = [cell.strip() for cell in line]
                if _is_aside(cells, width) or cells == header:
                    continue
                if next(filter(None, cells)).lower() in _TOTALS:
                    self._total_row, line = len(lines), line + [""] * (len(header) - len(line))
                if any(cells[len(header) :]) or (kept and len(line) <= kept[-1]):
                    count = f"{len(cells)} cells, and the header has {len(header)}"
                    raise InputError(f"{self.path}, line {number} has {count}.")
            for index in kept:
                cells_kept.append(line[index].strip())
            lines.append(number)
            if len(cells_kept) > MAX_CELLS:
                raise InputError(f"{self.path} has more than the limit of {MAX_CELLS:,} cells.")
        # Columns may be named by whole numbers, but not all of them, and none by a fraction.
        names = [*filter(None, header)]
        if names and (all(map(_VALUE.fullmatch, names)) or any(map(_DECIMAL.fullmatch, names))):
            raise self._no_header()
        self._lines, everything = np.asarray(lines), np.array(cells_kept, object)
        return names, [everything[i :: len(kept)] for i in range(len(kept))]


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _is_aside(cells: list[str], width: int) -> bool:
    """An empty row, or a comment. A row with numbers is neither, even if it is named `#1`."""
    if not (cells and cells[0].startswith(_ASIDES)):
        return not any(cells)
    return _filled(cells) < width and (len(cells) < width or not any(map(_VALUE.fullmatch, cells)))


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _commonest(text: str, separator: str, count: Callable[[list[str]], int]) -> tuple[int, int]:
    """The commonest count above 1 in the first rows, and how many rows have it."""
    # Each line is read apart, so that one stray quote cannot hide the rest.
    lines = islice(io.StringIO(text), 200)
    counts = Counter(count(next(_reader([line[:100_000]], separator))) for line in lines)
    several = [each for each in counts.items() if each[0] > 1]
    return max(several, key=lambda each: each[::-1], default=(1, 0))
