"""From many runs' summaries to a tidy table, intervals over seeds, and paired differences."""

from collections import defaultdict
from collections.abc import Iterable
from math import sqrt
from typing import Any

import numpy as np
from scipy.special import stdtrit

from vecbed.kind import Kind
from vecbed.kinds import KINDS

type Row = dict[str, Any]
type Run = tuple[Row, dict[str, Any]]  # its factors, policy first, and its summary

ALL = "(all)"  # no app can have this name


def causes(kind: Kind) -> dict[str, str]:
    """Each cause of failure, by the column that has its share of the tasks."""
    return {f"failed_{cause}_pct": cause for cause in kind.labels["outcome"][1:]}


def routes(kind: Kind) -> dict[str, str]:
    return {f"{route}_pct": route for route in kind.labels.get("route", [])}


def tidy(runs: Iterable[Run]) -> list[Row]:
    """A row for each run and app, and one for all of its apps."""
    rows = []
    for factors, summary in runs:
        kind = KINDS[summary["kind"]]
        by_route = {route: each["tasks"] for route, each in summary.get("routes", {}).items()}
        for app, figures in {ALL: summary | {"route_tasks": by_route}, **summary["apps"]}.items():
            tasks = figures["tasks"]
            row = factors | {"seed": summary["seed"], "app": app, "tasks": tasks}
            row |= {name: figures[name] for name in [*kind.headlines, *kind.other_figures]}
            for columns, key in ((causes(kind), "failed"), (routes(kind), "route_tasks")):
                for column, name in columns.items():
                    row[column] = 100 * figures[key].get(name, 0) / tasks if tasks else None
            rows.append(row)
    return rows


def events(runs: Iterable[Run]) -> list[Row]:
    """Each event's loss and time to recover, over seeds. The time is of those that recovered."""
    groups = defaultdict(list)
    for factors, summary in runs:
        for number, event in enumerate(summary["events"], 1):
            groups[*factors.items(), ("event", f"{number}. {event['label']}")].append(event)
    return [
        dict(key) | {"metric": metric, "runs": len(each), **interval(one[metric] for one in each)}
        for key, each in groups.items()
        for metric in ("loss", "recovery_s")
    ]


def interval(values: Iterable[float | None]) -> Row:
    """The mean, and Student's 95% interval for it, which one value cannot give."""
    known = np.array([value for value in values if value is not None])
    result: Row = {"seeds": len(known), "mean": None, "low": None, "high": None}
    if len(known):
        result["mean"] = mean = float(known.mean())
    if len(known) > 1:
        half = float(stdtrit(len(known) - 1, 0.975) * known.std(ddof=1)) / sqrt(len(known))
        result |= {"low": mean - half, "high": mean + half}
    return result


def intervals(rows: list[Row], factors: list[str]) -> list[Row]:
    return [
        dict(zip([*factors, "app"], key, strict=True))
        | {"metric": metric, **interval(row[metric] for row in by_seed.values())}
        for key, by_seed in _grouped(rows, factors).items()
        for metric in _metrics(rows)
    ]


def differences(rows: list[Row], factors: list[str]) -> list[Row]:
    """Each policy less the first, seed by seed. One seed gives both the same tasks."""
    groups, results = _grouped(rows, factors), []
    for key, ours in groups.items():
        baseline = rows[0]["policy"]
        theirs = groups.get((baseline, *key[1:]), {})
        if key[0] == baseline or not ours.keys() & theirs.keys():
            continue
        for metric in _metrics(rows):
            pairs = [(ours[seed][metric], theirs[seed][metric]) for seed in ours if seed in theirs]
            gaps = [a - b for a, b in pairs if a is not None and b is not None]
            labels = dict(zip([*factors, "app"], key, strict=True))
            results.append(labels | {"baseline": baseline, "metric": metric, **interval(gaps)})
    return results


def _metrics(rows: list[Row]) -> list[str]:
    columns = list(rows[0])
    return columns[columns.index("tasks") + 1 :]


def _grouped(rows: list[Row], factors: list[str]) -> dict[tuple[Any, ...], dict[int, Row]]:
    groups: dict[tuple[Any, ...], dict[int, Row]] = defaultdict(dict)
    for row in rows:
        groups[tuple(row[name] for name in [*factors, "app"])][row["seed"]] = row
    return groups
