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

from vecbed_orchestrator.learners.model import UNTRAINED, DriftDetector, Model, RandomStream, Sample
from vecbed_orchestrator.learners.neighbours import WINDOW, Memory, Nearest

MEMBERS: Final = 10


@mypyc_attr(serializable=True)
class Bagging(Model):
    """If it `detects_drift`, a rise in any member's error replaces the worst member."""

    def __init__(
        self, make: Callable[[int], Model], seed: int, mean: float, detects_drift: bool
    ) -> None:
        self.rng = RandomStream(seed)
        self.members = [make(self.rng.seed()) for _ in range(MEMBERS)]
        self._make = make
        self._mean = mean
        self._detectors = [DriftDetector() for _ in range(MEMBERS if detects_drift else 0)]

    def chance(self, x: Sample) -> float:
        total = voters = 0.0
        for member in self.members:
            if (chance := member.chance(x)) >= 0.0:
                total, voters = total + chance, voters + 1.0
        return total / voters if voters else UNTRAINED

    def learn(self, x: Sample, y: i64) -> None:
        rose = False
        for index, member in enumerate(self.members):
            self.train_member(member, float(index + 1) / MEMBERS, x, y)
            if self._detectors and (guess := member.predict(x)) >= 0:
                rose = self._detectors[index].rose(guess != y) or rose
        if rose:
            errors = [detector.error() for detector in self._detectors]
            worst = errors.index(max(errors))
            self.members[worst], self._detectors[worst] = (
                self._make(self.rng.seed()),
                DriftDetector(),
            )

    def train_member(self, member: Model, rank: float, x: Sample, y: i64) -> None:
        """`rank` runs from 0.1 for the first member to 1 for the last."""
        self.repeat(member, x, y, self._mean)

    @final
    def repeat(self, member: Model, x: Sample, y: i64, mean: float) -> None:
        for _ in range(self.rng.poisson(mean)):
            member.learn(x, y)

    def numbers(self) -> int:
        detectors = sum([detector.numbers() for detector in self._detectors])
        return detectors + sum([member.numbers() for member in self.members])


@final
@mypyc_attr(serializable=True)
class UnderOver(Bagging):
    def __init__(self, make: Callable[[int], Model], seed: int) -> None:
        super().__init__(make, seed, 1.0, True)

    def train_member(self, member: Model, rank: float, x: Sample, y: i64) -> None:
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

    def train_member(self, member: Model, rank: float, x: Sample, y: i64) -> None:
        self.repeat(member, x, y, rank if y else 1.0)
        if not (y and self._near.count):
            return
        for _ in range(self.rng.poisson(1.0 - rank)):
            place = self._near.places[i64(self.rng.uniform() * float(self._near.count))]
            other, part = self._positives.values(place), self.rng.uniform()
            between = [value + part * (other[i] - value) for i, value in enumerate(x.values)]
            member.learn(Sample(vec[float](between)), y)

    def numbers(self) -> int:
        return super().numbers() + self._positives.numbers()
