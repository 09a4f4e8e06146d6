"""Totals over a market's arrivals, and its ledger."""

from collections import Counter
from math import isclose
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecbed import diagnosis, wording
from vecbed.tally import Figures, Tally, accumulate, mean, named, segments
from vecbed.task_table import Columns
from vecbed_core.market.rows import OFFERED
from vecbed_core.market.scenario import Market
from vecbed_core.market.terms import REFUSED_SPEED, SALE_OUTCOMES, SOLD
from vecbed_core.progress import Progress

_PRICE_BINS = 25


class Sums:
    """Arrivals by outcome, and sums of their columns, in each of some groups."""

    def __init__(self, groups: int) -> None:
        self.arrivals = np.zeros((groups, len(SALE_OUTCOMES)), np.int64)
        names = ["payment", "surplus", "work_sold_gi", "service_time_s", "offers", *OFFERED]
        self.of = {name: np.zeros(groups) for name in names}

    def add(self, groups: NDArray[Any], rows: Columns) -> None:
        sold = rows["outcome"] == SOLD
        columns = {name: np.nan_to_num(rows[name]) for name in ["payment", "surplus", *OFFERED]}
        columns |= {"offers": ~np.isnan(rows["price"]), "work_sold_gi": rows["work_gi"] * sold}
        columns["service_time_s"] = rows["service_time_s"] * sold
        accumulate(self.arrivals, groups * len(SALE_OUTCOMES) + rows["outcome"])
        for name, column in columns.items():
            accumulate(self.of[name], groups, column)


class MarketTally(Tally):
    def __init__(self, scenario: Market) -> None:
        super().__init__(scenario)
        self.scenario = scenario
        self.by_app = Sums(len(scenario.apps))
        self.by_segment = Sums(scenario.road.rsus + 1)
        self.by_site = self.by_segment.arrivals
        self.by_bin = Sums(self.timeline.bins)
        for series in (self.by_bin.arrivals, *self.by_bin.of.values()):
            self.timeline.follow(series)
        low, high = scenario.offers.price[:2]
        self.price_edges = np.linspace(low, high, _PRICE_BINS + 1)
        self.answers_by_price = np.zeros((_PRICE_BINS, 2), np.int64)  # accepted, refused
        self._booked = 0.0
        self._at_top = 0

    def add(self, progress: Progress) -> None:
        super().add(progress)
        self._booked += progress.revenue

    def follow(self, rows: Columns, bins: NDArray[Any]) -> None:
        self.by_bin.add(bins, rows)

    def count(self, rows: Columns) -> None:
        self.by_app.add(rows["app"], rows)
        self.by_segment.add(segments(rows, self.scenario.road.rsus), rows)
        low, high = self.scenario.offers.price[:2]
        self._at_top += int((rows["price"] >= high).sum()) if low < high else 0
        answered = rows["outcome"] <= REFUSED_SPEED
        bins = np.searchsorted(self.price_edges[1:-1], rows["price"][answered])
        accumulate(self.answers_by_price, 2 * bins + (rows["outcome"][answered] != SOLD))

    def figures(self) -> Figures:
        paid = float(self.by_bin.of["payment"].sum())
        balanced = isclose(paid, self._booked, rel_tol=1e-9)
        return {
            **self._figures(self.by_app, slice(None)),
            "ledger": {"paid": paid, "booked": self._booked, "balanced": balanced},
            "top_price_pct": mean(100 * self._at_top, self.by_app.of["offers"].sum()),
            "cached": self.scenario.cached,
            "apps": {
                name: self._figures(self.by_app, slice(index, index + 1))
                for index, name in enumerate(self.scenario.apps)
            },
        }

    def diagnosis(self) -> list[str]:
        counts = named(SALE_OUTCOMES, self.by_app.arrivals.sum(axis=0))
        places = dict.fromkeys(["expired", "decision_timeout"], "orchestrator")
        failures = Counter({(cause, places.get(cause, "cell")): n for cause, n in counts.items()})
        return diagnosis.lines(self.scenario, failures, failures.total())

    def site_columns(self) -> Columns:
        return {"revenue": self.by_segment.of["payment"]}

    def facts(self, detailed: bool) -> dict[str, str]:
        sums = self.by_app if self.by_app.arrivals.any() else self.by_bin
        figures = self._figures(sums, slice(None))
        if not figures["tasks"]:
            return {}
        causes = "".join(f"  {cause} {n:,}" for cause, n in figures["failed"].items())
        return {
            "revenue": f"{wording.dollars(figures['revenue_per_arrival'])} an arrival",
            "offloaded": f"{figures['offload_pct']:.1f}%{causes if detailed else ''}",
        }

    def _figures(self, sums: Sums, groups: slice) -> Figures:
        counts = sums.arrivals[groups].sum(axis=0)
        total = {name: values[groups].sum() for name, values in sums.of.items()}
        return self.endings(counts) | {
            "service_time_s": mean(total["service_time_s"], counts[SOLD]),
            "qoe_pct": None,
            "revenue": float(total["payment"]),
            "revenue_per_arrival": mean(total["payment"], counts.sum()),
            "offload_pct": mean(100 * counts[SOLD], counts.sum()),
            "acceptance_pct": mean(100 * counts[SOLD], counts[: REFUSED_SPEED + 1].sum()),
            "consumer_surplus": mean(total["surplus"], counts.sum()),
            "price_paid": mean(total["payment"], total["work_sold_gi"]),
            **{f"offered_{name}": mean(total[name], total["offers"]) for name in OFFERED},
        }
