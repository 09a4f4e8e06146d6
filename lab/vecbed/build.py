"""Whether this install's core was compiled."""

from vecbed_core.engine import heap

COMPILED = not heap.__file__.endswith(".py")
