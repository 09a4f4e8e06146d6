"""From a trace's samples to all that a run needs of it: who is present, and attached to what."""

from pathlib import Path

import numpy as np

from vecbed.inputs import attachment, presence, sites
from vecbed.inputs.plane import Plane, could_be_degrees
from vecbed.inputs.times import Times
from vecbed_core.arrays import Array, Columns
from vecbed_core.config.scenario import RoadSettings
from vecbed_core.errors import InputError

_FASTEST_M_S = 150.0  # a vehicle that moves faster has been teleported
_WIDEST_M = 5e6
_MAP_CELLS = 8000
_JUDGED_SAMPLES = 1_000_000  # enough to tell a trace's units


def of(samples: Columns, road: RoadSettings, sites_path: Path | None, in_market: bool) -> Columns:
    """Times count from the trace's first sample, less `road.skip`."""
    vehicle, from_sumo, by_clock = samples["vehicle"], samples["from_sumo"], samples["by_clock"]
    origin_s, notes = samples["time_s"].min() + road.skip_s, samples["notes"].tolist()
    time_s = samples["time_s"] = Times(samples["time_s"], bool(by_clock)).since(origin_s)
    continues, usual_gap_s = presence.of(vehicle, time_s, bool(from_sumo), road.max_gap_s)
    if (absences := (~continues).sum() - len(samples["names"])) and not from_sumo:
        notes.append(
            f"Long gaps between a vehicle's fixes were taken as time off the road: {absences:,} "
            "of them. road.max_gap sets how long a gap may be."
        )
    plane = _plane(samples, continues, road)
    x, y = samples["x"], samples["y"] = plane.metres(samples["x"], samples["y"])
    if (width_m := max(np.ptp(x), np.ptp(y))) > _WIDEST_M:
        raise InputError(f"{road.trace} is {width_m / 1000:,.0f} km across. Has it a stray sample?")
    speeds = _moves(samples, continues)[1]
    if len(speeds) >= 10 and np.median(speeds) > _FASTEST_M_S:
        raise InputError(
            f"{road.trace}: its vehicles drive at {np.median(speeds):,.0f} m/s. Times must be in "
            "seconds or be dates, and places in metres or degrees."
        )
    steps_m = np.hypot(np.diff(x, prepend=0), np.diff(y, prepend=0))
    driven = continues & (steps_m <= _FASTEST_M_S * np.diff(time_s, prepend=0))
    del steps_m
    if sites_path is None:
        rsus = sites.placed(x, y, road.range_m, road.cover)
    else:
        rsus, unused = sites.read(sites_path, plane, road.range_m, in_market)
        notes += unused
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
        "visit_until_s": time_s[np.append(entries[1:], len(time_s)) - 1]
        + usual_gap_s[vehicle[entries]],
        "sites": rsus,
        "neighbours": sites.neighbours(rsus),
        "streets": streets[:: 1 + len(streets) // _MAP_CELLS],
        "plane": np.array(plane),
        "clock_origin_s": np.array(origin_s if by_clock else np.nan),
        "notes": np.array(notes, str),
    }


def _moves(samples: Columns, continues: Array) -> tuple[Array, Array]:
    """Each move's length, and its speed since the one before: a vehicle of a mesoscopic run
    stands still for many samples, and then jumps."""
    x, y, time_s = (samples[key][:_JUDGED_SAMPLES] for key in ("x", "y", "time_s"))
    steps = np.hypot(np.diff(x, prepend=0), np.diff(y, prepend=0))
    changes = np.flatnonzero((steps > 0) | ~continues[:_JUDGED_SAMPLES])
    moved = continues[changes[1:]]
    lengths = steps[changes[1:]][moved]
    return lengths, lengths / np.diff(time_s[changes])[moved]


def _plane(samples: Columns, continues: Array, road: RoadSettings) -> Plane:
    """In degrees, even a racing car moves a few thousandths of a unit a second."""
    x, y, named = samples["x"], samples["y"], bool(samples["named_degrees"])
    fits = could_be_degrees(x, y)
    if named and not fits and road.coordinates == "auto":
        raise InputError(
            f"{road.trace} is at {_box(Plane(), x, y)}, which cannot be longitude and latitude. "
            "Are they swapped, or has it a stray sample? For metres, set road.coordinates."
        )
    lengths, speeds = _moves(samples, continues)
    if len(lengths):
        crawls = np.median(speeds) < 0.005 and np.median(lengths) < 0.5
    else:
        crawls = max(np.ptp(x), np.ptp(y)) < 2
    in_degrees = fits and (named or bool(crawls) or road.coordinates == "degrees")
    if road.coordinates not in ("auto", "degrees" if in_degrees else "metres"):
        seems = "degrees: as metres, nothing in it would move" if fits else "metres"
        raise InputError(
            f"road.coordinates: {road.trace} is at {_box(Plane(), x, y)}, which must be {seems}."
        )
    return Plane.around(x[0], (y.min() + y.max()) / 2) if in_degrees else Plane()


def _box(plane: Plane, x_m: Array, y_m: Array) -> str:
    x, y = plane.coordinates(x_m, y_m)
    return f"x {x.min():.7g} to {x.max():.7g}, y {y.min():.7g} to {y.max():.7g}"
