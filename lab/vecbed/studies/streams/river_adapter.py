"""Our learners behind River's interface."""

from typing import Any

from librt.vecs import vec
from river import base

from vecbed_core.errors import InputError
from vecbed_orchestrator.learners import configurations
from vecbed_orchestrator.learners.model import Sample


class StreamClassifier(base.Classifier):
    """Labels are 0 and 1, or False and True. Every sample has the numeric features of the first."""

    def __init__(self, name: str = "LB+EFDT", seed: int = 1) -> None:
        self.name, self.seed = name, seed
        self._model = configurations.create(name, seed)
        self._features: list[Any] = []

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        if y not in (0, 1):
            raise InputError(f"a label is 0 or 1, or False or True; got {y!r:.40}.")
        self._features = self._features or list(x)
        self._model.learn(self._sample(x), int(y))

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        chance = self._model.chance(self._sample(x)) if self._features else -1
        return {False: 1 - chance, True: chance} if chance >= 0 else {}

    def _sample(self, x: dict[Any, Any]) -> Sample:
        try:
            return Sample(vec[float]([float(x[name]) for name in self._features]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"a sample needs a number for each of {self._features}: {error}"
            ) from None
