"""An arrival's row: what its device knows of it, packed for the driver to read with numpy."""

from math import nan
from typing import Final, final

from librt.strings import BytesWriter, write_f64_le, write_i32_le, write_i64_le
from mypy_extensions import mypyc_attr

from vecbed_core.market.messages import Quote
from vecbed_core.market.terms import SOLD, Arrival

OFFERED: Final = ["compute_gips", "bandwidth_mhz", "price"]
SEEN: Final = ["seen_compute_utilisation", "seen_bandwidth_utilisation"]
_MEASURES: Final = ["created_s", "input_kb", "work_gi"]
_RESULTS: Final = ["payment", "surplus", "held_s", "service_time_s", "decision_s", "lateness_s"]
# A numpy dtype, in the order that `Purchase.write` packs it.
SALE_ROW: Final[list[tuple[str, str]]] = (
    [("task_id", "<i8")]
    + [(name, "<i4") for name in ["vehicle", "app", "rsu", "outcome"]]
    + [(name, "<f8") for name in _MEASURES + OFFERED + _RESULTS + SEEN]
)


@final
@mypyc_attr(acyclic=True)
class Purchase:
    """A device's own record of its arrival. `surplus` is what it stands to gain by the offer."""

    def __init__(self, arrival: Arrival, vehicle: int, lateness_s: float) -> None:
        self.arrival: Final = arrival
        self.vehicle: Final = vehicle
        self.lateness_s = lateness_s
        self.quote: Quote | None = None
        self.decision_s = 0.0
        self.surplus = 0.0

    def write(self, out: BytesWriter, outcome: int, known_s: float, run_s: float) -> None:
        """The outcome is known at `known_s`. Then the task takes `run_s`, here or at the edge."""
        arrival: Final = self.arrival
        quote: Final = self.quote
        offer: Final = quote.offer if quote is not None and quote.verdict == SOLD else None
        sold: Final = outcome == SOLD
        write_i64_le(out, arrival.id)
        write_i32_le(out, self.vehicle)
        write_i32_le(out, arrival.profile.index)
        write_i32_le(out, arrival.rsu)
        write_i32_le(out, outcome)
        write_f64_le(out, arrival.created_s)
        write_f64_le(out, arrival.input_kb)
        write_f64_le(out, arrival.work_gi)
        write_f64_le(out, nan if offer is None else offer.compute_gips)
        write_f64_le(out, nan if offer is None else offer.bandwidth_mhz)
        write_f64_le(out, nan if offer is None else offer.price)
        write_f64_le(out, offer.price * arrival.work_gi if sold and offer is not None else 0.0)
        write_f64_le(out, self.surplus if sold else 0.0)
        write_f64_le(out, run_s if sold else 0.0)
        write_f64_le(out, known_s - arrival.created_s + run_s)
        write_f64_le(out, self.decision_s)
        write_f64_le(out, self.lateness_s)
        write_f64_le(out, nan if quote is None else quote.seen_compute_utilisation)
        write_f64_le(out, nan if quote is None else quote.seen_bandwidth_utilisation)
