"""Joins the orchestrator to a user's server, on the live clock's event loop.

A request is sent when it is due, whatever has become of earlier ones. Its decision time runs from
when it was written to when the answer reached our socket. Any time before or after that is the
testbed's own, and shows as lateness.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.progress import Progress
from vecbed_core.engine.runtime import Message
from vecbed_core.engine.trace_ids import TraceIds
from vecbed_orchestrator.base_policy import CompiledPolicy
from vecbed_orchestrator.node import Orchestrator, PendingDecision
from vecbed_orchestrator.runners.inline import PolicyRunner
from vecbed_orchestrator.runners.remote.calls import RequestCall
from vecbed_orchestrator.runners.remote.live import LivePool
from vecbed_orchestrator.runners.remote.proxy import Proxy
from vecbed_orchestrator.runners.remote.replica import Replica
from vecbed_proto.client.channel import Channel

_UPKEEP_S = 0.01
_FEW_CALLS = 8
_GATHER_S = 3e-6  # for each open call


class RemoteRunner(PolicyRunner):
    """Construct it on the orchestrator's event loop.

    `prepare` makes a policy of the proxy. `act` runs its argument for the nodes.
    """

    def __init__(
        self,
        scenario: Scenario,
        proxy: Proxy,
        prepare: Callable[[], CompiledPolicy],
        act: Callable[[Callable[[], None]], None],
        run_id: str,
        trace_ids: TraceIds | None,
        is_restart: bool,
    ) -> None:
        self._act, self._trace_ids, self._speed = act, trace_ids, scenario.speed
        self._loop = asyncio.get_running_loop()
        self._is_planned = False
        self._channels: set[Channel] = set()
        self._proxy = proxy
        deadline_s = (scenario.timeouts.decision_s - 2 * scenario.control.latency_s) / self._speed
        self._pool = LivePool(
            proxy.pool.deployment, proxy.SERVICE, deadline_s, self._settle, self._watch
        )
        self._proxy.pool, self._proxy.run_id = self._pool, run_id
        super().__init__(prepare(), False)
        if is_restart:
            self._pool.note_answer()
        else:
            self._pool.wait_until_up()
        self._loop.call_later(_UPKEEP_S, self._upkeep)

    def submit(self, orchestrator: Orchestrator, pending: PendingDecision) -> None:
        self._orchestrator = orchestrator
        subject, view = pending.question()
        request = self._proxy.call_for(subject, view, pending)
        if self._trace_ids is not None and self._trace_ids.is_sampled(request.task_id):
            request.traceparent = self._trace_ids.traceparent(request.task_id)
            # Two messages joined are read as one.
            extra = {"traceparent": request.traceparent}
            request.message += self._pool.service.request.encode(None, extra)
        self._pool.submit(request)
        self._plan_exchange()

    def submit_feedback(self, pending: PendingDecision, feedback: Message) -> None:
        self.learn(pending, feedback)  # it goes with the next request, or the next upkeep

    def add_to(self, progress: Progress) -> None:
        pool = self._pool
        progress.log, pool.log = pool.log, []
        progress.lost_outcomes, pool.lost_outcomes = pool.lost_outcomes, 0
        progress.waiting_outcomes = pool.waiting_outcomes()

    def close(self) -> bool:
        self._pool.finish()
        return self._pool.finished

    def _plan_exchange(self) -> None:
        """Once this turn of the loop has asked all that it will."""
        if not self._is_planned:
            self._is_planned = True
            self._loop.call_soon(self._exchange)

    def _exchange(self) -> None:
        self._is_planned = False
        if not self._pool.finished:
            self._act(self._pool.exchange)

    def _upkeep(self) -> None:
        self._act(self._pool.upkeep)
        if not self._pool.finished:
            self._loop.call_later(_UPKEEP_S, self._upkeep)

    def _watch(self, channel: Channel, is_open: bool) -> None:
        if is_open:
            self._channels.add(channel)
            self._listen_to(channel)
        else:
            self._channels.remove(channel)
            self._loop.remove_reader(channel.connections.fileno())

    def _listen_to(self, channel: Channel) -> None:
        if channel in self._channels:
            self._loop.add_reader(channel.connections.fileno(), self._on_readable, channel)

    def _on_readable(self, channel: Channel) -> None:
        """Each reading costs libcurl a look at every open call, so of many it lets some gather."""
        self._exchange()
        calls = len(channel.connections.transfers)
        if channel in self._channels and calls > _FEW_CALLS:
            self._loop.remove_reader(channel.connections.fileno())
            self._loop.call_later(max(0.001, calls * _GATHER_S), self._listen_to, channel)

    def _settle(self, request: RequestCall, answer: Any, by: Replica | int, held_s: float) -> None:
        pending: PendingDecision = request.asker
        if pending.asked_s + held_s * self._speed > pending.answer_by_s:
            return
        pending.decision_s = held_s * self._speed
        if isinstance(by, Replica):
            pending.settle(by.who, self._proxy.answer(answer, pending.question()[1], by))
            self._orchestrator.answer(pending)
        else:
            self._orchestrator.answer_with_error(pending, by)
