"""The content of `summary.json`. A mean of nothing is None, never 0."""

from typing import Any

from vecbed import __version__
from vecbed.build import COMPILED
from vecbed.distribution import Distribution
from vecbed.tally import Tally
from vecbed.task_table import FORMAT_VERSION
from vecbed.timeline import Timeline
from vecbed_core.rows import STAGES
from vecbed_core.scenario import Scenario
from vecbed_core.task import OUTCOME_NAMES, ROUTE_NAMES, SUCCESS

_ALL = slice(None)


def summarise(
    scenario: Scenario, tally: Tally, timeline: Timeline, end_s: float, incomplete: str | None
) -> dict[str, Any]:
    """`end_s` is when arrivals stopped; `incomplete` is why, if that was not as planned."""
    live = scenario.clock == "live"
    unfaithful = tally.unfaithful_because() if live else None
    by_route = tally.tasks.sum(axis=(0, 2))
    return {
        "format_version": FORMAT_VERSION,
        "vecbed_version": __version__,
        "compiled": COMPILED,
        "complete": incomplete is None,
        "incomplete_because": incomplete,
        "clock": scenario.clock,
        "seed": scenario.seed,
        "policy": scenario.policy,
        "vehicles": scenario.vehicles,
        "scale": scenario.scale,
        "warmup_s": scenario.warmup_s,
        "duration_s": end_s,
        **_figures(tally, _ALL, _ALL),
        "service_time_percentiles_s": _percentiles(tally.service_s, [50, 95, 99]),
        "lateness_ms": _percentiles(tally.lateness_s, [50, 99], 1000),
        "decision_ms": _percentiles(tally.decision_s, [50, 99], 1000),
        "dropped": tally.dropped,
        "faithful": unfaithful is None if live else None,
        "unfaithful_because": unfaithful,
        "apps": {
            name: {
                **_figures(tally, index, _ALL),
                "service_time_percentiles_s": _percentiles(tally.service_s, [50, 95, 99], 1, index),
                "route_tasks": _named(ROUTE_NAMES, tally.tasks[index].sum(axis=1)),
            }
            for index, name in enumerate(scenario.apps)
        },
        "routes": {
            name: {**_figures(tally, _ALL, route), "stages": _stages(tally, route)}
            for route, name in enumerate(ROUTE_NAMES)
            if by_route[route]
        },
        "load_pct": {name: 100 * load for name, load in timeline.counted_load().items()},
    }


def _figures(tally: Tally, app: int | slice, route: int | slice) -> dict[str, Any]:
    counts = tally.tasks[app, route].reshape(-1, len(OUTCOME_NAMES)).sum(axis=0)
    tasks, succeeded = int(counts.sum()), int(counts[SUCCESS])
    sums = {name: values[app, route] for name, values in tally.sums.items()}
    return {
        "tasks": tasks,
        "succeeded": succeeded,
        "failed": _named(OUTCOME_NAMES[1:], counts[1:]),
        "failure_pct": _mean(100 * (tasks - succeeded), tasks),
        "service_time_s": _mean(sums["service_time_s"][..., SUCCESS].sum(), succeeded),
        "qoe_pct": _mean(sums["qoe_pct"].sum(), tasks),
        "energy_j": _mean(sums["energy_j"].sum(), sums["energy_known"].sum()),
    }


def _stages(tally: Tally, route: int) -> dict[str, float | None]:
    succeeded = tally.tasks[:, route, SUCCESS].sum()
    return {name: _mean(tally.sums[name][:, route, SUCCESS].sum(), succeeded) for name in STAGES}


def _named(names: list[str], counts: Any) -> dict[str, int]:
    return {name: int(count) for name, count in zip(names, counts, strict=True) if count}


def _mean(total: float, count: float) -> float | None:
    return float(total / count) if count else None


def _percentiles(
    values: Distribution, percents: list[float], scale: float = 1, series: int | None = None
) -> dict[str, float] | None:
    found = values.percentiles(percents, series)
    if found is None:
        return None
    return {
        f"p{p}": float(f"{scale * value:.4g}") for p, value in zip(percents, found, strict=True)
    }
