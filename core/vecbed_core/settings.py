"""The kinds of value that a scenario's settings can have.

A field's name carries its unit (`duration_s`); its key in a file does not (`duration`), because
there the value carries it.
"""

import re
from math import exp
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
)

from vecbed_core import units

YEAR_S = 365 * 86_400
_LOGNORMAL = re.compile(r"(?i)\s*log-?normal\s+(.+?)\s+sigma\s+(\d*\.?\d+)\s*")
_MOST_SIGMA = 3


class Law(NamedTuple):
    """Uniform from `low` to `high`; or, with a `sigma`, log-normal with the median `low`."""

    low: float
    high: float
    sigma: float = 0.0

    @property
    def mean(self) -> float:
        return (self.low + self.high) / 2 * exp(self.sigma**2 / 2)


def quantity(dimension: units.Dimension, low: float = 0, high: float = 1e12) -> Any:
    reader = BeforeValidator(lambda value: dimension.read_between(value, low, high))
    return reader, PlainSerializer(dimension.write)


def law(dimension: units.Dimension, low: float, high: float, lognormal: bool = True) -> Any:
    """Written as one value, as `A to B`, or as `lognormal MEDIAN sigma S`."""

    def read(value: object) -> Law:
        text = str(value)[:200]
        if lognormal and (match := _LOGNORMAL.fullmatch(text)):
            if float(match[2]) > _MOST_SIGMA:
                raise ValueError(f"sigma is at most {_MOST_SIGMA}, got {match[2]}.")
            median = dimension.read_between(match[1], low, high)
            return Law(median, median, float(match[2]))
        try:
            parts = re.split(r"(?i) to ", text, maxsplit=1)
            ends = [dimension.read_between(part, low, high) for part in parts]
        except ValueError as error:
            other = ", or 'lognormal MEDIAN sigma 0.5'" if lognormal else ""
            raise ValueError(f"{error} Write one value, or 'LOW to HIGH'{other}.") from None
        if ends[0] > ends[-1]:
            raise ValueError(f"the lower end comes first, got {text}.")
        return Law(ends[0], ends[-1])

    def write(value: Law) -> str:
        if value.sigma:
            return f"lognormal {dimension.write(value.low)} sigma {units.NUMBER.write(value.sigma)}"
        return " to ".join(map(dimension.write, dict.fromkeys(value[:2])))

    return PlainValidator(read), PlainSerializer(write)


def _app_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w -]{0,39}", name):
        raise ValueError("an app's name is 1 to 40 letters, digits, spaces, '-' or '_'.")
    return name


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, got {str(value).lower()}.")
    return value


Delay = Annotated[float, *quantity(units.TIME, 0, YEAR_S)]
Span = Annotated[float, *quantity(units.TIME, 0.001, YEAR_S)]
Size = Annotated[float, *quantity(units.SIZE, 0, 1e9)]
Bandwidth = Annotated[float, *quantity(units.BANDWIDTH, 1e-6, 1e9)]
Work = Annotated[float, *quantity(units.WORK)]
Compute = Annotated[float, *quantity(units.COMPUTE, 0.001)]
Distance = Annotated[float, *quantity(units.DISTANCE, 1, 1e6)]
Velocity = Annotated[float, *quantity(units.VELOCITY, 0.001, 1000)]
Power = Annotated[float, *quantity(units.POWER, 0, 1e6)]
Fraction = Annotated[float, *quantity(units.FRACTION, 0, 1)]
Whole = Annotated[int, BeforeValidator(_no_boolean)]
Number = Annotated[float, BeforeValidator(_no_boolean)]
AppName = Annotated[str, AfterValidator(_app_name)]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
        alias_generator=lambda name: re.sub(r"_(s|kb|mbps|mi|mips|m|kmh|w|gips|mhz)$", "", name),
    )
