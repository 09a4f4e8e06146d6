"""A scenario's files as arrays, and the settings that follow from them.

The latest few are kept, by a digest of the files and of the settings that shape them.
"""

import hashlib
from importlib import resources
from math import floor, inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from vecbed_core.config import units
from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import InputError
from vecbed_core.offloading.config import OffloadingScenario

if TYPE_CHECKING:
    from vecbed_core.arrays import Columns

BUILT_IN = "builtin:city"
_CITY = Path(str(resources.files("vecbed.inputs") / "files" / "city.parquet"))
_MOST_KEPT = 4
_kept: dict[str, Columns] = {}


def paths_of(scenario: Scenario) -> dict[str, Path]:
    given = {"road.trace": scenario.road.trace, "road.sites": scenario.road.sites}
    given["workload.tasks"] = scenario.replayed_file
    return {
        key: _CITY if name == BUILT_IN else Path(name).expanduser().resolve()
        for key, name in given.items()
        if name is not None
    }


def attached(scenario: Scenario) -> Scenario:
    """With the arrays of the files that it was loaded from."""
    if scenario.inputs is None:
        return scenario
    if scenario.inputs.digest not in _kept and _read(scenario)[0] != scenario.inputs.digest:
        raise InputError("the scenario's trace, sites or tasks have changed since it was loaded.")
    return scenario.with_loaded(arrays=_kept[scenario.inputs.digest])


def derived(scenario: Scenario, duration_given: bool) -> tuple[dict[str, Any], list[str]]:
    """The settings that its files give, by dotted key, and notes on what was left out of them."""
    digest, files = _read(scenario)
    arrays = _kept[digest]
    given: dict[str, Any] = {key: str(path) for key, path in paths_of(scenario).items()}
    given |= {"road.trace": BUILT_IN} if scenario.road.trace == BUILT_IN else {}
    span_s = _duration_s(scenario, arrays, duration_given)
    given |= {"duration": units.TIME.write(span_s)} if span_s != scenario.duration_s else {}
    notes, present, tasks_per_s = arrays["notes"].tolist(), 1.0, None
    if "task_s" in arrays:
        notes += _rows_left_out(scenario, arrays, span_s if scenario.arrivals is None else inf)
    if "sites" in arrays:
        starts_s, ends_s = arrays["visit_from_s"], arrays["visit_until_s"]
        span_s = span_s if scenario.arrivals is None else float(ends_s.max())
        seconds = (ends_s.clip(0, span_s) - starts_s.clip(0, span_s)).sum()
        present = max(1e-9, float(seconds / span_s / len(arrays["names"])))
        given |= {"vehicles": len(arrays["names"]), "road.rsus": len(arrays["sites"])}
    if "task_s" in arrays:
        span_s = min(span_s, float(arrays["task_s"].max()) + 1e-3)
        count = max(1, int((arrays["task_s"] < span_s).sum()))
        tasks_per_s = count / span_s / (len(arrays["task_firsts"]) - 1)
    inputs = {"digest": digest, "files": files, "present": present, "task_rate": tasks_per_s}
    return given | {"inputs": inputs}, notes


def _duration_s(scenario: Scenario, arrays: Columns, is_given: bool) -> float:
    """A preset's duration grows to take in every replayed task, and shrinks to fit a trace."""
    span_s, is_free = scenario.duration_s, not is_given and scenario.arrivals is None
    if is_free and "task_s" in arrays:
        span_s = max(span_s, floor(arrays["task_s"].max()) + 1.0)
    if "sites" not in arrays:
        return span_s
    end_s = float(arrays["visit_until_s"].max())
    if end_s > 0 and (is_free or scenario.endless):
        return min(span_s, end_s)
    if (scenario.arrivals is None and span_s > end_s + 1e-6) or end_s <= 0:
        length, span = (units.TIME.write(round(each, 6)) for each in (end_s, span_s))
        raise InputError(
            f"duration: it is {span}, and the trace ends after {length}. "
            "For all of it, give forever."
        )
    return span_s


def _rows_left_out(scenario: Scenario, arrays: Columns, end_s: float) -> list[str]:
    task_s, off_road_s = arrays["task_s"], arrays["off_road_s"]
    rows, end = np.append(task_s, off_road_s), units.TIME.write(round(end_s, 6))
    reasons = {
        "from a vehicle that was not on the road": (off_road_s < end_s).sum(),
        f"at or after the run's end ({end})": (rows >= end_s).sum(),
    }
    notes = []
    if left_out := sum(reasons.values()):
        why = " and ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
        notes.append(f"{left_out:,} of the {len(rows):,} rows to replay were left out: {why}.")
    if early := (task_s < scenario.warmup_s).sum():
        notes.append(f"The warm-up, which the summary leaves out, has {early:,} replayed tasks.")
    return notes


def _read(scenario: Scenario) -> tuple[str, dict[str, str]]:
    """Returns the key to its arrays, and the digest of each of the user's files."""
    from vecbed.inputs import cache, fcd, geography

    paths = paths_of(scenario)
    if (replayed := paths.get("workload.tasks")) and replayed.is_dir():
        paths["workload.tasks"] = replayed / "tasks.parquet"
    digests = {key: cache.digest_of(path) for key, path in paths.items()}
    shaping = scenario.road.model_dump(
        include={"coordinates", "skip_s", "range_m", "cover", "hysteresis_m"}
    )
    if scenario.road.max_gap_s is not None:
        shaping["max_gap"] = scenario.road.max_gap_s
    if replayed:
        shaping |= scenario.model_dump(include={"apps", "scale"})
        shaping["vehicles"] = None if "road.trace" in paths else scenario.vehicles
    if in_market := not scenario.SITES_DIFFER and "road.sites" in paths:
        shaping["kind"] = scenario.kind
    digest = hashlib.sha256(repr([digests, shaping]).encode()).hexdigest()[:32]
    files = {str(paths[key]): digests[key] for key in paths if paths[key] != _CITY}
    if digest in _kept:
        return digest, files
    arrays: Columns = {}
    if "road.trace" in paths:
        samples = cache.cached(paths["road.trace"], digests["road.trace"], fcd.read)
        arrays = geography.of(samples, scenario.road, paths.get("road.sites"), in_market)
    if replayed:
        from vecbed.inputs import tasks

        arrays |= tasks.read(paths["workload.tasks"], cast(OffloadingScenario, scenario), arrays)
    _keep(digest, arrays)
    return digest, files


def _keep(digest: str, arrays: Columns) -> None:
    _kept[digest] = arrays
    if len(_kept) > _MOST_KEPT:
        del _kept[next(iter(_kept))]
