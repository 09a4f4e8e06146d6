"""`vecbed run`: from a user's settings to a result."""

import os
import signal
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from vecbed import storage
from vecbed.inputs import scenario_file
from vecbed.results import junit as junit_report
from vecbed.results.junit import Case
from vecbed.results.result import Result
from vecbed.running import provenance
from vecbed.running.display import Display, display_for
from vecbed.running.execution import execute
from vecbed.running.interrupts import Interrupted
from vecbed.running.options import RunOptions
from vecbed.running.resolve import PolicyChoice, name_and_object, overrides_of, seconds
from vecbed_orchestrator.loading.user_code import Given


def run(
    scenario: str | os.PathLike[str] | Mapping[str, Any] = scenario_file.DEFAULT_PRESET,
    *,
    policy: PolicyChoice | None = None,
    clock: Literal["live", "virtual"] | None = None,
    vehicles: int | None = None,
    scale: int | None = None,
    duration: str | float | None = None,
    warmup: str | float | None = None,
    arrivals: int | None = None,
    seed: int | None = None,
    speed: float | None = None,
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
) -> Result:
    """Do what `vecbed run` does, and return the result.

    `scenario` is a preset's name, a YAML file or a mapping with the same keys. `policy` is a name
    as on the command line, or a subclass of `Policy` or `PricingPolicy`, or an instance of one.
    `duration` and `warmup` are text such as "2 min", or seconds. `set` maps dotted keys to
    values. An argument left as None keeps the scenario's value. A requirement that is not met
    raises nothing: see the result's `passed`.

    Raises `InputError` before anything has started. Once a run is under way, its results are
    written and marked incomplete before `PolicyError`, `RunError` or `KeyboardInterrupt` is raised.
    """
    name, given = name_and_object(policy)
    settings = {
        "policy": name,
        "clock": clock,
        "vehicles": vehicles,
        "scale": scale,
        "duration": seconds(duration),
        "warmup": seconds(warmup),
        "arrivals": arrivals,
        "seed": seed,
        "speed": speed,
    }
    options = RunOptions(ray_address, metrics_port, metrics_host, otlp, otlp_sample)
    overrides = overrides_of(set, settings)
    try:
        result = run_with(
            scenario, overrides, given, out, display_for(quiet), options, require, junit
        )
    except Interrupted as interrupt:
        if interrupt.number != signal.SIGINT:
            signal.raise_signal(interrupt.number)  # to the caller's own handler, or the default
        raise
    if quiet and result.summary["faithful"] is False:
        warnings.warn(f"unfaithful run: {result.summary['unfaithful_because']}", stacklevel=2)
    return result


def run_with(
    source: str | os.PathLike[str] | Mapping[str, Any],
    overrides: list[tuple[str, object]],
    given: Given,
    out: storage.Out,
    display: Display,
    options: RunOptions,
    require: str | Iterable[str],
    junit: str | os.PathLike[str] | None,
) -> Result:
    with junit_report.reporting(junit, "vecbed run") as cases:
        with display.preparing("Reading the scenario's files"):
            scenario = scenario_file.load(source, overrides)
            scenario = scenario.with_loaded(provenance.changes_since(source, scenario.policy))
        required = []
        if require:
            from vecbed.results import requirements

            required = requirements.parse(require, requirements.figures_of_a_run(scenario))
        result = execute(scenario, given, out, display, options, required)
        why = result.summary["unfaithful_because"]
        cases.append(Case("vecbed run completes", "passed", f"Unfaithful: {why}" if why else ""))
        cases += junit_report.of_requirements(result.summary["requirements"])
    return result
