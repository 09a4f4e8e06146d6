"""VFDRC: Gama and Kosina, "Learning Decision Rules from Data Streams", with ordered rules.

The first rule that covers a sample learns from it, or else the default rule does. When a Hoeffding
bound picks a cut, a rule gains the purer side of it as a condition. The default rule spins it off.
"""

from math import inf
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from vecbed_orchestrator.learners.model import UNTRAINED, Model, Sample
from vecbed_orchestrator.learners.node_statistics import (
    GRACE,
    TIE,
    NodeStatistics,
    best_of,
    hoeffding_bound,
    numbers_for,
    weighted_entropy,
)

_MOST_RULES: Final = 1000


@final
@mypyc_attr(serializable=True)
class Rule:
    """It covers what is above `lows` and not above `highs`, in every feature."""

    def __init__(self, features: i64) -> None:
        self.lows = vec[float]([-inf] * int(features))
        self.highs = vec[float]([inf] * int(features))
        self.statistics = NodeStatistics(features, 0.0, 0.0)

    def covers(self, values: vec[float]) -> bool:
        for i in range(len(values)):  # noqa: SIM110 - a generator would be several times slower
            if not self.lows[i] < values[i] <= self.highs[i]:
                return False
        return True


@final
@mypyc_attr(serializable=True)
class Rules(Model):
    def __init__(self) -> None:
        self.rules: list[Rule] = []  # the default is the last

    def chance(self, x: Sample) -> float:
        if not self.rules:
            return UNTRAINED
        statistics = self._first_hit(x.values).statistics
        has_both = min(statistics.seen_no, statistics.seen_yes) > 1.0
        return statistics.bayes(x.values) if has_both else statistics.share()

    def learn(self, x: Sample, y: i64) -> None:
        if not self.rules:
            self.rules.append(Rule(len(x.values)))
        rule = self._first_hit(x.values)
        rule.statistics.add(x.values, y)
        if rule.statistics.is_due(GRACE):
            self._expand(rule)

    def numbers(self) -> int:
        return sum([2 * len(rule.lows) + numbers_for(len(rule.lows)) for rule in self.rules])

    def _first_hit(self, values: vec[float]) -> Rule:
        for rule in self.rules:
            if rule.covers(values):
                return rule
        return self.rules[-1]

    def _expand(self, rule: Rule) -> None:
        statistics, features = rule.statistics, len(rule.lows)
        cuts, bound = statistics.cuts(), hoeffding_bound(statistics.no + statistics.yes)
        best = best_of(cuts)
        second = max([0.0] + [cut.gain for cut in cuts if cut is not best])
        if best.gain <= 0.0 or (best.gain - second <= bound and bound >= TIE):
            return
        low = NodeStatistics(features, best.no, best.yes)
        high = NodeStatistics(
            features, statistics.seen_no - best.no, statistics.seen_yes - best.yes
        )
        takes_low = _entropy(low) <= _entropy(high)
        if rule is self.rules[-1]:
            if len(self.rules) > _MOST_RULES:
                return
            rule.statistics = high if takes_low else low
            rule = Rule(features)
            self.rules.insert(-1, rule)
        rule.statistics = low if takes_low else high
        (rule.highs if takes_low else rule.lows)[best.feature] = best.threshold


def _entropy(statistics: NodeStatistics) -> float:
    return weighted_entropy(statistics.no, statistics.yes) / (statistics.no + statistics.yes)
