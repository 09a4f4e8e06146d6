"""Calls to a user's server, one at a time, each under the watchdog: the virtual clock's way."""

import contextlib
import queue
import threading
import weakref
from typing import Any

import grpc

from vecbed_orchestrator.runners.remote.server import BATCH_MESSAGES, Server
from vecbed_proto import policy_pb2 as pb
from vecbed_proto.channels import CHANNEL_OPTIONS


class BlockingClient:
    """Opening it prepares the server."""

    def __init__(self, server: Server, setup: Any) -> None:
        self._server = server
        self._channel = channel = grpc.insecure_channel(server.target, CHANNEL_OPTIONS)
        self._outgoing: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._incoming: queue.SimpleQueue[Any] | None = None
        self.close = weakref.finalize(self, _close, channel, self._outgoing)
        service = server.service
        self._question = server.method(channel, service.question, service.answer)
        self._optional = {
            name: server.method(channel, name) for name in [*service.feedback, "Finish"]
        }
        self._optional["Prepare"] = server.method(channel, "Prepare", pb.Ready)
        ready = self._try("Prepare", setup) or pb.Ready()
        server.streaming = ready.streaming
        if ready.no_outcomes:
            server.wanted.clear()

    def ask(self, number: int, request: Any) -> Any:
        server = self._server
        self.send_feedback()
        if not server.streaming:
            try:
                return self._question(request, timeout=server.watchdog_s)
            except grpc.RpcError as error:
                raise server.policy_error(server.service.question, error) from None
        self._write([request])
        answers = self._read()
        if not answers:
            raise server.stream_ended_error()
        if answers[0].id != number or len(answers) > 1:
            raise server.unexpected_answer_error(answers[answers[0].id == number])
        return answers[0]

    def send_feedback(self, leave: int = BATCH_MESSAGES) -> None:
        """On a stream, so many may stay to go with the next request."""
        server = self._server
        while len(server.feedback) > leave * server.streaming:
            if server.streaming:
                self._write([])
            elif (feedback := server.feedback.popleft())[0] in server.wanted:
                self._try(*feedback)

    def finish(self) -> None:
        self.send_feedback(0)
        if self._incoming is not None:
            self._outgoing.put(None)
            if answers := self._read():
                raise self._server.unexpected_answer_error(answers[0])
        self._try("Finish", pb.Ack())
        self.close()

    def _try(self, method: str, message: Any) -> Any:
        try:
            return self._optional[method](message, timeout=self._server.watchdog_s)
        except grpc.RpcError as error:
            self._server.check_optional(method, error)
            return None

    def _write(self, requests: list[Any]) -> None:
        server = self._server
        if self._incoming is None:
            self._incoming = queue.SimpleQueue()
            exchange = server.method(self._channel, "Exchange", server.service.answers)
            stream = exchange(iter(self._outgoing.get, None))
            threading.Thread(target=_follow, args=(stream, self._incoming), daemon=True).start()
        self._outgoing.put(server.batch(requests))

    def _read(self) -> list[Any]:
        """The next answers, or none if the stream has ended."""
        assert self._incoming is not None
        server = self._server
        with contextlib.suppress(queue.Empty):
            found = self._incoming.get(timeout=server.watchdog_s)
            if isinstance(found, grpc.RpcError):
                raise server.policy_error("Exchange", found)
            return list(found)
        raise server.timeout_error("Exchange")


def _follow(stream: Any, incoming: queue.SimpleQueue[Any]) -> None:
    try:
        for message in stream:
            for _, answers in message.ListFields():
                incoming.put(answers)
            if incoming.qsize() > 2:  # one request is open, so these will be refused
                return
        incoming.put([])
    except grpc.RpcError as error:
        incoming.put(error)


def _close(channel: grpc.Channel, outgoing: queue.SimpleQueue[Any]) -> None:
    outgoing.put(None)
    channel.close()
