"""Policies x vehicles x any settings x seeds, on the virtual clock.

Each cell's summary is kept under a hash of its scenario and its policy's code. So a sweep resumes
where it stopped, and never takes an old answer for a changed question.
"""

import contextlib
import fcntl
import hashlib
import itertools
import json
import os
import pickle
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

from vecbed import __version__, comparison, folder, provenance, wording
from vecbed.display import progress_bars
from vecbed.interrupts import Interrupts
from vecbed.resolving import PolicyChoice, name_and_object, seconds, with_policy
from vecbed.workers import LocalWorkers, RayWorkers, answers, run_cell
from vecbed_core import scenario_file
from vecbed_core.errors import InputError
from vecbed_core.inputs import store
from vecbed_core.scenario import Scenario
from vecbed_orchestrator import catalogue
from vecbed_orchestrator.built_in import BUILT_IN

FORMAT_VERSION = 1
MAX_CELLS = 100_000

type Policies = PolicyChoice | Sequence[PolicyChoice] | Mapping[str, PolicyChoice] | None


@dataclass(frozen=True)
class Sweep:
    """`rows` is the tidy table of `results.csv`; `failures` says which cells failed, and why."""

    folder: Path
    rows: list[dict[str, Any]]
    failures: dict[str, str]

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def __repr__(self) -> str:
        return f"<Sweep {len(self.rows)} rows, {len(self.failures)} failed cells, {self.folder}>"


@dataclass(frozen=True)
class _Cell:
    factors: dict[str, Any]  # policy first
    scenario: Scenario
    policy: bytes
    key: str

    def __str__(self) -> str:
        values = self.factors | {"seed": self.scenario.seed}
        return ", ".join(f"{name}={value}" for name, value in values.items())


