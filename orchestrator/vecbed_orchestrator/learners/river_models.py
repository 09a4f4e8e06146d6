"""River's own NB, HT, HAT and ARF, with the paper's defaults."""

from importlib import import_module
from typing import Any, Final, final

from mypy_extensions import i64, mypyc_attr

from vecbed_orchestrator.learners.model import UNTRAINED, Model, Sample, adwin_numbers
from vecbed_orchestrator.learners.node_statistics import numbers_for

_BRANCH: Final = 4  # numbers: a feature, a threshold and two counts


@final
@mypyc_attr(serializable=True)
class RiverModel(Model):
    def __init__(self, name: str, seed: int) -> None:
        self._name = name
        self._features = 0
        self._inner: Any = river_model(name, seed)

    def learn(self, x: Sample, y: i64) -> None:
        self._features = len(x.values)
        self._inner.learn_one(x.features(), y)

    def chance(self, x: Sample) -> float:
        if not self._features:
            return UNTRAINED
        chances = self._inner.predict_proba_one(x.features())
        no: float = chances.get(0, 0.0)
        yes: float = chances.get(1, 0.0)
        return yes / (no + yes) if no + yes > 0.0 else UNTRAINED

    def numbers(self) -> int:
        inner = self._inner
        if self._name == "NB":
            return 2 + 6 * self._features
        if not self._features:
            return 0
        if self._name != "ARF":
            detects_drift = (
                inner.n_nodes * adwin_numbers(inner._root.drift_detector)
                if self._name == "HAT"
                else 0
            )
            return _tree_numbers(inner, self._features) + int(detects_drift)
        trees = [*inner, *filter(None, inner._background)]
        detectors = [*inner._drift_detectors, *inner._warning_detectors]
        numbers = sum([_tree_numbers(tree, inner.max_features) for tree in trees])
        return numbers + sum([adwin_numbers(detector) for detector in detectors])


def river_model(name: str, seed: int) -> Any:
    if name == "NB":
        return import_module("river.naive_bayes").GaussianNB()
    # River alone would not split a leaf that is 99% of one class.
    if name == "HT":
        return import_module("river.tree").HoeffdingTreeClassifier(max_share_to_split=1.0)
    if name == "HAT":
        kind = import_module("river.tree").HoeffdingAdaptiveTreeClassifier
    else:
        kind = import_module("river.forest").ARFClassifier
    return kind(max_share_to_split=1.0, seed=seed)


def _tree_numbers(tree: Any, features: int) -> int:
    return int((tree.n_branches or 0) * _BRANCH + (tree.n_leaves or 0) * numbers_for(features))
