"""Congestion prices: what one more task on a resource costs everybody else on it.

A resource's pressure u is the work lately committed to it, over what it can do in that time. It
rises at the decision, long before any report or outcome could show it, which is what stops a
stampede. The QoE that a task loses to congestion is modelled as `harm * u**steepness`, and `harm`
is learned from outcomes. If each task loses that, one more costs the rest `steepness` times as
much, and that is the price.
"""

from math import exp
from typing import Final, final

from mypy_extensions import mypyc_attr

from vecbed_orchestrator.shadow_price import ShadowPrice

_PRIOR_PCT: Final = 100.0  # until it knows better, a full resource costs a whole task


@final
class CongestionPrice(ShadowPrice):
    """What has been learned about one kind of resource.

    `typical` is a mean task's demand on it. At full pressure such a task pays at least `floor_pct`.
    It never pays over `ceiling` times the QoE that the resource's tasks have lately had.
    """

    def __init__(
        self, steepness: int, floor_pct: float, ceiling: float, typical: float, memory_s: float
    ) -> None:
        super().__init__(steepness, memory_s)
        self._floor_pct: Final = floor_pct
        self._ceiling: Final = ceiling
        self._per_demand: Final = 1.0 / typical if typical > 0.0 else 0.0
        self._full_price_pct = max(floor_pct, _PRIOR_PCT)
        self._value_pct = 100.0

    def price(self, strain: float, demand: float) -> float:
        # A task cannot cost others much more than they get. So under overload one collapsed
        # resource takes the excess, and the rest stay useful.
        rate = min(self._full_price_pct * strain, self._ceiling * self._value_pct)
        return rate * demand * self._per_demand

    def observe(self, time_s: float, strain: float, lost_pct: float, qoe_pct: float) -> None:
        """`harm` is the QoE lost over the strain met, with old tasks forgotten."""
        self.note(time_s, lost_pct, min(strain, 1.0))
        learned = (float(self.steepness) * self.amount + _PRIOR_PCT) / (self.exposure + 1.0)
        self._full_price_pct = max(self._floor_pct, learned)
        self._value_pct += 0.01 * (qoe_pct - self._value_pct)


@final
@mypyc_attr(acyclic=True)
class PressureEstimate:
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
