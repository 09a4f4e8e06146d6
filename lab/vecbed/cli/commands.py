"""The `vecbed` command. Each command imports what it needs, so that `--help` is quick."""

import gc
import io
import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from vecbed import __version__
from vecbed.cli import streams, studies
from vecbed.cli.options import (
    Arrivals,
    Duration,
    Junit,
    MetricsHost,
    MetricsPort,
    Otlp,
    OtlpSample,
    Out,
    PolicyOption,
    RayAddress,
    Require,
    ScenarioArgument,
    Seed,
    Settings,
    Warmup,
    exit_code_of_signal,
)
from vecbed_core.errors import InputError, VecbedError

app = typer.Typer(
    help="A testbed for vehicular edge computing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

app.add_typer(studies.app)
app.add_typer(streams.app, name="streams")
imports = typer.Typer(help="Make a scenario of another tool's settings.", no_args_is_help=True)
app.add_typer(imports, name="import")


def _version(asked: bool) -> None:
    if asked:
        from vecbed.build import COMPILED

        print(f"vecbed {__version__} ({'compiled' if COMPILED else 'interpreted'})")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version and build.")
    ] = False,
) -> None:
    pass


@app.command()
@exit_code_of_signal()
def run(
    scenario: ScenarioArgument = "highway",
    policy: PolicyOption = None,
    clock: Annotated[
        str | None, typer.Option(metavar="live|virtual", help="Real time on Ray, or flat out.")
    ] = None,
    vehicles: Annotated[int | None, typer.Option(metavar="N", help="In each region.")] = None,
    scale: Annotated[
        int | None, typer.Option(metavar="K", help="Regions under the one orchestrator.")
    ] = None,
    duration: Duration = None,
    warmup: Warmup = None,
    arrivals: Arrivals = None,
    seed: Seed = None,
    speed: Annotated[
        float | None, typer.Option(metavar="X", help="Live: model seconds per real second.")
    ] = None,
    settings: Settings = None,
    require: Require = None,
    junit: Junit = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = None,
    otlp: Otlp = None,
    otlp_sample: OtlpSample = None,
    ray_address: RayAddress = None,
    out: Out = None,
) -> None:
    """Run a scenario, and write its results and report. Flags override the scenario."""
    from vecbed.inputs import scenario_file
    from vecbed.running.display import Terminal
    from vecbed.running.options import RunOptions
    from vecbed.running.runner import run_with

    flags = {
        "policy": policy,
        "clock": clock,
        "vehicles": vehicles,
        "scale": scale,
        "duration": duration,
        "warmup": warmup,
        "arrivals": arrivals,
        "seed": seed,
        "speed": speed,
    }
    overrides = [scenario_file.assignment(text) for text in settings or []]
    overrides += [(key, value) for key, value in flags.items() if value is not None]
    options = RunOptions(ray_address, metrics_port, metrics_host, otlp, otlp_sample)
    result = run_with(scenario, overrides, None, out, Terminal(), options, require or [], junit)
    if not result.passed:
        raise typer.Exit(3)


@app.command()
def inject(
    folder: Annotated[Path, typer.Argument(help="Of a live run that is under way.")],
    event: Annotated[str, typer.Argument(help="Such as '{what: cloud-down, for: 5 s}'.")],
) -> None:
    """Add an event to a live run, and to its scenario.yaml. With no `at`, it starts now."""
    from vecbed.running import injection

    added = injection.inject(folder, event)
    print("Injected", ", ".join(f"{key}: {value}" for key, value in added.items()))


@app.command()
def monitor(
    folder: Annotated[Path, typer.Argument(help="For the set-up. Files there are kept.")] = Path(
        "monitor"
    ),
    using: Annotated[
        str | None,
        typer.Option(metavar="binaries|compose|nothing", help="Default: what is installed."),
    ] = None,
    scrape: Annotated[
        list[int] | None, typer.Option(metavar="PORT", help="A --metrics-port to scrape as well.")
    ] = None,
    prometheus_port: Annotated[int, typer.Option(metavar="PORT", min=1, max=65535)] = 9090,
    grafana_port: Annotated[int, typer.Option(metavar="PORT", min=1, max=65535)] = 3000,
) -> None:
    """Set up Prometheus and Grafana for your runs, and run them on loopback until Ctrl-C."""
    from vecbed_deploy.monitoring import set_up, stack

    stack.monitor(folder, using, set_up.Ports(prometheus_port, grafana_port, scrape or []))


@app.command()
def contract() -> None:
    """Print policy.proto, the gRPC contract for an orchestrator in any language."""
    from importlib import resources

    print((resources.files("vecbed_proto") / "policy.proto").read_text(encoding="utf-8"), end="")


@imports.command()
def edgecloudsim(
    folder: Annotated[
        Path, typer.Argument(help="With the vehicular sample's three settings files.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.yaml", help="A new file.")] = Path(
        "scenario.yaml"
    ),
) -> None:
    """Import EdgeCloudSim's settings, and list those that were not used."""
    from vecbed.inputs.edgecloudsim import import_edgecloudsim

    found = import_edgecloudsim(folder, out)
    print("Not used:", *found.unused, sep="\n  ")
    print(f"Wrote {out}. To run its whole experiment:\n{shlex.join(found.sweep)}")


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where to write.")] = Path(),
    market: Annotated[bool, typer.Option("--market", help="For pricing, not offloading.")] = False,
) -> None:
    """Write a commented scenario and a starter policy."""
    from vecbed.inputs import starter

    scenario, policy = starter.write(folder, "market" if market else "offloading")
    print(f"Wrote {scenario} and {policy}. Next: vecbed run {shlex.quote(str(scenario))}")


@app.command()
def policies() -> None:
    """List the built-in policies."""
    from vecbed_orchestrator.loading.registry import POLICY_KINDS

    for kind, each in POLICY_KINDS.items():
        print(f"For {kind} scenarios:")
        for name, policy in each.built_in.items():
            options = f" Options: {', '.join(policy.options)}." if policy.options else ""
            print(f"  {name:<14}{policy.about}{options}")
        print()
    print("For your own, give file.py:Class, module:Class or grpc://host:port.")


@app.command()
def scenarios(
    name: Annotated[str | None, typer.Argument(help="Print this preset in full.")] = None,
) -> None:
    """List the preset scenarios, or print one."""
    from vecbed.inputs import scenario_file

    if name is not None:
        print(scenario_file.preset_text(name), end="")
        return
    for preset in scenario_file.presets():
        print(f"{preset:<16}{scenario_file.preset_text(preset).splitlines()[0].lstrip('# ')}")


def main() -> None:
    gc.set_threshold(50_000)  # the default spends a tenth of start-up on collecting imports
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")  # or its idle threads spin for 0.1 s
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="vecbed")
    except VecbedError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()  # or Python spends 50 ms on collecting as it exits
