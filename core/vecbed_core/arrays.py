"""Names for numpy's types, as the packages hand them to each other."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Columns = dict[str, Array]  # by name: a table's columns, or the arrays of a scenario's files
