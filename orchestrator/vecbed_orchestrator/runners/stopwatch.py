"""Times a policy's calls."""

import os
from time import perf_counter
from typing import Final, final

_SCHEDSTAT: Final = "/proc/thread-self/schedstat"
_LONG_CALL_S: Final = 100e-6  # a shorter call cannot have been descheduled
_STALE_READING_S: Final = 1e-3


@final
class Stopwatch:
    """Times calls on the thread that made it. On Linux it can leave out waits for a free core."""

    def __init__(self) -> None:
        self._file: Final = os.open(_SCHEDSTAT, os.O_RDONLY) if os.path.exists(_SCHEDSTAT) else -1
        self._started_s = perf_counter()
        self._read_s = 0.0
        self._descheduled_s = 0.0

    def start(self) -> None:
        self._started_s = perf_counter()
        if self._started_s - self._read_s > _STALE_READING_S:
            self._descheduled_since_reading_s()
            self._started_s = self._read_s = perf_counter()

    def lap(self, without_descheduling: bool) -> float:
        """The time since the start or the last lap."""
        now_s = perf_counter()
        elapsed_s = now_s - self._started_s
        self._started_s = now_s
        if without_descheduling and elapsed_s > _LONG_CALL_S:
            return max(0.0, elapsed_s - self._descheduled_since_reading_s())
        return elapsed_s

    def _descheduled_since_reading_s(self) -> float:
        if self._file < 0:
            return 0.0
        before_s = self._descheduled_s
        self._descheduled_s = int(os.pread(self._file, 80, 0).split()[1]) * 1e-9
        return self._descheduled_s - before_s
