"""Calls to a service over HTTP/1.1 or gRPC, by libcurl, on the host's event loop.

A call is timed until the kernel had its answer, so a host that is busy adds nothing to it.
"""

import asyncio
from collections.abc import Callable
from math import inf
from time import monotonic
from typing import Any

import pycurl

from vecbed_core.offloading.services import MAX_BODY_BYTES, Endpoint
from vecbed_proto.client import channel, status
from vecbed_proto.client.connections import Address, Connections, Tls, Transfer
from vecbed_proto.testbed_pb2 import Head
from vecbed_services.real.bodies import Body, Budget, Fields, Message, end_to_end, failure, pairs
from vecbed_services.real.service import TOO_LARGE, Call, Service

# A name with no value takes out a header that libcurl would add.
_NOT_OURS_TO_ADD = [b"Accept:", b"Expect:", b"User-Agent:"]
# Servers close an idle connection after 2 s or more. A call that met that would be lost, as one
# that may have been seen is never sent twice.
_LONGEST_IDLE_S = 1
_BUFFER_BYTES = 1 << 18


class Line:
    """The connections to one address. `act` runs something that may end calls."""

    def __init__(
        self, endpoint: Endpoint, ca: bytes, act: Callable[[Callable[[], None]], None]
    ) -> None:
        tls = Tls(ca, None, None, None) if endpoint.secure else None
        self.connections = Connections(Address(endpoint.host, endpoint.port, tls), lambda _: None)
        self._act = act
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.Handle | None = None
        self._timer_s = inf
        self._loop.add_reader(self.connections.fileno(), act, self._read)

    def run(self) -> None:
        self.connections.run()
        if (due_s := self.connections.due_s()) < self._timer_s:
            if self._timer is not None:
                self._timer.cancel()
            self._timer_s, wait_s = due_s, max(0.001, due_s - monotonic())
            self._timer = self._loop.call_later(wait_s, self._act, self._wake)

    def _wake(self) -> None:
        self._timer_s = inf
        self._read()

    def _read(self) -> None:
        self.connections.read()
        self.run()


class EndpointService(Service):
    """It calls only its own host and port, whatever a request says, and follows no redirect."""

    def __init__(self, endpoint: Endpoint, line: Line, budget: Budget, token: str | None) -> None:
        self.protocol = endpoint.protocol
        self._target = endpoint.target.encode()
        self._line = line
        self._budget = budget
        self._own_fields = [(b"Authorization", f"Bearer {token}".encode())] if token else []

    def start(self, call: Call) -> None:
        head, connections = call.request.head, self._line.connections
        fields = pairs(head.headers)
        if head.protocol != self.protocol:  # only the body means anything to this service
            is_typed = self.protocol == "http" and head.protocol != "grpc"
            fields, head = self._own_fields + fields * is_typed, Head(method=b"POST")
        curl = connections.handle("/")
        target = self._target if head.target in (b"", b"/") else head.target
        kind = _HttpTransfer if self.protocol == "http" else _GrpcTransfer
        transfer, call.started_s = kind(curl, call, Body(self._budget)), monotonic()
        try:
            curl.setopt(pycurl.REQUEST_TARGET, target)
            transfer.prepare(head, fields)
        except pycurl.error, ValueError:  # one client's odd request must not end the run
            curl.close()
            call.then(failure("libcurl cannot send that request"), 0.0)
            return

        def cancel() -> None:
            connections.remove(transfer)
            curl.close()

        call.cancel, call.started_s = cancel, monotonic()
        connections.add(transfer)
        self._line.run()


