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
from vecbed.resolving import PolicyChoice, name_and_object, overrides_of, resolved, seconds
from vecbed.result import Result
from vecbed.virtual import VirtualRun
from vecbed_core import scenario_file
from vecbed_core.errors import InputError, RunError
from vecbed_core.progress import Progress, Restart
from vecbed_core.scenario import Scenario
from vecbed_orchestrator import catalogue
from vecbed_orchestrator.desk import Desk

if TYPE_CHECKING:
    from vecbed.recorder import Recorder
    from vecbed.task_table import Columns
    from vecbed_deploy.local_ray import LocalRay
    from vecbed_services.metrics import Metrics


class _Run(Protocol):
    def __iter__(self) -> Iterator[Progress | Restart]: ...

    def drain(self) -> None: ...


class Probe(Protocol):
    """Sees a run's rows as they come, and may end it early."""

    def add_rows(self, rows: "Columns") -> None: ...

    def stop_because(self, recorder: "Recorder") -> str | None: ...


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
    loaded = scenario_file.load(scenario, overrides_of(set, settings))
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


def execute(
    scenario: Scenario,
    given: catalogue.Given,
    out: Path | None,
    metrics_port: int | None,
    display: Display,
    probe: Probe | None = None,
) -> Result:
    if metrics_port is not None and not 0 <= metrics_port <= 65535:
        raise InputError(f"metrics-port: must be from 0 to 65535, got {metrics_port}.")
    folder.check(out)
    scenario = resolved(scenario)
    with contextlib.ExitStack() as cleanup:
        if scenario.clock == "virtual":
            desk = Desk(catalogue.create(scenario, given))
            source: _Run = VirtualRun(scenario, desk, display.training)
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
        return _record(source, scenario, path, metrics, display, interrupts, probe)


def _serve(scenario: Scenario, port: int, cleanup: contextlib.ExitStack) -> "Metrics":
    from vecbed_services.metrics import Metrics

    return cleanup.enter_context(contextlib.closing(Metrics(scenario, port)))


def _start_ray(
    scenario: Scenario, given: catalogue.Given, cleanup: contextlib.ExitStack
) -> "LocalRay":
    import cloudpickle

    from vecbed_deploy.local_ray import LocalRay
    from vecbed_deploy.plan import Plan

    try:
        pickled = cloudpickle.dumps(given)
    except Exception as error:
        raise InputError(
            f"policy: a live policy runs in another process, and this one cannot be sent there "
            f"({error}). Pass its class, and open files and connections in prepare()."
        ) from None
    plan = Plan(scenario.model_dump_json(), scenario.services, pickled)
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
    from vecbed_deploy.local_ray import START_TIMEOUT_S

    give_up_s = monotonic() + START_TIMEOUT_S
    while (endpoints := ray.endpoints(timeout_s=0.1)) is None:
        interrupts.check()
        if monotonic() > give_up_s:
            raise RunError(f"the services did not start within {START_TIMEOUT_S:.0f} s.")
    path = folder.claim(out, scenario)
    live = cleanup.enter_context(contextlib.closing(LiveRun(scenario, ray, endpoints)))

    def list_services() -> None:
        services = {"metrics": metrics.url, "services": [vars(each) for each in live.endpoints]}
        folder.replace(path / "live.json", json.dumps(services, indent=2))

    live.on_rejoin = list_services
    list_services()
    cleanup.callback((path / "live.json").unlink, missing_ok=True)
    return live, path


def _record(
    source: _Run,
    scenario: Scenario,
    path: Path,
    metrics: "Metrics | None",
    display: Display,
    interrupts: Interrupts,
    probe: Probe | None,
) -> Result:
    from vecbed.recorder import Recorder

    recorder = Recorder(path, scenario, metrics, [each for each in (metrics, probe) if each])
    stopped: str | None = None
    error: BaseException | None = None
    try:
        url = metrics.url if metrics else None
        with display.running(recorder, url), interrupts.draining_with(source.drain):
            for progress in source:
                with interrupts.held():
                    if isinstance(progress, Restart):
                        recorder.restarted(progress)
                        continue
                    recorder.add(progress)
                display.update(progress, draining=interrupts.received is not None)
                if probe is not None and (stopped := stopped or probe.stop_because(recorder)):
                    source.drain()
    except BaseException as caught:
        error = caught
    error = error or interrupts.received
    result = recorder.close(stopped if error is None else str(error) or type(error).__name__)
    display.finished(result)
    if error is not None:
        raise error
    return result
