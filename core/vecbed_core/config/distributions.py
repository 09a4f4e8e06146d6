"""Quantities that vary at random, as they are written in a scenario."""

import re
from collections.abc import Sequence
from math import exp, fsum
from typing import Any, NamedTuple, Self

from pydantic import PlainSerializer, PlainValidator

from vecbed_core.config import units

# Each kind that has a second number: its name, and its range. A pareto's mean needs a shape over 1.
_SHAPES = {
    "lognormal": ("sigma", 0.0, 3.0),
    "normal": ("sd", 0.0, 1 / 3),  # here as a share of the mean, so that it is hardly ever cut at 0
    "gamma": ("shape", 0.1, 1e6),
    "weibull": ("shape", 0.2, 1e3),
    "pareto": ("shape", 1.1, 1e3),
}
_NAMED = re.compile(r"(?i)\s*([a-z-]+)\s+(.+?)(?:\s+(sigma|sd|shape)\s+(.+?))?\s*")
_FORMS = (
    "Write one value, 'LOW to HIGH', 'constant X', 'exponential MEAN', 'normal MEAN sd X', "
    "'lognormal MEDIAN sigma S', gamma, weibull or pareto 'MEAN shape K', or a list of values."
)


class Distribution(NamedTuple):
    """Uniform from `low` to `high`. Otherwise both are the mean, or a lognormal's median."""

    low: float
    high: float
    shape: float = 0.0
    kind: str = "uniform"
    samples: tuple[float, ...] = ()  # for the kind "samples", of which a task takes one

    @property
    def mean(self) -> float:
        return (self.low + self.high) / 2 * exp(self.shape**2 / 2 * (self.kind == "lognormal"))


def of_samples(samples: Sequence[float]) -> Distribution:
    middle = fsum(samples) / len(samples)
    return Distribution(middle, middle, 0.0, "samples", tuple(samples))


class Mean(float):
    """The mean of a quantity whose `distribution` is None if only that mean was given."""

    distribution: Distribution | None = None

    @classmethod
    def of(cls, distribution: Distribution, plain: bool) -> Self:
        mean = cls(distribution.mean)
        mean.distribution = None if plain else distribution
        return mean


def samples_of(value: Mean | None) -> tuple[float, ...]:
    """Empty unless it was given as a list."""
    return () if value is None or value.distribution is None else value.distribution.samples


def distribution(dimension: units.Dimension, low: float, high: float, named: bool = True) -> Any:
    """Unless `named`, only one value or a range."""
    reader = PlainValidator(lambda value: _read(str(value)[:200], dimension, low, high, named))
    return reader, PlainSerializer(lambda value: _write(value, dimension))


def mean(dimension: units.Dimension, low: float, high: float) -> Any:
    def read(value: object) -> Mean:
        if isinstance(value, list) and value:
            samples = [dimension.read_between(each, 0, high) for each in value]
            return Mean.of(of_samples(samples), False)
        text = str(value)[:200]
        plain = not (_NAMED.fullmatch(text) or " to " in text.lower())
        return Mean.of(_read(text, dimension, 0 if " to " in text else low, high, True), plain)

    def write(value: Mean) -> str | list[str]:
        if value.distribution is None:
            return dimension.write(float(value))
        if value.distribution.samples:
            return [*map(dimension.write, value.distribution.samples)]
        same = (
            value.distribution.kind == "uniform"
            and value.distribution.low == value.distribution.high
        )
        return "constant " * same + _write(value.distribution, dimension)

    def checked(value: object) -> Mean:
        if (found := read(value)) < low:
            raise ValueError(f"its mean must be at least {dimension.write(low)}.")
        return found

    return PlainValidator(checked), PlainSerializer(write)


def _read(
    text: str, dimension: units.Dimension, low: float, high: float, named: bool
) -> Distribution:
    if not (named and (match := _NAMED.fullmatch(text))):
        parts = re.split(r"(?i) to ", text, maxsplit=1)
        ends = [dimension.read_between(part, low, high) for part in parts]
        if ends[0] > ends[-1]:
            raise ValueError(f"the lower end comes first, got {text}.")
        return Distribution(ends[0], ends[-1])
    kind = match[1].lower().replace("-", "")
    name, least, most = _SHAPES.get(kind, ("", 0, 0))
    if kind not in (*_SHAPES, "constant", "exponential") or (match[3] or "").lower() != name:
        raise ValueError(f"cannot read '{text}'. {_FORMS}")
    middle = dimension.read_between(match[2], low, high)
    if not name:
        return Distribution(middle, middle, 0.0, "uniform" if kind == "constant" else kind)
    unit, scale = (dimension, middle) if kind == "normal" else (units.NUMBER, 1)
    try:
        return Distribution(middle, middle, unit.read_between(match[4], least, most * scale), kind)
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None


def _write(value: Distribution, dimension: units.Dimension) -> str:
    if value.kind == "uniform":
        return " to ".join(map(dimension.write, dict.fromkeys(value[:2])))
    text = f"{value.kind} {dimension.write(value.low)}"
    if value.kind not in _SHAPES:
        return text
    unit = dimension if value.kind == "normal" else units.NUMBER
    return f"{text} {_SHAPES[value.kind][0]} {unit.write(value.shape)}"
