"""One run, from its checked scenario to its folder."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from vecbed import storage
from vecbed.inputs import scenario_file
from vecbed.results.result import Result
from vecbed.running import provenance
from vecbed.running.display import Display
from vecbed.running.interrupts import Interrupts
from vecbed.running.options import RunOptions
from vecbed.running.resolve import resolved, with_policy
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.progress import Progress, Restart
from vecbed_core.errors import InputError, PolicyError
from vecbed_deploy.virtual import VirtualRun
from vecbed_orchestrator.loading import data_files, registry
from vecbed_orchestrator.loading.registry import BUILT_IN
from vecbed_orchestrator.loading.user_code import Given
from vecbed_orchestrator.runners.inline import PolicyRunner
from vecbed_proto.channels import LOOPBACK

if TYPE_CHECKING:
    from vecbed.results.requirements import Requirement
    from vecbed.running.recorder import Recorder
    from vecbed.running.tracing import Tracing
    from vecbed_core.arrays import Columns
    from vecbed_deploy.live.driver import LiveRun
    from vecbed_services.metrics.exporter import Metrics


class _Run(Protocol):
    def __iter__(self) -> Iterator[Progress | Restart]: ...

    def drain(self) -> None: ...


class Probe(Protocol):
    """Sees a run's rows and its hosts' progress as they come, and may end it early."""

    def add_rows(self, rows: Columns) -> None: ...

    def stop_because(self, progress: Progress, settled_s: float) -> str | None: ...


def execute(
    scenario: Scenario,
    given: Given,
    out: storage.Out,
    display: Display,
    options: RunOptions,
    requirements: Sequence[Requirement] = (),
    probe: Probe | None = None,
) -> Result:
    options.check(scenario)
    storage.check(out)
    files_read = data_files.FileTracker()
    with contextlib.ExitStack() as cleanup:
        tracing = _tracing(options, scenario, cleanup)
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
        metrics = _serve(options, scenario, cleanup)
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
                trace_ids = tracing.ids if tracing else None
                scenario, live = launch.launch(
                    scenario, given, options.ray_address, trace_ids, interrupts, cleanup
                )
            source, clocks = live, partial(launch.clocks, live)
            read_elsewhere = live.clients[0].endpoint.policy_files
        path = _claim(out, saved)
        from vecbed.running.recorder import Recorder

        readers = [each for each in (metrics, probe, tracing) if each]
        origin: dict[str, Any] = {
            "policy_digest": digest,
            "policy_files": files_read.digests() | read_elsewhere,
            "repeatable": saved.policy == scenario.policy,
        }
        recorder = Recorder(path, scenario, origin, metrics, readers, requirements)
        take_events = None
        with contextlib.ExitStack() as while_running:
            if scenario.clock == "live" and metrics is not None:
                take_events = _open_to_events(live, recorder, saved, metrics.url, while_running)
                if tracing is not None:
                    tracing.begin(path.name, live.time_s)
            else:
                while_running.enter_context(tracking())
            error, stopped = _record(
                source, recorder, metrics, display, interrupts, probe, take_events
            )
        origin["policy_files"] = files_read.digests() | read_elsewhere
        # To be stopped is how an endless run is meant to end.
        error = error or (None if scenario.endless else interrupts.received)
        why = stopped if error is None else str(error) or type(error).__name__
        for note in tracing.close() if tracing else []:
            recorder.scenario = recorder.scenario.with_loaded([note])
            recorder.log.write(recorder.time_s, note)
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


def _serve(
    options: RunOptions, scenario: Scenario, cleanup: contextlib.ExitStack
) -> Metrics | None:
    if scenario.clock != "live" and options.metrics_port is None and options.metrics_host is None:
        return None
    from vecbed_services.metrics.exporter import Metrics

    metrics = Metrics(options.metrics_port, options.metrics_host or LOOPBACK)
    return cleanup.enter_context(contextlib.closing(metrics))


def _tracing(
    options: RunOptions, scenario: Scenario, cleanup: contextlib.ExitStack
) -> Tracing | None:
    if options.otlp is None:
        return None
    from vecbed.running.tracing import Tracing

    tracing = Tracing(options.otlp, options.otlp_sample, scenario)
    cleanup.callback(tracing.close)
    return tracing


def _open_to_events(
    live: LiveRun,
    recorder: Recorder,
    saved: Scenario,
    metrics_url: str,
    cleanup: contextlib.ExitStack,
) -> Callable[[], None]:
    """Writes `live.json`, and returns what applies the events that have been injected."""
    from vecbed.running import injection, launch

    def apply(given: Any) -> dict[str, Any]:
        now_s, before = live.time_s(), recorder.scenario
        earliest_s = now_s + injection.LEAD_S * before.speed
        if live.is_draining or earliest_s >= before.duration_s:
            raise InputError("the run is ending.")
        scenario = injection.with_event(before, given, earliest_s)
        # A service that is killed may be one that only this machine's number of actors has.
        keys = ["events", "arrivals", *["live"] * any(each.service for each in scenario.events)]
        repeatable = saved.model_copy(update={key: getattr(scenario, key) for key in keys})
        live.inject(scenario.events[-1])
        recorder.add_event(scenario)
        storage.replace(recorder.folder / "scenario.yaml", scenario_file.dump(repeatable))
        return scenario.events[-1].model_dump()

    inbox = cleanup.enter_context(contextlib.closing(injection.Inbox(live.token)))
    urls = {"metrics": metrics_url, "events": inbox.url}
    launch.list_services(live, recorder.folder, urls, cleanup)
    for client in live.clients:
        recorder.log.write(0, f"Started {client}, process {client.endpoint.pid}")
    return partial(inbox.handle, apply)


def _record(
    source: _Run,
    recorder: Recorder,
    metrics: Metrics | None,
    display: Display,
    interrupts: Interrupts,
    probe: Probe | None,
    take_events: Callable[[], None] | None,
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
                    if take_events is not None:
                        take_events()
                display.update(progress, draining=interrupts.received is not None)
                if (
                    probe is not None
                    and stopped is None
                    and (stopped := probe.stop_because(progress, recorder.settled_s))
                ):
                    source.drain()
    except BaseException as error:
        return error, stopped
    return None, stopped
