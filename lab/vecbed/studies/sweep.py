"""Policies x vehicles x any settings x seeds, on the virtual clock."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

from vecbed import storage
from vecbed.inputs import scenario_file
from vecbed.report import formatting
from vecbed.running import provenance
from vecbed.running.console import progress_bars
from vecbed.running.display import display_for
from vecbed.running.interrupts import Interrupts
from vecbed.running.resolve import PolicyChoice, name_and_object, seconds, with_policy
from vecbed.studies import sweep_cells
from vecbed.studies.comparison import tables
from vecbed.studies.sweep_cells import Cell, UserPolicy
from vecbed.studies.workers import LocalWorkers, RayWorkers
from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import InputError
from vecbed_deploy.live.ray_session import address_or_jobs
from vecbed_orchestrator.loading import data_files, registry
from vecbed_orchestrator.loading.policy_bundle import PolicyBundle
from vecbed_orchestrator.loading.registry import BUILT_IN
from vecbed_orchestrator.loading.user_code import Given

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
    display = display_for(quiet)
    with display.preparing("Reading the scenario's files, and checking each cell"):
        cells = _cells(scenario, policy, axes, seeds)
    if any(registry.is_remote(cell.scenario.policy) for cell in cells):
        jobs = 1  # a server has one state, which runs side by side would share
    with contextlib.ExitStack() as cleanup:
        ray_address = address_or_jobs(ray_address)
        with display.preparing("Joining the Ray cluster"):
            workers = RayWorkers(ray_address, jobs) if ray_address else LocalWorkers(jobs)
        cleanup.callback(workers.close)
        path = storage.made(None, "sweep") if out is None else Path(out).expanduser()
        kept = cleanup.enter_context(sweep_cells.claimed(path, cells))
        kept.check_data(workers)
        known, interrupts = len(kept.summaries), cleanup.enter_context(Interrupts())
        with progress_bars(quiet) as watch:
            stage = formatting.plural(len(cells), "cell")
            failures = kept.run_missing(cells, workers, partial(watch, stage), interrupts)
        runs = [(x.factors, kept.summaries[x.key]) for x in cells if x.key in kept.summaries]
        notes = [f"Failed: {cell}: {why.splitlines()[-1]}" for cell, why in failures.items()]
        if len(runs) < len(cells):
            notes.insert(0, f"Incomplete: {len(runs):,} of {len(cells):,} cells have results.")
        changed = provenance.contested_files([summary for _, summary in runs])
        notes += [f"{file} changed while the sweep ran, so its cells differ." for file in changed]
        if known and not quiet:
            print(f"{known:,} of {formatting.plural(len(cells), 'cell')} were kept from before.")
        given = [
            f"{key} = {values[0]}"
            for key, values in axes.items()
            if len(values) == 1 and key not in timing
        ]
        about = [*([] if isinstance(scenario, Mapping) else [Path(scenario).name]), *given]
        rows = tables.write(kept.path, runs, [*notes, *kept.notes], quiet, about)
    interrupts.check()
    return Sweep(kept.path, rows, failures)


def _cells(
    source: str | os.PathLike[str] | Mapping[str, Any],
    policy: Policies,
    axes: dict[str, list[Any]],
    seeds: int | Iterable[int],
) -> list[Cell]:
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
    cells: dict[str, Cell] = {}
    for label, choice in policies.items():
        named, given = name_and_object(choice)
        name = named or base.policy
        code, packed = _packed(with_policy(base.model_copy(update={"policy": name})), given)
        for varied, loaded in points:
            point_run = with_policy(loaded.model_copy(update={"policy": name}))
            if point_run.policy in BUILT_IN:
                registry.check(point_run)
            files = [] if code is None else provenance.files_named(code, point_run)
            for seed in seeds:
                run = point_run.model_copy(update={"seed": seed})
                cell = Cell({"policy": label} | varied, run, packed, files)
                cells.setdefault(cell.key, cell)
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
        name = formatting.policy_label(str(name_and_object(choice)[0])).removeprefix("__main__:")
        labels.append(label := label or name)
        found[label + (f" ({labels.count(label)})" if labels.count(label) > 1 else "")] = choice
    return found


def _packed(scenario: Scenario, given: Given) -> tuple[Given, UserPolicy]:
    """A user's class or instance, and the same in a form that any worker can load."""
    files, found = data_files.FileTracker(), None
    if scenario.policy not in BUILT_IN:
        with files.tracking():
            found = registry.code_of(scenario, given)
    if found is None:
        return None, UserPolicy(PolicyBundle(), "", {})
    return found, UserPolicy(PolicyBundle.pack(found), provenance.digest(found), files.digests())
