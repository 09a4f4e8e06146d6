"""A client's HTTP/1.1 port. h11 reads and writes the protocol."""

import asyncio
import json
from http import HTTPStatus
from time import monotonic
from typing import cast
from urllib.parse import urlsplit

import h11

from vecbed_core.offloading.services import MAX_BODY_BYTES, Client
from vecbed_proto.testbed_pb2 import Head
from vecbed_services.real.bodies import Body, Budget, Fields, Message, end_to_end, pairs
from vecbed_services.real.gateway import Reply, Submit, refusal

_IDLE_S = 60.0  # a connection that neither sends nor takes anything for this long is closed
_MAX_HEAD_BYTES = 128_000
_TOO_LARGE = refusal("too_large", f"the limit on a body is {MAX_BODY_BYTES // 10**6} MB")


class HttpPort:
    def __init__(self, client: Client, budget: Budget, submit: Submit) -> None:
        self.client = client
        self.budget = budget
        self.submit = submit
        self.writing: set[_Connection] = set()  # those whose client has yet to take an answer

    async def open(self) -> None:
        self._server = await asyncio.get_running_loop().create_server(
            lambda: _Connection(self), self.client.host, self.client.port, backlog=4096
        )

    async def close(self) -> None:
        """Connections that are open stay so."""
        self._server.close()

    def is_writing(self) -> bool:
        return bool(self.writing)


