"""Pickles a user's classes and functions with their code."""

import io
from annotationlib import Format, get_annotations
from functools import partial
from types import FunctionType
from typing import Any, TypeAliasType

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle fails on `type` aliases, and on annotations that name what was never imported."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, TypeAliasType):
            alias = partial(TypeAliasType, type_params=obj.__type_params__)
            return alias, (obj.__name__, obj.__value__)
        if isinstance(obj, FunctionType):
            try:
                get_annotations(obj)
            except NameError:
                obj.__annotations__ = get_annotations(obj, format=Format.STRING)
        return super().reducer_override(obj)


def dumps(value: object) -> bytes:
    _Pickler(pickled := io.BytesIO()).dump(value)
    return pickled.getvalue()
