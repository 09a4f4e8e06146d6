"""Reading a sweep's rows, for the studies that print tables for the docs."""

from collections.abc import Iterable
from statistics import fmean


def values(rows: list[dict], metric: str, **wanted: object) -> list[float]:
    """One for each seed."""
    wanted = {"app": "(all)"} | wanted
    return [row[metric] for row in rows if wanted.items() <= row.items()]


def mean(rows: list[dict], metric: str, **wanted: object) -> float:
    return fmean(values(rows, metric, **wanted))


def print_table(headings: list[str], lines: Iterable[Iterable[object]]) -> None:
    print("\n| " + " | ".join(headings) + " |\n|" + "---|" * len(headings))
    for line in lines:
        print("| " + " | ".join(map(str, line)) + " |")
