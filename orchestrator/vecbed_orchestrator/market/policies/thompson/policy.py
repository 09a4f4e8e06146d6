"""`thompson`: the offer with the best expected revenue net of rent, under a sampled demand.

Capacity that one task holds is lost to later ones, so each cell charges itself a rent: the same
shadow price as `toll`'s, whose level here is the cell's revenue a second. Demand is one model for
all apps and cells. The more work a task has, the less is risked on exploring with it.
"""

from math import exp, inf, log, sqrt
from typing import Any, Final, final

from librt.vecs import vec

from vecbed_core.market.terms import Arrival, Offer
from vecbed_orchestrator import saved_models
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.market.policies.thompson.demand import WEIGHTS, Demand
from vecbed_orchestrator.market.policy import MarketPolicy, MarketSetup, MarketView, Reply
from vecbed_orchestrator.shadow_price import ShadowPrice

RENT_STEEPNESS: Final = 4
# By Lemma 1 a higher price keeps the faster devices, whose deadlines are sooner. Holds fall with
# the price by a power from 0, if valuations vary for other reasons, to 1. This is the middle.
_HOLD_ELASTICITY: Final = 0.5
_MEMORY: Final = 2000.0  # arrivals
_STEPS: Final = [0.64, 0.16, 0.04]  # of the search, in logarithms
_MOST_ROUNDS: Final = 12


@final
class _Cell(ShadowPrice):
    def __init__(self) -> None:
        super().__init__(RENT_STEEPNESS, _MEMORY)
        self.arrivals = 0.0
        self.last_s = 0.0

    def revenue_per_s(self) -> float:
        return self.amount / self.exposure if self.exposure > 0.0 else 0.0


@final
class Thompson(MarketPolicy):
    def __init__(self, model: Any = None) -> None:
        self._model: Final = model
        self._frozen: Final[bool] = model is not None

    def prepare(self, setup: MarketSetup) -> None:
        self._setup = setup
        self._demand = Demand(setup)
        self._cells = [_Cell() for _ in range(setup.cells)]
        self._work_gi = 0.0  # the mean task's
        self._arrivals = 0.0
        self._hold_s = 0.0  # for each GI
        self._releases = 0.0
        self._lows, self._highs = _logs(setup.least), _logs(setup.most)
        self._limits = _logs(setup.most)
        self._best = [_logs(setup.between(0.5, 0.5, 0.5)) for _ in setup.apps]
        self._cell, self._view = self._cells[0], MarketView(0.0, 0.0, 0.0, 0.0, 0.0)
        self._log_complexity = 0.0
        if self._frozen:
            self._load(self._model)

    def offer(self, arrival: Arrival, view: MarketView) -> Offer | None:
        exploration = 0.0 if self._frozen else min(1.0, sqrt(self._work_gi / arrival.work_gi))
        self._demand.sample_weights(self._setup.draws, arrival.id, exploration)
        self._cell, self._view = self._cells[arrival.rsu], view
        self._log_complexity = log(arrival.profile.complexity)
        self._limits[0] = min(self._highs[0], log(view.free_gips))
        self._limits[1] = min(self._highs[1], log(view.free_mhz))
        point = self._best[arrival.profile.index]
        if self._climb(point) <= 0.0:
            return None
        return Offer(exp(point[0]), exp(point[1]), exp(point[2]))

    def learn(self, reply: Reply) -> None:
        if self._frozen:
            return
        arrival, offer, cell = reply.arrival, reply.offer, self._cells[reply.arrival.rsu]
        self._arrivals = min(self._arrivals + 1.0, _MEMORY)
        self._work_gi += (arrival.work_gi - self._work_gi) / self._arrivals
        cell.arrivals += 1.0
        cell.note(cell.arrivals, reply.revenue, max(0.0, reply.view.time_s - cell.last_s))
        cell.last_s = max(cell.last_s, reply.view.time_s)
        if reply.answered and offer is not None:
            self._demand.observe(arrival.profile, offer, reply.accepted)

    def release(self, reply: Reply, held_s: float) -> None:
        if not self._frozen:
            self._releases = min(self._releases + 1.0, _MEMORY / 4)
            self._hold_s += (held_s / reply.arrival.work_gi - self._hold_s) / self._releases

    def model(self) -> dict[str, Any]:
        demand = self._demand
        content = {
            "weights": [demand.mean[i] for i in range(WEIGHTS)],
            "scales": [demand.centre, demand.log_link, demand.least_gips, self._hold_s],
            "revenue_per_s": [cell.revenue_per_s() for cell in self._cells],
        }
        return saved_models.stamped("thompson", content)

    def _load(self, model: Any) -> None:
        demand = self._demand
        with saved_models.reading("thompson", model):
            demand.mean = vec[float](saved_models.numbers(model["weights"], WEIGHTS))
            scales = saved_models.numbers(model["scales"], 4)
            demand.centre, demand.log_link, demand.least_gips, self._hold_s = scales
            rates = saved_models.numbers(
                model["revenue_per_s"], max(1, len(model["revenue_per_s"]))
            )
        for number, cell in enumerate(self._cells):
            cell.note(0.0, rates[number % len(rates)], 1.0)

    def _climb(self, point: vec[float]) -> float:
        """Move `point`, the app's last offer, to the best one, and return what that is worth."""
        for i in range(3):
            point[i] = min(point[i], self._limits[i])
        best = self._worth(point)
        for step in _STEPS:
            for _ in range(_MOST_ROUNDS):
                before = best
                for i in range(3):
                    best = self._nudge(point, i, step, best)
                if best <= before:
                    break
        return best

    def _nudge(self, point: vec[float], axis: int, step: float, best: float) -> float:
        start = point[axis]
        for way in range(2):
            moved = start + step if way else start - step
            point[axis] = max(self._lows[axis], min(self._limits[axis], moved))
            worth = self._worth(point) if point[axis] != start else -inf
            if worth > best:
                return worth
        point[axis] = start
        return best

    def _worth(self, point: vec[float]) -> float:
        """Expected revenue less rent, for each GI. A loss is not weighted, so it can be climbed."""
        setup, view, cell = self._setup, self._view, self._cell
        gips = exp(point[0])
        compute, bandwidth = gips / setup.compute_gips, exp(point[1]) / setup.bandwidth_mhz
        shares = compute * cell.strain(view.compute_utilisation + compute / 2.0)
        shares += bandwidth * cell.strain(view.bandwidth_utilisation + bandwidth / 2.0)
        hold_s = self._hold_s * exp(_HOLD_ELASTICITY * (self._demand.centre - point[2]))
        margin = exp(point[2]) - cell.revenue_per_s() * shares * hold_s
        if margin <= 0.0:
            return margin
        return margin * self._demand.chance(point[2], point[1] + self._log_complexity, gips)


def _logs(offer: Offer) -> vec[float]:
    return vec[float]([log(offer.compute_gips), log(offer.bandwidth_mhz), log(offer.price)])


NAMES: Final = {
    "thompson": BuiltIn(Thompson, "Learns demand online, net of a rent on capacity.", ("model",))
}
