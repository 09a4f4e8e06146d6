"""What all the stream learners have in common.

To be pickled, a compiled class must be `serializable` and have no `Final` attribute.
"""

from importlib import import_module
from math import exp
from typing import Any, Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from vecbed_core.engine.draws import Draws

UNTRAINED: Final = -1.0  # in place of a chance


@final
@mypyc_attr(serializable=True)
class Sample:
    def __init__(self, values: vec[float]) -> None:
        self.values = values
        self._features: dict[int, float] | None = None

    def features(self) -> dict[int, float]:
        """As River takes them."""
        if self._features is None:
            self._features = {i: value for i, value in enumerate(self.values)}  # noqa: C416
        return self._features


@mypyc_attr(serializable=True)
class Model:
    def learn(self, x: Sample, y: i64) -> None:
        raise NotImplementedError

    def chance(self, x: Sample) -> float:
        """Of class 1."""
        raise NotImplementedError

    def numbers(self) -> int:
        """How many its state takes. Bytes would measure the implementation and not the model."""
        raise NotImplementedError

    @final
    def predict(self, x: Sample) -> i64:
        """-1 if it is untrained."""
        chance = self.chance(x)
        return -1 if chance < 0.0 else i64(chance > 0.5)


@final
@mypyc_attr(serializable=True)
class RandomStream:
    def __init__(self, seed: int) -> None:
        self._draws = Draws(seed, "streams")
        self._count: i64 = 0

    def uniform(self) -> float:
        self._count += 1
        return self._draws.uniform(0, self._count)

    def seed(self) -> int:
        return int(self.uniform() * 2.0**52)

    def poisson(self, mean: float) -> i64:
        rest, term = self.uniform(), exp(-mean)
        count: i64 = 0
        while rest >= term > 0.0:
            rest -= term
            count += 1
            term *= mean / float(count)
        return count


@final
@mypyc_attr(serializable=True)
class DriftDetector:
    """River's ADWIN, over a learner's errors."""

    def __init__(self) -> None:
        self._adwin: Any = import_module("river.drift").ADWIN(delta=0.002)
        self._update: Any = self._adwin.update

    def changed(self, wrong: bool) -> bool:
        self._update(1.0 if wrong else 0.0)
        return bool(self._adwin.drift_detected)

    def rose(self, wrong: bool) -> bool:
        before = self.error()
        return self.changed(wrong) and self.error() > before

    def error(self) -> float:
        return float(self._adwin.estimation)

    def width(self) -> int:
        return int(self._adwin.width)

    def numbers(self) -> int:
        return adwin_numbers(self._adwin)


def adwin_numbers(adwin: Any) -> int:
    """It keeps up to five buckets of two numbers for each power of two in its window."""
    return 3 + 10 * int(adwin.width).bit_length()