def sweep(
    scenario: str | os.PathLike[str] | Mapping[str, Any] = scenario_file.DEFAULT_PRESET,
    *,
    policy: Policies = None,
    vehicles: int | Iterable[int] | None = None,
    seeds: int | Iterable[int] = 5,
    set: Mapping[str, object] | None = None,
    duration: str | float | None = None,
    warmup: str | float | None = None,
    arrivals: int | None = None,
    jobs: int | None = None,
    ray_address: str | None = None,
    out: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> Sweep:
    """Do what `vecbed sweep` does, and return the results.

    `policy` is one, a list, or a mapping from labels of your choice. Differences are paired against
    the first. A list in `set` is the values to try for that key. `seeds` is how many, counting up
    from the scenario's, or the seeds themselves. Calling it again with the same `out` runs only the
    cells that are missing.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs: must be at least 1, got {jobs}.")
    axes = {key: v if isinstance(v, list) else [v] for key, v in (set or {}).items()}
    if vehicles is not None:
        axes = {"vehicles": []} | axes
        axes["vehicles"] = [*vehicles] if isinstance(vehicles, Iterable) else [vehicles]
    timing = {"duration": seconds(duration), "warmup": seconds(warmup), "arrivals": arrivals}
    for key, value in timing.items():
        axes |= {} if value is None else {key: [value]}
    cells = _cells(scenario, policy, axes, seeds)
    if any(catalogue.is_remote(cell.scenario.policy) for cell in cells):
        jobs = 1  # a server has one state, which runs side by side would share
    path = folder.made(None, "sweep") if out is None else Path(out)
    failures: dict[str, str] = {}
    with _claimed(path.expanduser(), cells) as path, Interrupts() as interrupts:
        files = {cell.key: path / "cells" / f"{cell.key}.json" for cell in cells}
        missing = [cell for cell in cells if not files[cell.key].exists()]
        missing.sort(key=lambda cell: cell.scenario.seed)  # so a part is a whole, with fewer seeds
        with contextlib.ExitStack() as cleanup:
            workers = RayWorkers(ray_address, jobs) if ray_address else LocalWorkers(jobs)
            cleanup.callback(workers.close)
            watch, done = cleanup.enter_context(progress_bars(quiet)), len(cells) - len(missing)
            stage = wording.plural(len(cells), "cell")
            watch(stage, done / len(cells))
            cases = [
                (cell.scenario, cell.policy, store.arrays_of(cell.scenario) if ray_address else {})
                for cell in missing
            ]
            for ended in answers(workers, run_cell, cases):
                if interrupts.received:
                    break
                if ended is not None:
                    cell, answer = missing[ended[0]], ended[1]
                    if isinstance(answer, str):
                        failures[str(cell)] = answer
                    else:
                        kept = {"scenario": cell.scenario.model_dump(), "summary": answer}
                        folder.replace(files[cell.key], json.dumps(kept))
                    done += 1
                    watch(stage, done / len(cells))
        runs = [
            (cell.factors, json.loads(files[cell.key].read_bytes())["summary"])
            for cell in cells
            if files[cell.key].exists()
        ]
        notes = [f"Failed: {cell}: {why.splitlines()[-1]}" for cell, why in failures.items()]
        if len(runs) < len(cells):
            notes.insert(0, f"Incomplete: {len(runs):,} of {len(cells):,} cells have results.")
        if len(missing) < len(cells) and not quiet:
            print(f"{len(cells) - len(missing):,} of {stage} were kept from before.")
        given = [
            f"{key} = {values[0]}"
            for key, values in axes.items()
            if len(values) == 1 and key not in timing
        ]
        about = [*([] if isinstance(scenario, Mapping) else [Path(scenario).name]), *given]
        rows = comparison.write(path, runs, notes, quiet, about)
    interrupts.check()
    return Sweep(path, rows, failures)


def _cells(
    source: str | os.PathLike[str] | Mapping[str, Any],
    policy: Policies,
    axes: dict[str, list[Any]],
    seeds: int | Iterable[int],
) -> list[_Cell]:
    for key, values in axes.items():
        if key in ("policy", "seed", "clock") or not values:
            why = "needs at least one value" if not values else "a sweep sets this itself"
            raise InputError(f"{key}: {why}.")
    base = scenario_file.load(source, [(key, values[0]) for key, values in axes.items()])
    if base.endless and base.arrivals is None:
        raise InputError("duration: a sweep's runs must end.")
    policies = _labelled(policy or [base.policy])
    seeds = range(base.seed, base.seed + seeds) if isinstance(seeds, int) else sorted({*seeds})
    total = len(policies) * len(seeds) * prod(map(len, axes.values()))
    if not 1 <= total <= MAX_CELLS:
        raise InputError(
            f"a sweep has 1 to {MAX_CELLS:,} cells; these seeds and values give {total:,}."
        )
    points, fixed = [], [("seed", seeds[0]), ("clock", "virtual")]
    for chosen in itertools.product(*axes.values()):
        point = dict(zip(axes, chosen, strict=True))
        varied = {k: v for k, v in point.items() if len(axes[k]) > 1 or k == "vehicles"}
        points.append((varied, scenario_file.load(source, [*point.items(), *fixed])))
    cells: dict[str, _Cell] = {}
    for label, choice in policies.items():
        named, given = name_and_object(choice)
        name = named or base.policy
        pickled, code = _packed(with_policy(base.model_copy(update={"policy": name})), given)
        for varied, loaded in points:
            point_run = with_policy(loaded.model_copy(update={"policy": name}))
            fits_itself = name == "ml-based" and "model" not in point_run.policy_options.get(
                name, {}
            )
            if point_run.policy in BUILT_IN and not (fits_itself and base.kind == "offloading"):
                catalogue.check(point_run)
            for seed in seeds:
                run = point_run.model_copy(update={"seed": seed})
                text = f"{__version__}{run.model_dump_json()}{code}"
                key = hashlib.sha256(text.encode()).hexdigest()
                cells.setdefault(key, _Cell({"policy": label} | varied, run, pickled, key[:24]))
    return list(cells.values())


def _labelled(policy: Policies) -> dict[str, PolicyChoice]:
    """In text, commas part the policies, and `label=` may come before each."""
    if isinstance(policy, Mapping):
        return dict(policy)
    listed: Any = policy.split(",") if isinstance(policy, str) else policy
    found: dict[str, PolicyChoice] = {}
    labels: list[str] = []
    for choice in listed if isinstance(listed, Sequence) else [listed]:
        label = None
        if isinstance(choice, str):
            choice = choice.strip()
            is_path = os.path.exists(choice) or os.path.exists(choice.rpartition(":")[0])
            if not is_path and (match := re.fullmatch(r"([\w ()+-]+)=(.+)", choice)):
                label, choice = match.groups()
        name = wording.policy_label(str(name_and_object(choice)[0])).removeprefix("__main__:")
        labels.append(label := label or name)
        found[label + (f" ({labels.count(label)})" if labels.count(label) > 1 else "")] = choice
    return found


def _packed(scenario: Scenario, given: catalogue.Given) -> tuple[bytes, str]:
    """A user's policy in a form that any worker can load, and a digest of what it is."""
    if (found := catalogue.code_of(scenario, given)) is None:
        return pickle.dumps(None), ""
    return provenance.snapshot(found), provenance.digest(found)


@contextlib.contextmanager
def _claimed(path: Path, cells: list[_Cell]) -> Iterator[Path]:
    """A new folder, or that of an earlier sweep whose results are all part of this one."""
    marker = path / "sweep.json"
    if not marker.exists():
        folder.check(path)
    (path / "cells").mkdir(parents=True, exist_ok=True)
    with marker.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"out: another sweep is writing to {path}.") from None
        if not lock.tell():
            print(json.dumps({"format_version": FORMAT_VERSION}), file=lock, flush=True)
        others = {file.stem for file in path.glob("cells/*.json")} - {cell.key for cell in cells}
        if others:
            raise InputError(
                f"out: {path} holds {len(others):,} results of other settings or policy code. "
                "To extend that sweep, repeat its policies, values and seeds. vecbed never "
                "overwrites results, so otherwise choose another folder."
            )
        yield path.resolve()
