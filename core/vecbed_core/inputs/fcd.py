"""SUMO's floating-car data, from XML, CSV or Parquet, as samples sorted by vehicle and time."""

from array import array
from collections.abc import Callable
from math import isfinite
from pathlib import Path
from typing import Any
from xml.parsers.expat import XMLParserType

import numpy as np
from numpy.typing import NDArray

from vecbed_core import xml_file
from vecbed_core.errors import InputError

type Arrays = dict[str, NDArray[Any]]
MAX_SAMPLES = 200_000_000
_COLUMNS = {
    key: [f"vehicle_{key}", key, *others, f"person_{key}"]  # SUMO names them after its first row
    for key, others in {
        "id": ["vehicle"],
        "x": ["lon", "longitude"],
        "y": ["lat", "latitude"],
        "lane": [],
        "edge": [],
        "type": [],
    }.items()
} | {"time": ["timestep_time", "time", "time_s"]}


def read(path: Path) -> Arrays:
    """`names` are in order of first appearance; `vehicle`, `time_s`, `x` and `y` are samples."""
    try:
        with xml_file.opened(path) as file:
            is_xml = file.read(100).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    except xml_file.BROKEN as error:
        raise xml_file.unreadable(path, error) from None
    names, samples, where = _xml(path) if is_xml else _table(path)
    if not names:
        raise InputError(f"{path} has no vehicles.")
    order = np.argsort(samples["vehicle"], kind="stable")
    for key in samples:
        samples[key] = samples[key][order]
    vehicle, time_s = samples["vehicle"], samples["time_s"]
    for at in np.flatnonzero((vehicle[1:] == vehicle[:-1]) & (time_s[1:] <= time_s[:-1]))[:1]:
        raise InputError(
            f"{where(order[at + 1])}: the vehicle '{names[vehicle[at]]:.60}' is at time "
            f"{time_s[at + 1]:g} after {time_s[at]:g}. Its times must rise."
        )
    return samples | {"names": np.array(names)}


def seconds(text: str) -> float:
    """Plain, or as SUMO's [days:]hours:minutes:seconds."""
    parts = text.split(":")[::-1]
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


def _xml(path: Path) -> tuple[list[str], Arrays, Callable[[int], str]]:
    numbers: dict[str, int] = {}
    vehicles, times_s, xs, ys = array("i"), array("d"), array("d"), array("d")
    now_s: float | None = None

    def root(tag: str, attributes: dict[str, str]) -> None:
        if tag != "fcd-export":
            raise ValueError(f"its root is <{tag:.40}>, and SUMO's --fcd-output has <fcd-export>")
        parsers[0].StartElementHandler = element

    def element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal now_s
        try:
            if tag == "vehicle" and now_s is not None:
                x, y = float(attributes["x"]), float(attributes["y"])
                if not isfinite(x + y):
                    raise ValueError("x and y must be finite")
                vehicles.append(numbers.setdefault(attributes["id"], len(numbers)))
                times_s.append(now_s)
                xs.append(x)
                ys.append(y)
            elif tag == "timestep":
                before_s, now_s = now_s, seconds(attributes["time"])
                if before_s is not None and now_s < before_s:
                    raise ValueError(
                        f"the time {now_s:g} comes after {before_s:g}. Times must rise"
                    )
                if len(xs) > MAX_SAMPLES:
                    raise ValueError(f"it has more than the limit of {MAX_SAMPLES:,} samples")
        except KeyError as error:
            raise ValueError(f"a <{tag}> has no {error}") from None

    def attach(parser: XMLParserType) -> None:
        parsers.append(parser)
        parser.StartElementHandler = root

    parsers: list[XMLParserType] = []
    xml_file.parse(path, attach)
    columns = {"vehicle": vehicles, "time_s": times_s, "x": xs, "y": ys}
    samples = {key: np.asarray(column) for key, column in columns.items()}
    parsers.clear()  # with its handlers, so that each column is freed once it has been sorted
    return list(numbers), samples, lambda row: str(path)


def _table(path: Path) -> tuple[list[str], Arrays, Callable[[int], str]]:
    from vecbed_core.table_file import Table

    table = Table(path, [name for names in _COLUMNS.values() for name in names])
    time, name, x, y = (table.first_of(_COLUMNS[key]) for key in ("time", "id", "x", "y"))
    lane, edge, kind = (
        next(filter(table.has, _COLUMNS[key]), "") for key in ("lane", "edge", "type")
    )
    driving = table.filled(name)  # a step with no vehicles has a row to itself
    # People are among the vehicles, on an edge but no lane. In a mesoscopic run, so is everyone.
    if lane and edge and (on_lane := table.filled(lane)).any():
        driving &= on_lane | ~table.filled(edge)
    if kind:
        driving &= [text != "DEFAULT_PEDTYPE" for text in table.texts(kind)]
    table.keep(driving)
    if table.rows and ":" in table.texts(time, 1)[0]:
        time_s = np.zeros(table.rows)
        for row, text in enumerate(table.texts(time)):
            try:
                time_s[row] = seconds(text)
            except ValueError as error:
                raise InputError(f"{table.where(row)}: {error}.") from None
    else:
        time_s = table.numbers(time)
    numbers: dict[str, int] = {}
    vehicle = np.array([numbers.setdefault(text, len(numbers)) for text in table.texts(name)], "i")
    samples = {"vehicle": vehicle, "time_s": time_s, "x": table.numbers(x), "y": table.numbers(y)}
    return list(numbers), samples, table.where
