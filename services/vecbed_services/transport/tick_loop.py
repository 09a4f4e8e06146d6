"""Keeps a live runtime up with the wall clock, from one timer on the event loop.

A frame costs as much CPU as dozens of the messages in it. So a host sends only on a grid of ticks,
coarser the heavier the load, and at most one frame to each peer a tick. Fleets and servers are
half a tick apart, so that each answers the other without a long wait. Frames are handled as they
come in, while their messages are still in the cache.
"""

import asyncio
from collections.abc import Callable
from math import ceil, inf
from time import monotonic

from vecbed_services.transport.live_runtime import LiveRuntime
from vecbed_services.transport.peer import Peer

_FINEST_TICK_S = 0.001  # the event loop's own resolution
_TASKS_PER_S_AT_FINEST = 1500
_COARSEST_TICK_MODEL_S = 0.004  # a coarser one adds lateness and saves no more CPU
_EVENTS_PER_TURN = 10_000  # then the sockets get their turn, however far behind we are


def tick_s(tasks_per_s: float, speed: float) -> float:
    """In wall-clock time."""
    wanted_s = _FINEST_TICK_S * tasks_per_s * speed / _TASKS_PER_S_AT_FINEST
    return max(_FINEST_TICK_S, min(wanted_s, _COARSEST_TICK_MODEL_S / speed))


class TickLoop:
    def __init__(self, runtime: LiveRuntime, on_error: Callable[[Exception], None]) -> None:
        self.peers: dict[int, Peer] = {}
        self._runtime = runtime
        self._on_error = on_error
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.Handle | None = None
        self._wake_s = -inf  # nothing is earlier, so nothing is scheduled before `start`
        self._turned_s = 0.0
        self._tick_s = tick_s(runtime.layout.tasks_per_s, runtime.speed)
        self._origin_s = 0.0
        self._behind = False

    def start(self) -> None:
        self._origin_s = self._runtime.epoch_s + (
            0 if self._runtime.has_fleet() else self._tick_s / 2
        )
        for peer in self.peers.values():
            peer.request_flush()
        self._wake_s = inf
        self.reschedule()

    def stop(self) -> None:
        self._wake_s = -inf
        if self._timer is not None:
            self._timer.cancel()

    def reschedule(self) -> None:
        """Something was added to the runtime: wake sooner if it calls for that."""
        runtime = self._runtime
        due_s = runtime.epoch_s + runtime.next_s() / runtime.speed
        wake_s = max(due_s, self._turned_s + self._tick_s / 2)
        if self._behind:
            wake_s = due_s
        elif self._tick_s > _FINEST_TICK_S and wake_s < inf:
            wake_s += (self._origin_s - wake_s) % self._tick_s
        if wake_s < self._wake_s - 1e-6:
            self._schedule(wake_s)

    def on_frame(self) -> None:
        """A frame has come in."""
        if self._wake_s > -inf and self._advance():
            self._follow_up()

    def then(self, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:
            self._fail(error)
        else:
            self._follow_up()

    def catch_up(self) -> None:
        """If the host is idle, take a turn all the same, so that the runtime's time is current."""
        if self._wake_s > monotonic() + self._tick_s:
            self.stop()
            self._turn()

    def _follow_up(self) -> None:
        if self._tick_s == _FINEST_TICK_S:
            self._flush()
        self.reschedule()

    def _schedule(self, wake_s: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._wake_s = wake_s
        wait_s = ceil(1000 * (wake_s - monotonic())) / 1000  # uvloop would round to the nearest
        self._timer = self._loop.call_later(wait_s, self._turn)

    def _turn(self) -> None:
        self._timer = None
        self._wake_s = inf
        self._turned_s = monotonic()
        if self._advance():
            self._flush()
            self.reschedule()

    def _advance(self) -> bool:
        """False if a node raised."""
        try:
            self._behind = not self._runtime.advance(self._runtime.clock_s(), _EVENTS_PER_TURN)
        except Exception as error:
            self._fail(error)
            return False
        return True

    def _flush(self) -> None:
        soon_s = self._runtime.clock_s() + self._tick_s * self._runtime.speed
        for peer in self.peers.values():
            if peer.outbox.flush_s <= soon_s:
                peer.request_flush()

    def _fail(self, error: Exception) -> None:
        self.stop()
        self._on_error(error)
