"""`vecbed streams rank`: from a table of learners, or a sweep's, to their ranks."""

import html
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vecbed import storage
from vecbed.inputs.table_file import Table, key_of
from vecbed.report import pages
from vecbed.report.plots import Figure, plot
from vecbed.studies.comparison import estimates
from vecbed.studies.streams import composite
from vecbed_core.arrays import Array
from vecbed_core.config import units
from vecbed_core.errors import InputError, choices
from vecbed_orchestrator.options import quantity

MAX_ALTERNATIVES = 2000
# By a column that tells what a table is of. A minus marks a criterion where less is better.
_CRITERIA = {
    "qoe_pct": ["qoe_pct", "-failure_pct", "-service_time_s"],
    "revenue_per_arrival": ["revenue_per_arrival", "offload_pct", "consumer_surplus"],
}
_PAPERS = ["accuracy", "precision", "recall", "f_score", "kappa", "-model_size_kb"]


@dataclass(frozen=True)
class Ranking:
    """`ranks` has each ranked name's place under each combination. `scores` has every name's."""

    pareto: list[str]
    ranks: dict[str, dict[str, int]]
    scores: dict[str, dict[str, float]]

    @property
    def combinations(self) -> int:
        return len(next(iter(self.ranks.values())))

    @property
    def first_places(self) -> dict[str, int]:
        return self.places(1)

    def places(self, place: int) -> dict[str, int]:
        return {name: [*ranks.values()].count(place) for name, ranks in self.ranks.items()}

    def table(self) -> list[dict[str, Any]]:
        """The most first places first."""
        counts = [self.places(place) for place in (1, 2, 3)]
        means = {name: float(np.mean([*ranks.values()])) for name, ranks in self.ranks.items()}
        return [
            {"name": name, "first": counts[0][name], "second": counts[1][name]}
            | {"third": counts[2][name], "mean_rank": round(means[name], 2)}
            for name in sorted(means, key=lambda name: (-counts[0][name], means[name]))
        ]

    def write(self, out: str | os.PathLike[str] | None = None) -> Path:
        """To a new folder: `ranks.csv`, and `report.html` with the paper's plots."""
        path = storage.made(out, "ranking")
        table = self.table()
        full = [{**row, **self.ranks[str(row["name"])]} for row in table]
        storage.replace(path / "ranks.csv", storage.as_csv(full))
        page = pages.page("ranking.html", ranking=self, table=table, figures=self._plots())
        storage.replace(path / "report.html", page)
        return path

    def _plots(self) -> list[Figure]:
        names = [html.escape(name, quote=False) for name in self.scores]
        boxes = [
            {
                "type": "box",
                "name": html.escape(key),
                "text": names,
                "boxpoints": "all",
                "pointpos": 0,
            }
            | {"y": [each[key] for each in self.scores.values()], "marker": {"size": 4}}
            for key in next(iter(self.scores.values()))
        ]
        placed = [row for row in self.table() if row["first"] or row["second"] or row["third"]]
        bars = [
            {"type": "bar", "name": place.title()}
            | {"x": [html.escape(str(row["name"]), quote=False) for row in placed]}
            | {"y": [100 * float(row[place]) / self.combinations for row in placed]}
            for place in ("first", "second", "third")
        ]
        note = "Where less is better, the score is 1 for the least and 0 for the most."
        spread = plot("Each criterion, over all", note, boxes, "", "Value", showlegend=False)
        note, axis = "Of those ever in the first three.", {"type": "category"}
        frequency = plot("Rank frequency", note, bars, "", "Combinations (%)", xaxis=axis)
        return [figure | {"wide": True} for figure in (frequency, spread)]


def rank(
    table: str | os.PathLike[str],
    *,
    criteria: Iterable[str] | None = None,
    weights: Mapping[str, object] | None = None,
    among: Iterable[str] | None = None,
) -> Ranking:
    """Rank the Pareto set, or else those in `among`. `table` may be a sweep's folder.

    `criteria` are columns, with a minus before those where less is better. A weight is 1 unless
    given, and 0 leaves a criterion out.
    """
    source = Table(Path(table) / "results.csv" if Path(table).is_dir() else Path(table))
    usual = next((each for column, each in _CRITERIA.items() if source.has(column)), _PAPERS)
    lower = {key_of(name): name.strip().startswith("-") for name in criteria or usual}
    weight = dict.fromkeys(lower, 1.0)
    for name, value in (weights or {}).items():
        if key_of(name) not in weight:
            raise InputError(f"weights: no criterion is '{name:.40}'. {choices(name, weight)}")
        weight[key_of(name)] = quantity(f"weights.{name}", value, units.NUMBER, 0, 1e9)
    if not (keys := [key for key in weight if weight[key]]):
        raise InputError("weights: at least one must be above 0.")
    names, matrix = _alternatives(source, keys)
    matrix = np.where([lower[key] for key in keys], composite.min_max(-matrix), matrix)
    pareto = [name for name, kept in zip(names, composite.undominated(matrix), strict=True) if kept]
    chosen = list(dict.fromkeys(among or pareto))
    for name in {*chosen} - {*names}:
        raise InputError(f"among: the table has no '{name:.40}'. {choices(name, names[:50])}")
    rows = matrix[[names.index(name) for name in chosen]]
    ranks = composite.ranks(rows, np.array([weight[key] for key in keys]))
    labels = [f"{key} score" if lower[key] else key for key in keys]
    return Ranking(
        pareto,
        {name: {way: int(ranks[way][i]) for way in ranks} for i, name in enumerate(chosen)},
        {name: dict(zip(labels, matrix[i].tolist(), strict=True)) for i, name in enumerate(names)},
    )


def _alternatives(source: Table, keys: list[str]) -> tuple[list[str], Array]:
    """A sweep's policies are each the mean of their runs."""
    swept = all(map(source.has, ["policy", "seed", "app"]))
    if swept:
        source.keep(np.array(source.texts("app")) == estimates.ALL)
    column = next(filter(source.has, ["algorithm", "learner", "policy", "name"]), source.names[0])
    if key_of(column) in keys:
        source.first_of(["algorithm", "name"])
    names, matrix = source.texts(column), np.column_stack([source.numbers(key) for key in keys])
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        if not name or (name in rows and not swept):
            what = f"'{name:.40}' comes twice" if name else f"{column} is empty"
            raise InputError(f"{source.where(row)}: {what}.")
        rows.setdefault(name, []).append(row)
    if len({len(each) for each in rows.values()}) > 1:
        raise InputError(f"{source.path}: the policies have unequal runs. Finish the sweep first.")
    if len(rows) > MAX_ALTERNATIVES:
        raise InputError(f"{source.path} has more than the limit of {MAX_ALTERNATIVES:,} rows.")
    return list(rows), np.array([matrix[each].mean(axis=0) for each in rows.values()])
