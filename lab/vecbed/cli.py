"""The `vecbed` command. Each command imports what it needs, so that `--help` is quick."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from vecbed import __version__
from vecbed_core.errors import InputError, VecbedError

app = typer.Typer(
    help="A testbed for vehicular edge computing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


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
def run(
    scenario: Annotated[str, typer.Argument(help="A YAML file, or a preset.")] = "highway",
    policy: Annotated[
        str | None, typer.Option(metavar="P", help="A built-in, file.py:Class or module:Class.")
    ] = None,
    clock: Annotated[
        str | None, typer.Option(metavar="live|virtual", help="Real time on Ray, or flat out.")
    ] = None,
    vehicles: Annotated[int | None, typer.Option(metavar="N", help="In each region.")] = None,
    scale: Annotated[
        int | None, typer.Option(metavar="K", help="Regions under the one orchestrator.")
    ] = None,
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 60s or 5min, warm-up included.")
    ] = None,
    warmup: Annotated[
        str | None, typer.Option(metavar="TIME", help="Leave earlier tasks out of the summary.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="S", help="Fixes every random draw.")] = None,
    speed: Annotated[
        float | None, typer.Option(metavar="X", help="Live: model seconds per real second.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Such as links.wan.bandwidth=25Mbps."),
    ] = None,
    metrics_port: Annotated[
        int | None, typer.Option(metavar="PORT", help="For /metrics. Live default: a free port.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder. Default: under runs/.")
    ] = None,
) -> None:
    """Run a scenario, and write its results and report. Flags override the scenario."""
    from vecbed.display import Terminal
    from vecbed.interrupts import Interrupted
    from vecbed.running import execute
    from vecbed_core import scenario_file

    flags = {
        "policy": policy,
        "clock": clock,
        "vehicles": vehicles,
        "scale": scale,
        "duration": duration,
        "warmup": warmup,
        "seed": seed,
        "speed": speed,
    }
    overrides = [scenario_file.assignment(text) for text in settings or []]
    overrides += [(key, value) for key, value in flags.items() if value is not None]
    try:
        execute(scenario_file.load(scenario, overrides), None, out, metrics_port, Terminal())
    except Interrupted as interrupt:
        raise typer.Exit(128 + interrupt.number) from None


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="Where to write.")] = Path()) -> None:
    """Write a commented scenario and a starter policy."""
    from vecbed import starter

    scenario, policy = starter.write(folder)
    print(f"Wrote {scenario} and {policy}. Next: vecbed run {shlex.quote(str(scenario))}")


@app.command()
def policies() -> None:
    """List the built-in policies."""
    from vecbed_orchestrator.catalogue import BUILT_IN

    for name, policy in BUILT_IN.items():
        options = f" Options: {', '.join(policy.options)}." if policy.options else ""
        print(f"{name:<14}{policy.about}{options}")
    print("\nFor your own, give file.py:Class or module:Class. `vecbed init` writes one.")


@app.command()
def scenarios(
    name: Annotated[str | None, typer.Argument(help="Print this preset in full.")] = None,
) -> None:
    """List the preset scenarios, or print one."""
    from vecbed_core import scenario_file

    if name is not None:
        print(scenario_file.preset_text(name), end="")
        return
    for preset in scenario_file.presets():
        print(f"{preset:<14}{scenario_file.preset_text(preset).splitlines()[0].lstrip('# ')}")


def main() -> None:
    try:
        app(prog_name="vecbed")
    except VecbedError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
