"""A cell's compute and bandwidth. The RSU counts them, and so does the orchestrator."""

from typing import Final, final

from mypy_extensions import i64

from vecbed_core.engine.meter import Metered
from vecbed_core.market.terms import Offer

# Amounts are counted in whole billionths, so that what is given back is exactly what was taken.
_PARTS: Final = 1e9


def _parts(amount: float) -> i64:
    return i64(amount * _PARTS + 0.5)


@final
class CapacityPool(Metered):
    def __init__(self, capacity: float) -> None:
        super().__init__()
        self._capacity: Final = _parts(capacity)
        self._used: i64 = 0

    def free(self) -> float:
        return float(self._capacity - self._used) / _PARTS

    def change(self, parts: i64, time_s: float) -> None:
        self._used += parts
        assert 0 <= self._used <= self._capacity, "a cell was oversold"
        self.meter_until(time_s)
        self.load = float(self._used) / float(self._capacity)


@final
class CellCapacity:
    def __init__(self, compute_gips: float, bandwidth_mhz: float) -> None:
        self.compute: Final = CapacityPool(compute_gips)
        self.bandwidth: Final = CapacityPool(bandwidth_mhz)

    def take(self, offer: Offer, time_s: float) -> None:
        self.compute.change(_parts(offer.compute_gips), time_s)
        self.bandwidth.change(_parts(offer.bandwidth_mhz), time_s)

    def release(self, offer: Offer, time_s: float) -> None:
        self.compute.change(-_parts(offer.compute_gips), time_s)
        self.bandwidth.change(-_parts(offer.bandwidth_mhz), time_s)
