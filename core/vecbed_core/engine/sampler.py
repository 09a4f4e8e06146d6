"""Draws from a scenario's distributions. Each depends only on the seed, purpose and task."""

from math import exp, gamma, log, pow, sqrt
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from vecbed_core.config.distributions import Distribution
from vecbed_core.engine.draws import Draws, SampleDraws

_KINDS: Final = [
    "uniform",
    "exponential",
    "lognormal",
    "normal",
    "gamma",
    "weibull",
    "pareto",
    "samples",
]
_LEAST: Final = 1e-9  # of the mean, so that nothing drawn from a named distribution is 0


@final
class Sampler:
    def __init__(self, distribution: Distribution, seed: i64, purpose: str) -> None:
        kind: str = (
            "exponential"
            if distribution.kind == "gamma" and distribution.shape == 1
            else distribution.kind
        )
        self._kind: Final = _KINDS.index(kind)
        self._width: Final[float] = distribution.high - distribution.low
        self._shape: Final[float] = distribution.shape
        self._scale: Final[float] = distribution.low / (
            gamma(1 + 1 / distribution.shape) if kind == "weibull" else 1
        )
        self._draws: Final = Draws(seed, purpose)
        self._samples: Final = vec[float](list(distribution.samples))
        self._places: Final = SampleDraws(seed, purpose if purpose == "gaps" else "samples")

    def value(self, task_id: i64) -> float:
        if self._kind == 7:
            return self._samples[self._places.place(task_id, len(self._samples))]
        if self._kind:
            return self._scale * max(_LEAST, self._multiple(task_id))
        if self._width > 0.0:
            return self._scale + self._width * self._draws.uniform(task_id, 0)
        return self._scale

    def _multiple(self, task_id: i64) -> float:
        kind, shape = self._kind, self._shape
        if kind == 2:
            return exp(shape * self._draws.normal(task_id, 0))
        if kind == 3:
            return 1.0 + shape / max(self._scale, 1e-300) * self._draws.normal(task_id, 0)
        if kind == 4:
            return self._gamma(task_id) / shape
        exponential = -log(1.0 - self._draws.uniform(task_id, 0))
        if kind == 5:
            return pow(exponential, 1.0 / shape)
        return exponential if kind == 1 else (shape - 1.0) / shape * exp(exponential / shape)

    def _gamma(self, task_id: i64) -> float:
        """By Marsaglia and Tsang, "A Simple Method for Generating Gamma Variables"."""
        small = self._shape < 1.0
        boost = pow(self._draws.uniform(task_id, 1 << 40), 1.0 / self._shape) if small else 1.0
        d, attempt = self._shape + float(small) - 1.0 / 3.0, 0
        while True:
            x = self._draws.normal(task_id, attempt)
            root = 1.0 + x / sqrt(9.0 * d)
            v = root * root * root
            chance = log(1.0 - self._draws.uniform(task_id, attempt + 1))
            if v > 0.0 and chance < 0.5 * x * x + d - d * v + d * log(v):
                return boost * d * v
            attempt += 2
