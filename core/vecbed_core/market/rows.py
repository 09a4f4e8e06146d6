"""An arrival's row: what its device knows of it. `Purchase.write` declares the columns."""

from math import nan
from typing import Final, final

from mypy_extensions import mypyc_attr

from vecbed_core.engine.rows import Column, RowWriter
from vecbed_core.market.messages import Quote
from vecbed_core.market.terms import SALE_OUTCOMES, SOLD, UNANSWERED, Arrival, MarketApp, Offer
from vecbed_core.physical.outcomes import STATUS_NAMES

OFFERED: Final = ["compute_gips", "bandwidth_mhz", "price"]
_NO_QUOTE: Final = Quote(0, 0, 0.0, UNANSWERED, Offer(nan, nan, nan), 0.0)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Purchase:
    """A device's own record of its arrival. `surplus` is what it stands to gain by the offer."""

    def __init__(self, arrival: Arrival, vehicle: int, lateness_s: float) -> None:
        self.arrival: Final = arrival
        self.vehicle: Final = vehicle
        self.lateness_s = lateness_s
        self.quote: Quote | None = None
        self.decision_s = 0.0
        self.surplus = 0.0
        self.error_code = 0

    def write(self, row: RowWriter, outcome: int, known_s: float, run_s: float) -> None:
        """The outcome is known at `known_s`. Then the task takes `run_s`, here or at the edge."""
        arrival: Final = self.arrival
        quote: Final = _NO_QUOTE if self.quote is None else self.quote
        offer: Final = quote.offer if quote.verdict == SOLD else _NO_QUOTE.offer
        sold: Final = outcome == SOLD
        row.id("task_id", arrival.id)
        row.integer("vehicle", self.vehicle)
        row.integer("app", arrival.profile.index)
        row.integer("rsu", arrival.rsu)
        row.integer("outcome", outcome, SALE_OUTCOMES)
        row.integer("error_code", self.error_code, STATUS_NAMES)
        row.real("created_s", arrival.created_s)
        row.real("input_kb", arrival.input_kb)
        row.real("work_gi", arrival.work_gi)
        row.nullable("compute_gips", offer.compute_gips)
        row.nullable("bandwidth_mhz", offer.bandwidth_mhz)
        row.nullable("price", offer.price)
        row.real("payment", offer.price * arrival.work_gi if sold else 0.0)
        row.real("surplus", self.surplus if sold else 0.0)
        row.real("held_s", run_s if sold else 0.0)
        row.real("service_time_s", known_s - arrival.created_s + run_s)
        row.real("decision_s", self.decision_s)
        row.nullable("lateness_s", self.lateness_s)
        row.nullable("seen_compute_utilisation", quote.seen_compute_utilisation)
        row.nullable("seen_bandwidth_utilisation", quote.seen_bandwidth_utilisation)


def _columns() -> list[Column]:
    row, app = RowWriter(describing=True), MarketApp(0, "", 0.0, 0.0, False)
    Purchase(Arrival(0, app, 0.0, 0, 0.0), 0, 0.0).write(row, UNANSWERED, 0.0, 0.0)
    return row.columns


SALE_COLUMNS: Final = _columns()
