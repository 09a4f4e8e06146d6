"""The model of `mb-ppo`: one Bayesian network for the next state, and one for the reward.

It keeps no books, so it must guess from utilisation alone when capacity comes back. The next app
and size do not depend on any offer, and are drawn from those seen.

A reward is either nothing or the whole payment, so its likelihood is Bernoulli's. Under a normal
one, the network reads far too high at prices that nobody pays, and PPO settles there.
"""

from collections.abc import Generator

import numpy as np

from vecbed_core.arrays import Array
from vecbed_core.errors import RunError
from vecbed_orchestrator.market.policies.rl.training.agent import CELLS, LearnedMarket, staged
from vecbed_orchestrator.market.policies.rl.training.bnn import Classifier, Regression
from vecbed_orchestrator.market.policies.rl.training.experience import Experience


def fit(
    data: Experience, options: dict[str, float]
) -> Generator[tuple[str, float], None, LearnedMarket]:
    rows = np.flatnonzero(data.continues)
    if data.answered[rows].sum() < 2:
        raise RunError("hardly any offer was answered, so there is nothing to learn from")
    inputs = np.column_stack([data.seen, np.nan_to_num(data.offers)])[rows]
    change = Regression(inputs, data.seen[rows + 1, -2:] - data.seen[rows, -2:])
    answered = data.answered[rows]
    reward = Classifier(inputs[answered], data.revenue[rows][answered] > 0)
    epochs, draws = int(options["epochs"]), int(options["draws"])
    yield from staged("Fitting transitions", change.fit(epochs, draws))
    yield from staged("Fitting rewards", reward.fit(epochs, draws))
    return _Cells(data, change, reward)


class _Cells(LearnedMarket):
    def __init__(self, data: Experience, change: Regression, reward: Classifier) -> None:
        super().__init__(data)
        self._change, self._reward = change, reward
        self._arrive(np.zeros((CELLS, 2)))

    def play(self, actions: Array) -> Array:
        used = self.seen[:, -2:]
        offers, sent = self.data.offers_of(actions, used)
        inputs = np.column_stack([self.seen, offers * sent[:, None]])
        chance = sent * self._reward.chances(inputs, 1)[0]
        rewards: Array = chance * offers[:, 2] * self._work_gi
        self._arrive((used + self._change.sample(inputs)).clip(0, 1))
        return rewards

    def _arrive(self, used: Array) -> None:
        rows = self.rng.integers(len(self.data.seen), size=CELLS)
        self.seen, self._work_gi = self.data.seen[rows], self.data.work_gi[rows]
        self.seen[:, -2:] = used
