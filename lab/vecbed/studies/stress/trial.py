"""A stress test, from its settings to its folder."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from vecbed import __version__, storage
from vecbed.inputs import scenario_file
from vecbed.kind import Figures
from vecbed.kinds import KINDS
from vecbed.results import junit as junit_report
from vecbed.results import requirements
from vecbed.running.display import Display
from vecbed.running.execution import execute
from vecbed.running.options import RunOptions
from vecbed.running.resolve import PolicyChoice, name_and_object, overrides_of, seconds
from vecbed.studies.stress import ramp, report, verdict
from vecbed.studies.stress.levels import Level, LevelMonitor, Limits, settings_for
from vecbed_core.config import units
from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import InputError, VecbedError, choices
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.loading.user_code import Given
from vecbed_orchestrator.options import quantity

FORMAT_VERSION = 1
_SHAPES = "ramp", "step", "burst", "soak"
_RAMP_FROM, _RAMP_TO = 50.0, 50_000.0
_MOST_LEVELS = 500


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
        return f"<Stress: {verdict.conclusion(self.summary)} {self.folder}>"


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
    require: str | Iterable[str] = (),
    junit: str | os.PathLike[str] | None = None,
    metrics_port: int | None = None,
    metrics_host: str | None = None,
    otlp: str | None = None,
    otlp_sample: str | float | None = None,
    ray_address: str | None = None,
    out: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> Stress:
    """Do what `vecbed stress` does, and return the result. Rates are requests a second."""
    with junit_report.reporting(junit, "vecbed stress") as cases:
        name, given = name_and_object(policy)
        chosen = {"policy": name, "seed": seed, "clock": "live", "speed": 1}
        options = RunOptions(ray_address, metrics_port, metrics_host, otlp, otlp_sample)
        test = _Test(scenario, overrides_of(set, chosen), given, options, seconds(limit), timeouts)
        hold_s = quantity("hold", seconds(hold), units.TIME, 1, 86_400)
        levels = _levels(shape, rate, base_rate, min_rate, hold_s, seconds(duration))
        result = test.carry_out(shape, levels, min_rate, require, out, quiet)
        cases += verdict.cases(result.summary)
    return result


class _Test:
    def __init__(
        self,
        source: str | os.PathLike[str] | Mapping[str, Any],
        overrides: list[tuple[str, object]],
        given: Given,
        options: RunOptions,
        limit: str | None,
        timeouts: str,
    ) -> None:
        self._source, self._given, self._options = source, given, options
        self._base = base = scenario_file.load(source, overrides)
        self._overrides = [*overrides, *KINDS[base.kind].steady_settings.items()]
        longest_s = base.timeouts.decision_s - 2 * base.control.latency_s
        self._limits = Limits(
            quantity("limit", limit, units.TIME, 1e-6, 0.99 * longest_s),
            quantity("timeouts", timeouts, units.FRACTION, 0, 1),
        )
        self._levels: list[list[Figures]] = []  # of each run
        self._summaries: list[Figures] = []

    def carry_out(
        self,
        shape: str,
        levels: list[Level],
        min_rate: float | None,
        require: str | Iterable[str],
        out: storage.Out,
        quiet: bool,
    ) -> Stress:
        """For a ramp, `levels` are all those that it may try."""
        base, limits, is_ramp = self._base, self._limits, shape == "ramp"
        if is_ramp and base.events:
            raise InputError("events: a ramp needs a steady scenario. Use --set 'events=[]'.")
        heaviest = self._scenario_for(levels[-1:] if is_ramp else levels)
        of_levels = verdict.figures_of_a_level(heaviest)
        valid = ["highest_rate"] * is_ramp + of_levels + requirements.figures_of_a_run(heaviest)
        required = requirements.parse(require, valid)
        registry.check(heaviest, self._given)
        self._folder = folder = storage.made(out, "stress")
        self._show = report.Lines(base, limits, quiet)
        highest, gave_way, error = None, None, None
        try:
            if is_ramp:
                rates = [level.rate for level in levels]
                highest, gave_way = ramp.search(self._run, rates, levels[0].hold_s)
            else:
                verdicts = {level["verdict"] for level in self._run(levels, len(levels))}
                gave_way = min(verdicts - {"held"}, default=None)  # the orchestrator first
        except (VecbedError, KeyboardInterrupt) as raised:
            if isinstance(raised, InputError) and not any(folder.iterdir()):
                folder.rmdir()
                raise
            error = raised
        if any(level["closed_routes"] for run in self._levels for level in run):
            gave_way = "orchestrator"
        summary = {
            "format_version": FORMAT_VERSION,
            "vecbed_version": __version__,
            "kind": base.kind,
            "policy": base.policy,
            "shape": shape,
            "limit_ms": 1000 * limits.p99_s,
            "timeouts_pct": 100 * limits.undecided,
            "min_rate": min_rate,
            "incomplete_because": error and (str(error) or "interrupted"),
            "highest_rate": highest,
            "saturated": gave_way,
            "runs": self._levels,
        }
        summary |= verdict.judged(summary, required, of_levels, self._summaries)
        summary["runs"] = summary.pop("runs")  # last, as it is long
        storage.replace(
            folder / "stress.json", json.dumps(summary, indent=2, allow_nan=False) + "\n"
        )
        storage.replace(folder / "report.html", report.page(summary))
        self._show.end(summary, folder)
        if error is not None:
            raise error
        return Stress(folder, summary)

    def _scenario_for(self, levels: list[Level]) -> Scenario:
        base = self._base
        settings: dict[str, Any] = settings_for(levels, base.tasks_per_s / base.scale)
        settings["scale"] = max(settings["scale"], base.live.orchestrators)
        settings["events"][:0] = [event.model_dump() for event in base.events]
        return scenario_file.load(self._source, [*self._overrides, *settings.items()])

    def _run(self, levels: list[Level], most_failed: int) -> list[Figures]:
        scenario = self._scenario_for(levels)
        monitor = LevelMonitor(scenario, levels, self._limits, most_failed, self._show.level)
        self._levels.append(monitor.figures)
        self._show.run(len(self._levels))
        into = self._folder / f"run-{len(self._levels)}"
        result = execute(scenario, self._given, into, Display(), self._options, probe=monitor)
        self._summaries.append(result.summary)
        if result.summary["complete"]:
            monitor.finish()
        return monitor.figures


def _levels(
    shape: str,
    rate: float | None,
    base_rate: float | None,
    min_rate: float | None,
    hold_s: float,
    duration: str | None,
) -> list[Level]:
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
    high = rate or max(_RAMP_TO, ramp.QUICK_RATIO * (min_rate or 0))
    low = base_rate or (min(_RAMP_FROM, high) if shape == "ramp" else high / 4)
    if not max(low, min_rate or 0) <= high:
        raise InputError(f"rate: {high:,g} is the top, so base-rate and min-rate cannot exceed it.")
    if shape == "ramp":
        return [Level(each, hold_s) for each in ramp.rates_between(low, high)]
    if shape == "step":
        return [Level(each, hold_s) for each in (low, high, high, low)]
    if shape == "burst":
        return [Level(low, hold_s), *[Level(high, 0.2 * hold_s), Level(low, 0.8 * hold_s)] * 4]
    duration_s = quantity("duration", duration or "5 min", units.TIME, 1, 30 * 86_400)
    count = min(_MOST_LEVELS, max(1, round(duration_s / hold_s)))
    return [Level(high, duration_s / count)] * count
