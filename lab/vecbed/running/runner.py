"""One run, from its settings to its folder."""

import contextlib
import os
import signal
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from vecbed import storage
from vecbed.inputs import scenario_file
from vecbed.results.result import Result
from vecbed.running import provenance
from vecbed.running.display import Display, display_for
from vecbed.running.interrupts import Interrupted, Interrupts
from vecbed.running.resolve import (
    PolicyChoice,
    name_and_object,
    overrides_of,
    resolved,
    seconds,
    with_policy,
)
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.progress import Progress, Restart
from vecbed_core.errors import InputError, PolicyError
from vecbed_deploy.virtual import VirtualRun
from vecbed_orchestrator.loading import data_files, registry
from vecbed_orchestrator.loading.registry import BUILT_IN
from vecbed_orchestrator.loading.user_code import Given
from vecbed_orchestrator.runners.inline import PolicyRunner

if TYPE_CHECKING:
    from vecbed.running.recorder import Recorder
    from vecbed_core.arrays import Columns
    from vecbed_services.metrics.exporter import Metrics


class _Run(Protocol):
    def __iter__(self) -> Iterator[Progress | Restart]: ...

    def drain(self) -> None: ...


class Probe(Protocol):
    """Sees a run's rows as they come, and may end it early."""

    def add_rows(self, rows: Columns) -> None: ...

    def stop_because(self, recorder: Recorder) -> str | None: ...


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
    ray_address: str | None = None,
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
    display = display_for(quiet)
    loaded = load(scenario, overrides_of(set, settings), display)
    try:
        result = execute(loaded, given, out, metrics_port, display, ray_address)
    except Interrupted as interrupt:
        if interrupt.number != signal.SIGINT:
            signal.raise_signal(interrupt.number)  # to the caller's own handler, or the default
        raise
    if quiet and result.summary["faithful"] is False:
        warnings.warn(f"unfaithful run: {result.summary['unfaithful_because']}", stacklevel=2)
    return result


def load(
    source: str | os.PathLike[str] | Mapping[str, Any],
    overrides: list[tuple[str, object]],
    display: Display,
) -> Scenario:
    with display.preparing("Reading the scenario's files"):
        scenario = scenario_file.load(source, overrides)
        return scenario.with_loaded(provenance.changes_since(source, scenario.policy))


def execute(
    scenario: Scenario,
    given: Given,
    out: storage.Out,
    metrics_port: int | None,
    display: Display,
    ray_address: str | None = None,
    probe: Probe | None = None,
) -> Result:
    if metrics_port is not None and not 0 <= metrics_port <= 65535:
        raise InputError(f"metrics-port: must be from 0 to 65535, got {metrics_port}.")
    if ray_address is not None and scenario.clock != "live":
        raise InputError("ray-address: only a live run uses Ray. Add --clock live.")
    storage.check(out)
    files_read = data_files.FileTracker()
    with contextlib.ExitStack() as cleanup:
        with display.preparing("Preparing the policy"):
            scenario = with_policy(scenario)
            tracking = (
                contextlib.nullcontext if scenario.policy in BUILT_IN else files_read.tracking
            )
            with tracking():
                if (code := registry.code_of(scenario, given)) is not None:
                    files_read.add_named(provenance.files_named(code, scenario))
                digest = None if code is None else provenance.digest(code)
                scenario = saved = resolved(scenario, code)
                if scenario.clock == "virtual":
                    runner = PolicyRunner(registry.create(scenario, code))
                else:
                    registry.check(scenario, code)
        if not isinstance(given, type | None):
            saved = scenario.model_copy(update={"policy": registry.INSTANCE + scenario.policy})
        is_served = scenario.clock == "live" or metrics_port is not None
        metrics = _serve(metrics_port, cleanup) if is_served else None
        interrupts = cleanup.enter_context(Interrupts())
        display.starting(scenario)
        clocks: Callable[[], list[dict[str, Any]]] = list
        read_elsewhere: data_files.Digests = {}
        if scenario.clock == "virtual":

            def save(rows: bytes) -> None:
                with interrupts.held():
                    recorder.journal_ahead(rows)

            with display.preparing("Building the vehicles and servers"):
                source: _Run = VirtualRun(scenario, runner, display.training, save)
        else:
            from vecbed.running import launch

            with display.preparing("Starting Ray and the services"):
                scenario, live = launch.launch(scenario, given, ray_address, interrupts, cleanup)
            source, clocks = live, partial(launch.clocks, live)
            read_elsewhere = live.clients[0].endpoint.policy_files
        path = _claim(out, saved)
        from vecbed.running.recorder import Recorder

        readers = [each for each in (metrics, probe) if each]
        origin: dict[str, Any] = {
            "policy_digest": digest,
            "policy_files": files_read.digests() | read_elsewhere,
            "repeatable": saved.policy == scenario.policy,
        }
        recorder = Recorder(path, scenario, origin, metrics, readers)
        if scenario.clock == "live" and metrics is not None:
            launch.list_services(live, path, metrics.url, cleanup)
        with tracking() if scenario.clock == "virtual" else contextlib.nullcontext():
            error, stopped = _record(source, recorder, metrics, display, interrupts, probe)
        origin["policy_files"] = files_read.digests() | read_elsewhere
        # To be stopped is how an endless run is meant to end.
        error = error or (None if scenario.endless else interrupts.received)
        why = stopped if error is None else str(error) or type(error).__name__
        result = recorder.close(why, isinstance(error, PolicyError), clocks())
        display.finished(result)
        if metrics is not None:
            metrics.linger(display.lingering, lambda: interrupts.repeated)
        if error is not None:
            raise error
        return result


def _claim(out: storage.Out, scenario: Scenario) -> Path:
    """A new folder. Of two runs that race for it, only one can write its scenario there."""
    path = storage.made(
        out, "grpc" if "://" in scenario.policy else scenario.policy.rpartition(":")[2]
    )
    with storage.explained(out):
        storage.create(path / "scenario.yaml", scenario_file.dump(scenario))
    return path


def _serve(port: int | None, cleanup: contextlib.ExitStack) -> Metrics:
    from vecbed_services.metrics.exporter import Metrics

    return cleanup.enter_context(contextlib.closing(Metrics(port)))


def _record(
    source: _Run,
    recorder: Recorder,
    metrics: Metrics | None,
    display: Display,
    interrupts: Interrupts,
    probe: Probe | None,
) -> tuple[BaseException | None, str | None]:
    """Returns what broke the run, and why the probe stopped it."""
    stopped: str | None = None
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
    except BaseException as error:
        return error, stopped
    return None, stopped
