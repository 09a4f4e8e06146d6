"""What the commands share."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from vecbed.running.interrupts import Interrupted

ScenarioArgument = Annotated[str, typer.Argument(help="A YAML file, or a preset.")]
POLICY_FORMS = "A built-in, file.py:Class, module:Class, saved.json or grpc[s]://host:port."
PolicyOption = Annotated[str | None, typer.Option(metavar="P", help=POLICY_FORMS)]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A new folder. Default: under runs/.")
]
RayAddress = Annotated[
    str | None, typer.Option(metavar="A", help="Use this Ray cluster: HOST:PORT, or auto.")
]
Duration = Annotated[
    str | None, typer.Option(metavar="TIME", help="Such as 60s, 5min or forever; warm-up included.")
]
Warmup = Annotated[
    str | None, typer.Option(metavar="TIME", help="Leave earlier tasks out of the summary.")
]
Arrivals = Annotated[
    int | None, typer.Option(metavar="N", help="End after this many counted tasks, not by time.")
]
Seed = Annotated[int | None, typer.Option(metavar="S", help="Fixes every random draw.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Such as links.wan.bandwidth=25Mbps."),
]
Require = Annotated[
    list[str] | None,
    typer.Option(metavar="BOUND", help="Such as 'qoe_pct>=95'. Exits with 3 if it is not met."),
]
Junit = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the verdicts as JUnit XML.")
]
MetricsPort = Annotated[
    int | None, typer.Option(metavar="PORT", help="For /metrics. Live default: from 9464 up.")
]
MetricsHost = Annotated[
    str | None, typer.Option(metavar="H", help="Where /metrics listens. Default: 127.0.0.1.")
]
Otlp = Annotated[
    str | None, typer.Option(metavar="URL", help="Send traces, as to http://localhost:4318.")
]
OtlpSample = Annotated[
    str | None, typer.Option(metavar="X%", help="Of the tasks. Default: about 20 a second.")
]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Default: one to a core.")]


def changes(settings: list[str] | None) -> dict[str, Any]:
    from vecbed.inputs.scenario_file import assignment

    return dict(map(assignment, settings or []))


@contextlib.contextmanager
def exit_code_of_signal() -> Iterator[None]:
    try:
        yield
    except Interrupted as interrupt:
        raise typer.Exit(128 + interrupt.number) from None
