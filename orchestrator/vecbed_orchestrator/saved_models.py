"""What the saved models of all learners have in common. They are plain JSON: none can run code."""

import contextlib
import json
from collections.abc import Iterator
from math import isfinite
from pathlib import Path
from typing import Any

from vecbed_core.arrays import Columns
from vecbed_core.errors import InputError, PolicyError
from vecbed_orchestrator.guard import policy_error

FORMAT_VERSION = 1
MAX_BYTES = 1_000_000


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


def fitted_by_user(cls: Any, runs: list[Columns]) -> dict[str, Any]:
    """What a user's class makes of these runs' rows."""
    who = f"{cls.__name__}.fit_to_runs"
    try:
        content = cls.fit_to_runs(runs)
    except (Exception, SystemExit) as error:
        raise policy_error(who, error) from error
    try:
        if len(text := json.dumps({**content}, allow_nan=False)) > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
    except (TypeError, ValueError) as error:
        raise PolicyError(f"{who} must return a dict of plain JSON values: {error}.") from None
    return stamped(cls.__name__, json.loads(text))


def read(key: str, path: str) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
        model = json.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{key}: cannot read the model {path}: {error}.") from None
    if not isinstance(model, dict):
        raise InputError(f"{key}: {path} is not a file that `vecbed train` wrote.")
    return model
