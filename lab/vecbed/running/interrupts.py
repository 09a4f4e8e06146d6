"""Ctrl-C and SIGTERM: the first lets the tasks in flight end, the second stops at once."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, Self

_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
# Draining takes a second or two. If it takes this long, a policy is stuck or a host is far behind.
_DRAIN_TIMEOUT_S = 8.0


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: signal.Signals) -> None:
        super().__init__(f"interrupted by {number.name}")
        self.number = number


class Interrupts:
    """Catches the signals while it is entered, so that none can cut the writing of results short.

    Off the main thread it does nothing, as Python delivers no signals there.
    """

    def __init__(self) -> None:
        self.received: Interrupted | None = None
        self.repeated = False  # whether one has come since the run ended
        self._drain: Callable[[], None] | None = None
        self._holding = False
        self._forced = False
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            # Under nohup the user has asked to outlive the terminal.
            kept = {signal.SIGHUP} if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else set()
            self._previous = {n: signal.signal(n, self._handle) for n in _SIGNALS if n not in kept}
        return self

    def __exit__(self, *details: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def check(self) -> None:
        if self.received is not None:
            raise self.received

    @contextlib.contextmanager
    def draining_with(self, drain: Callable[[], None]) -> Iterator[None]:
        main = threading.get_ident()
        self._force_timer = threading.Timer(
            _DRAIN_TIMEOUT_S, signal.pthread_kill, (main, signal.SIGINT)
        )
        self._drain = drain
        try:
            self.check()
            yield
        finally:
            self._drain = None
            self._force_timer.cancel()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """A second signal waits until this block has ended."""
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
        if self._forced:
            self.check()

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self.repeated = self._drain is None
        if self.received is None:
            self.received = Interrupted(signal.Signals(number))
            if self._drain is not None:
                self._drain()
                self._force_timer.start()
        elif self._drain is not None:
            self._forced = True
            if not self._holding:
                raise self.received
