"""The content of `summary.json`."""

from pathlib import Path
from typing import Any

import numpy as np

from vecbed import __version__
from vecbed.aggregation.aggregator import Aggregator, named
from vecbed.build import COMPILED
from vecbed.inputs import scenario_file
from vecbed.kinds import KINDS
from vecbed.results import task_table
from vecbed.results.task_table import FORMAT_VERSION
from vecbed_core.config.scenario import Scenario
from vecbed_core.physical.outcomes import STATUS_NAMES

_ROWS_AT_A_TIME = 1 << 18


def new_aggregator(scenario: Scenario) -> Aggregator:
    kind = KINDS[scenario.kind]
    aggregator: Aggregator = kind.aggregator(scenario, kind)
    return aggregator


def summarise(
    scenario: Scenario, aggregator: Aggregator, end_s: float, incomplete: str | None
) -> dict[str, Any]:
    """`end_s` is when arrivals stopped; `incomplete` is why, if that was not as planned."""
    live = scenario.clock == "live"
    unfaithful = aggregator.unfaithful_because() if live else None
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
        "lateness_ms": aggregator.lateness_s.named([50, 99], 1000),
        "decision_ms": aggregator.decision_s.named([50, 95, 99], 1000),
        "decision_errors": named(STATUS_NAMES, aggregator.errors.counts[0]),
        "lost_outcomes": aggregator.lost_outcomes,
        "dropped": aggregator.dropped,
        "faithful": unfaithful is None if live else None,
        "unfaithful_because": unfaithful,
        "notes": scenario.notes + aggregator.advice(),
        "diagnosis": aggregator.diagnosis(),
        **aggregator.figures(),
        "events": [event for event in aggregator.impact.figures() if event["at_s"] < end_s],
        "load_pct": {name: 100 * load for name, load in aggregator.timeline.counted_load().items()},
    }


def recovered(folder: Path, stored: dict[str, Any]) -> dict[str, Any]:
    """If the run never closed its table, its summary with the figures of its journal's rows."""
    if stored["complete"] or not (folder / task_table.JOURNAL).exists():
        return stored
    scenario = scenario_file.load(folder / "scenario.yaml", read_inputs=False)
    aggregator, table, end_s = (
        new_aggregator(scenario),
        task_table.read(folder, complete=False),
        0.0,
    )
    labels = task_table.labels_of(scenario)
    for start in range(0, len(table), _ROWS_AT_A_TIME):
        rows = task_table.columns_of(table.slice(start, _ROWS_AT_A_TIME), labels)
        for name in ("failed_at", "error_code"):  # the first release had neither
            rows.setdefault(name, np.zeros_like(rows["outcome"]))
        aggregator.add_rows(rows)
        end_s = max(end_s, float(rows["created_s"].max()))
    found = summarise(scenario, aggregator, end_s, stored["incomplete_because"])
    if "ledger" in found:  # the orchestrator's side is not in the rows
        found["ledger"] |= {"booked": None, "balanced": None}
    kept = {
        key: stored[key]
        for key in ("vecbed_version", "compiled", "policy", "notes", "real_services")
        if key in stored
    }
    return stored | found | kept
