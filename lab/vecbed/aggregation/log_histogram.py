"""Percentiles of any number of durations in fixed memory."""

import numpy as np

from vecbed_core.arrays import Array

# A positive float's bits sort as the float does, so its top bits name a logarithmic bin. With
# nine bits of the fraction, a bin's middle is within 0.1% of everything in it.
_SHIFT = 52 - 9
_LOW_S, _HIGH_S = 2.0**-27, 2.0**25
_FIRST, _LAST = (np.array([_LOW_S, _HIGH_S]).view(np.int64) >> _SHIFT).tolist()


class LogHistogram:
    """One distribution for each of several series."""

    def __init__(self, series: int = 1) -> None:
        self._counts = np.zeros((series, _LAST - _FIRST + 1), np.int64)

    def add(self, values_s: Array, series: Array | int = 0) -> None:
        bins = (values_s.clip(_LOW_S, _HIGH_S).view(np.int64) >> _SHIFT) - _FIRST
        np.add.at(self._counts.reshape(-1), bins + series * self._counts.shape[1], 1)

    def named(
        self, percents: list[float], scale: float = 1, series: int | None = None
    ) -> dict[str, float] | None:
        """As a summary has them."""
        found = self.percentiles(percents, series)
        pairs = zip(percents, found or [], strict=False)
        return {f"p{p:g}": float(f"{scale * value:.4g}") for p, value in pairs} or None

    def percentiles(self, percents: list[float], series: int | None = None) -> list[float] | None:
        """By nearest rank, over one series or all of them. None if there are no values."""
        counts = self._counts.sum(axis=0) if series is None else self._counts[series]
        below = counts.cumsum()
        if below[-1] == 0:
            return None
        ranks = np.ceil(np.array(percents) * below[-1] / 100).clip(min=1)
        bins = np.searchsorted(below, ranks)
        middles = (((bins + _FIRST) << _SHIFT) + (1 << _SHIFT - 1)).view(np.float64)
        values: list[float] = np.where(bins == 0, 0.0, middles).tolist()
        return values
