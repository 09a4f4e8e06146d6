"""The online bagging ensembles. Each member learns a sample some random number of times over.

- OB: Oza and Russell, "Online Bagging and Boosting"; OB-ADWIN: Bifet and others, "New Ensemble
  Methods for Evolving Data Streams".
- LB: Bifet, Holmes and Pfahringer, "Leveraging Bagging for Evolving Data Streams".
- UO-B and SMOTE-B: Wang and Pineau, "Online Bagging and Boosting for Imbalanced Data Streams".
"""

from collections.abc import Callable
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from vecbed_orchestrator.streams.model import UNTRAINED, Dice, Model, Sample, Watch
from vecbed_orchestrator.streams.neighbours import WINDOW, Memory, Nearest

MEMBERS: Final = 10


@mypyc_attr(serializable=True)
class Bagging(Model):
    """If `watched`, a rise in any member's error replaces the member whose error is highest."""

    def __init__(self, make: Callable[[int], Model], seed: int, mean: float, watched: bool) -> None:
        self.dice = Dice(seed)
        self.members = [make(self.dice.seed()) for _ in range(MEMBERS)]
        self._make = make
        self._mean = mean
        self._watches = [Watch() for _ in range(MEMBERS if watched else 0)]

    def chance(self, x: Sample) -> float:
        total = voters = 0.0
        for member in self.members:
            if (chance := member.chance(x)) >= 0.0:
                total, voters = total + chance, voters + 1.0
        return total / voters if voters else UNTRAINED

    def learn(self, x: Sample, y: i64) -> None:
        rose = False
        for index, member in enumerate(self.members):
            self.teach(member, float(index + 1) / MEMBERS, x, y)
            if self._watches and (guess := member.predict(x)) >= 0:
                rose = self._watches[index].rose(guess != y) or rose
        if rose:
            errors = [watch.error() for watch in self._watches]
            worst = errors.index(max(errors))
            self.members[worst], self._watches[worst] = self._make(self.dice.seed()), Watch()

    def teach(self, member: Model, rank: float, x: Sample, y: i64) -> None:
        """`rank` runs from 0.1 for the first member to 1 for the last."""
        self.repeat(member, x, y, self._mean)

    @final
    def repeat(self, member: Model, x: Sample, y: i64, mean: float) -> None:
        for _ in range(self.dice.poisson(mean)):
            member.learn(x, y)

    def numbers(self) -> int:
        watches = sum([watch.numbers() for watch in self._watches])
        return watches + sum([member.numbers() for member in self.members])


@final
@mypyc_attr(serializable=True)
class UnderOver(Bagging):
    def __init__(self, make: Callable[[int], Model], seed: int) -> None:
        super().__init__(make, seed, 1.0, True)

    def teach(self, member: Model, rank: float, x: Sample, y: i64) -> None:
        self.repeat(member, x, y, 2.0 * rank if y else rank)


@final
@mypyc_attr(serializable=True)
class Smote(Bagging):
    """A synthetic sample lies between a real one of class 1 and one of its recent neighbours."""

    def __init__(self, make: Callable[[int], Model], seed: int) -> None:
        super().__init__(make, seed, 1.0, True)
        self._positives = Memory(WINDOW)
        self._near = Nearest()

    def learn(self, x: Sample, y: i64) -> None:
        if y:
            self._near = self._positives.nearest(x.values)
        super().learn(x, y)
        if y:
            self._positives.add(x.values, y)

    def teach(self, member: Model, rank: float, x: Sample, y: i64) -> None:
        self.repeat(member, x, y, rank if y else 1.0)
        if not (y and self._near.count):
            return
        for _ in range(self.dice.poisson(1.0 - rank)):
            place = self._near.places[i64(self.dice.uniform() * float(self._near.count))]
            other, part = self._positives.values(place), self.dice.uniform()
            between = [value + part * (other[i] - value) for i, value in enumerate(x.values)]
            member.learn(Sample(vec[float](between)), y)

    def numbers(self) -> int:
        return super().numbers() + self._positives.numbers()
