"""The stream paper's 45 configurations, by name."""

import copyreg
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from librt.vecs import vec
from mypy_extensions import i64

from vecbed_core.errors import InputError, choices
from vecbed_orchestrator.learners.bagging import Bagging, Smote, UnderOver
from vecbed_orchestrator.learners.efdt import Efdt
from vecbed_orchestrator.learners.majority import Majority
from vecbed_orchestrator.learners.model import Model
from vecbed_orchestrator.learners.neighbours import Knn
from vecbed_orchestrator.learners.river_models import RiverModel
from vecbed_orchestrator.learners.rules import Rules
from vecbed_orchestrator.learners.sam import SamKnn

type Maker = Callable[[int], Model]  # from a seed

_SINGLE: dict[str, Maker] = {
    "NB": partial(RiverModel, "NB"),
    "kNN": lambda seed: Knn(adaptive=False),
    "kNN-ADWIN": lambda seed: Knn(adaptive=True),
    "SAM-kNN": SamKnn,
    "VFDRC": lambda seed: Rules(),
    "HT": partial(RiverModel, "HT"),
    "HAT": partial(RiverModel, "HAT"),
    "EFDT": lambda seed: Efdt(),
    "ARF": partial(RiverModel, "ARF"),
}
# Each ensemble, and its members unless others are named.
_ENSEMBLES: dict[str, tuple[Callable[[Maker, int], Model], str]] = {
    "DWMC": (Majority, "NB"),
    "LB": (lambda make, seed: Bagging(make, seed, 6.0, detects_drift=True), "kNN"),
    "SMOTE-B": (Smote, "kNN-ADWIN"),
    "UO-B": (UnderOver, "kNN-ADWIN"),
    "OB": (lambda make, seed: Bagging(make, seed, 1.0, detects_drift=False), "kNN-ADWIN"),
    "OB-ADWIN": (lambda make, seed: Bagging(make, seed, 1.0, detects_drift=True), "kNN-ADWIN"),
}
_WRAPPERS = "LB", "DWMC", "SMOTE-B", "UO-B", "OB", "OB-ADWIN"
_MEMBERS = "HT", "HAT", "ARF", "EFDT", "VFDRC"
NAMES = [*_SINGLE, *_ENSEMBLES, *(f"{outer}+{inner}" for outer in _WRAPPERS for inner in _MEMBERS)]


def checked(name: object) -> str:
    """The name as the paper spells it."""
    found = {each.lower(): each for each in NAMES}.get(str(name).replace(" ", "").lower())
    if found is None:
        raise InputError(
            f"learner: there is none called '{name!s:.40}'. {choices(str(name), NAMES)}"
        )
    if find_spec("river") is None:
        raise InputError(
            "learner: the stream learners need River. In vecbed's folder, run `make streams`, or "
            "`pip install '.[streams]'` in your own environment."
        )
    return found


def create(name: object, seed: int) -> Model:
    outer, _, inner = checked(name).partition("+")
    if outer in _SINGLE:
        return _SINGLE[outer](seed)
    ensemble, usual = _ENSEMBLES[outer]
    return ensemble(partial(_member, inner or usual), seed)


def _member(name: str, seed: int) -> Model:
    """An ensemble keeps what makes its members, and a lambda cannot be pickled."""
    return _SINGLE[name](seed)


def _floats(values: list[float]) -> Any:
    return vec[float](values)


def _integers(values: list[int]) -> Any:
    return vec[i64](values)


copyreg.pickle(vec[float], lambda values: (_floats, (list(values),)))
copyreg.pickle(vec[i64], lambda values: (_integers, (list(values),)))
