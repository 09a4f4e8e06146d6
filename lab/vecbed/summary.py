"""The content of `summary.json`."""

from pathlib import Path
from typing import Any

import numpy as np

from vecbed import __version__, task_table
from vecbed.build import COMPILED
from vecbed.market.tally import MarketTally
from vecbed.offloading.tally import OffloadingTally
from vecbed.tally import Tally
from vecbed.task_table import FORMAT_VERSION
from vecbed_core import scenario_file
from vecbed_core.market.scenario import Market
from vecbed_core.offloading import Offloading
from vecbed_core.scenario import Scenario

_ROWS_AT_A_TIME = 1 << 18


def new_tally(scenario: Scenario) -> Tally:
    if isinstance(scenario, Market):
        return MarketTally(scenario)
    assert isinstance(scenario, Offloading)
    return OffloadingTally(scenario)


def summarise(
    scenario: Scenario, tally: Tally, end_s: float, incomplete: str | None
) -> dict[str, Any]:
    """`end_s` is when arrivals stopped; `incomplete` is why, if that was not as planned."""
    live = scenario.clock == "live"
    unfaithful = tally.unfaithful_because() if live else None
    return {
        "format_version": FORMAT_VERSION,
        "vecbed_version": __version__,
        "compiled": COMPILED,
        "complete": incomplete is None,
        "incomplete_because": incomplete,
        "kind": scenario.kind,
        "clock": scenario.clock,
        "seed": scenario.seed,
        "policy": scenario.policy,
        "vehicles": scenario.vehicles,
        "scale": scenario.scale,
        "warmup_s": scenario.warmup_s,
        "duration_s": end_s,
        "lateness_ms": tally.lateness_s.named([50, 99], 1000),
        "decision_ms": tally.decision_s.named([50, 99], 1000),
        "dropped": tally.dropped,
        "faithful": unfaithful is None if live else None,
        "unfaithful_because": unfaithful,
        "notes": scenario.notes,
        "diagnosis": tally.diagnosis(),
        **tally.figures(),
        "events": [event for event in tally.impact.figures() if event["at_s"] < end_s],
        "load_pct": {name: 100 * load for name, load in tally.timeline.counted_load().items()},
    }


def recovered(folder: Path, stored: dict[str, Any]) -> dict[str, Any]:
    """If the run never closed its table, its summary with the figures of its journal's rows."""
    if stored["complete"] or not (folder / task_table.JOURNAL).exists():
        return stored
    scenario = scenario_file.load(folder / "scenario.yaml", read_inputs=False)
    tally, table, end_s = new_tally(scenario), task_table.read(folder, complete=False), 0.0
    labels = task_table.labels_of(scenario)
    for start in range(0, len(table), _ROWS_AT_A_TIME):
        rows = task_table.columns_of(table.slice(start, _ROWS_AT_A_TIME), labels)
        rows.setdefault("failed_at", np.zeros_like(rows["outcome"]))  # the first release had none
        tally.add_rows(rows)
        end_s = max(end_s, float(rows["created_s"].max()))
    found = summarise(scenario, tally, end_s, stored["incomplete_because"])
    if "ledger" in found:  # the orchestrator's side is not in the rows
        found["ledger"] |= {"booked": None, "balanced": None}
    kept = {
        key: stored[key]
        for key in ("vecbed_version", "compiled", "policy", "notes")
        if key in stored
    }
    return stored | found | kept
