"""Which site each vehicle of a trace is attached to, and from when.

A vehicle takes the nearest site that has it in range. It keeps that one until it is out of range,
or another is nearer by the hysteresis. Between samples it drives in a straight line.
"""

from math import floor, inf, sqrt
from typing import Any, Final, final

from librt.vecs import append, vec
from mypy_extensions import i32, i64, u8

_STEPS_IN_RANGE: Final = 20.0  # a vehicle's site is looked up this often in the shortest range
_HALVINGS: Final = 24  # of a step, to find where in it the site changes
_MOST_STEPS: Final = 1000.0
_MOST_CELLS: Final = 500.0  # along each side of the index


@final
class _Coverage:
    """For each square cell, the sites that may reach into it."""

    def __init__(self, xs: list[float], ys: list[float], ranges_m: list[float]) -> None:
        self.xs: Final = vec[float](xs)
        self.ys: Final = vec[float](ys)
        self.ranges_m: Final = vec[float](ranges_m)
        most_m = max(ranges_m)
        self._west: Final = min(xs) - most_m
        self._south: Final = min(ys) - most_m
        side_m = max(max(xs) - self._west, max(ys) - self._south) + most_m
        self._cell_m: Final = max(sorted(ranges_m)[len(xs) // 2] / 2.0, side_m / _MOST_CELLS)
        self._side: Final[i64] = floor(side_m / self._cell_m) + 1
        cells: list[list[int]] = [[] for _ in range(self._side * self._side)]
        for site, range_m in enumerate(ranges_m):
            x, y = xs[site] - self._west, ys[site] - self._south
            for column in range(self._index(x - range_m), self._index(x + range_m) + 1):
                for row in range(self._index(y - range_m), self._index(y + range_m) + 1):
                    cells[column * self._side + row].append(site)
        self._sites: Final = vec[i64]([site for cell in cells for site in cell])
        self._firsts = vec[i64]([0])
        for cell in cells:
            self._firsts = append(self._firsts, self._firsts[-1] + len(cell))

    def choose(self, x: float, y: float, present: i64, hysteresis_m: float) -> i64:
        cell = self._index(x - self._west) * self._side + self._index(y - self._south)
        best: i64 = -1
        best_m = present_m = inf
        for at in range(self._firsts[cell], self._firsts[cell + 1]):
            site = self._sites[at]
            east, north = x - self.xs[site], y - self.ys[site]
            distance_m = sqrt(east * east + north * north)
            if distance_m <= self.ranges_m[site]:
                if distance_m < best_m:
                    best, best_m = site, distance_m
                if site == present:
                    present_m = distance_m
        return present if present_m < inf and present_m <= best_m + hysteresis_m else best

    def _index(self, offset_m: float) -> i64:
        return i64(min(float(self._side - 1), max(0.0, offset_m / self._cell_m)))


def stays(samples: Any, driven: Any, sites: Any, hysteresis_m: float) -> tuple[bytes, bytes, bytes]:
    """The vehicle, time and site (or -1) of each change. `driven`: it came from the last sample."""
    coverage = _Coverage(sites[:, 0].tolist(), sites[:, 1].tolist(), sites[:, 2].tolist())
    step_m: float = sites[:, 2].min() / _STEPS_IN_RANGE
    whos, whens_s, wheres = vec[i64](), vec[float](), vec[i64]()
    vehicle: i64 = -1
    site: i64 = -1
    last_x = last_y = last_s = 0.0
    for start in range(0, len(driven), 65_536):  # in blocks, as a vec is a copy
        block = slice(start, start + 65_536)
        vehicles, drove = vec[i32](samples["vehicle"][block].data), vec[u8](driven[block].data)
        xs, ys = vec[float](samples["x"][block].data), vec[float](samples["y"][block].data)
        times_s = vec[float](samples["time_s"][block].data)
        for i in range(len(xs)):
            east, north, span_s = xs[i] - last_x, ys[i] - last_y, times_s[i] - last_s
            if not drove[i]:
                chosen = coverage.choose(xs[i], ys[i], -1, hysteresis_m)
                if chosen != site or i64(vehicles[i]) != vehicle:
                    vehicle, site = i64(vehicles[i]), chosen
                    whos, wheres = append(whos, vehicle), append(wheres, site)
                    whens_s = append(whens_s, times_s[i])
            step = 1.0 / (1.0 + min(_MOST_STEPS, sqrt(east * east + north * north) / step_m))
            done = 0.0 if drove[i] else 1.0  # the part of the way from the last sample
            while done < 1.0:
                until = min(1.0, done + step)
                chosen = coverage.choose(
                    last_x + until * east, last_y + until * north, site, hysteresis_m
                )
                if chosen != site:
                    for _ in range(_HALVINGS):
                        middle = (done + until) / 2.0
                        there = coverage.choose(
                            last_x + middle * east, last_y + middle * north, site, hysteresis_m
                        )
                        if there == site:
                            done = middle
                        else:
                            until, chosen = middle, there
                    site = chosen
                    whos, wheres = append(whos, vehicle), append(wheres, site)
                    whens_s = append(whens_s, last_s + until * span_s)
                done = until
            last_x, last_y, last_s = xs[i], ys[i], times_s[i]
    return bytes(whos), bytes(whens_s), bytes(wheres)
