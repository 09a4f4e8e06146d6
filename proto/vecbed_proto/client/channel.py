"""gRPC's calls and streams, with messages as bytes."""

import zlib
from math import ceil
from time import perf_counter
from typing import Any, Final, final

import pycurl

from vecbed_proto.client.connections import Address, Connections, Transfer
from vecbed_proto.client.status import (
    INTERNAL,
    MALFORMED,
    MAX_MESSAGE_BYTES,
    OK,
    TOO_LARGE,
    Status,
    status_of,
)

PREFIX_BYTES: Final = 5  # whether the message is compressed, and its size
# A name with no value takes out a header that libcurl would add.
HEADERS: Final = ["content-type: application/grpc", "te: trailers"]
HEADERS.extend(["accept:", "user-agent:", "content-length:", "expect:"])
NOT_ONE_MESSAGE: Final = Status(INTERNAL, "the response was not one whole message", MALFORMED)


class Call:
    """Waits for the end of a unary call. Times are `perf_counter`'s."""

    def ended(self, status: Status, answer: bytes, arrived_s: float) -> None:
        raise NotImplementedError


class Listener:
    """Follows a stream."""

    def received(self, message: bytes, arrived_s: float) -> None:
        raise NotImplementedError

    def ended(self, status: Status, arrived_s: float) -> None:
        raise NotImplementedError


def _framed(message: bytes) -> bytes:
    return len(message).to_bytes(PREFIX_BYTES) + message


def only_message(frame: bytes | bytearray, limit: int) -> bytes | None:
    """Of a unary call's response. None if that is not one whole message."""
    is_whole = int.from_bytes(frame[1:PREFIX_BYTES]) == len(frame) - PREFIX_BYTES
    return _unframed(bytes(frame), limit) if is_whole else None


def _unframed(frame: bytes, limit: int = MAX_MESSAGE_BYTES) -> bytes | None:
    """None if it cannot be inflated within the limit."""
    if not frame[0]:
        return frame[PREFIX_BYTES:]
    inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)  # gzip or deflate
    try:
        message = inflater.decompress(frame[PREFIX_BYTES:], limit)
    except zlib.error:
        return None
    return message if inflater.eof else None


@final
class _Unary(Transfer):
    """A handle that makes one call after another to one method."""

    def __init__(self, curl: Any, spare: list[_Unary]) -> None:
        super().__init__(curl)
        self.call: Call | None = None
        self.started_s = 0.0
        self.headers: list[str] = []
        self._spare: Final = spare
        self._lines: Final[list[bytes]] = []
        self._chunks: Final[list[bytes]] = []
        curl.setopt(pycurl.HEADERFUNCTION, self._lines.append)
        curl.setopt(pycurl.WRITEFUNCTION, self._chunks.append)
        curl.setopt(pycurl.MAXFILESIZE, MAX_MESSAGE_BYTES + PREFIX_BYTES)

    def ended(self, error: int, text: str, arrived_s: float) -> None:
        call, status, answer = self.call, status_of(self._lines, error, text), b""
        assert call is not None
        if status.code == OK:
            found = only_message(b"".join(self._chunks), MAX_MESSAGE_BYTES)
            status, answer = (NOT_ONE_MESSAGE, b"") if found is None else (status, found)
        self.call = None
        self._lines.clear()
        self._chunks.clear()
        self._spare.append(self)
        call.ended(status, answer, arrived_s)


