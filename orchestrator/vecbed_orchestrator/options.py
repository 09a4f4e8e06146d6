"""Checking the options of built-in policies. The registry adds whose they are to the message."""

from vecbed_core.config.units import Dimension
from vecbed_core.errors import InputError


def quantity(name: str, value: object, dimension: Dimension, low: float, high: float) -> float:
    try:
        return dimension.read_between(value, low, high)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def whole(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise InputError(f"{name}: must be a whole number from {low:,} to {high:,}, got {value!r}.")
    return value