class _Connection(asyncio.Protocol):
    """One request at a time: the next is read when the last one's answer has been taken."""

    def __init__(self, port: HttpPort) -> None:
        self._port = port
        self._http = h11.Connection(h11.SERVER, _MAX_HEAD_BYTES)
        self._head = Head()
        self._body: Body | None = None
        self._reply: Reply | None = None  # kept, for the budget, until it has been taken
        self._is_waiting = False  # for a task to end
        self._is_refused = False
        self._active = monotonic(), 0  # when, and how much was then left to write

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(0)
        self._timer = asyncio.get_running_loop().call_later(_IDLE_S, self._close_if_idle)

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        self._port.writing.discard(self)
        self._body = self._reply = None

    def data_received(self, data: bytes) -> None:
        if not self._is_refused:
            self._active = monotonic(), 0
            self._http.receive_data(data)
            self._read()

    def eof_received(self) -> bool:
        self.data_received(b"")
        return self._is_waiting or self in self._port.writing

    def pause_writing(self) -> None:
        self._port.writing.add(self)

    def resume_writing(self) -> None:
        self._port.writing.discard(self)
        if self._reply is not None:
            self._next_request()

    def _read(self) -> None:
        if self._is_waiting or self._reply is not None:
            self._transport.pause_reading()
            return
        try:
            while not (self._is_waiting or self._is_refused or self._transport.is_closing()):
                event = self._http.next_event()
                if isinstance(event, h11.Data):
                    self._add(event.data)
                elif isinstance(event, h11.Request):
                    self._begin(event)
                elif isinstance(event, h11.EndOfMessage):
                    self._head.trailers.extend(end_to_end(event.headers.raw_items()))
                    self._submit()
                elif isinstance(event, h11.ConnectionClosed):
                    self._transport.close()
                else:
                    return
        except h11.RemoteProtocolError as error:
            self._refuse(error.error_status_hint, refusal("bad_request", "it is not HTTP/1.1"))
        except ValueError:
            self._refuse(400, refusal("bad_request", "its target is not a URL"))

    def _begin(self, request: h11.Request) -> None:
        target, own = request.target, b":%d" % self._port.client.port
        if not target.startswith(b"/") and target != b"*":  # as to a proxy; we take no host from it
            url = urlsplit(target)
            target = (url.path or b"/") + b"?" * bool(url.query) + url.query
        # A Host that names this port names a hop, and the service's own takes its place.
        fields = request.headers.raw_items()
        fields = [(n, v) for n, v in fields if not (v.endswith(own) and n.lower() == b"host")]
        self._head = Head(protocol="http", method=request.method, target=target)
        self._head.headers.extend(end_to_end(fields))
        self._body = Body(self._port.budget)
        sizes = [int(value) for name, value in request.headers if name == b"content-length"]
        if request.method == b"CONNECT" or not (target.startswith(b"/") or target == b"*"):
            self._refuse(405, refusal("bad_request", "this port opens no tunnels"))
        elif max(sizes, default=0) > MAX_BODY_BYTES:
            self._refuse(413, _TOO_LARGE)
        elif self._http.they_are_waiting_for_100_continue:
            self._write(h11.InformationalResponse(status_code=100, headers=[], reason=b"Continue"))

    def _add(self, chunk: bytes) -> None:
        assert self._body is not None
        self._body.add(chunk)
        if len(self._body.data) > MAX_BODY_BYTES:
            self._refuse(413, _TOO_LARGE)

    def _submit(self) -> None:
        assert self._body is not None
        request, self._body, self._is_waiting = Message.of(self._head, self._body), None, True
        self._port.submit(request, self._answer)

    def _answer(self, reply: Reply) -> None:
        self._is_waiting = False
        if self._transport.is_closing():
            return
        self._reply, self._active = reply, (monotonic(), -1)
        self._respond(504 if reply.is_timeout else 503, reply)
        if self not in self._port.writing:
            self._next_request()

    def _next_request(self) -> None:
        self._reply = None
        if self._http.our_state is self._http.their_state is h11.DONE:
            self._http.start_next_cycle()
            self._transport.resume_reading()
            self._read()
        else:
            self._transport.close()

    def _refuse(self, code: int, reply: Reply) -> None:
        """To close at once, with the request unread, would reset the connection and lose this."""
        self._is_refused, self._body = True, None
        self._respond(code, reply._replace(fields=[*reply.fields, (b"Connection", b"close")]))
        self._transport.write_eof()

    def _respond(self, code: int, reply: Reply) -> None:
        """`code` is the status if there is no answer to pass on."""
        reason, trailers = b"", cast(Fields, [])
        if reply.answer is None:
            fields = [(b"Content-Type", b"application/json")]
            data: bytes | bytearray = (
                b"%s\n" % json.dumps({"cause": reply.cause, "error": reply.why}).encode()
            )
        elif (head := reply.answer.head).protocol == "http":
            code, reason, data = head.status, head.reason, reply.answer.data
            fields, trailers = pairs(head.headers), pairs(head.trailers)
        else:
            code, data = 200, reply.answer.data
            fields = [] if head.protocol else pairs(head.headers)
        if self._http.their_http_version != b"1.1":
            trailers = []
        has_body = self._head.method != b"HEAD" and code not in (204, 304)
        if has_body:  # or the service's length stays, as that of what it would have sent
            fields = [field for field in fields if field[0].lower() != b"content-length"]
            fields += [] if trailers else [(b"Content-Length", b"%d" % len(data))]
        reason = reason or (HTTPStatus(code).phrase.encode() if code in HTTPStatus else b"")
        try:
            response = h11.Response(status_code=code, headers=fields + reply.fields, reason=reason)
            end = h11.EndOfMessage(headers=trailers)
        except h11.LocalProtocolError:
            why = "service_error: its answer's head is not valid HTTP"
            self._respond(503, Reply(None, reply.fields, "service_error", why))
        else:
            self._write(response, *[h11.Data(cast(bytes, data))] * has_body, end)

    def _write(self, *events: h11.Event) -> None:
        parts = [self._http.send_with_data_passthrough(event) or [] for event in events]
        self._transport.writelines([part for each in parts for part in each])

    def _close_if_idle(self) -> None:
        left = self._transport.get_write_buffer_size()
        if self._is_waiting or left != self._active[1]:
            self._active = monotonic(), left
        if (wait_s := self._active[0] + _IDLE_S - monotonic()) > 0:
            self._timer = asyncio.get_running_loop().call_later(wait_s + 0.01, self._close_if_idle)
        else:
            self._transport.abort()
