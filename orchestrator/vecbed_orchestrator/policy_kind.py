"""The orchestrator's part of a kind of run."""

from collections.abc import Callable
from typing import Any, NamedTuple

from vecbed_orchestrator.base_policy import CompiledPolicy
from vecbed_orchestrator.built_in import BuiltIn


class PolicyKind(NamedTuple):
    built_in: dict[str, BuiltIn]
    explorer: str  # the built-in policy whose runs a model is fitted to
    longest_exploration_s: float  # of each such run
    user_base: type[Any]  # the class that users subclass
    method: str  # the one that they must write
    subject: str  # and its first argument
    guard: Callable[[Any], CompiledPolicy]  # wraps a user's instance
    proxy: str  # `module:Class` of what stands in for a user's server, which is slow to import
    setup: Callable[..., object]  # from the scenario, a seed and draws, what `prepare` is given
