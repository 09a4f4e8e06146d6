"""The built-in policies by name, gathered from the `NAMES` in their files."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from vecbed_orchestrator import policies
from vecbed_orchestrator.listing import BuiltIn
from vecbed_orchestrator.market import policies as pricing


def _gathered(package: ModuleType) -> dict[str, BuiltIn]:
    found: dict[str, BuiltIn] = {}
    for module in iter_modules(package.__path__, f"{package.__name__}."):
        found |= getattr(import_module(module.name), "NAMES", {})
    return found


BY_KIND = {"offloading": _gathered(policies), "market": _gathered(pricing)}
BUILT_IN = BY_KIND["offloading"] | BY_KIND["market"]
