"""Congestion prices: what one more task on a resource costs everybody else on it.

A resource's pressure u is the work lately committed to it, over what it can do in that time. It
rises at the decision, long before any report or outcome could show it, which is what stops a
stampede. The QoE that a task loses to congestion is modelled as `harm * u**steepness`, and `harm`
is learned from outcomes. If each task loses that, one more costs the rest `steepness` times as
much, and that is the price.
"""

from __future__ import annotations

from math import exp
from typing import Final, final

from mypy_extensions import mypyc_attr


@final
class Tariff:
    """What has been learned about one kind of resource. `typical` is a mean task's demand on it."""

    def __init__(
        self, steepness: float, typical: float, memory_s: float, prior: float, cap: float
    ) -> None:
        self.steepness: Final = steepness
        self.per_demand: Final = 1.0 / typical if typical > 0.0 else 0.0
        self.harm = 100.0 / steepness  # until it knows better, a full resource costs a whole task
        self.value = 100.0  # the QoE that its tasks have lately had
        self._memory_s: Final = memory_s
        self._prior: Final = prior
        self._cap: Final = cap
        self._exposure = 0.0
        self.mm = 1.0
        self.g = 1.0
        self.floor = 0.0
        self._damage = 0.0
        self._updated_s = 0.0

    def strain(self, pressure: float) -> float:
        return float(min(pressure, 2.0) ** self.steepness)

    def price(self, strain: float, demand: float) -> float:
        # A task cannot cost others more than they get. So under overload one collapsed resource
        # takes the excess, and the rest stay useful.
        rate = min(
            self.g * self.steepness * max(self.floor * 100.0 / self.steepness, self.harm) * strain,
            self._cap * self.value,
        )
        return rate * demand * self.per_demand

    def observe(self, time_s: float, strain: float, lost_pct: float, qoe_pct: float) -> None:
        """Least squares of loss on strain, forgetting old tasks and shrunk toward the prior."""
        if time_s > self._updated_s + 0.02 * self._memory_s:
            kept = exp((self._updated_s - time_s) / self._memory_s)
            self._exposure *= kept
            self._damage *= kept
            self._updated_s = time_s
        strain = min(strain, 1.0)
        w = float(strain**self.mm)
        self._exposure += strain * w
        self._damage += w * lost_pct
        prior = self._prior
        self.harm = (self._damage + prior * 100.0 / self.steepness) / (self._exposure + prior)
        self.value += 0.01 * (qoe_pct - self.value)


@final
@mypyc_attr(acyclic=True)
class Gauge:
    """The pressure on one resource, which can do `capacity` in a second."""

    def __init__(self, capacity: float, horizon_s: float) -> None:
        self.per_demand: Final = 1.0 / (capacity * horizon_s)
        self._horizon_s: Final = horizon_s
        self._pressure = 0.0
        self._updated_s = 0.0

    def pressure(self, time_s: float) -> float:
        if time_s > self._updated_s:
            self._pressure *= exp((self._updated_s - time_s) / self._horizon_s)
            self._updated_s = time_s
        return self._pressure

    def commit(self, demand: float) -> None:
        self._pressure += demand * self.per_demand
