"""The study of stream classifiers: record streams, evaluate learners on them, rank the results."""

from typing import Any

from vecbed.studies.streams.evaluation import evaluate
from vecbed.studies.streams.ranking import Ranking, rank
from vecbed.studies.streams.recording import record
from vecbed_orchestrator.learners import configurations

LEARNERS = tuple(configurations.NAMES)

__all__ = ["LEARNERS", "Ranking", "evaluate", "learner", "rank", "record"]


def learner(name: str = "LB+EFDT", seed: int = 1) -> Any:
    """One of `LEARNERS`, as a `river.base.Classifier` of two classes."""
    name = configurations.checked(name)
    from vecbed.studies.streams.river_adapter import StreamClassifier

    return StreamClassifier(name, seed)
