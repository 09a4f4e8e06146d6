"""Totals over a market's arrivals, and its ledger."""

from collections import Counter
from math import isclose

import numpy as np

from vecbed.aggregation.aggregator import Aggregator, mean, named, segments
from vecbed.kind import Figures, Kind
from vecbed.report import diagnosis, formatting
from vecbed_core.arrays import Array, Columns
from vecbed_core.engine.progress import Progress
from vecbed_core.market.config import MarketScenario
from vecbed_core.market.rows import OFFERED
from vecbed_core.market.terms import REFUSED_SPEED, SALE_OUTCOMES, SOLD
from vecbed_services.metrics.totals import Totals

_PRICE_BINS = 25


class MarketAggregator(Aggregator):
    scenario: MarketScenario

    def __init__(self, scenario: MarketScenario, kind: Kind) -> None:
        summed = ["payment", "surplus", "work_gi", "service_time_s", *OFFERED]
        super().__init__(scenario, kind, ["outcome"], summed)
        self.by_site = Totals((scenario.road.rsus + 1, len(SALE_OUTCOMES)), ["payment"], ["price"])
        self.by_bin = self.over_time(["outcome"], ["payment", "surplus"], OFFERED)
        low, high = scenario.offers.price[:2]
        self.price_edges = np.linspace(low, high, _PRICE_BINS + 1)
        self.answers_by_price = Totals((_PRICE_BINS, 2))  # accepted, refused
        self._booked = 0.0
        self._at_top = 0

    def add(self, progress: Progress) -> None:
        super().add(progress)
        self._booked += progress.revenue

    def follow(self, rows: Columns, bins: Array) -> None:
        self.by_bin.add([bins, rows["outcome"]], rows)

    def count(self, rows: Columns) -> None:
        self.by_site.add([segments(rows, self.scenario.road.rsus), rows["outcome"]], rows)
        low, high = self.scenario.offers.price[:2]
        self._at_top += int((rows["price"] >= high).sum()) if low < high else 0
        answered = rows["outcome"] <= REFUSED_SPEED
        bins = np.searchsorted(self.price_edges[1:-1], rows["price"][answered])
        self.answers_by_price.add([bins, rows["outcome"][answered] != SOLD], {})

    def figures(self) -> Figures:
        paid = float(self.totals.sums["payment"].sum())
        balanced = isclose(paid, self._booked, rel_tol=1e-9)
        return {
            **self._figures(0, slice(None)),
            "ledger": {"paid": paid, "booked": self._booked, "balanced": balanced},
            "top_price_pct": mean(100 * self._at_top, self.totals.known["price"][0].sum()),
            "cached": self.scenario.cached,
            "apps": {
                name: self._figures(0, slice(index, index + 1))
                for index, name in enumerate(self.scenario.apps)
            },
        }

    def diagnosis(self) -> list[str]:
        counts = named(SALE_OUTCOMES, self.totals.counts[0].sum(axis=0))
        places = {
            cause: "orchestrator" for cause in counts if cause.startswith(("expired", "decision"))
        }
        failures = Counter({(cause, places.get(cause, "cell")): n for cause, n in counts.items()})
        return diagnosis.lines(self.scenario, failures, failures.total())

    def site_columns(self) -> Columns:
        return {"revenue": self.by_site.sums["payment"].sum(axis=1)}

    def facts(self, detailed: bool) -> dict[str, str]:
        figures = self._figures(int(not self.totals.counts[0].any()), slice(None))
        if not figures["tasks"]:
            return {}
        causes = "".join(f"  {cause} {n:,}" for cause, n in figures["failed"].items())
        return {
            "revenue": f"{formatting.dollars(figures['revenue_per_arrival'])} an arrival",
            "offloaded": f"{figures['offload_pct']:.1f}%{causes if detailed else ''}",
        }

    def _figures(self, warmup: int, apps: slice) -> Figures:
        counts, sums = self.totals.counts[warmup, apps].sum(axis=0), self.totals.sums
        total = {name: values[warmup, apps].sum() for name, values in sums.items()}
        sold = {name: values[warmup, apps, SOLD].sum() for name, values in sums.items()}
        offers = self.totals.known["price"][warmup, apps].sum()
        return self.outcome_figures(counts) | {
            "service_time_s": mean(sold["service_time_s"], counts[SOLD]),
            "qoe_pct": None,
            "revenue": float(total["payment"]),
            "revenue_per_arrival": mean(total["payment"], counts.sum()),
            "offload_pct": mean(100 * counts[SOLD], counts.sum()),
            "acceptance_pct": mean(100 * counts[SOLD], counts[: REFUSED_SPEED + 1].sum()),
            "consumer_surplus": mean(total["surplus"], counts.sum()),
            "price_paid": mean(total["payment"], sold["work_gi"]),
            **{f"offered_{name}": mean(total[name], offers) for name in OFFERED},
        }
