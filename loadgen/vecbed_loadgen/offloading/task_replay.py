"""Tasks that are replayed from a file, by vehicle and number."""

from math import inf
from typing import Any, Final, final

from librt.vecs import vec
from mypy_extensions import i64


@final
class TaskReplay:
    def __init__(self, arrays: Any) -> None:
        self._firsts: Final = vec[i64](arrays["task_firsts"].tolist())
        self._times_s: Final = vec[float](arrays["task_s"].data)
        self.apps: Final = vec[i64](arrays["task_apps"].data.cast("B").cast("q"))
        self.sizes: Final = vec[float](arrays["task_sizes"].data)  # input, output and length

    def row(self, vehicle: i64, number: i64) -> i64:
        return self._firsts[vehicle % (len(self._firsts) - 1)] + number

    def time_s(self, vehicle: i64, number: i64) -> float:
        row = self.row(vehicle, number)
        ended = row >= self._firsts[vehicle % (len(self._firsts) - 1) + 1]
        return inf if ended else self._times_s[row]
