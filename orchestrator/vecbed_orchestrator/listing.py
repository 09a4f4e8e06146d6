"""How a built-in policy's file names it: in a mapping `NAMES`, from each name to one of these."""

from collections.abc import Callable
from typing import NamedTuple

from vecbed_orchestrator.desk import Native


class BuiltIn(NamedTuple):
    make: Callable[..., Native]
    about: str
    options: tuple[str, ...] = ()
