"""Whose a request's delay is.

Decision time holds none of the testbed's own delay. But a testbed that has been late then sends a
burst, and the server's queue behind that is not the server's fault. Holding back arrivals by some
time makes no answer later by more than that time. So a request is held against the server only if
it is over the limit by more than the testbed had been late.
"""

from collections import defaultdict
from math import ceil

import numpy as np

from vecbed_core.arrays import Array
from vecbed_core.engine.runtime import FAITHFUL_LATENESS_S

_BIN_S = 0.1


class Lateness:
    """The most that the testbed was late, over time, where that was more than is usual."""

    def __init__(self, reach_s: float) -> None:
        """Lateness can bear on the requests that are created up to `reach_s` after it."""
        self._reach = ceil(reach_s / _BIN_S)
        self._worst_s: dict[int, float] = defaultdict(float)

    def add(self, created_s: Array, lateness_s: Array) -> None:
        late = lateness_s > FAITHFUL_LATENESS_S
        bins, which = np.unique((created_s[late] / _BIN_S).astype(int), return_inverse=True)
        worst_s = np.zeros(len(bins))
        np.maximum.at(worst_s, which, lateness_s[late])
        for index, each_s in zip(bins.tolist(), worst_s.tolist(), strict=True):
            self._worst_s[index] = max(self._worst_s[index], each_s)

    def add_unseen(self, until_s: float, lateness_s: float) -> None:
        """Of tasks that timed out before then, and so have no row that shows it."""
        times_s = np.arange(max(0.0, until_s - lateness_s - _BIN_S), until_s, _BIN_S)
        self.add(times_s, np.full(len(times_s), lateness_s))

    def around(self, created_s: Array) -> Array:
        bins, which = np.unique((created_s / _BIN_S).astype(int), return_inverse=True)
        offsets = range(-self._reach, 2)
        worst_s = [max(self._worst_s.get(n + step, 0.0) for step in offsets) for n in bins.tolist()]
        return np.array(worst_s)[which]

    def forget_before(self, time_s: float) -> None:
        for index in [n for n in self._worst_s if n + self._reach + 1 < time_s / _BIN_S]:
            del self._worst_s[index]
