"""Running counts and sums of result rows. A run's summary and its metrics read the same ones."""

from collections.abc import Iterable, Sequence

import numpy as np

from vecbed_core.arrays import Array, Columns


class Totals:
    """For each combination of some keys: how many rows had it, and the sums of their columns.

    A `nullable` column's NaNs are left out, and `known` counts the rest.
    """

    def __init__(
        self, shape: Sequence[int], summed: Iterable[str] = (), nullable: Iterable[str] = ()
    ) -> None:
        self.counts = np.zeros(shape, np.int64)
        self.known = {name: np.zeros(shape, np.int64) for name in nullable}
        self.sums = {name: np.zeros(shape) for name in [*summed, *self.known]}

    def arrays(self) -> list[Array]:
        return [self.counts, *self.known.values(), *self.sums.values()]

    def add(self, keys: Sequence[Array], rows: Columns) -> None:
        cells = keys[0].astype(np.intp)
        for key, size in zip(keys[1:], self.counts.shape[1:], strict=True):
            cells = cells * size + key
        np.add.at(self.counts.reshape(-1), cells, 1)
        for name, sums in self.sums.items():
            chosen, values = cells, rows[name]
            if name in self.known:
                is_known = ~np.isnan(values)
                chosen, values = cells[is_known], values[is_known]
                np.add.at(self.known[name].reshape(-1), chosen, 1)
            np.add.at(sums.reshape(-1), chosen, values)
