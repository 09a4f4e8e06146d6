"""A trace, from SUMO's XML or any table of fixes, as samples sorted by vehicle and time."""

import re
from array import array
from collections.abc import Callable
from math import isfinite
from pathlib import Path
from typing import NamedTuple
from xml.parsers.expat import XMLParserType

import numpy as np

from vecbed.inputs import times, xml_file
from vecbed.inputs.plane import could_be_degrees
from vecbed.inputs.table_file import Table
from vecbed_core.arrays import Array, Columns
from vecbed_core.errors import InputError

MAX_SAMPLES = 200_000_000
_SUMO_TIME = "timestep_time"
_COLUMNS = {
    # SUMO names them after whatever is in its first row.
    key: [f"vehicle_{key}", key, *others, f"person_{key}", f"container_{key}"]
    for key, others in {
        "id": ["vehicle", "taxi_id", "device_id", "trip_id", "track_id"],
        "x": ["x_m", "lon", "lng", "long", "longitude"],
        "y": ["y_m", "lat", "latitude"],
        "lane": [],
        "edge": [],
        "type": [],
    }.items()
} | {"time": [_SUMO_TIME, *times.COLUMNS], "date": [times.DATE]}
_NOT_VEHICLES = ["DEFAULT_PEDTYPE", "DEFAULT_CONTAINERTYPE"]
_SAME_PLACE = 150.0, 0.002  # in metres and in degrees: no further than a second's drive


class _Unsorted(NamedTuple):
    names: list[str]
    samples: Columns
    where: Callable[[int], str]  # a sample's place in the file
    from_sumo: bool = True
    by_clock: bool = False
    named_degrees: bool = False
    notes: tuple[str, ...] = ()


def read(path: Path) -> Columns:
    """`names` are in order of first appearance; `vehicle`, `time_s`, `x` and `y` are samples."""
    try:
        with xml_file.opened(path) as file:
            is_xml = file.read(100).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    except xml_file.BROKEN as error:
        raise xml_file.unreadable(path, error) from None
    found = _xml(path) if is_xml else _table(path)
    names, samples = found.names, found.samples
    if not names:
        raise InputError(f"{path} has no vehicles.")
    order = np.argsort(samples["vehicle"], kind="stable")
    if not (found.from_sumo and _rises(samples["vehicle"][order], samples["time_s"][order])):
        names, samples["vehicle"] = by_first_appearance(
            names, samples["vehicle"], samples["time_s"], found.from_sumo
        )
        order = np.lexsort([samples[key] for key in ("y", "x", "time_s", "vehicle")])
        order = _without_repeats(found, names, order)
    for key in samples:
        samples[key] = samples[key][order]
    facts = {key: getattr(found, key) for key in ("from_sumo", "by_clock", "named_degrees")}
    return (
        samples
        | {key: np.array(value) for key, value in facts.items()}
        | {
            "names": np.array(names),
            "notes": np.array(found.notes, str),
        }
    )


def by_first_appearance(
    names: list[str], vehicle: Array, time_s: Array, as_sumo: bool = False
) -> tuple[list[str], Array]:
    """Numbers that do not depend on the order of the rows. Of vehicles that appear together,
    `car9` comes before `car10`, except in SUMO's order."""
    first_s = np.full(len(names), np.inf)
    np.minimum.at(first_s, vehicle, time_s)
    width = 0 if as_sumo else 20
    keys = [re.sub(r"\d+", lambda digits: digits[0].zfill(width), name) for name in names]
    order = np.lexsort([np.array(names), np.array(keys), first_s])
    return [names[index] for index in order], np.argsort(order).astype(np.int32)[vehicle]


def _rises(vehicle: Array, time_s: Array) -> bool:
    return not ((vehicle[1:] == vehicle[:-1]) & (time_s[1:] <= time_s[:-1])).any()


def _without_repeats(found: _Unsorted, names: list[str], order: Array) -> Array:
    """A logger may write a fix twice, or two within one tick of its clock."""
    vehicle, time_s, x, y = (found.samples[key] for key in ("vehicle", "time_s", "x", "y"))
    repeats = np.flatnonzero((np.diff(vehicle[order]) == 0) & (np.diff(time_s[order]) == 0))
    first, second = order[repeats], order[repeats + 1]
    apart = np.hypot(x[first] - x[second], y[first] - y[second])
    for row in np.maximum(first, second)[apart > _SAME_PLACE[could_be_degrees(x, y)]][:1]:
        raise InputError(
            f"{found.where(row)}: the vehicle '{names[vehicle[row]]:.60}' is in two places at "
            f"time {time_s[row]:.13g}."
        )
    return np.delete(order, repeats + 1)


def _xml(path: Path) -> _Unsorted:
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
                before_s, now_s = now_s, times.clock_seconds(attributes["time"])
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
    return _Unsorted(list(numbers), samples, lambda row: str(path))


def _table(path: Path) -> _Unsorted:
    table = Table(path, [name for names in _COLUMNS.values() for name in names])
    time, name, x, y = (table.first_of(_COLUMNS[key]) for key in ("time", "id", "x", "y"))
    notes = _keep_vehicles(table, name)
    names, vehicle = table.labels(name)
    time_s, by_clock = times.read(table, time)
    samples = {"vehicle": vehicle, "time_s": time_s, "x": table.numbers(x), "y": table.numbers(y)}
    named_degrees = x.startswith("l")
    return _Unsorted(
        names, samples, table.where, time == _SUMO_TIME, by_clock, named_degrees, notes
    )


def _keep_vehicles(table: Table, name: str) -> tuple[str, ...]:
    """SUMO lists people and containers among them. Returns a note if some may be left."""
    lane, edge, kind = (
        next(filter(table.has, _COLUMNS[key]), "") for key in ("lane", "edge", "type")
    )
    driving = table.filled(name)  # a step with no vehicles has a row to itself
    # They are on an edge but no lane. In a mesoscopic run, so is everyone.
    on_lane = table.filled(lane) if lane and edge else np.zeros(table.rows, bool)
    if on_lane.any():
        driving &= on_lane | ~table.filled(edge)
    left: list[str] = []
    if kind and driving.any():
        kinds, each = table.labels(kind)
        excluded = [*_NOT_VEHICLES]
        if name.startswith(("person", "container")) and not on_lane.any():
            excluded.append(kinds[each[driving.argmax()]])
        driving &= ~np.isin(kinds, excluded)[each]
        left = [kinds[index] for index in np.unique(each[driving])]
    table.keep(driving)
    if on_lane.any() or len(left) < 2 or not table.has(_SUMO_TIME):
        return ()
    return (
        f"The trace has no lanes by which to tell people from vehicles, so all of these types "
        f"drive: {', '.join(left):.200}. SUMO's XML keeps them apart.",
    )
