"""The commands that study policies over runs."""

import contextlib
import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from vecbed.cli.options import (
    POLICY_FORMS,
    Arrivals,
    Duration,
    Jobs,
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
    changes,
    exit_code_of_signal,
)
from vecbed_core.errors import InputError, RunError

app = typer.Typer()


@app.command()
def calibrate(
    folder: Annotated[Path, typer.Argument(help="Of a run with real services.")],
    out: Annotated[Path, typer.Option(metavar="FILE.yaml", help="A new file.")] = Path("twin.yaml"),
) -> None:
    """Make a twin of a run: its measured sizes and times, in place of its real services."""
    from vecbed.studies.calibration import calibrate

    twin = calibrate.calibrate(folder, out=out).scenario
    print("Next:", shlex.join(["vecbed", "sweep", str(twin), "--policy", "toll,least-delay"]))


@app.command()
@exit_code_of_signal()
def sweep(
    scenario: ScenarioArgument = "highway",
    policy: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Each may follow label=. The first is the baseline."),
    ] = None,
    vehicles: Annotated[
        list[str] | None, typer.Option(metavar="N,M", help="In each region.")
    ] = None,
    seeds: Annotated[
        str, typer.Option(metavar="N|S,T", help="How many, from the scenario's up; or which.")
    ] = "5",
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=A,B", help="Such as links.wan.bandwidth=25Mbps,50Mbps."),
    ] = None,
    duration: Duration = None,
    warmup: Warmup = None,
    arrivals: Arrivals = None,
    jobs: Jobs = None,
    ray_address: RayAddress = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Give the same folder again to resume.")
    ] = None,
) -> None:
    """Run every combination on the virtual clock, and write a table and a report."""
    from vecbed.inputs.scenario_file import assignment
    from vecbed.studies import sweep

    axes: dict[str, list[object]] = {}
    for text in [*(f"vehicles={each}" for each in vehicles or []), *(settings or [])]:
        key, values = assignment(text, several=True)
        axes.setdefault(key, []).extend(values)
    if not all(each.strip().isdecimal() and len(each) < 20 for each in seeds.split(",")):
        raise InputError(f"seeds: expected how many, or a list such as 4,7,9; got '{seeds:.40}'.")
    result = sweep.sweep(
        scenario,
        policy=",".join(policy or []),
        seeds=map(int, seeds.split(",")) if "," in seeds else int(seeds),
        set=axes,
        duration=duration,
        warmup=warmup,
        arrivals=arrivals,
        jobs=jobs,
        ray_address=ray_address,
        out=out,
    )
    for cell, why in list(result.failures.items())[:1]:
        raise RunError(f"{len(result.failures):,} cells failed. The first was {cell}: {why}")


@app.command()
@exit_code_of_signal()
def stress(
    scenario: ScenarioArgument = "highway",
    policy: PolicyOption = None,
    shape: Annotated[
        str, typer.Option(metavar="ramp|step|burst|soak", help="A ramp finds the highest rate.")
    ] = "ramp",
    limit: Annotated[str, typer.Option(metavar="TIME", help="On p99 decision time.")] = "50ms",
    timeouts: Annotated[
        str, typer.Option(metavar="X%", help="The most that may time out, be shed or fail.")
    ] = "0.1%",
    rate: Annotated[
        float | None, typer.Option(metavar="R", help="Requests/s at the top. A ramp's is 50,000.")
    ] = None,
    base_rate: Annotated[
        float | None, typer.Option(metavar="R", help="Default: a quarter of that; in a ramp, 50.")
    ] = None,
    min_rate: Annotated[
        float | None, typer.Option(metavar="R", help="Fail a ramp that ends below this.")
    ] = None,
    hold: Annotated[str, typer.Option(metavar="TIME", help="How long a level lasts.")] = "10s",
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="Of a soak. Default: 5min.")
    ] = None,
    seed: Seed = None,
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
    """Load an orchestrator live. Exits with 3 if it fails, or 4 if the test is inconclusive."""
    from vecbed.studies.stress import trial

    result = trial.stress(
        scenario,
        policy=policy,
        shape=shape.lower(),
        limit=limit,
        timeouts=timeouts,
        rate=rate,
        base_rate=base_rate,
        min_rate=min_rate,
        hold=hold,
        duration=duration,
        seed=seed,
        set=changes(settings),
        require=require or [],
        junit=junit,
        metrics_port=metrics_port,
        metrics_host=metrics_host,
        otlp=otlp,
        otlp_sample=otlp_sample,
        ray_address=ray_address,
        out=out,
    )
    if not result.passed:
        raise typer.Exit(4 if result.summary["inconclusive"] else 3)


@app.command()
def check(
    policy: Annotated[str, typer.Argument(help=f"{POLICY_FORMS} Or a scenario file, for its own.")],
    scenario: Annotated[
        str | None, typer.Argument(help="Default: highway. Give cell-v for a pricing server.")
    ] = None,
    settings: Settings = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    junit: Junit = None,
) -> None:
    """Run the conformance suite on a policy. Exits with 3 if a check fails."""
    from vecbed.studies import conformance

    # What a policy prints must not get into the JSON.
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        findings = conformance.check(
            policy, scenario, set=changes(settings), junit=junit, quiet=as_json
        )
    passed = all(finding.passed is not False for finding in findings)
    if as_json:
        checks = [finding._asdict() for finding in findings]
        print(json.dumps({"policy": policy, "passed": passed, "checks": checks}, indent=2))
    if not passed:
        raise typer.Exit(3)


@app.command()
def report(
    folders: Annotated[
        list[Path], typer.Argument(help="Of runs, or of stress tests. The first is the baseline.")
    ],
    out: Out = None,
) -> None:
    """Compare runs, or stress tests. Runs that differ only in their seed count as repeats."""
    from vecbed.studies.compare import compare

    compare(folders, out)


@app.command()
def train(
    sources: Annotated[
        list[str],
        typer.Argument(help="A market scenario; or, for a policy that is fitted, run folders."),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .json file.")],
    policy: Annotated[
        str | None, typer.Option(metavar="P", help="Default: adrap, or ml-based for folders.")
    ] = None,
    arrivals: Annotated[int | None, typer.Option(metavar="N", help="To learn from.")] = None,
    seed: Seed = None,
    settings: Settings = None,
) -> None:
    """Train a policy, and save it for `vecbed run --policy FILE`."""
    from vecbed.studies import training

    training.train(
        *sources, out=out, policy=policy, arrivals=arrivals, seed=seed, set=changes(settings)
    )
    scenario = [] if Path(sources[0]).is_dir() else sources
    flags = ["--policy", str(out)]
    if policy and ":" in policy:
        option = f"policy_options.{policy.rpartition(':')[2]}.model={out}"
        flags = ["--policy", policy, "--set", option]
    print(f"Wrote {out}. Next:", shlex.join(["vecbed", "run", *scenario, *flags]))
