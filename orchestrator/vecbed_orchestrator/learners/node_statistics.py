"""What a tree's node or a rule knows: a Gaussian for each class and feature.

From those come a naive Bayes prediction, and the information gain of ten even cuts of each feature.
"""

from math import exp, inf, log, sqrt, tau
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from vecbed_orchestrator.learners.model import UNTRAINED

GRACE: Final = 200.0  # samples between tries at a split
TIE: Final = 0.05
_LOG_1_OVER_DELTA: Final = log(1e7)
_CUTS: Final = 10
_LEAST_SIDE: Final = 0.01  # of the samples, on each side of a cut
_PER_BIT: Final = 1.0 / log(2.0)
_STRIDE: Final = 8  # for each feature and class: mean, sum of squares, least, greatest


def numbers_for(features: int) -> int:
    return 6 + _STRIDE * features


def hoeffding_bound(samples: float) -> float:
    return sqrt(_LOG_1_OVER_DELTA / (2.0 * samples))


def weighted_entropy(no: float, yes: float) -> float:
    """The entropy of these counts, in bits, times their sum."""
    if no <= 0.0 or yes <= 0.0:
        return 0.0
    per_sample = 1.0 / (no + yes)
    return -_PER_BIT * (no * log(no * per_sample) + yes * log(yes * per_sample))


def _below(z: float) -> float:
    """The normal distribution function, by Abramowitz and Stegun's 26.2.17, to 1e-7."""
    t = 1.0 / (1.0 + 0.2316419 * abs(z))
    series = 0.31938153 + t * (
        -0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))
    )
    tail = 0.3989422804014327 * exp(-0.5 * z * z) * t * series
    return 1.0 - tail if z > 0.0 else tail


@final
@mypyc_attr(acyclic=True)
@mypyc_attr(serializable=True)
class Cut:
    """`no` and `yes` are each class's samples at or below the threshold."""

    def __init__(self, feature: i64) -> None:
        self.feature = feature
        self.gain = -inf
        self.threshold = 0.0
        self.no = 0.0
        self.yes = 0.0


@final
@mypyc_attr(acyclic=True)
@mypyc_attr(serializable=True)
class NodeStatistics:
    """`no` and `yes` also count what was inherited from a split; `seen_*` do not."""

    def __init__(self, features: i64, no: float, yes: float) -> None:
        self.no = no
        self.yes = yes
        self.seen_no = 0.0
        self.seen_yes = 0.0
        self.tried_at = no + yes
        self._features = features
        blank: list[float] = [0.0, 0.0, inf, -inf] * int(2 * features)
        self._moments = vec[float](blank)

    def add(self, values: vec[float], y: i64) -> None:
        if y:
            self.yes += 1.0
            self.seen_yes += 1.0
        else:
            self.no += 1.0
            self.seen_no += 1.0
        moments: Final = self._moments
        step = 1.0 / (self.seen_yes if y else self.seen_no)
        at = 4 * y
        for value in values:
            gap = value - moments[at]
            mean = moments[at] + gap * step
            moments[at] = mean
            moments[at + 1] += gap * (value - mean)
            if value < moments[at + 2]:
                moments[at + 2] = value
            if value > moments[at + 3]:
                moments[at + 3] = value
            at += _STRIDE

    def is_due(self, period: float) -> bool:
        """True once in each period, if there are two classes to tell apart."""
        if self.no + self.yes - self.tried_at < period:
            return False
        self.tried_at = self.no + self.yes
        return self.no > 0.0 and self.yes > 0.0

    def share(self) -> float:
        return self.yes / (self.no + self.yes) if self.no + self.yes > 0.0 else UNTRAINED

    def bayes(self, values: vec[float]) -> float:
        """A feature that has not yet varied in a class says nothing of that class.

        That is River's rule, so that EFDT's leaves are no better than HT's in a comparison.
        """
        if self.no <= 0.0 or self.yes <= 0.0:
            return self.share()
        against = self._surprise(values, 4, self.seen_yes) - self._surprise(values, 0, self.seen_no)
        return 1.0 / (1.0 + self.no / self.yes * exp(min(against, 300.0)))

    def _surprise(self, values: vec[float], at: i64, seen: float) -> float:
        """Minus the logarithm of one class's density."""
        moments: Final = self._moments
        squares, spreads = 0.0, 1.0
        for value in values:
            if moments[at + 1] > 0.0:
                variance, off = moments[at + 1] / (seen - 1.0), value - moments[at]
                variance = min(1e200, max(1e-100, variance))
                squares += off * off / variance
                spreads *= tau * variance
                if not 1e-100 < spreads < 1e100:
                    squares, spreads = squares + log(spreads), 1.0
            at += _STRIDE
        return 0.5 * (squares + log(spreads))

    def cuts(self) -> list[Cut]:
        """Each feature's best."""
        return [self._best_cut(feature) for feature in range(self._features)]

    def _best_cut(self, feature: i64) -> Cut:
        moments, at, best = self._moments, _STRIDE * feature, Cut(feature)
        low, high = min(moments[at + 2], moments[at + 6]), max(moments[at + 3], moments[at + 7])
        if not low < high:
            return best
        seen_no, seen_yes = self.seen_no, self.seen_yes
        seen, least = seen_no + seen_yes, inf
        scale_no = sqrt((seen_no - 1.0) / moments[at + 1]) if moments[at + 1] > 0.0 else 0.0
        scale_yes = sqrt((seen_yes - 1.0) / moments[at + 5]) if moments[at + 5] > 0.0 else 0.0
        for step in range(1, _CUTS + 1):
            threshold = low + (high - low) * float(step) / (_CUTS + 1)
            no = seen_no * self._part_below(at, threshold, scale_no)
            yes = seen_yes * self._part_below(at + 4, threshold, scale_yes)
            if _LEAST_SIDE * seen < no + yes < (1.0 - _LEAST_SIDE) * seen:
                left = weighted_entropy(no, yes) + weighted_entropy(seen_no - no, seen_yes - yes)
                if left < least:
                    least, best.threshold, best.no, best.yes = left, threshold, no, yes
        best.gain = weighted_entropy(self.no, self.yes) / (self.no + self.yes) - least / seen
        return best

    def _part_below(self, at: i64, threshold: float, scale: float) -> float:
        moments: Final = self._moments
        if threshold < moments[at + 2]:
            return 0.0
        return 1.0 if threshold >= moments[at + 3] else _below((threshold - moments[at]) * scale)


def best_of(cuts: list[Cut]) -> Cut:
    best = cuts[0]
    for cut in cuts:
        if cut.gain > best.gain:
            best = cut
    return best
