"""A price on a resource that is slight until the resource is nearly full."""

from math import exp
from typing import Final, final

from mypy_extensions import i64


class ShadowPrice:
    """The price is a level times `strain`. The level is learned, as `amount` over `exposure`.

    Both sums fade, with the time constant `memory`, by whatever clock `note` is given.
    """

    def __init__(self, steepness: i64, memory: float) -> None:
        self.steepness: Final = steepness
        self.amount = 0.0
        self.exposure = 0.0
        self._memory: Final = memory
        self._faded_at = 0.0

    @final
    def strain(self, pressure: float) -> float:
        """By repeated squaring, which takes a fifth of the time of `pow`."""
        strain, base, power = 1.0, min(pressure, 2.0), self.steepness
        while power:
            strain *= base if power & 1 else 1.0
            base, power = base * base, power >> 1
        return strain

    @final
    def note(self, clock: float, amount: float, exposure: float) -> None:
        if clock > self._faded_at + 0.02 * self._memory:
            kept = exp((self._faded_at - clock) / self._memory)
            self.amount *= kept
            self.exposure *= kept
            self._faded_at = clock
        self.amount += amount
        self.exposure += exposure
