"""When data reached a socket, by the kernel's own stamp."""

import contextlib
import socket
import struct
from time import perf_counter, time_ns
from typing import Final

# From Linux's headers.
_SO_TIMESTAMPNS: Final = 35
_TIMESPEC: Final = struct.Struct("ll")
_BYTES_RECEIVED: Final = slice(128, 136)  # in struct tcp_info

_PEEK: Final = int(socket.MSG_PEEK | socket.MSG_DONTWAIT | socket.MSG_TRUNC)
_UNFILLED: Final = [bytearray(1 << 20)]  # with MSG_TRUNC, nothing is copied


class StampedSocket(socket.socket):
    """A view of a TCP socket that someone else reads, and closes."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(fileno=descriptor)
        self.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self._received = b""
        self._stamp_s: float | None = None

    def __del__(self) -> None:
        self.detach()

    def cork(self, is_on: bool) -> None:
        """What is written to a corked socket leaves together, when it is uncorked."""
        with contextlib.suppress(OSError):  # its owner has closed it
            self.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, is_on)

    def peek(self) -> bool:
        """Call it before the socket is read. False if the peer has gone, and left nothing."""
        self._stamp_s = None
        try:
            self._received = self._bytes_received()
            size, stamps, _, _ = self.recvmsg_into(_UNFILLED, 64, _PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        if stamps and size < len(_UNFILLED[0]):
            seconds, nanoseconds = _TIMESPEC.unpack(stamps[0][2])
            age_s = 1e-9 * (time_ns() - 10**9 * seconds - nanoseconds)
            self._stamp_s = perf_counter() - max(0.0, age_s)
        return size > 0

    def arrived_s(self) -> float:
        """Call it after the reading: a `perf_counter` time by which all that was read had come."""
        try:
            if self._stamp_s is not None and self._bytes_received() == self._received:
                return self._stamp_s
        except OSError:  # the reader has closed it
            pass
        return perf_counter()

    def _bytes_received(self) -> bytes:
        info = self.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BYTES_RECEIVED.stop)
        return info[_BYTES_RECEIVED]
