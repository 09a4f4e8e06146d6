"""The content of `summary.json`."""

from typing import Any

from vecbed import __version__
from vecbed.build import COMPILED
from vecbed.market.tally import MarketTally
from vecbed.offloading.tally import OffloadingTally
from vecbed.tally import Tally
from vecbed.task_table import FORMAT_VERSION
from vecbed_core.market.scenario import Market
from vecbed_core.offloading import Offloading
from vecbed_core.scenario import Scenario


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
        **tally.figures(),
        "events": [event for event in tally.impact.figures() if event["at_s"] < end_s],
        "load_pct": {name: 100 * load for name, load in tally.timeline.counted_load().items()},
    }
