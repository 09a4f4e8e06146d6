"""Pickling and printing for compiled classes, whose constructors name their attributes.

Policies may copy or pickle what they are given, and a compiled class must be told how.
"""

from functools import cache
from inspect import signature
from typing import Any


def reduced(record: object) -> tuple[object, ...]:
    return type(record), tuple(_fields(record).values())


def described(record: object) -> str:
    fields = _fields(record).items()
    shown = [f"{k}={v:g}" if isinstance(v, float) else f"{k}={v!r}" for k, v in fields]
    return f"{type(record).__name__}({', '.join(shown)})"


def _fields(record: object) -> dict[str, object]:
    cls: Any = type(record)
    return {name: getattr(record, name) for name in field_names(cls)}


@cache
def field_names(cls: Any) -> list[str]:
    return list(signature(cls).parameters)
