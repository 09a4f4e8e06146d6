"""From many runs' summaries to a tidy table, intervals over seeds, and paired differences."""

from collections import defaultdict
from collections.abc import Iterable
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from vecbed_core.market.rows import OFFERED
from vecbed_core.market.terms import SALE_OUTCOMES
from vecbed_core.task import OUTCOME_NAMES, ROUTE_NAMES

type Row = dict[str, Any]
type Run = tuple[Row, dict[str, Any]]  # its factors, policy first, and its summary

ALL = "(all)"  # no app can have this name


class Headline(NamedTuple):
    title: str
    heading: str
    form: str
    scale: float = 1


# By kind. Paired differences are drawn for the first.
HEADLINES = {
    "offloading": {
        "qoe_pct": Headline("Quality of experience", "QoE (%)", ".2f"),
        "failure_pct": Headline("Failure rate", "Failed (%)", ".2f"),
        "service_time_s": Headline("Service time", "Service time (ms)", ",.0f", 1000),
        "energy_j": Headline("Vehicle energy", "Energy (mJ)", ",.1f", 1000),
    },
    "market": {
        "revenue_per_arrival": Headline("Revenue", "Revenue ($/arrival)", ".4g"),
        "offload_pct": Headline("Offloading", "Offloaded (%)", ".1f"),
        "consumer_surplus": Headline("Consumer surplus", "Surplus ($/arrival)", ".4g"),
    },
}
_OTHERS = {
    "offloading": [],
    "market": ["acceptance_pct", "price_paid", *(f"offered_{name}" for name in OFFERED)],
}
CAUSES = {
    kind: {f"failed_{cause}_pct": cause for cause in outcomes[1:]}
    for kind, outcomes in (("offloading", OUTCOME_NAMES), ("market", SALE_OUTCOMES))
}
SHARES = {"offloading": {f"{route}_pct": route for route in ROUTE_NAMES}, "market": {}}


def tidy(runs: Iterable[Run]) -> list[Row]:
    """A row for each run and app, and one for all of its apps."""
    rows = []
    for factors, summary in runs:
        kind = summary["kind"]
        by_route = {route: each["tasks"] for route, each in summary.get("routes", {}).items()}
        for app, figures in {ALL: summary | {"route_tasks": by_route}, **summary["apps"]}.items():
            tasks = figures["tasks"]
            row = factors | {"seed": summary["seed"], "app": app, "tasks": tasks}
            row |= {name: figures[name] for name in [*HEADLINES[kind], *_OTHERS[kind]]}
            for columns, key in ((CAUSES[kind], "failed"), (SHARES[kind], "route_tasks")):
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
