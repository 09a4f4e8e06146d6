"""DWMC: Kolter and Maloof, "Dynamic Weighted Majority".

Once a period, experts that are wrong lose half their weight, the lightest leave, and a new one
joins if the vote was wrong.
"""

from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from vecbed_orchestrator.learners.model import UNTRAINED, Model, RandomStream, Sample

_MOST_EXPERTS: Final = 5
_PERIOD: Final = 50
_BETA: Final = 0.5
_THETA: Final = 0.01


@final
@mypyc_attr(serializable=True)
class Majority(Model):
    def __init__(self, make: Callable[[int], Model], seed: int) -> None:
        self._make = make
        self._rng = RandomStream(seed)
        self._samples = 0
        self.experts = [make(self._rng.seed())]
        self.weights = [1.0]

    def chance(self, x: Sample) -> float:
        return self._vote([int(expert.predict(x)) for expert in self.experts])

    def learn(self, x: Sample, y: i64) -> None:
        self._samples += 1
        if self._samples % _PERIOD == 0:
            self._review([int(expert.predict(x)) for expert in self.experts], y)
        for expert in self.experts:
            expert.learn(x, y)

    def numbers(self) -> int:
        return sum([1 + expert.numbers() for expert in self.experts])

    def _vote(self, guesses: list[int]) -> float:
        totals = [0.0, 0.0, 0.0]  # the last is of those that cannot say
        for index, guess in enumerate(guesses):
            totals[guess] += self.weights[index]
        return totals[1] / (totals[0] + totals[1]) if totals[0] + totals[1] else UNTRAINED

    def _review(self, guesses: list[int], y: int) -> None:
        for index, guess in enumerate(guesses):
            self.weights[index] *= 1.0 if guess == y else _BETA
        wrong, heaviest = (self._vote(guesses) > 0.5) != (y == 1), max(self.weights)
        kept = [i for i, weight in enumerate(self.weights) if weight >= _THETA * heaviest]
        if wrong and len(kept) == _MOST_EXPERTS:
            kept.remove(self.weights.index(min(self.weights)))
        self.experts = [self.experts[i] for i in kept]
        self.weights = [self.weights[i] / heaviest for i in kept]
        if wrong:
            self.experts.append(self._make(self._rng.seed()))
            self.weights.append(1.0)
