"""The paper's three data sets: what was known at each decision, and whether the task succeeded."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vecbed import storage
from vecbed.inputs import scenario_file
from vecbed.results.result import recorded_rows
from vecbed.running import in_memory
from vecbed.running.console import progress_bars
from vecbed.running.resolve import overrides_of, resolved
from vecbed_core.arrays import Array, Columns
from vecbed_core.errors import InputError, choices
from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.task import LOCAL
from vecbed_core.physical.outcomes import SUCCESS
from vecbed_orchestrator.offloading import history
from vecbed_orchestrator.options import whole

_STREAMS = [("edge", "wlan"), ("cloud_rsu", "wan"), ("cloud_cn", "cellular")]  # by route
_PAPERS_VEHICLES = 2400
_ORDERS = "outcome", "decision"
_TASKS_PER_SAMPLE = (
    50  # tasks for each sample wanted, after which a rare route's stream is left short
)


def record(
    source: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    samples: int = 25_000,
    order: str = "outcome",
    vehicles: int | None = None,
    seed: int | None = None,
    set: Mapping[str, object] | None = None,
    quiet: bool = False,
) -> dict[str, Path]:
    """Do what `vecbed streams record` does, and return each stream's file.

    `source` is a run's folder, or a scenario to run with the paper's routing. The default is the
    paper's: `edgecloudsim` with 2,400 vehicles.
    """
    whole("samples", samples, 1, 1_000_000)
    if order not in _ORDERS:
        raise InputError(f"order: there is no order '{order:.20}'. {choices(order, _ORDERS)}")
    storage.check(out)
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        if set or vehicles is not None or seed is not None:
            raise InputError(f"{source} is a run that has ended, so it takes no settings.")
        rows = recorded_rows(Path(source))
        scenario = scenario_file.load(Path(source, "scenario.yaml"), read_inputs=False)
    else:
        vehicles = _PAPERS_VEHICLES if source is None and vehicles is None else vehicles
        chosen = {"vehicles": vehicles, "seed": seed, "clock": "virtual", "duration": "forever"}
        overrides = [("policy", "fixed"), *overrides_of(set, chosen)]
        scenario = scenario_file.load(source or "edgecloudsim", overrides)
        rows = _run(scenario, samples, quiet)
    if isinstance(scenario, OffloadingScenario):
        rows["output_kb"] = _told_outputs_kb(rows, scenario)
    path, files = storage.made(out, "streams"), {}
    for route, (name, link) in enumerate(_STREAMS):
        columns = _stream(rows, route, link, order)
        files[name] = path / f"{name}.csv"
        table = np.column_stack([*columns.values()])[:samples]
        text = io.StringIO()
        np.savetxt(text, table, "%.9g", ",", header=",".join(columns), comments="")
        storage.create(files[name], text.getvalue())
        if not quiet:
            share = f", {table[:, -1].mean():.0%} successes" if len(table) else ""
            print(f"{files[name]}: {len(table):,} samples{share}")
    return files


def _run(scenario: Any, samples: int, quiet: bool) -> Columns:
    if not isinstance(scenario, OffloadingScenario):
        raise InputError("streams are recorded from an offloading scenario, not from a market.")
    chunks, counts, full_s = list[Columns](), np.zeros(LOCAL), np.inf
    with progress_bars(quiet) as watch:
        for rows in in_memory.rows_of(resolved(scenario)):
            chunks.append({name: rows[name] for name in [*history.COLUMNS, "app"]})
            counts += np.bincount(rows["route"][~rows["warmup"]], minlength=LOCAL)[:LOCAL]
            watch("Recording", min(1.0, counts.min() / samples))
            time_s = rows["created_s"].max(initial=0)
            if counts.min() >= samples or counts.sum() > _TASKS_PER_SAMPLE * samples + 1000:
                full_s = min(full_s, time_s)
            # Slow tasks end last, so stopping sooner would leave them out.
            if time_s > full_s + scenario.timeouts.task_s:
                break
    return in_memory.joined(chunks)


def _told_outputs_kb(rows: Columns, scenario: OffloadingScenario) -> Array:
    """A real service's answer is in its row, but no one knew its size at the decision."""
    apps = scenario.apps.values()
    told_kb = np.array([app.as_told().output_kb if app.service or app.told else -1 for app in apps])
    return np.where(told_kb[rows["app"]] < 0, rows["output_kb"], told_kb[rows["app"]])


def _stream(rows: Columns, route: int, link: str, order: str) -> Columns:
    chosen, recent = history.on_route(rows, route)
    time_s = rows["created_s"][chosen] + (order == "outcome") * rows["service_time_s"][chosen]
    kept = np.argsort(time_s, kind="stable")
    kept = kept[~rows["warmup"][chosen[kept]]]
    at = chosen[kept]
    return {
        "length_mi": rows["length_mi"][at],
        "recent_offloads": recent[kept],
        "input_kb": rows["input_kb"][at],
        "output_kb": rows["output_kb"][at],
        f"{link}_up_s": rows["seen_up_s"][at],
        f"{link}_down_s": rows["seen_down_s"][at],
        **({"edge_util_pct": 100 * rows["seen_edge_utilisation"][at]} if link == "wlan" else {}),
        "success": rows["outcome"][at] == SUCCESS,
    }
