"""Rows as a `RowWriter` packs them, read into columns."""

import numpy as np

from vecbed_core.arrays import Columns
from vecbed_core.engine.rows import Column


def columns_in(rows: bytes, declared: list[Column]) -> Columns:
    dtype = np.dtype([(column.name, column.dtype) for column in declared])
    records = np.frombuffer(rows, dtype, len(rows) // dtype.itemsize)
    return {column.name: np.ascontiguousarray(records[column.name]) for column in declared}
