"""From a trace's samples to all that a run needs of it: who is present, and attached to what."""

from pathlib import Path

import numpy as np

from vecbed_core.errors import InputError
from vecbed_core.inputs import attachment, sites
from vecbed_core.inputs.fcd import Arrays
from vecbed_core.inputs.plane import Array, Plane, could_be_degrees
from vecbed_core.scenario import RoadSettings

_FASTEST_M_S = 150.0  # a vehicle that moves faster has been teleported
_WIDEST_M = 5e6
_MAP_CELLS = 8000


def of(samples: Arrays, road: RoadSettings, sites_path: Path | None, in_market: bool) -> Arrays:
    """Times count from the trace's first sample, less `road.skip`."""
    vehicle, time_s = samples["vehicle"], samples["time_s"]
    time_s -= time_s.min() + road.skip_s
    gaps_s, same = np.diff(time_s, prepend=0), np.diff(vehicle, prepend=-1) == 0
    period_s = float(np.median(gaps_s[same][:1_000_000])) if same.any() else 1.0
    continues = same & (gaps_s < 1.5 * period_s)
    plane = _plane(samples, continues, period_s, road)
    x, y = samples["x"], samples["y"] = plane.metres(samples["x"], samples["y"])
    if (width_m := max(np.ptp(x), np.ptp(y))) > _WIDEST_M:
        raise InputError(f"{road.trace} is {width_m / 1000:,.0f} km across. Has it a stray sample?")
    gaps_s *= _FASTEST_M_S
    driven = continues & (np.abs(np.diff(x, prepend=0)) < gaps_s)
    driven &= np.abs(np.diff(y, prepend=0)) < gaps_s
    del gaps_s
    if sites_path is None:
        rsus = sites.placed(x, y, road.range_m, road.cover)
    else:
        rsus = sites.read(sites_path, plane, road.range_m, in_market)
    whos, whens_s, wheres = attachment.stays(samples, driven.view("u1"), rsus, road.hysteresis_m)
    if (np.frombuffer(wheres, np.int64) < 0).all():
        raise InputError(
            f"no site in {sites_path} covers any of the trace. The sites are at "
            f"{_box(plane, *rsus.T[:2])}, and the vehicles at {_box(plane, x, y)}."
        )
    entries, everyone = np.flatnonzero(~continues), np.arange(len(samples["names"]) + 1)
    thinned = slice(None, None, 1 + len(x) // 300_000)
    streets = sites.occupied(x[thinned], y[thinned], max(1.0, width_m / 250))[0]
    return {
        "names": samples["names"],
        "stay_firsts": np.searchsorted(np.frombuffer(whos, np.int64), everyone),
        "stay_s": np.frombuffer(whens_s),
        "stay_sites": np.frombuffer(wheres, np.int64),
        "visit_firsts": np.searchsorted(vehicle[entries], everyone),
        "visit_from_s": time_s[entries],
        "visit_until_s": time_s[np.append(entries[1:], len(time_s)) - 1] + period_s,
        "sites": rsus,
        "neighbours": sites.neighbours(rsus),
        "streets": streets[:: 1 + len(streets) // _MAP_CELLS],
        "plane": np.array(plane),
    }


def _plane(samples: Arrays, continues: Array, period_s: float, road: RoadSettings) -> Plane:
    """In degrees, even a racing car moves a few thousandths of a unit a second."""
    x, y = samples["x"], samples["y"]
    fits = could_be_degrees(x, y)
    steps = (np.abs(np.diff(x)) + np.abs(np.diff(y)))[continues[1:]] if fits else np.zeros(0)
    moves = steps[steps > 0]
    crawls = np.median(moves) < 0.005 * period_s if len(moves) else max(np.ptp(x), np.ptp(y)) < 2
    in_degrees = fits and (bool(crawls) or road.coordinates == "degrees")
    if road.coordinates not in ("auto", "degrees" if in_degrees else "metres"):
        seems = "degrees: as metres, nothing in it would move" if fits else "metres"
        raise InputError(
            f"road.coordinates: {road.trace} is at {_box(Plane(), x, y)}, which must be {seems}."
        )
    return Plane.around(x[0], (y.min() + y.max()) / 2) if in_degrees else Plane()


def _box(plane: Plane, x_m: Array, y_m: Array) -> str:
    x, y = plane.coordinates(x_m, y_m)
    return f"x {x.min():.7g} to {x.max():.7g}, y {y.min():.7g} to {y.max():.7g}"
