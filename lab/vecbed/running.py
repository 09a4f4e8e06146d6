"""One run, from its settings to its folder."""

import contextlib
import json
import os
import signal
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, Protocol

from vecbed import folder
from vecbed.display import Display, Terminal
from vecbed.interrupts import Interrupted, Interrupts
from vecbed.resolving import resolved
from vecbed.result import Result
from vecbed.virtual import VirtualRun
from vecbed_core import scenario_file
from vecbed_core.errors import InputError, RunError
from vecbed_core.progress import Progress
from vecbed_core.scenario import Scenario
from vecbed_orchestrator import catalogue
from vecbed_orchestrator.user_policy import AnyPolicy

if TYPE_CHECKING:
    from vecbed_deploy.local_ray import LocalRay
    from vecbed_services.metrics import Metrics

_START_TIMEOUT_S = 600.0  # a policy's constructor may load a large model


class _Run(Protocol):
    def __iter__(self) -> Iterator[Progress]: ...

    def drain(self) -> None: ...


def run(
    scenario: str | os.PathLike[str] | Mapping[str, Any] = scenario_file.DEFAULT_PRESET,
    *,
    policy: str | os.PathLike[str] | type[AnyPolicy] | AnyPolicy | None = None,
    clock: Literal["live", "virtual"] | None = None,
    vehicles: int | None = None,
    scale: int | None = None,
    duration: str | float | None = None,
    warmup: str | float | None = None,
    arrivals: int | None = None,
    seed: int | None = None,
    speed: float | None = None,
    set: Mapping[str, object] | None = None,
    metrics_port: int | None = None,
    out: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> Result:
    """Do what `vecbed run` does, and return the result.

    `scenario` is a preset's name, a YAML file or a mapping with the same keys. `policy` is a name
    as on the command line, or a subclass of `Policy` or `PricingPolicy`, or an instance of one.
    `duration` and `warmup` are text such as "2 min", or seconds. `set` maps dotted keys to
    values. An argument left as None keeps the scenario's value.

    Raises `InputError` before anything has started. Once a run is under way, its results are
    written and marked incomplete before `PolicyError`, `RunError` or `KeyboardInterrupt` is raised.
    """
    policy = os.fspath(policy) if isinstance(policy, os.PathLike) else policy
    given = None if isinstance(policy, str) else policy
    settings = {
        "policy": policy if given is None else catalogue.name_of(given),
        "clock": clock,
        "vehicles": vehicles,
        "scale": scale,
        "duration": seconds(duration),
        "warmup": seconds(warmup),
        "arrivals": arrivals,
        "seed": seed,
        "speed": speed,
    }
    overrides = [*(set or {}).items(), *((k, v) for k, v in settings.items() if v is not None)]
    loaded = scenario_file.load(scenario, overrides)
    display = Display() if quiet else Terminal()
    try:
        result = execute(loaded, given, None if out is None else Path(out), metrics_port, display)
    except Interrupted as interrupt:
        if interrupt.number != signal.SIGINT:
            signal.raise_signal(interrupt.number)  # to the caller's own handler, or the default
        raise
    if quiet and result.summary["faithful"] is False:
        warnings.warn(f"unfaithful run: {result.summary['unfaithful_because']}", stacklevel=2)
    return result


def seconds(time: str | float | None) -> str | None:
    return time if isinstance(time, str | None) else f"{time} s"


def execute(
    scenario: Scenario,
    given: catalogue.Given,
    out: Path | None,
    metrics_port: int | None,
    display: Display,
) -> Result:
    if metrics_port is not None and not 0 <= metrics_port <= 65535:
        raise InputError(f"metrics-port: must be from 0 to 65535, got {metrics_port}.")
    folder.check(out)
    scenario = resolved(scenario)
    with contextlib.ExitStack() as cleanup:
        if scenario.clock == "virtual":
            source: _Run = VirtualRun(scenario, catalogue.create(scenario, given), display.training)
            metrics = None if metrics_port is None else _serve(scenario, metrics_port, cleanup)
            interrupts = cleanup.enter_context(Interrupts())
            path = folder.claim(out, scenario)
            display.starting(scenario)
        else:
            catalogue.check(scenario, given)
            metrics = _serve(scenario, metrics_port or 0, cleanup)
            interrupts = cleanup.enter_context(Interrupts())
            ray = _start_ray(scenario, given, cleanup)
            display.starting(scenario)
            source, path = _join(ray, scenario, out, metrics, interrupts, cleanup)
        return _record(source, scenario, path, metrics, display, interrupts)


def _serve(scenario: Scenario, port: int, cleanup: contextlib.ExitStack) -> "Metrics":
    from vecbed_services.metrics import Metrics

    return cleanup.enter_context(contextlib.closing(Metrics(scenario, port)))


def _start_ray(
    scenario: Scenario, given: catalogue.Given, cleanup: contextlib.ExitStack
) -> "LocalRay":
    import cloudpickle

    from vecbed_deploy.local_ray import LocalRay
    from vecbed_deploy.placement import host_names
    from vecbed_deploy.plan import Plan

    try:
        pickled = cloudpickle.dumps(given)
    except Exception as error:
        raise InputError(
            f"policy: a live policy runs in another process, and this one cannot be sent there "
            f"({error}). Pass its class, and open files and connections in prepare()."
        ) from None
    plan = Plan(scenario.model_dump_json(), host_names(scenario), pickled)
    return cleanup.enter_context(contextlib.closing(LocalRay(plan)))


def _join(
    ray: "LocalRay",
    scenario: Scenario,
    out: Path | None,
    metrics: "Metrics",
    interrupts: Interrupts,
    cleanup: contextlib.ExitStack,
) -> tuple[_Run, Path]:
    """Wait for the services, then claim the folder and say there where they listen."""
    import vecbed.recorder  # noqa: F401 - slow to import, so done while Ray starts
    from vecbed_deploy.live import LiveRun

    give_up_s = monotonic() + _START_TIMEOUT_S
    while (endpoints := ray.endpoints(timeout_s=0.1)) is None:
        interrupts.check()
        if monotonic() > give_up_s:
            raise RunError(f"the services did not start within {_START_TIMEOUT_S:.0f} s.")
    path = folder.claim(out, scenario)
    services = {"metrics": metrics.url, "services": [vars(each) for each in endpoints]}
    folder.replace(path / "live.json", json.dumps(services, indent=2))
    cleanup.callback((path / "live.json").unlink, missing_ok=True)
    return cleanup.enter_context(contextlib.closing(LiveRun(endpoints))), path


def _record(
    source: _Run,
    scenario: Scenario,
    path: Path,
    metrics: "Metrics | None",
    display: Display,
    interrupts: Interrupts,
) -> Result:
    from vecbed.recorder import Recorder

    recorder = Recorder(path, scenario, metrics)
    error: BaseException | None = None
    try:
        url = metrics.url if metrics else None
        with display.running(recorder, url), interrupts.draining_with(source.drain):
            for progress in source:
                with interrupts.held():
                    recorder.add(progress)
                display.update(progress, draining=interrupts.received is not None)
    except BaseException as caught:
        error = caught
    error = error or interrupts.received
    result = recorder.close(None if error is None else str(error) or type(error).__name__)
    display.finished(result)
    if error is not None:
        raise error
    return result
