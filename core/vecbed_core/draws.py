"""Pickles from release 0.1.0 that hold a policy's setup look for this here."""

from vecbed_core.engine.draws import _with_key

__all__ = ["_with_key"]
