"""What the saved models of all learners have in common. They are plain JSON: none can run code."""

import contextlib
from collections.abc import Iterator
from math import isfinite
from typing import Any

from vecbed_core.errors import InputError

FORMAT_VERSION = 1


def stamped(policy: str, content: dict[str, Any]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "policy": policy, **content}


@contextlib.contextmanager
def reading(policy: str, model: Any) -> Iterator[None]:
    """Whatever goes wrong inside is the fault of the model."""
    try:
        if model["format_version"] != FORMAT_VERSION:
            raise InputError(f"model: this vecbed reads model format {FORMAT_VERSION} only.")
        if model["policy"] != policy:
            raise InputError(f"model: it was trained for {model['policy']!r:.30}, not '{policy}'.")
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"model: not one that `vecbed train` wrote ({error!r:.80}).") from None


def numbers(values: Any, count: int) -> list[float]:
    found = [float(value) for value in values]
    if len(found) != count or not all(map(isfinite, found)):
        raise ValueError(f"expected {count} numbers")
    return found
