"""Tasks to replay, from a table or from an earlier run's rows."""

from pathlib import Path

import numpy as np

from vecbed.inputs import times
from vecbed.inputs.fcd import by_first_appearance
from vecbed.inputs.table_file import Table, key_of, plain
from vecbed_core.arrays import Array, Columns
from vecbed_core.errors import InputError, choices
from vecbed_core.offloading.config import OffloadingScenario

SIZES = ["input_kb", "output_kb", "length_mi"]
_TIMES = ["created_s", *times.COLUMNS]
_VEHICLES = ["vehicle", "vehicle_id"]
_COLUMNS = [*_TIMES, times.DATE, *SIZES, *_VEHICLES, "app", "task_id", "region"]


def read(path: Path, scenario: OffloadingScenario, trace: Columns) -> Columns:
    """Sorted by vehicle and time. `trace` is empty if there is none.

    A task whose vehicle is not on the road is left out, and its time is in `off_road_s`.
    """
    table, names = Table(path, _COLUMNS), trace.get("names")
    is_ours = table.has("task_id") and table.has("region")
    time_s, app = _times(table, trace, is_ours), _apps(table, scenario.app_names)
    sizes = []
    for size in SIZES:
        if not table.has(size) and any(
            key_of(each).startswith(size[:5]) for each in table.all_names
        ):
            table.first_of([size])  # it is there in some other unit, or misspelt
        means = np.array([getattr(each.as_told(), size) for each in scenario.apps.values()])[app]
        sizes.append(_checked(table, size, table.numbers(size)) if table.has(size) else means)
    column = table.first_of(_VEHICLES)
    count = len(names) if names is not None else scenario.vehicles
    if names is not None and not is_ours:
        vehicle = _numbered(table, column, names.tolist(), "trace")
    else:
        vehicle = _vehicles(table, column, time_s, scenario.scale * count)
    on_road = _on_road(trace, vehicle % count, time_s) if trace else np.ones(table.rows, bool)
    if not on_road.any():
        raise InputError(
            f"{path}: at no task's time is its vehicle on the road. Time 0 is the trace's first "
            "sample, plus road.skip."
        )
    order = np.lexsort([time_s, vehicle])
    order = order[on_road[order]]
    count *= scenario.scale if vehicle.max() >= count else 1  # one region's serve every region
    notes = [] if is_ours else table.unused_note([*_COLUMNS, "id"])
    return {
        "task_firsts": np.searchsorted(vehicle[order], np.arange(count + 1)),
        "task_s": time_s[order],
        "task_apps": app[order],
        "task_sizes": np.column_stack(sizes)[order].ravel(),
        "off_road_s": time_s[~on_road],
        "notes": np.array([*trace.get("notes", []), *notes], str),
    }


def _times(table: Table, trace: Columns, is_ours: bool) -> Array:
    """Dates count from the trace's start if it has dates too, and otherwise from the first."""
    name = table.first_of(_TIMES)
    found = times.read(table, name)
    if is_ours or not found.by_clock:
        return _checked(table, name, found.seconds)
    origin_s = float(trace.get("clock_origin_s", np.nan))
    return found.since(found.seconds.min() if np.isnan(origin_s) else origin_s)


def _checked(table: Table, name: str, values: Array) -> Array:
    for row in np.flatnonzero((values < 0) | (values > 1e12))[:1]:
        raise InputError(f"{table.where(row)}: {name} must be from 0 to 1e12, got {values[row]:g}.")
    return values


def _numbered(table: Table, column: str, known: list[str], hint: str) -> Array:
    numbers = {plain(name).lower(): i for i, name in enumerate(known)}
    numbers |= {plain(name): i for i, name in enumerate(known)}
    labels, each = table.labels(column)
    found = np.array([numbers.get(x, numbers.get(x.lower(), -1)) for x in labels], np.int64)[each]
    for row in np.flatnonzero(found < 0)[:1]:
        label = labels[each[row]]
        unknown = f"there is no {column} '{label:.60}' in the {hint}"
        raise InputError(f"{table.where(row)}: {unknown}. {choices(label, known[:20])}")
    return found


def _apps(table: Table, apps: list[str]) -> Array:
    if len(apps) == 1 and not table.has("app"):
        return np.zeros(table.rows, np.int64)
    return _numbered(table, "app", apps, "scenario")


def _vehicles(table: Table, column: str, time_s: Array, count: int) -> Array:
    """They are our numbers, or any names."""
    for row in np.flatnonzero(~table.filled(column))[:1]:
        raise InputError(f"{table.where(row)}: {column} is empty.")
    labels, each = table.labels(column)
    if all(label.isdecimal() and len(label) < 8 for label in labels):
        vehicle = np.array(labels, np.int64)[each]
    else:
        vehicle = by_first_appearance(labels, each, time_s)[1].astype(np.int64)
    for row in np.flatnonzero(vehicle >= count)[:1]:
        raise InputError(
            f"{table.where(row)}: the scenario has {count:,} vehicles, numbered from 0, and this "
            f"table needs {vehicle.max() + 1:,}."
        )
    return vehicle


def _on_road(trace: Columns, vehicle: Array, time_s: Array) -> Array:
    # Complex numbers sort by one part and then the other: here by vehicle, and then by time.
    owners = np.repeat(np.arange(len(trace["names"])), np.diff(trace["visit_firsts"]))
    visit = np.searchsorted(owners + 1j * trace["visit_from_s"], vehicle + 1j * time_s, "right") - 1
    present: Array = (visit >= trace["visit_firsts"][vehicle]) & (time_s >= 0)
    present &= time_s < trace["visit_until_s"][visit]
    return present
