"""Errors, separated by whose fault they are."""

import difflib
from collections.abc import Iterable


class VecbedError(Exception):
    """Base of every error that vecbed raises on purpose. The message is written for the user."""


class InputError(VecbedError, ValueError):
    """A scenario, flag or policy name was refused. Nothing ran and nothing was written."""


class PolicyError(VecbedError):
    """The user's policy raised, or answered with something that is not a route or an offer."""


class RunError(VecbedError):
    """The testbed could not start, or lost one of its services."""


def choices(given: str, valid: Iterable[str]) -> str:
    """The tail of an error message: the nearest valid name, then all of them."""
    names = list(valid)
    by_lower = {name.lower(): name for name in names}
    nearest = difflib.get_close_matches(given.lower(), by_lower, n=1)
    hint = f"Did you mean '{by_lower[nearest[0]]}'? " if nearest else ""
    return f"{hint}Valid choices: {', '.join(names)}."
