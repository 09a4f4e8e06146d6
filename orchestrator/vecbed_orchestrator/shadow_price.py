"""A price on a resource that is slight until the resource is nearly full."""

from __future__ import annotations

from math import exp, pow
from typing import Final, final


class ShadowPrice:
    """The price is a level times `strain`. The level is learned, as `amount` over `exposure`.

    Both sums fade, with the time constant `memory`, by whatever clock `note` is given.
    """

    def __init__(self, steepness: float, memory: float) -> None:
        self.steepness: Final = steepness
        self.amount = 0.0
        self.exposure = 0.0
        self._memory: Final = memory
        self._faded_at = 0.0

    @final
    def strain(self, pressure: float) -> float:
        return pow(min(pressure, 2.0), self.steepness)

    @final
    def note(self, clock: float, amount: float, exposure: float) -> None:
        if clock > self._faded_at + 0.02 * self._memory:
            kept = exp((self._faded_at - clock) / self._memory)
            self.amount *= kept
            self.exposure *= kept
            self._faded_at = clock
        self.amount += amount
        self.exposure += exposure
