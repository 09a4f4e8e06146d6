"""The `vecbed streams` commands."""

import json
from pathlib import Path
from typing import Annotated

import typer

from vecbed.cli.options import Jobs, Out, Seed, Settings, changes, exit_code_of_signal

app = typer.Typer(help="Record streams, evaluate classifiers, and rank them.", no_args_is_help=True)


@app.command()
def record(
    source: Annotated[
        str | None,
        typer.Argument(
            help="A run's folder, or a scenario. Default: the paper's, at 2,400 vehicles."
        ),
    ] = None,
    samples: Annotated[int, typer.Option(metavar="N", help="The most in each stream.")] = 25_000,
    order: Annotated[
        str, typer.Option(metavar="outcome|decision", help="Of the rows.")
    ] = "outcome",
    vehicles: Annotated[int | None, typer.Option(metavar="N")] = None,
    seed: Seed = None,
    settings: Settings = None,
    out: Out = None,
) -> None:
    """Write a stream for each route: what was known at each decision, and the outcome."""
    from vecbed import streams

    streams.record(
        source,
        out=out,
        samples=samples,
        order=order,
        vehicles=vehicles,
        seed=seed,
        set=changes(settings),
    )


@app.command()
@exit_code_of_signal()
def evaluate(
    stream: Annotated[Path, typer.Argument(help="A CSV or Parquet file.")],
    learner: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Such as LB+EFDT. Default: all 45.")
    ] = None,
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="Default: the last.")] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Default: 1, true, yes or success.")
    ] = None,
    delay: Annotated[int, typer.Option(metavar="N", help="Samples until a label is known.")] = 0,
    seed: Annotated[int, typer.Option(metavar="S")] = 1,
    jobs: Jobs = None,
    out: Annotated[
        Path | None, typer.Option(metavar="TABLE.csv", help="Give the same one again to resume.")
    ] = None,
) -> None:
    """Test, then train, each learner on each sample, and write a table."""
    from vecbed import streams

    names = ",".join(learner) if learner else None
    streams.evaluate(
        stream,
        learner=names,
        out=out,
        label=label,
        positive=positive,
        delay=delay,
        seed=seed,
        jobs=jobs,
    )


@app.command()
def rank(
    table: Annotated[Path, typer.Argument(help="From evaluate; or a sweep's folder or table.")],
    criteria: Annotated[
        str | None, typer.Option(metavar="A,-B", help="Columns. A minus: less is better.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="A=2,B=0", help="Any that is not given is 1.")
    ] = None,
    among: Annotated[
        str | None, typer.Option(metavar="X,Y", help="Rank these, and not the Pareto set.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, and write a report only with --out.")
    ] = False,
    out: Out = None,
) -> None:
    """Find the Pareto set, and rank it in 38 ways."""
    from vecbed import streams
    from vecbed.running.console import show_table

    def listed(text: str | None) -> list[str]:
        return [part.strip() for part in text.split(",")] if text else []

    given = {name: value for name, _, value in (each.partition("=") for each in listed(weights))}
    ranking = streams.rank(table, criteria=listed(criteria), weights=given, among=listed(among))
    path = None if as_json and out is None else ranking.write(out)
    if as_json or path is None:
        print(json.dumps({"pareto": ranking.pareto, "first_places": ranking.first_places}))
        return
    lines = [[str(value) for value in row.values()] for row in ranking.table()]
    notes = [
        f"{len(ranking.pareto)} of {len(ranking.scores)} are in the Pareto set. "
        f"Places are out of {ranking.combinations} rankings.",
        f"Report: {path / 'report.html'}",
    ]
    show_table(["", "First", "Second", "Third", "Mean rank"], lines, notes)
