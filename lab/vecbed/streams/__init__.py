"""The study of stream classifiers: record streams, evaluate learners on them, rank the results."""

from typing import Any

from vecbed.streams.evaluating import evaluate
from vecbed.streams.ranking import Ranking, rank
from vecbed.streams.recording import record
from vecbed_orchestrator.streams import learners

LEARNERS = tuple(learners.NAMES)

__all__ = ["LEARNERS", "Ranking", "evaluate", "learner", "rank", "record"]


def learner(name: str = "LB+EFDT", seed: int = 1) -> Any:
    """One of `LEARNERS`, as a `river.base.Classifier` of two classes."""
    name = learners.checked(name)
    from vecbed.streams.river_face import StreamClassifier

    return StreamClassifier(name, seed)
