"""From many runs' summaries to a tidy table, intervals over seeds, and paired differences."""

from collections import defaultdict
from collections.abc import Iterable
from math import sqrt
from typing import Any

import numpy as np
from scipy.special import stdtrit

from vecbed_core.task import OUTCOME_NAMES, ROUTE_NAMES

Row = dict[str, Any]
Run = tuple[Row, dict[str, Any]]  # its factors, policy first, and its summary

ALL = "(all)"  # no app can have this name
CAUSES = {f"failed_{cause}_pct": cause for cause in OUTCOME_NAMES[1:]}
SHARES = {f"{route}_pct": route for route in ROUTE_NAMES}
HEADLINES = ["failure_pct", "service_time_s", "qoe_pct"]
METRICS = [*HEADLINES, "energy_j", *CAUSES, *SHARES]


def tidy(runs: Iterable[Run]) -> list[Row]:
    """A row for each run and app, and one for all of its apps."""
    rows = []
    for factors, summary in runs:
        by_route = {route: figures["tasks"] for route, figures in summary["routes"].items()}
        for app, figures in {ALL: summary | {"route_tasks": by_route}, **summary["apps"]}.items():
            tasks = figures["tasks"]
            row = factors | {"seed": summary["seed"], "app": app, "tasks": tasks}
            row |= {name: figures[name] for name in [*HEADLINES, "energy_j"]}
            for columns, counts in ((CAUSES, figures["failed"]), (SHARES, figures["route_tasks"])):
                for column, name in columns.items():
                    row[column] = 100 * counts.get(name, 0) / tasks if tasks else None
            rows.append(row)
    return rows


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
        for metric in METRICS
    ]


def differences(rows: list[Row], factors: list[str]) -> list[Row]:
    """Each policy less the first, seed by seed. One seed gives both the same tasks."""
    groups, results = _grouped(rows, factors), []
    for key, ours in groups.items():
        baseline = rows[0]["policy"]
        theirs = groups.get((baseline, *key[1:]), {})
        if key[0] == baseline:
            continue
        for metric in METRICS:
            pairs = [(ours[seed][metric], theirs[seed][metric]) for seed in ours if seed in theirs]
            gaps = [a - b for a, b in pairs if a is not None and b is not None]
            labels = dict(zip([*factors, "app"], key, strict=True))
            results.append(labels | {"baseline": baseline, "metric": metric, **interval(gaps)})
    return results


def _grouped(rows: list[Row], factors: list[str]) -> dict[tuple[Any, ...], dict[int, Row]]:
    groups: dict[tuple[Any, ...], dict[int, Row]] = defaultdict(dict)
    for row in rows:
        groups[tuple(row[name] for name in [*factors, "app"])][row["seed"]] = row
    return groups
