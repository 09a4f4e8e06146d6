"""Whether this install's core was compiled."""

from vecbed_core import heap

COMPILED = not heap.__file__.endswith(".py")
