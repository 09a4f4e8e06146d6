"""Tasks to replay, from a table or from an earlier run's `tasks.parquet`."""

from pathlib import Path

import numpy as np

from vecbed_core.errors import InputError, choices
from vecbed_core.inputs.fcd import Arrays
from vecbed_core.inputs.plane import Array
from vecbed_core.offloading import Offloading
from vecbed_core.table_file import Table, key_of

SIZES = ["input_kb", "output_kb", "length_mi"]
_TIMES = ["created_s", "time_s", "time"]


def read(path: Path, scenario: Offloading, names: Array | None) -> Arrays:
    """Sorted by vehicle and time. `names` are those of the trace's vehicles, if there is one."""
    table = Table(path, [*_TIMES, *SIZES, "app", "vehicle", "vehicle_id", "task_id", "region"])
    time_s, app = _not_negative(table, table.first_of(_TIMES)), _apps(table, scenario.app_names)
    sizes = []
    for size in SIZES:
        if not table.has(size) and any(
            key_of(each).startswith(size[:5]) for each in table.all_names
        ):
            table.first_of([size])  # it is there in some other unit, or misspelt
        means = np.array([getattr(settings, size) for settings in scenario.apps.values()])[app]
        sizes.append(_not_negative(table, size) if table.has(size) else means)
    vehicle = _vehicles(table, scenario, names)
    order = np.lexsort([time_s, vehicle])
    count = len(names) if names is not None else scenario.vehicles
    count *= scenario.scale if vehicle.max() >= count else 1  # one region's serve every region
    return {
        "task_firsts": np.searchsorted(vehicle[order], np.arange(count + 1)),
        "task_s": time_s[order],
        "task_apps": app[order],
        "task_sizes": np.column_stack(sizes)[order].ravel(),
    }


def _not_negative(table: Table, name: str) -> Array:
    values = table.numbers(name)
    for row in np.flatnonzero((values < 0) | (values > 1e12))[:1]:
        raise InputError(f"{table.where(row)}: {name} must be from 0 to 1e12, got {values[row]:g}.")
    return values


def _numbered(table: Table, column: str, known: list[str], hint: str) -> Array:
    numbers = {name.lower(): i for i, name in enumerate(known)} | {
        n: i for i, n in enumerate(known)
    }
    texts = table.texts(column)
    found = np.array([numbers.get(text, numbers.get(text.lower(), -1)) for text in texts], np.int64)
    for row in np.flatnonzero(found < 0)[:1]:
        unknown = f"there is no {column} '{texts[row]:.60}' in the {hint}"
        raise InputError(f"{table.where(row)}: {unknown}. {choices(texts[row], known[:20])}")
    return found


def _apps(table: Table, apps: list[str]) -> Array:
    if len(apps) == 1 and not table.has("app"):
        return np.zeros(table.rows, np.int64)
    return _numbered(table, "app", apps, "scenario")


def _vehicles(table: Table, scenario: Offloading, names: Array | None) -> Array:
    """A run's own table has our numbers. Any other has the trace's ids, numbers, or names."""
    column = table.first_of(["vehicle", "vehicle_id"])
    if names is not None and not (table.has("task_id") and table.has("region")):
        return _numbered(table, column, names.tolist(), "trace")
    texts, numbers = table.texts(column), dict[str, int]()
    for row in np.flatnonzero(~table.filled(column))[:1]:
        raise InputError(f"{table.where(row)}: {column} is empty.")
    if all(text.isdecimal() and len(text) < 8 for text in texts):
        vehicle = np.array(texts, np.int64)
    else:
        vehicle = np.array([numbers.setdefault(text, len(numbers)) for text in texts], np.int64)
    count = scenario.scale * (scenario.vehicles if names is None else len(names))
    for row in np.flatnonzero(vehicle >= count)[:1]:
        raise InputError(
            f"{table.where(row)}: the scenario has {count:,} vehicles, numbered from 0, and this "
            f"table needs {vehicle.max() + 1:,}."
        )
    return vehicle