@final
class Stream(Transfer):
    """Messages both ways."""

    def __init__(self, curl: Any, listener: Listener) -> None:
        super().__init__(curl)
        self.listener: Final = listener
        self.outgoing: Final = bytearray()  # what the connection has yet to take
        self.going_away = False  # the server wants this connection to end
        self.over = False
        self._incoming: Final = bytearray()
        self._lines: Final[list[bytes]] = []
        self._paused = self._closing = False
        curl.setopt(pycurl.POST, 1)
        curl.setopt(pycurl.READFUNCTION, self._next_chunk)
        curl.setopt(pycurl.HEADERFUNCTION, self._lines.append)
        curl.setopt(pycurl.WRITEFUNCTION, self._incoming.extend)
        curl.setopt(pycurl.DEBUGFUNCTION, self._look_for_goaway)
        curl.setopt(pycurl.VERBOSE, 1)

    def write(self, message: bytes) -> None:
        self.outgoing.extend(_framed(message))
        self._resume()

    def close(self) -> None:
        """End our side, once what has been written is sent."""
        self._closing = True
        self._resume()

    def deliver(self, arrived_s: float) -> None:
        incoming = self._incoming
        while len(incoming) >= PREFIX_BYTES and not self.over:
            end = PREFIX_BYTES + int.from_bytes(incoming[1:PREFIX_BYTES])
            if end > PREFIX_BYTES + MAX_MESSAGE_BYTES:
                self._end(TOO_LARGE, arrived_s)
            elif len(incoming) < end:
                return
            elif (message := _unframed(bytes(incoming[:end]))) is None:
                self._end(NOT_ONE_MESSAGE, arrived_s)
            else:
                del incoming[:end]
                self.listener.received(message, arrived_s)

    def ended(self, error: int, text: str, arrived_s: float) -> None:
        self._end(status_of(self._lines, error, text), arrived_s)

    def _end(self, status: Status, arrived_s: float) -> None:
        if not self.over:
            self.over = True
            self.listener.ended(status, arrived_s)

    def _resume(self) -> None:
        if self._paused and not self.over:
            self._paused = False
            self.curl.pause(pycurl.PAUSE_CONT)

    def _next_chunk(self, size: int) -> bytes | int:
        chunk = bytes(self.outgoing[:size])
        del self.outgoing[:size]
        self._paused = not (chunk or self._closing)
        return int(pycurl.READFUNC_PAUSE) if self._paused else chunk

    def _look_for_goaway(self, kind: int, line: bytes) -> None:
        """libcurl tells of a GOAWAY only in its log. A test fails if it ever stops."""
        if kind == pycurl.INFOTYPE_TEXT and b"received GOAWAY" in line:
            self.going_away = True


@final
class Channel:
    """To one server. A call's deadline is the server's to keep: a client that resets many calls
    is taken for an attacker, and Node and many proxies then close the connection."""

    def __init__(self, address: Address, token: str | None) -> None:
        self.connections: Final = Connections(address, self._deliver)
        self._headers: Final = HEADERS + ([f"authorization: Bearer {token}"] if token else [])
        self._by_timeout: Final = {0.0: self._headers}
        self._spare: Final[dict[str, list[_Unary]]] = {}
        self._streams: list[Stream] = []

    def start(
        self, call: Call, method: str, message: bytes, timeout_s: float, traceparent: str = ""
    ) -> None:
        """It is sent when `connections` next runs. A `timeout_s` of 0 is none."""
        spare = self._spare.get(method)
        if spare is None:
            spare = self._spare[method] = []
        unary = spare.pop() if spare else _Unary(self.connections.handle(method), spare)
        headers = self._by_timeout.get(timeout_s)
        if headers is None:
            deadline = f"grpc-timeout: {min(99_999_999, ceil(1000 * timeout_s))}m"
            headers = self._by_timeout[timeout_s] = [*self._headers, deadline]
        if traceparent:
            headers = [*headers, f"traceparent: {traceparent}"]
        if headers is not unary.headers:
            unary.headers = headers
            unary.curl.setopt(pycurl.HTTPHEADER, headers)
        unary.call, unary.started_s = call, perf_counter()
        unary.curl.setopt(pycurl.POSTFIELDS, _framed(message))
        self.connections.add(unary)

    def stream(self, method: str, listener: Listener) -> Stream:
        stream = Stream(self.connections.handle(method), listener)
        stream.curl.setopt(pycurl.HTTPHEADER, self._headers)
        self._streams = [*(each for each in self._streams if not each.over), stream]
        self.connections.add(stream)
        return stream

    def oldest_call_s(self) -> float:
        """When the oldest open call was started; or now."""
        for transfer in self.connections.transfers.values():
            if isinstance(transfer, _Unary):
                return transfer.started_s
        return perf_counter()

    def close(self) -> None:
        """Whatever is open ends as unavailable."""
        for transfer in self.connections.close():
            transfer.ended(
                pycurl.E_ABORTED_BY_CALLBACK, "the connection was given up", perf_counter()
            )

    def _deliver(self, arrived_s: float) -> None:
        for stream in self._streams:
            stream.deliver(arrived_s)
