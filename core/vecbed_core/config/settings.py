"""The kinds of value that a scenario's settings can have.

A field's name carries its unit (`duration_s`); its key in a file does not (`duration`), because
there the value carries it.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
)

from vecbed_core.config import units

YEAR_S = 365 * 86_400


def quantity(dimension: units.Dimension, low: float = 0, high: float = 1e12) -> Any:
    reader = BeforeValidator(lambda value: dimension.read_between(value, low, high))
    return reader, PlainSerializer(dimension.write)


def optional(default: Any = None) -> Any:
    """A setting that a written scenario has only if it is used."""
    return Field(default, exclude_if=lambda value: not value)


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
Bandwidth = Annotated[float, *quantity(units.BANDWIDTH, 1e-6, 1e9)]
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
        defer_build=True,  # a run needs only its own kind of scenario
        allow_inf_nan=False,
        serialize_by_alias=True,
        alias_generator=lambda name: re.sub(r"_(s|kb|mbps|mi|mips|m|kmh|w|gips|mhz)$", "", name),
    )


def flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with its dotted key. A trained `model` is one value."""
    for key, value in settings.items():
        if isinstance(value, Mapping) and key != "model":
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
