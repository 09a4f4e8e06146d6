"""One run, from its settings to its folder."""

import contextlib
import os
import signal
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Protocol

from vecbed import folder, provenance
from vecbed.display import Display, display_for
from vecbed.interrupts import Interrupted, Interrupts
from vecbed.resolving import PolicyChoice, name_and_object, overrides_of, resolved, seconds
from vecbed.result import Result
from vecbed.virtual import VirtualRun
from vecbed_core import scenario_file
from vecbed_core.errors import InputError, PolicyError
from vecbed_core.progress import Progress, Restart
from vecbed_core.scenario import Scenario
from vecbed_orchestrator import catalogue, data_files
from vecbed_orchestrator.built_in import BUILT_IN
from vecbed_orchestrator.desk import Desk

if TYPE_CHECKING:
    from vecbed.recorder import Recorder
    from vecbed.task_table import Columns
    from vecbed_services.metrics import Metrics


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
        return scenario.with_notes(provenance.changes_since(source, scenario.policy))


def execute(
    scenario: Scenario,
    given: catalogue.Given,
    out: folder.Out,
    metrics_port: int | None,
    display: Display,
    ray_address: str | None = None,
    probe: Probe | None = None,
) -> Result:
    if metrics_port is not None and not 0 <= metrics_port <= 65535:
        raise InputError(f"metrics-port: must be from 0 to 65535, got {metrics_port}.")
    if ray_address is not None and scenario.clock != "live":
        raise InputError("ray-address: only a live run uses Ray. Add --clock live.")
    folder.check(out)
    files = data_files.Watch()
    with contextlib.ExitStack() as cleanup:
        with display.preparing("Preparing the policy"):
            scenario = saved = resolved(scenario)
            watching = contextlib.nullcontext if scenario.policy in BUILT_IN else files.watching
            with watching():
                if (code := catalogue.code_of(scenario, given)) is not None:
                    files.add_named(provenance.files_named(code, scenario))
                digest = None if code is None else provenance.digest(code)
                if scenario.clock == "virtual":
                    desk = Desk(catalogue.create(scenario, code))
                else:
                    catalogue.check(scenario, code)
        if not isinstance(given, type | None):
            saved = scenario.model_copy(update={"policy": catalogue.INSTANCE + scenario.policy})
        is_served = scenario.clock == "live" or metrics_port is not None
        metrics = _serve(scenario, metrics_port, cleanup) if is_served else None
        interrupts = cleanup.enter_context(Interrupts())
        display.starting(scenario)
        clocks: Callable[[], list[dict[str, Any]]] = list
        read_elsewhere: data_files.Digests = {}
        if scenario.clock == "virtual":

            def save(rows: bytes) -> None:
                with interrupts.held():
                    recorder.journal_ahead(rows)

            with display.preparing("Building the vehicles and servers"):
                source: _Run = VirtualRun(scenario, desk, display.training, save)
        else:
            from vecbed import launch

            with display.preparing("Starting Ray and the services"):
                scenario, live = launch.launch(scenario, given, ray_address, interrupts, cleanup)
            source, clocks = live, partial(launch.clocks, live)
            read_elsewhere = live.lines[0].endpoint.policy_files
        path = folder.claim(out, saved)
        from vecbed.recorder import Recorder

        readers = [each for each in (metrics, probe) if each]
        origin: dict[str, Any] = {
            "policy_digest": digest,
            "policy_files": files.digests() | read_elsewhere,
            "repeatable": saved.policy == scenario.policy,
        }
        recorder = Recorder(path, scenario, origin, metrics, readers)
        if scenario.clock == "live" and metrics is not None:
            launch.list_services(live, path, metrics.url, cleanup)
        with watching() if scenario.clock == "virtual" else contextlib.nullcontext():
            error, stopped = _record(source, recorder, metrics, display, interrupts, probe)
        origin["policy_files"] = files.digests() | read_elsewhere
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


def _serve(scenario: Scenario, port: int | None, cleanup: contextlib.ExitStack) -> Metrics:
    from vecbed_services.metrics import Metrics

    return cleanup.enter_context(contextlib.closing(Metrics(scenario, port)))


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
