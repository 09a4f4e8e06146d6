"""The runner of the live clock, which charges the policy's real thinking time to the tasks.

The policy is a single server in model time. It starts on a request when the request is due or
when it is free, whichever is later, and is busy for as long as its call really takes. So decision
time holds the policy's thinking and the wait behind its other calls, `learn` included, and holds
none of the testbed's own lateness.
"""

from typing import Final

from vecbed_core.engine.runtime import Message
from vecbed_orchestrator.base_policy import CompiledPolicy
from vecbed_orchestrator.node import PendingDecision
from vecbed_orchestrator.runners.inline import PolicyRunner
from vecbed_orchestrator.runners.stopwatch import Stopwatch

_BACKLOG_S: Final = 0.02


class TimedRunner(PolicyRunner):
    """Calls the policy on the caller's thread, which suits one that never blocks."""

    def __init__(self, policy: CompiledPolicy, speed: float) -> None:
        super().__init__(policy, False)
        self.stopwatch = Stopwatch()
        self._speed: Final = speed
        self._free_s = 0.0

    def decide(self, pending: PendingDecision) -> None:
        asked_s = pending.asked_s
        if self._free_s <= pending.answer_by_s:
            backlogged = self._begin(asked_s)
            # A policy that holds the GIL delays the reading of requests; that wait is its own.
            request = pending.request
            request.lateness_s = max(0.0, request.lateness_s - (self._free_s - asked_s))
            super().decide(pending)
            self._free_s += self.stopwatch.lap(not backlogged) * self._speed
            pending.decision_s = self._free_s - asked_s

    def learn(self, pending: PendingDecision, feedback: Message) -> None:
        backlogged = self._begin(feedback.due)
        super().learn(pending, feedback)
        self._free_s += self.stopwatch.lap(not backlogged) * self._speed

    def back_to_back(self) -> bool:
        """Whether nothing but the policy has run on this thread since its last call."""
        return False

    def _begin(self, due_s: float) -> bool:
        # A policy with a backlog is charged all the time that passes. It has no idle moments in
        # which to catch up, so whatever we left out would pile up and read as our lateness.
        backlogged = self._free_s - due_s > _BACKLOG_S * self._speed
        if not (backlogged and self.back_to_back()):
            self.stopwatch.start()
        self._free_s = max(self._free_s, due_s)
        return backlogged
