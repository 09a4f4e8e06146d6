"""A stress test, from its settings to its folder."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import ceil, log
from pathlib import Path
from typing import Any, Literal

from vecbed import __version__, storage
from vecbed.inputs import scenario_file
from vecbed.kind import Figures
from vecbed.kinds import KINDS
from vecbed.running.display import Display
from vecbed.running.resolve import PolicyChoice, name_and_object, overrides_of, seconds
from vecbed.running.runner import execute
from vecbed.studies.stress import report
from vecbed.studies.stress.levels import Level, LevelMonitor, Limits, breaking_point, settings_for
from vecbed_core.config import units
from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import InputError, VecbedError, choices
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.options import quantity

FORMAT_VERSION = 1
_SHAPES = "ramp", "step", "burst", "soak"
_RAMP_FROM, _RAMP_TO = 50.0, 50_000.0
_COARSE, _FINE = 1.5, 1.07  # from one level of a ramp to the next
_MOST_LEVELS = 500
type Runner = Callable[[list[Level], int], list[Figures]]


@dataclass(frozen=True)
class Stress:
    """`summary` is the content of `stress.json` in `folder`."""

    folder: Path
    summary: dict[str, Any]

    @property
    def passed(self) -> bool:
        return bool(self.summary["passed"])

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def __repr__(self) -> str:
        return f"<Stress: {report.conclusion(self.summary)} {self.folder}>"


def stress(
    scenario: str | os.PathLike[str] | Mapping[str, Any] = scenario_file.DEFAULT_PRESET,
    *,
    policy: PolicyChoice | None = None,
    shape: Literal["ramp", "step", "burst", "soak"] | str = "ramp",
    limit: str | float = "50 ms",
    timeouts: str = "0.1%",
    rate: float | None = None,
    base_rate: float | None = None,
    min_rate: float | None = None,
    hold: str | float = "10 s",
    duration: str | float | None = None,
    seed: int | None = None,
    set: Mapping[str, object] | None = None,
    ray_address: str | None = None,
    out: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> Stress:
    """Do what `vecbed stress` does, and return the result. Rates are requests a second."""
    name, given = name_and_object(policy)
    chosen = {"policy": name, "seed": seed, "clock": "live", "speed": 1}
    overrides = overrides_of(set, chosen)
    base = scenario_file.load(scenario, overrides)
    overrides += KINDS[base.kind].steady_settings.items()
    longest_s = base.timeouts.decision_s - 2 * base.control.latency_s
    limits = Limits(
        quantity("limit", seconds(limit), units.TIME, 1e-6, 0.99 * longest_s),
        quantity("timeouts", timeouts, units.FRACTION, 0, 1),
    )
    hold_s = quantity("hold", seconds(hold), units.TIME, 1, 86_400)
    levels = _levels(shape, rate, base_rate, min_rate, hold_s, seconds(duration))

    def scenario_for(levels: list[Level]) -> Scenario:
        settings: dict[str, Any] = settings_for(levels, base.tasks_per_s / base.scale)
        settings["scale"] = max(settings["scale"], base.live.orchestrators)
        settings["events"][:0] = [event.model_dump() for event in base.events]
        return scenario_file.load(scenario, [*overrides, *settings.items()])

    if shape == "ramp" and base.events:
        raise InputError("events: a ramp needs a steady scenario. Use --set 'events=[]'.")
    registry.check(scenario_for(levels), given)
    path = storage.made(out, "stress")
    runs: list[list[Figures]] = []
    show = report.Lines(base, limits, quiet)

    def run(levels: list[Level], most_failed: int) -> list[Figures]:
        loaded = scenario_for(levels)
        monitor = LevelMonitor(loaded, levels, limits, most_failed, show.level)
        runs.append(monitor.figures)
        show.run(len(runs))
        into = path / f"run-{len(runs)}"
        ran = execute(loaded, given, into, None, Display(), ray_address, monitor).summary
        if ran["complete"]:
            monitor.finish(ran["dropped"])
        return monitor.figures

    highest, gave_way, passed, error = None, None, False, None
    try:
        if shape == "ramp":
            highest, gave_way = _search(run, levels, hold_s)
            passed = highest is not None and highest >= (min_rate or 0)
        else:
            verdicts = {level["verdict"] for level in run(levels, len(levels))}
            passed = verdicts == {"held"}
            gave_way = next(
                (each for each in ("orchestrator", "testbed") if each in verdicts), None
            )
    except (VecbedError, KeyboardInterrupt) as raised:
        if isinstance(raised, InputError) and not any(path.iterdir()):
            path.rmdir()
            raise
        error = raised
    if any(level["closed_routes"] for levels in runs for level in levels):
        passed, gave_way = False, "orchestrator"
    summary = {
        "format_version": FORMAT_VERSION,
        "vecbed_version": __version__,
        "kind": base.kind,
        "policy": base.policy,
        "shape": shape,
        "limit_ms": 1000 * limits.p99_s,
        "timeouts_pct": 100 * limits.timeouts,
        "min_rate": min_rate,
        "incomplete_because": error and (str(error) or "interrupted"),
        "passed": passed,
        "highest_rate": highest,
        "saturated": gave_way,
        "runs": runs,
    }
    storage.replace(path / "stress.json", json.dumps(summary, indent=2, allow_nan=False) + "\n")
    storage.replace(path / "report.html", report.page(summary))
    show.end(summary, path)
    if error is not None:
        raise error
    return Stress(path, summary)


def _levels(
    shape: str,
    rate: float | None,
    base_rate: float | None,
    min_rate: float | None,
    hold_s: float,
    duration: str | None,
) -> list[Level]:
    """For a ramp, those of its first, coarse run."""
    if shape not in _SHAPES:
        raise InputError(f"shape: there is no shape '{shape:.20}'. {choices(shape, _SHAPES)}")
    for name, value in (("rate", rate), ("base-rate", base_rate), ("min-rate", min_rate)):
        quantity(name, 1 if value is None else value, units.NUMBER, 1, 1e7)
    if shape != "ramp" and rate is None:
        raise InputError(f"rate: a {shape} needs --rate.")
    if shape != "ramp" and min_rate is not None:
        raise InputError(f"min-rate: only a ramp has one. A {shape} must hold at every level.")
    if shape != "soak" and duration is not None:
        raise InputError(f"duration: only a soak has one. A {shape} takes its length from --hold.")
    high = rate or max(_RAMP_TO, _COARSE * (min_rate or 0))
    low = base_rate or (min(_RAMP_FROM, high) if shape == "ramp" else high / 4)
    if not max(low, min_rate or 0) <= high:
        raise InputError(f"rate: {high:,g} is the top, so base-rate and min-rate cannot exceed it.")
    if shape == "ramp":
        return _stairs(low, high, _COARSE, max(1.0, 0.3 * hold_s))
    if shape == "step":
        return [Level(each, hold_s) for each in (low, high, high, low)]
    if shape == "burst":
        return [Level(low, hold_s), *[Level(high, 0.2 * hold_s), Level(low, 0.8 * hold_s)] * 4]
    duration_s = quantity("duration", duration or "5 min", units.TIME, 1, 30 * 86_400)
    count = min(_MOST_LEVELS, max(1, round(duration_s / hold_s)))
    return [Level(high, duration_s / count)] * count


def _stairs(low: float, high: float, ratio: float, hold_s: float) -> list[Level]:
    steps = ceil(log(high / low) / log(ratio) - 0.3)
    return [Level(rate, hold_s) for rate in [*(low * ratio**i for i in range(steps)), high]]


def _search(run: Runner, coarse: list[Level], hold_s: float) -> tuple[float | None, str | None]:
    """A quick climb finds the neighbourhood, and slow ones then go through it."""
    least, most = coarse[0].rate, coarse[-1].rate
    near, gave_way = breaking_point(run(coarse, 2))
    low = max(least, (near or least) / (_COARSE**0.7 if gave_way else _FINE))
    way = 0
    while True:
        high = min(most, 2 * low)
        highest, gave_way = breaking_point(run(_stairs(low, high, _FINE, hold_s), 2))
        if highest is None and low > least and way <= 0:
            low, way = max(least, low / _COARSE), -1
        elif gave_way is None and high < most and way >= 0:
            low, near, way = high, highest, 1
        else:
            return highest or (near if way > 0 else None), gave_way
