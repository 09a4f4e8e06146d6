"""RSU sites: from a table, or placed to cover a trace. A site is a row of `COLUMNS`."""

import difflib
import heapq
from pathlib import Path

import numpy as np

from vecbed.inputs.plane import Plane, could_be_degrees
from vecbed.inputs.table_file import Table
from vecbed_core.arrays import Array
from vecbed_core.config.scenario import MAX_RSUS
from vecbed_core.errors import InputError

COLUMNS = ["x", "y", "range_m", "vms", "cores", "speed_mips", "bandwidth_mbps"]  # NaN: as usual
_BOUNDS = [(1, 1e6), (1, 10_000), (1, 10_000), (0.001, 1e12), (1e-6, 1e9)]
_LABELS = ["rsu", "id", "name", "site", "tasks", "succeeded", "revenue"]  # or a run's own results
_CELLS_IN_RANGE = 5


def read(path: Path, plane: Plane, range_m: float, in_market: bool) -> tuple[Array, list[str]]:
    """Also returns a note of any columns that were not used."""
    table = Table(path)
    x_name = table.first_of(["x", "x_m", "lon", "lng", "long", "longitude"])
    y_name = table.first_of(["y", "y_m", "lat", "latitude"])
    x, y = table.numbers(x_name), table.numbers(y_name)
    in_degrees = x_name.startswith("l") or (
        could_be_degrees(x, y) and (plane.degrees or _is_speck(x, y))
    )
    if in_degrees != plane.degrees or (in_degrees and not could_be_degrees(x, y)):
        units = ["metres", "degrees"]
        raise InputError(
            f"{path} seems to be in {units[in_degrees and could_be_degrees(x, y)]}, and the trace "
            f"is in {units[plane.degrees]}. Give the sites in the trace's coordinates."
        )
    if table.rows > MAX_RSUS:
        raise InputError(f"{path} has more than the limit of {MAX_RSUS:,} sites.")
    sites = np.column_stack([*plane.metres(x, y), np.full((table.rows, len(_BOUNDS)), np.nan)])
    spellings = {name: i for i, key in enumerate(COLUMNS[2:]) for name in (key, key.split("_")[0])}
    spellings |= dict.fromkeys(["radius_m", "radius", "coverage_radius_m", "coverage_m"], 0)
    used: dict[int, str] = {}
    for key in table.keys:
        if in_market and (key.startswith("compute") or key.endswith("mhz")):
            raise InputError(
                f"{path}: remove the column '{key}'. In a market every site has cell.compute and "
                "cell.bandwidth, and only its place and range are read."
            )
        if key in spellings:
            index = spellings[key]
            if used.setdefault(index, key) != key:
                raise InputError(f"{path}: {used[index]} and {key} say the same. Remove one.")
            sites[:, 2 + index] = values = table.numbers(key, blank=np.nan)
            (low, high), whole = _BOUNDS[index], key in ("vms", "cores")
            for row in np.flatnonzero((values < low) | (values > high) | whole & (values % 1 > 0))[
                :1
            ]:
                kind = "a whole number" if whole else "a number"
                raise InputError(
                    f"{table.where(row)}: {key} must be {kind} from {low:g} to {high:g}."
                )
        elif near := difflib.get_close_matches(key, spellings, 1, 0.75):
            meant = COLUMNS[2 + spellings[near[0]]]
            raise InputError(f"{path}: is the column '{key}' meant to be {meant}? Rename it.")
    sites[:, 2] = np.nan_to_num(sites[:, 2], nan=range_m)
    if in_market:
        sites[:, 3:] = np.nan
    read = [
        key for index, key in used.items() if not (in_market and index and table.filled(key).any())
    ]
    return sites, table.unused_note([x_name, y_name, *read, *_LABELS])


def _is_speck(x: Array, y: Array) -> bool:
    """Whether, read as metres, several sites would stand within arm's length of each other."""
    return bool(0 < max(np.ptp(x), np.ptp(y)) < 2)


def occupied(x: Array, y: Array, cell_m: float) -> tuple[Array, Array]:
    """The middles of the square cells that have samples, and how many each has."""
    west, south = x.min(), y.min()
    rows = int((y.max() - south) / cell_m + 0.5) + 1
    keys = np.rint((x - west) / cell_m).astype(np.int64) * rows
    keys += np.rint((y - south) / cell_m).astype(np.int64)
    cells, counts = np.unique(keys, return_counts=True)
    return np.column_stack(np.divmod(cells, rows)) * cell_m + [west, south], counts


def placed(x: Array, y: Array, range_m: float, cover: float) -> Array:
    """Greedily: each where it covers the most samples that are not yet covered."""
    from scipy.spatial import KDTree

    cell_m = range_m / _CELLS_IN_RANGE
    cells, left = occupied(x, y, cell_m)
    tree, reach_m = KDTree(cells), range_m - cell_m / 2**0.5  # so that a cell is wholly in range
    wanted, chosen = cover * len(x), list[int]()
    # What a cell would cover only falls, so one whose fresh count still leads is the best.
    queue = [(-len(x), cell) for cell in range(len(cells))]
    while wanted > 0 or not chosen:
        cell = heapq.heappop(queue)[1]
        near = tree.query_ball_point(cells[cell], reach_m)
        gain = int(left[near].sum())
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, cell))
            continue
        chosen.append(cell)
        left[near], wanted = 0, wanted - gain
    places = cells[sorted(chosen)]
    sites = np.full((len(places), len(COLUMNS)), np.nan)
    sites[:, :2], sites[:, 2] = places, range_m
    return sites


def neighbours(sites: Array) -> Array:
    """Each site's two nearest, or itself for want of others."""
    from scipy.spatial import KDTree

    found = KDTree(sites[:, :2]).query(sites[:, :2], 3)[1].tolist()
    others = [[n for n in near if n not in (own, len(sites))] for own, near in enumerate(found)]
    return np.array([[*near, own, own][:2] for own, near in enumerate(others)], np.int64)
