"""Writes a run's twin, and tries it beside the run."""

import os
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from vecbed import storage
from vecbed.inputs import input_arrays, scenario_file, yaml_text
from vecbed.kind import Figures
from vecbed.results import call_table
from vecbed.results.result import Result, recorded_rows
from vecbed.running import in_memory
from vecbed.running.console import show_table
from vecbed.running.resolve import resolved
from vecbed.studies.calibration import report
from vecbed.studies.calibration.twin import Twin
from vecbed_core.arrays import Columns
from vecbed_core.config import units
from vecbed_core.errors import InputError
from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.task import NO_ROUTE, ROUTE_NAMES
from vecbed_orchestrator.loading.registry import BUILT_IN

_MOST_TASKS = 2_000_000  # of the trial


@dataclass(frozen=True)
class Calibration:
    """`figures` has a line for each app and route, with the `measured` and the `modelled`."""

    scenario: Path
    report: Path
    figures: list[Figures]
    notes: list[str]


def calibrate(
    run: str | os.PathLike[str] | Result, *, out: str | os.PathLike[str], quiet: bool = False
) -> Calibration:
    """Do what `vecbed calibrate` does. The report goes beside `out`, as an `.html` file."""
    folder, path = run.folder if isinstance(run, Result) else Path(run), Path(out).expanduser()
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"out: expected a new file such as twin.yaml, got '{path!s:.80}'.")
    page = path.with_suffix(".html")
    storage.check_file(path)
    storage.check_file(page)
    scenario, summary = _run_in(folder)
    twin = Twin(scenario, call_table.read(folder, scenario))
    settings = scenario.model_dump(exclude={"clients"})
    settings.update(clock="virtual", speed=1)
    apps = [name for name, app in scenario.apps.items() if app.service]
    settings["apps"] |= {name: twin.app_settings(name) for name in apps}
    notes = twin.notes + _leave_out_the_live(settings, scenario, summary)
    measured = _of_apps(recorded_rows(folder), scenario, apps)
    modelled = _tried(settings, apps, measured, notes)
    figures = report.compared(scenario, apps, measured, modelled)
    about = [f"A twin of the run in {folder.resolve().name!r}, from `vecbed calibrate`.", *notes]
    comments = "".join(f"# {line}\n" for each in about for line in textwrap.wrap(each, 96))
    text = report.page(path.name, scenario, apps, measured, modelled, figures, notes)
    with storage.explained(path):
        storage.create(path, f"{comments}\n{yaml_text.dump(settings, compact=True)}")
        storage.create(page, text)
    if not quiet:
        ending = [*notes, f"Twin:   {path}", f"Report: {page}"]
        show_table(report.HEADINGS, report.lines(figures), ending)
    return Calibration(path, page, figures, notes)


def _run_in(folder: Path) -> tuple[OffloadingScenario, Figures]:
    try:
        summary = Result.open(folder).summary
    except OSError, ValueError, KeyError:
        raise InputError(f"{folder} is not the folder of a run: it has no summary.json.") from None
    scenario = scenario_file.load(folder / "scenario.yaml", read_inputs=False)
    if not (isinstance(scenario, OffloadingScenario) and summary.get("real_services")):
        raise InputError(f"the run in {folder} had no real service. See an app's `service`.")
    if scenario.road.sites is not None:  # they may have speeds of their own
        scenario = cast(OffloadingScenario, input_arrays.attached(scenario))
    return scenario, summary


def _leave_out_the_live(
    settings: dict[str, Any], scenario: OffloadingScenario, summary: Figures
) -> list[str]:
    """Changes `settings`, and returns notes on what the twin lacks."""
    end_s, notes = round(summary["duration_s"], 3), []
    if scenario.endless or not summary["complete"]:
        settings |= {
            "duration": units.TIME.write(max(end_s, scenario.warmup_s + 1)),
            "arrivals": None,
        }
    events = [each for each in scenario.events if each.at_s < end_s]
    settings["events"] = [each.model_dump() for each in events if each.service is None]
    if any(each.service for each in events):
        notes.append("The twin leaves out the run's kill events, which need a live run.")
    if tasks := sum(each["tasks"] for each in summary.get("clients", {}).values()):
        notes.append(f"The twin has no clients, so it lacks the load of their {tasks:,} requests.")
    if summary["faithful"] is False:
        notes.append(
            "The run was unfaithful: its machine was busy, which may have slowed the service."
        )
    if not summary.get("repeatable", True):
        settings["policy"] = "toll"
        notes.append("The run's policy was an instance, so the twin names toll.")
    return notes


def _of_apps(rows: Columns, scenario: OffloadingScenario, apps: list[str]) -> Columns:
    """The counted tasks of these apps."""
    chosen = np.isin(rows["app"], [*map(scenario.app_names.index, apps)]) & ~rows["warmup"]
    return {name: column[chosen] for name, column in rows.items()}


def _tried(
    settings: dict[str, Any], apps: list[str], measured: Columns, notes: list[str]
) -> Columns:
    """The twin's tasks, at the run's own load. No code or server of the user's is called."""
    twin = scenario_file.load(settings)
    assert isinstance(twin, OffloadingScenario)
    longest_s = twin.warmup_s + _MOST_TASKS / twin.tasks_per_s
    changes: dict[str, Any] = {"duration_s": min(twin.duration_s, longest_s)}
    if twin.policy not in BUILT_IN:
        shares = {}
        for name in apps:
            routes = Counter(
                measured["route"][measured["app"] == twin.app_names.index(name)].tolist()
            )
            del routes[NO_ROUTE]
            shares[name] = {ROUTE_NAMES[route]: n / routes.total() for route, n in routes.items()}
        others = {name: {"edge": 1} for name in twin.apps if name not in shares}
        changes |= {
            "policy": "fixed",
            "policy_options": {"fixed": {"probabilities": shares | others}},
        }
        notes.append(
            "For this comparison, the twin took each route as often as the run's policy did."
        )
    trial = resolved(twin.model_copy(update=changes))
    return in_memory.joined([_of_apps(rows, twin, apps) for rows in in_memory.rows_of(trial)])
