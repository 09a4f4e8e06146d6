"""A scenario's files as arrays, and the settings that follow from them.

Arrays are kept by a digest of the files and of the settings that shape them. A host that cannot
see the files is given the arrays.
"""

import hashlib
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vecbed_core import units
from vecbed_core.errors import InputError
from vecbed_core.offloading import Offloading
from vecbed_core.scenario import Scenario

if TYPE_CHECKING:
    from vecbed_core.inputs.fcd import Arrays

BUILT_IN = "builtin:city"
_MOST_KEPT = 4
_kept: dict[str, Arrays] = {}


def paths_of(scenario: Scenario) -> dict[str, Path]:
    given = {"road.trace": scenario.road.trace, "road.sites": scenario.road.sites}
    given["workload.tasks"] = scenario.workload.tasks if isinstance(scenario, Offloading) else None
    city = Path(str(resources.files("vecbed_core") / "files" / "city.parquet"))
    return {
        key: city if name == BUILT_IN else Path(name).expanduser().resolve()
        for key, name in given.items()
        if name is not None
    }


def arrays_of(scenario: Scenario) -> Arrays:
    if scenario.inputs is None:
        return {}
    if scenario.inputs.digest not in _kept and _read(scenario) != scenario.inputs.digest:
        raise InputError("the scenario's trace, sites or tasks have changed since it was loaded.")
    return _kept[scenario.inputs.digest]


def adopt(scenario: Scenario, arrays: Arrays) -> None:
    if scenario.inputs is not None and arrays:
        _keep(scenario.inputs.digest, arrays)


def derived(scenario: Scenario) -> dict[str, Any]:
    """The settings that its files give, by dotted key."""
    arrays = _kept[digest := _read(scenario)]
    given: dict[str, Any] = {key: str(path) for key, path in paths_of(scenario).items()}
    given |= {"road.trace": BUILT_IN} if scenario.road.trace == BUILT_IN else {}
    span_s, present, tasks_per_s = scenario.duration_s, 1.0, None
    if "sites" in arrays:
        starts_s, ends_s = arrays["visit_from_s"], arrays["visit_until_s"]
        if scenario.endless and ends_s.max() > 0:
            span_s = float(ends_s.max())
            given["duration"] = units.TIME.write(span_s)
        if (scenario.arrivals is None and span_s > ends_s.max() + 1e-6) or ends_s.max() <= 0:
            length, span = (units.TIME.write(round(float(s), 6)) for s in (ends_s.max(), span_s))
            raise InputError(
                f"duration: it is {span}, and the trace ends after {length}. "
                "For all of it, give forever."
            )
        span_s = span_s if scenario.arrivals is None else float(ends_s.max())
        seconds = (ends_s.clip(0, span_s) - starts_s.clip(0, span_s)).sum()
        present = max(1e-9, float(seconds / span_s / len(arrays["names"])))
        given |= {"vehicles": len(arrays["names"]), "road.rsus": len(arrays["sites"])}
    if "task_s" in arrays:
        span_s = min(span_s, float(arrays["task_s"].max()) + 1e-3)
        count = max(1, int((arrays["task_s"] < span_s).sum()))
        tasks_per_s = count / span_s / (len(arrays["task_firsts"]) - 1)
    return given | {"inputs": {"digest": digest, "present": present, "task_rate": tasks_per_s}}


def _read(scenario: Scenario) -> str:
    from vecbed_core.inputs import cache, fcd, geography

    paths = paths_of(scenario)
    if (replayed := paths.get("workload.tasks")) and replayed.is_dir():
        paths["workload.tasks"] = replayed / "tasks.parquet"
    digests = {key: cache.digest_of(path) for key, path in paths.items()}
    shaping = scenario.road.model_dump(
        include={"coordinates", "skip_s", "range_m", "cover", "hysteresis_m"}
    )
    if isinstance(scenario, Offloading) and replayed:
        shaping |= scenario.model_dump(include={"apps", "scale"})
        shaping["vehicles"] = None if "road.trace" in paths else scenario.vehicles
    if in_market := scenario.kind == "market" and "road.sites" in paths:
        shaping["kind"] = scenario.kind
    digest = hashlib.sha256(repr([digests, shaping]).encode()).hexdigest()[:32]
    if digest in _kept:
        return digest
    arrays: Arrays = {}
    if "road.trace" in paths:
        samples = cache.cached(paths["road.trace"], digests["road.trace"], fcd.read)
        arrays = geography.of(samples, scenario.road, paths.get("road.sites"), in_market)
    if isinstance(scenario, Offloading) and replayed:
        from vecbed_core.inputs import tasks

        arrays |= tasks.read(paths["workload.tasks"], scenario, arrays.get("names"))
    _keep(digest, arrays)
    return digest


def _keep(digest: str, arrays: Arrays) -> None:
    _kept[digest] = arrays
    if len(_kept) > _MOST_KEPT:
        del _kept[next(iter(_kept))]
