"""ADRAP's model of a cell: the pricing paper's Algorithm 1.

Gaps and sizes are drawn from those seen. One Bayesian network says whether an offer is accepted,
another how long it is then held, and the cell's books are kept exactly.
"""

from collections.abc import Generator

import numpy as np

from vecbed_core.arrays import Array
from vecbed_core.errors import RunError
from vecbed_orchestrator.market.policies.rl.training.agent import CELLS, LearnedMarket, staged
from vecbed_orchestrator.market.policies.rl.training.bnn import Classifier, Regression
from vecbed_orchestrator.market.policies.rl.training.experience import Experience
from vecbed_orchestrator.market.policies.thompson.policy import RENT_STEEPNESS

_MOST_HOLDS = 256  # at once in a simulated cell


def features(data: Experience, seen: Array, offers: Array) -> Array:
    """The app, the size, and the offer with its price last.

    Bandwidth is multiplied by complexity, as Lemma 1 has it, so that common apps teach rare ones.
    The product enters by its inverse, as it does there, so that all ample links look alike.
    """
    complexity = seen[:, :-3] @ [app.complexity for app in data.setup.apps]
    link = 1 / (1 + offers[:, 1] * complexity / data.usual_link)
    return np.column_stack([seen[:, :-2], np.log(offers[:, 0]), link, offers[:, 2]])


def networks(data: Experience) -> tuple[Classifier, Regression]:
    """Of acceptance, and of the logarithm of the hold for each GI. Neither is fitted yet."""
    inputs, sold = features(data, data.seen, data.offers), data.revenue > 0
    if sold.sum() < 2:
        raise RunError("hardly any random offer was accepted, so there is nothing to learn from")
    # A sale that has not ended still says that its hold is at least so long.
    running = np.isnan(data.held_s)
    held_s = np.where(running, data.time_s.max() - data.time_s, data.held_s)
    holds = np.log(np.maximum(held_s, 1e-6) / data.work_gi)[sold, None]
    return (
        Classifier(inputs[data.answered], sold[data.answered]),
        Regression(inputs[sold], holds, running[sold]),
    )


def fit(
    data: Experience, options: dict[str, float]
) -> Generator[tuple[str, float], None, LearnedMarket]:
    acceptance, hold = networks(data)
    epochs, draws = int(options["epochs"]), int(options["draws"])
    yield from staged("Fitting acceptance", acceptance.fit(epochs, draws))
    yield from staged("Fitting hold times", hold.fit(epochs, draws))
    return _Cells(data, acceptance, hold, options)


class _Cells(LearnedMarket):
    def __init__(
        self, data: Experience, acceptance: Classifier, hold: Regression, options: dict[str, float]
    ) -> None:
        super().__init__(data)
        self._acceptance, self._hold, self._draws = acceptance, hold, int(options["draws"])
        self._rent, self._caution = options["rent"], options["caution"]
        self._rows = [np.flatnonzero(data.app == app) for app in np.unique(data.app)]
        span_s = data.time_s.max() - data.time_s.min()
        self._gaps_s = []
        for rows in self._rows:
            gaps_s = np.diff(data.time_s[rows])[np.diff(data.rsu[rows]) == 0]
            # Gaps near the length of the batch are seen too seldom; the count has no such bias.
            mean_s = span_s * len(np.unique(data.rsu)) / len(rows)
            self._gaps_s.append(gaps_s * mean_s / gaps_s.mean() if gaps_s.any() else [mean_s])
        first_s = [self.rng.choice(gaps_s, CELLS) for gaps_s in self._gaps_s]
        self._next_s = np.column_stack(first_s) * self.rng.random((CELLS, len(first_s)))
        slots = int(min(_MOST_HOLDS, *(data.capacity / data.least[:2] + 1)))
        self._ends_s, self._shares = np.zeros((CELLS, slots)), np.zeros((CELLS, slots, 2))
        self._now_s = np.zeros(CELLS)
        self._earned, self._elapsed_s = 0.0, 1e-9
        self._arrive()

    def play(self, actions: Array) -> Array:
        """The reward is the expected revenue, less rent on the capacity for as long as it is held.

        A hold can outlast thousands of arrivals, far beyond what PPO's discounting can see. The
        rent is `thompson`'s, at the revenue a second that a cell earns while it has room. The
        chance is marked down by its spread, or PPO would seek out what the model knows least.
        """
        used, work_gi = self.seen[:, -2:], self._work_gi
        offers, sent = self.data.offers_of(actions, used)
        inputs, shares = features(self.data, self.seen, offers), offers[:, :2] / self.data.capacity
        slot = self._ends_s.argmin(axis=1)
        sent &= self._ends_s[np.arange(CELLS), slot] <= self._now_s
        chances = sent * self._acceptance.chances(inputs, self._draws)
        chance = chances.mean(axis=0)
        held_s = work_gi * np.exp(self._hold.sample(inputs)[:, 0])
        sold = np.flatnonzero(self.rng.random(CELLS) < chance)
        self._ends_s[sold, slot[sold]] = (self._now_s + held_s)[sold]
        self._shares[sold, slot[sold]] = shares[sold]
        strains = (shares * (used + shares / 2) ** RENT_STEEPNESS).sum(axis=1)
        rent = self._rent * self._earned / self._elapsed_s * strains * held_s
        payment, before_s = offers[:, 2] * work_gi, self._now_s
        self._arrive()
        self._earned = 0.998 * self._earned + (chance * payment).sum()
        self._elapsed_s = 0.998 * self._elapsed_s + float((self._now_s - before_s) @ sent)
        doubt = self._caution * chances.std(axis=0)
        rewards: Array = (chance - doubt).clip(min=0) * (payment - rent)
        return rewards

    def _arrive(self) -> None:
        apps, self._now_s = self._next_s.argmin(axis=1), self._next_s.min(axis=1)
        rows = np.zeros(CELLS, int)
        for app in np.unique(apps):
            cells = np.flatnonzero(apps == app)
            rows[cells] = self.rng.choice(self._rows[app], len(cells))
            self._next_s[cells, app] += self.rng.choice(self._gaps_s[app], len(cells))
        self.seen, self._work_gi = self.data.seen[rows], self.data.work_gi[rows]
        holding = self._ends_s > self._now_s[:, None]
        self.seen[:, -2:] = np.einsum("cs,csr->cr", holding, self._shares)
