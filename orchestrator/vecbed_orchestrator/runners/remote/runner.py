"""A user's server on the live clock, where many calls are in flight at once.

A request is sent when it is due, whatever has become of earlier ones. All the time from then to its
answer is decision time, any wait for a stream that the server is slow to read included.
"""

import asyncio
import contextlib
from collections import OrderedDict, deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import grpc

from vecbed_core.engine.runtime import Message
from vecbed_core.errors import PolicyError
from vecbed_orchestrator.base_policy import CompiledPolicy
from vecbed_orchestrator.node import Orchestrator, PendingDecision
from vecbed_orchestrator.runners.inline import PolicyRunner
from vecbed_orchestrator.runners.remote.proxy import Proxy
from vecbed_orchestrator.runners.remote.server import BATCH_MESSAGES, sheds
from vecbed_proto.channels import CHANNEL_OPTIONS

_MOST_FEEDBACK = 200_000  # outcomes that may wait for the server to take them
_MOST_EXPIRED = 200_000  # ids remembered, to tell a late answer from a repeated one
_MOST_FEEDBACK_CALLS = 64  # unary calls with outcomes in flight at once


@dataclass(slots=True)
class _Open:
    pending: PendingDecision
    view: object
    request: Any
    sent_s: float = 0.0


class RemoteRunner(PolicyRunner):
    """Construct it on the orchestrator's event loop. `act` runs its argument for the nodes."""

    def __init__(
        self,
        policy: CompiledPolicy,
        proxy: Proxy,
        speed: float,
        act: Callable[[Callable[[], None]], None],
    ) -> None:
        super().__init__(policy, False)
        self._proxy = proxy
        self._server = server = proxy.server
        self._speed = speed
        self._act = act
        self._loop = asyncio.get_running_loop()
        self._channel = grpc.aio.insecure_channel(server.target, CHANNEL_OPTIONS)
        self._channel.get_state(try_to_connect=True)
        self._calls: set[asyncio.Task[None]] = set()
        self._closing: asyncio.Task[None] | None = None
        self._feedback_methods = {
            name: server.method(self._channel, name) for name in server.wanted
        }
        self._feedback_calls = 0
        self._question = server.method(
            self._channel, server.service.question, server.service.answer
        )
        self._open: OrderedDict[int, _Open] = OrderedDict()
        self._expired: OrderedDict[int, None] = OrderedDict()
        self._forgot = False
        self._fresh: list[_Open] = []  # asked in this turn of the loop
        self._unsent: deque[_Open] = deque()
        self._work = asyncio.Event()
        if server.streaming:
            self._stream = server.method(self._channel, "Exchange", server.service.answers)()
            self._start(self._write())
            self._start(self._read())

    def submit(self, orchestrator: Orchestrator, pending: PendingDecision) -> None:
        if self._closing:  # a host that is far behind; the request has long timed out
            return
        self._orchestrator = orchestrator
        subject, view = pending.question()
        asked = _Open(pending, view, self._proxy.request(subject, view))
        if not self._server.streaming:
            self._start(self._call(asked))
            return
        if not self._fresh:
            self._loop.call_soon(self._hand_over)
        self._fresh.append(asked)

    def submit_feedback(self, pending: PendingDecision, feedback: Message) -> None:
        server = self._server
        if self._closing or not server.wanted:
            return
        self.learn(pending, feedback)
        if len(server.feedback) > _MOST_FEEDBACK:
            raise PolicyError(f"{server.who} is over {_MOST_FEEDBACK:,} outcomes behind.")
        if server.streaming:
            self._work.set()
        elif self._feedback_calls < _MOST_FEEDBACK_CALLS:
            self._feedback_calls += 1
            self._start(self._send_feedback())

    def close(self) -> bool:
        self._closing = self._closing or self._loop.create_task(self._close())
        return self._closing.done() and self._closing.result() is None

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        self._calls.add(task)
        task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._calls.discard(task)
        if not task.cancelled() and task.exception() is not None:
            self._act(task.result)

    def _settle(self, asked: _Open, answer: Any, now_s: float) -> None:
        pending = asked.pending
        pending.settle(self._server.who, self._proxy.answer(answer, asked.view))
        pending.decision_s = (now_s - asked.sent_s) * self._speed
        self._orchestrator.answer(pending)

    async def _call(self, asked: _Open) -> None:
        timeout_s = (asked.pending.answer_by_s - asked.pending.asked_s) / self._speed
        asked.sent_s = perf_counter()
        try:
            answer = await self._question(asked.request, timeout=timeout_s)
        except grpc.aio.AioRpcError as error:
            if not sheds(error):
                raise self._server.policy_error(self._server.service.question, error) from None
        else:
            self._act(partial(self._settle, asked, answer, perf_counter()))

    async def _send_feedback(self) -> None:
        server = self._server
        while server.feedback:
            method, message = server.feedback.popleft()
            try:
                if method in server.wanted:
                    await self._feedback_methods[method](message, timeout=server.watchdog_s)
            except grpc.aio.AioRpcError as error:
                if not sheds(error):
                    server.check_optional(method, error)
        self._feedback_calls -= 1

    def _hand_over(self) -> None:
        """Start the clock of this turn's requests, and give up on those that are too old."""
        fresh, self._fresh, now_s = self._fresh, [], perf_counter()
        time_s = fresh[0].pending.asked_s
        while self._unsent and self._unsent[0].pending.answer_by_s < time_s:
            self._open.pop(self._unsent.popleft().pending.request.task_id, None)
        while self._open and next(iter(self._open.values())).pending.answer_by_s < time_s:
            self._expired[self._open.popitem(last=False)[0]] = None
            if len(self._expired) > _MOST_EXPIRED:
                self._expired.popitem(last=False)
                self._forgot = True
        for asked in fresh:
            asked.sent_s = now_s
            self._open[asked.pending.request.task_id] = asked
        self._unsent.extend(fresh)
        self._work.set()

    async def _write(self) -> None:
        server, unsent = self._server, self._unsent
        with contextlib.suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):  # see `_read`
            while not self._closing:
                await self._work.wait()
                self._work.clear()
                while unsent or server.feedback:
                    count = min(len(unsent), BATCH_MESSAGES)
                    requests = [unsent.popleft().request for _ in range(count)]
                    await self._stream.write(server.batch(requests))
            await self._stream.done_writing()

    async def _read(self) -> None:
        try:
            async for message in self._stream:
                for _, answers in message.ListFields():
                    self._act(partial(self._take, answers, perf_counter()))
        except grpc.aio.AioRpcError as error:
            raise self._server.policy_error("Exchange", error) from None
        if not self._closing:
            raise self._server.stream_ended_error()

    def _take(self, answers: Any, now_s: float) -> None:
        for answer in answers:
            if (asked := self._open.pop(answer.id, None)) is not None:
                self._settle(asked, answer, now_s)
            elif self._expired.pop(answer.id, True) and not self._forgot:
                raise self._server.unexpected_answer_error(answer)

    async def _close(self) -> None:
        """A server that is far behind is not waited for: the run's results are all in."""
        self._work.set()
        stuck = (
            self._calls and (await asyncio.wait(self._calls, timeout=self._server.watchdog_s))[1]
        )
        for call in stuck or []:
            call.cancel()
        await self._channel.close()
        if not stuck:
            await asyncio.to_thread(self.policy.finish)