class _Transfer(Transfer):
    def __init__(self, curl: Any, call: Call, body: Body) -> None:
        super().__init__(curl)
        self.call = call
        self.body = body
        self.keeps_body = call.is_clients
        self.lines: list[bytes] = []
        self.start = b""  # what is sent ahead of the request's data
        self._sent = 0
        curl.setopt(pycurl.HEADERFUNCTION, self.lines.append)
        curl.setopt(pycurl.WRITEFUNCTION, self._received)

    def prepare(self, head: Head, fields: Fields) -> None:
        raise NotImplementedError

    def answer(self, error: int, text: str) -> Message:
        raise NotImplementedError

    def upload(self, size: int) -> None:
        """A size of -1 is sent in chunks."""
        self.curl.setopt(pycurl.UPLOAD, 1)
        self.curl.setopt(pycurl.INFILESIZE_LARGE, size)
        self.curl.setopt(pycurl.READFUNCTION, self._next_chunk)
        if size > _BUFFER_BYTES:
            self.curl.setopt(pycurl.UPLOAD_BUFFERSIZE, _BUFFER_BYTES)
            self.curl.setopt(pycurl.BUFFERSIZE, _BUFFER_BYTES)

    def rewind(self, offset: int, origin: int) -> int:
        self._sent = offset
        return pycurl.SEEKFUNC_OK

    def ended(self, error: int, text: str, arrived_s: float) -> None:
        self.curl.close()
        is_too_large = self.call.answer_bytes > MAX_BODY_BYTES + len(self.start)
        answer = failure(TOO_LARGE) if is_too_large else self.answer(error, text)
        self.call.then(answer, max(0.0, arrived_s - self.call.started_s))

    def response(self) -> tuple[list[bytes], Fields, Fields]:
        """The final status line's words, the headers, and the trailers."""
        words: list[bytes] = []
        headers: Fields = []
        trailers: Fields = []
        in_trailers = False
        for line in self.lines:
            name, colon, value = line.partition(b":")
            if line.startswith(b"HTTP/"):  # each interim response has one too
                words, in_trailers = line.rstrip(b"\r\n").split(b" ", 2), False
                headers.clear()
            elif colon:
                (trailers if in_trailers else headers).append((name, value.strip()))
            else:
                in_trailers = True
        return words, headers, trailers

    def _next_chunk(self, size: int) -> bytes:
        at = self._sent - len(self.start)
        data = memoryview(self.call.request.data)
        chunk = self.start[self._sent :] + data[max(0, at) : at + size]
        self._sent += len(chunk)
        return chunk

    def _received(self, chunk: bytes) -> int:
        self.call.answer_bytes += len(chunk)
        if self.keeps_body:
            self.body.add(chunk)
        return len(chunk) if self.call.answer_bytes <= MAX_BODY_BYTES + len(self.start) else 0


def _lines(fields: Fields) -> list[bytes]:
    return [name + b": " + value if value else name + b";" for name, value in fields]


class _HttpTransfer(_Transfer):
    def prepare(self, head: Head, fields: Fields) -> None:
        curl, size = self.curl, len(self.call.request.data)
        others = [field for field in fields if field[0].lower() != b"content-length"]
        curl.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1)
        curl.setopt(pycurl.PIPEWAIT, 0)
        curl.setopt(pycurl.MAXAGE_CONN, _LONGEST_IDLE_S)
        curl.setopt(pycurl.HTTPHEADER, _lines(others) + _NOT_OURS_TO_ADD)
        curl.setopt(pycurl.CUSTOMREQUEST, head.method)
        if head.method == b"HEAD":
            curl.setopt(pycurl.NOBODY, 1)
        elif head.trailers:
            lines = _lines(pairs(head.trailers))
            curl.setopt(pycurl.TRAILERFUNCTION, lambda: lines)
            self.upload(-1)
        elif size or len(others) < len(fields) or not head.protocol:
            self.upload(size)

    def answer(self, error: int, text: str) -> Message:
        if error == pycurl.E_SEND_FAIL_REWIND:
            return failure("it closed the connection without an answer")
        if error:
            return failure(text)
        words, headers, trailers = self.response()
        code = int(words[1])
        # A simulated vehicle follows no redirect, so its work has not been done.
        is_error = code >= (400 if self.call.is_clients else 300)
        head = Head(protocol="http", status=code, reason=b"".join(words[2:]), is_error=is_error)
        head.headers.extend(end_to_end(headers))
        head.trailers.extend(end_to_end(trailers))
        return Message.of(head, self.body)


class _GrpcTransfer(_Transfer):
    def prepare(self, head: Head, fields: Fields) -> None:
        size = len(self.call.request.data)
        self.start, self.keeps_body = size.to_bytes(channel.PREFIX_BYTES), True
        self.curl.setopt(pycurl.CUSTOMREQUEST, "POST")
        self.curl.setopt(pycurl.HTTPHEADER, [*_lines(fields), *map(str.encode, channel.HEADERS)])
        self.curl.setopt(pycurl.SEEKFUNCTION, self.rewind)  # for a call that a GOAWAY turns away
        self.upload(len(self.start) + size)

    def answer(self, error: int, text: str) -> Message:
        ending, data = status.status_of(self.lines, error, text), self.body.data
        if ending.origin != status.SERVER:
            return failure(ending.details)
        _, headers, trailers = self.response()
        if any(name == b"grpc-status" for name, _ in headers):
            headers, trailers = [], headers
        head = Head(protocol="grpc", status=ending.code, reason=ending.details.encode())
        head.is_error, head.is_shed = ending.code != status.OK, self.body.is_shed
        head.headers.extend(end_to_end(headers))
        head.trailers.extend(end_to_end(trailers))
        if head.is_error or head.is_shed:
            return Message(head, b"")
        if (message := channel.only_message(data, MAX_BODY_BYTES)) is None:
            return failure(channel.NOT_ONE_MESSAGE.details)
        self.call.answer_bytes = len(message)
        return Message(head, message, self.body)
