"""Keeps a live runtime up with the wall clock, from one timer on the event loop."""

import asyncio
from collections.abc import Callable
from math import inf
from time import monotonic

from vecbed_services.live_runtime import LiveRuntime
from vecbed_services.peer import Peer

# A frame costs the same CPU as about a hundred messages in it. A quiet host can afford a turn
# every millisecond; a busy one takes fewer, so that its frames are fuller.
_QUIET_TICK_S = 0.001
_BUSY_TICK_S = 0.003
_BUSY_MESSAGES_PER_S = 10_000
_EVENTS_PER_TURN = 10_000  # then the sockets get their turn, however far behind we are


class Pump:
    def __init__(self, runtime: LiveRuntime, on_error: Callable[[Exception], None]) -> None:
        self.peers: list[Peer] = []
        self._runtime = runtime
        self._on_error = on_error
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.Handle | None = None
        self._wake_s = -inf  # nothing is earlier, so nothing is scheduled before `start`
        self._turned_s = 0.0
        self._tick_s = _QUIET_TICK_S
        self._paced = monotonic(), 0

    def start(self) -> None:
        for peer in self.peers:
            peer.urge()
        self._wake_s = inf
        self.poke()

    def stop(self) -> None:
        self._wake_s = -inf
        if self._timer is not None:
            self._timer.cancel()

    def poke(self) -> None:
        """Something was added to the runtime: wake sooner if it calls for that."""
        runtime = self._runtime
        due_s = runtime.epoch_s + runtime.next_s() / runtime.speed
        wake_s = max(due_s, self._turned_s + self._tick_s)
        if wake_s < self._wake_s:
            self._schedule(wake_s)

    def then(self, action: Callable[[], None]) -> None:
        """Run `action` on the nodes' behalf, and send at once what it makes urgent."""
        try:
            action()
        except Exception as error:
            self._fail(error)
        else:
            self._flush()
            self.poke()

    def catch_up(self) -> None:
        """Take a turn now, even with nothing due, so that the runtime's time is current."""
        if self._wake_s > -inf:
            self.stop()
            self._turn()
            now_s, (then_s, sent) = monotonic(), self._paced
            busy = min(1.0, (self._runtime.sent - sent) / (now_s - then_s) / _BUSY_MESSAGES_PER_S)
            self._tick_s = _QUIET_TICK_S + busy * (_BUSY_TICK_S - _QUIET_TICK_S)
            self._paced = now_s, self._runtime.sent

    def _schedule(self, wake_s: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._wake_s = wake_s
        self._timer = self._loop.call_later(wake_s - monotonic(), self._turn)

    def _turn(self) -> None:
        self._timer = None
        self._wake_s = inf
        self._turned_s = monotonic()
        try:
            caught_up = self._runtime.advance(self._runtime.clock_s(), _EVENTS_PER_TURN)
        except Exception as error:
            self._fail(error)
            return
        self._flush()
        if caught_up:
            self.poke()
        else:
            self._schedule(self._turned_s)

    def _flush(self) -> None:
        soon_s = self._runtime.clock_s() + self._tick_s * self._runtime.speed
        for peer in self.peers:
            if peer.outbox.flush_s <= soon_s:
                peer.urge()

    def _fail(self, error: Exception) -> None:
        self.stop()
        self._on_error(error)
