"""EFDT: Manapragada, Webb and Salehi, "Extremely Fast Decision Tree".

A leaf splits as soon as its best cut is surely better than none. Every node goes on gathering
statistics, and is cut afresh when another feature has become better, or ties with its own.
"""

from math import inf
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from vecbed_orchestrator.learners.model import UNTRAINED, Model, Sample
from vecbed_orchestrator.learners.node_statistics import (
    GRACE,
    TIE,
    Cut,
    NodeStatistics,
    best_of,
    hoeffding_bound,
    numbers_for,
)

_REVISIT: Final = 20.0  # samples between looks at a split
_MOST_NUMBERS: Final = 4 * 2**20  # 32 MiB


@final
@mypyc_attr(acyclic=True)
@mypyc_attr(serializable=True)
class TreeNode:
    def __init__(self, statistics: NodeStatistics) -> None:
        self.statistics = statistics
        self.feature: i64 = -1  # a leaf
        self.threshold = 0.0
        self.low: TreeNode | None = None
        self.high: TreeNode | None = None
        self.bayes_lead = 0.0  # how many more it has had right than the majority has

    def child(self, values: vec[float]) -> TreeNode | None:
        if self.feature < 0:
            return None
        return self.low if values[self.feature] <= self.threshold else self.high

    def nodes(self) -> int:
        count, waiting = 0, [self]
        while waiting:
            node, count = waiting.pop(), count + 1
            if node.low is not None and node.high is not None:
                waiting += [node.low, node.high]
        return count


@final
@mypyc_attr(serializable=True)
class Efdt(Model):
    def __init__(self) -> None:
        self.root: TreeNode | None = None
        self._features: i64 = 0
        self._nodes = 0

    def chance(self, x: Sample) -> float:
        node = self.root
        if node is None:
            return UNTRAINED
        while (child := node.child(x.values)) is not None:
            node = child
        return (
            node.statistics.bayes(x.values) if node.bayes_lead >= 0.0 else node.statistics.share()
        )

    def learn(self, x: Sample, y: i64) -> None:
        values: Final = x.values
        if self.root is None:
            self._features, self._nodes = len(values), 1
            self.root = TreeNode(NodeStatistics(self._features, 0.0, 0.0))
        node = self.root
        while (child := node.child(values)) is not None:
            node.statistics.add(values, y)
            if node.statistics.is_due(_REVISIT) and self._revisit(node):
                return
            node = child
        statistics: Final = node.statistics
        bayes, majority = statistics.bayes(values) > 0.5, statistics.share() > 0.5
        if bayes != majority:
            node.bayes_lead += 1.0 if bayes == (y == 1) else -1.0
        statistics.add(values, y)
        if statistics.is_due(GRACE) and self.numbers() < _MOST_NUMBERS:
            best, bound = (
                best_of(statistics.cuts()),
                hoeffding_bound(statistics.no + statistics.yes),
            )
            if best.gain > bound or (bound < TIE and best.gain > -inf):
                self._split(node, best)

    def numbers(self) -> int:
        return self._nodes * (2 + numbers_for(self._features))

    def _revisit(self, node: TreeNode) -> bool:
        """True if the node has lost its children."""
        statistics: Final = node.statistics
        cuts, bound = statistics.cuts(), hoeffding_bound(statistics.no + statistics.yes)
        best = best_of(cuts)
        if best.gain == -inf:
            return False
        if -best.gain > bound:
            self._prune(node)
        elif best.gain - cuts[node.feature].gain <= bound and bound >= TIE:
            return False
        elif best.feature == node.feature:
            node.threshold = best.threshold
            return False
        else:
            self._split(node, best)
        return True

    def _prune(self, node: TreeNode) -> None:
        self._nodes -= node.nodes() - 1
        node.feature, node.low, node.high = -1, None, None

    def _split(self, node: TreeNode, cut: Cut) -> None:
        self._prune(node)
        self._nodes += 2
        statistics, features = node.statistics, self._features
        node.feature, node.threshold = cut.feature, cut.threshold
        node.low = TreeNode(NodeStatistics(features, cut.no, cut.yes))
        node.high = TreeNode(
            NodeStatistics(features, statistics.seen_no - cut.no, statistics.seen_yes - cut.yes)
        )
