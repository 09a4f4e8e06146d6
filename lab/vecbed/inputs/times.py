"""A table's column of times as seconds, however they are written."""

import re
from datetime import UTC, datetime
from math import isfinite
from typing import NamedTuple

import numpy as np

from vecbed.inputs.table_file import Table, plain
from vecbed_core.arrays import Array
from vecbed_core.errors import InputError

COLUMNS = ["time_s", "time", "time_ms", "timestamp", "timestamp_ms", "datetime", "date_time"]
DATE = "date"  # a column that goes with a time of day
_EPOCH_FROM_S = 1e8  # three years; a later time counts from 1970
_EPOCH_YEARS_S = 5e8, 5e9  # 1985 to 2128, by which a finer unit is told
_CLOCK = re.compile(r"(\d+:)?\d+:\d+:\d+([.,]\d+)?")
_DATE = re.compile(r"(\d+)[./-](\d+)[./-](\d+),?[ T](\d+)(:.*?) ?([AP]M)?", re.IGNORECASE)


class Times(NamedTuple):
    seconds: Array
    by_clock: bool  # they are dates or times of day, and do not count from a run's start

    def since(self, origin_s: float) -> Array:
        """A date's float is exact only to about a microsecond."""
        elapsed_s = self.seconds - origin_s
        return elapsed_s.round(6) if self.by_clock else elapsed_s


def read(table: Table, name: str) -> Times:
    cells = table.column(name)
    if cells.dtype.kind in "mM":
        for row in np.flatnonzero(np.isnat(cells))[:1]:
            raise InputError(f"{table.where(row)}: {name} is empty.")
        is_date = cells.dtype.kind == "M"
        elapsed = cells - np.datetime64(0, "s") if is_date else cells
        return Times(elapsed / np.timedelta64(1, "s"), is_date)
    if not (table.rows and ":" in table.texts(name, 1)[0]):
        return _from_numbers(table, name)
    texts = table.texts(name)
    if not _CLOCK.fullmatch(texts[0]):
        return Times(_from_dates(table, texts), True)
    if table.has(DATE):
        pairs = zip(table.texts(DATE), texts, strict=True)
        return Times(_from_dates(table, [f"{date} {time}" for date, time in pairs]), True)
    return Times(_from_clock(table, texts), True)


def clock_seconds(text: str) -> float:
    """Plain, or as SUMO's [days:]hours:minutes:seconds."""
    parts = text.replace(",", ".").split(":")[::-1]
    try:
        if len(parts) not in (1, 3, 4):
            raise ValueError
        value = sum(
            float(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86_400), strict=False)
        )
        if isfinite(value):
            return value
    except ValueError:
        pass
    raise ValueError(f"the time '{text:.40}' is neither seconds nor HH:MM:SS")


def _from_numbers(table: Table, name: str) -> Times:
    values = table.numbers(name) / (1000 if name.endswith("_ms") else 1)
    first = values.min(initial=np.inf)
    if not table.rows or first < _EPOCH_YEARS_S[1]:
        return Times(values, bool(first >= _EPOCH_FROM_S))
    for per_second in (1e3, 1e6, 1e9):
        if _EPOCH_YEARS_S[0] <= first / per_second < _EPOCH_YEARS_S[1]:
            return Times(values / per_second, True)
    raise InputError(
        f"{table.where(values.argmin())}: {name} is {first:.0f}, which is no time since 1970 in "
        "s, ms, us or ns. Write a date as 2030-03-01T08:00:00Z."
    )


def _from_clock(table: Table, texts: list[str]) -> Array:
    time_s = np.zeros(len(texts))
    for row, text in enumerate(texts):
        try:
            time_s[row] = clock_seconds(text)
        except ValueError as error:
            raise InputError(f"{table.where(row)}: {error}.") from None
    if time_s.max() < 86_400 and np.diff(np.sort(time_s)).max(initial=0) > 43_200:
        raise InputError(f"{table.path}: its times of day may pass midnight. Give their dates.")
    return time_s


def _from_dates(table: Table, texts: list[str]) -> Array:
    """Which of day and month comes first matters only if both are possible, and disagree."""
    readings, errors = [], list[InputError]()
    for day_first in (True, False) if re.match(r"\d\d?[/-]", texts[0]) else (True,):
        try:
            readings.append(_dates(table, texts, day_first))
        except InputError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    if np.ptp(readings[0] - readings[-1]) > 1:
        raise InputError(
            f"{table.where(0)}: in '{texts[0]:.40}' the day or the month could come first. "
            "Write a date as 2030-03-01T08:00:00Z."
        )
    return readings[0]


def _dates(table: Table, texts: list[str], day_first: bool) -> Array:
    time_s, zoned = np.zeros(len(texts)), None
    for row, text in enumerate(texts):
        try:
            moment = _moment(text, day_first)
        except ValueError:
            raise InputError(
                f"{table.where(row)}: cannot read the time '{text:.40}'. Write seconds, HH:MM:SS, "
                "or a date such as 2030-03-01T08:00:00Z."
            ) from None
        zoned = bool(moment.tzinfo) if zoned is None else zoned
        if zoned != bool(moment.tzinfo):
            raise InputError(f"{table.where(row)}: some times have a zone, and some have none.")
        time_s[row] = (moment if zoned else moment.replace(tzinfo=UTC)).timestamp()
    return time_s


def _moment(text: str, day_first: bool) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        match = _DATE.fullmatch(re.sub(r" ?(UTC|GMT)$", "Z", plain(text)))
        if match is None:
            raise
    first, second, third, hour, rest, half = match.groups()
    year, month, day = first, second, third
    if len(first) < 4:
        year, (day, month) = third, (first, second) if day_first else (second, first)
    hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
    return datetime.fromisoformat(
        f"{'20' * (len(year) == 2)}{year}-{month:0>2}-{day:0>2}T{hours:02}{rest}"
    )
