"""How built-in policies are named: in a mapping `NAMES` in each one's file, or its `policy.py`."""

from collections.abc import Callable, Iterable
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any, NamedTuple

from vecbed_core.arrays import Columns
from vecbed_orchestrator.base_policy import CompiledPolicy

type Fit = Callable[[Iterable[Columns]], dict[str, Any]]  # from runs' rows to a model


class BuiltIn(NamedTuple):
    make: Callable[..., CompiledPolicy]
    about: str
    options: tuple[str, ...] = ()
    fit: Fit | None = None  # makes its option `model`, if the scenario gives none


def gathered(package: ModuleType) -> dict[str, BuiltIn]:
    found: dict[str, BuiltIn] = {}
    for _, name, is_folder in iter_modules(package.__path__, f"{package.__name__}."):
        found |= getattr(import_module(f"{name}.policy" if is_folder else name), "NAMES", {})
    return found
