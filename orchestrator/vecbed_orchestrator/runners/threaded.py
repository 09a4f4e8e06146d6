"""Calls a user's class on the live clock, on a thread of its own."""

import threading
from collections import deque
from collections.abc import Callable
from math import inf
from time import perf_counter
from typing import Final, final

from vecbed_core.engine.runtime import Message
from vecbed_orchestrator.base_policy import CompiledPolicy
from vecbed_orchestrator.node import Orchestrator, PendingDecision
from vecbed_orchestrator.runners.stopwatch import Stopwatch
from vecbed_orchestrator.runners.timed import TimedRunner

_CLOSE_TIMEOUT_S: Final = 5.0  # for a policy that is stuck in `decide` or `learn` at the end


@final
class ThreadedRunner(TimedRunner):
    """Calls the policy on a thread of its own, so that it may block while the service answers.

    `call_soon` must run its argument on the orchestrator's thread.
    """

    def __init__(
        self,
        policy: CompiledPolicy,
        speed: float,
        call_soon: Callable[[Callable[[], None]], object],
    ) -> None:
        super().__init__(policy, speed)
        self._call_soon: Final = call_soon
        self._orchestrator: Orchestrator | None = None
        self._requests: Final[deque[PendingDecision]] = deque()
        self._outcomes: Final[deque[tuple[PendingDecision, Message]]] = deque()
        self._answers: Final[deque[PendingDecision]] = deque()
        self._taking: Final = threading.Lock()
        self._work: Final = threading.Event()
        self._idle = True
        self._was_idle = True
        self._collecting = False
        self._close_by_s = inf
        self._finishing = False
        self._error: BaseException | None = None
        self._thread: Final = threading.Thread(target=self._serve, name="policy", daemon=True)
        self._thread.start()

    def submit(self, orchestrator: Orchestrator, pending: PendingDecision) -> None:
        self._orchestrator = orchestrator
        requests: Final = self._requests
        if not self._idle:
            # Bounds the queue behind a policy that is stuck.
            with self._taking:
                while requests and requests[0].answer_by_s < pending.asked_s:
                    self._answers.append(requests.popleft())
            self._collect()
        requests.append(pending)
        self._wake_thread()

    def submit_feedback(self, pending: PendingDecision, feedback: Message) -> None:
        if pending.taken:
            self._outcomes.append((pending, feedback))
            self._wake_thread()

    def close(self) -> bool:
        self._close_by_s = min(self._close_by_s, perf_counter() + _CLOSE_TIMEOUT_S)
        self._work.set()
        ended = not self._thread.is_alive()
        self._collect()
        return ended or (not self._finishing and perf_counter() > self._close_by_s)

    def back_to_back(self) -> bool:
        return not self._was_idle

    def _wake_thread(self) -> None:
        if self._idle:
            self._idle = False
            self._work.set()

    def _collect(self) -> None:
        self._collecting = False
        if self._error is not None:
            raise self._error
        while self._answers and self._orchestrator is not None:
            self._orchestrator.answer(self._answers.popleft())

    def _serve(self) -> None:
        self.stopwatch = Stopwatch()
        try:
            while True:
                if self._serve_one():
                    self._was_idle = False
                    continue
                self._work.clear()
                if self._close_by_s < inf:
                    break
                self._idle = self._was_idle = True
                if not self._requests and not self._outcomes:
                    self._work.wait()
                self._idle = False
            self._finishing = True
            self.policy.finish()
        except BaseException as error:
            self._error = error
            self._call_soon(self._collect)

    def _serve_one(self) -> bool:
        """Make the call that has been due the longest. False if none is waiting."""
        pending: PendingDecision | None = None
        with self._taking:
            if self._requests and not (
                self._outcomes and self._outcomes[0][1].due <= self._requests[0].asked_s
            ):
                pending = self._requests.popleft()
                pending.taken = True
        if pending is not None:
            self.decide(pending)
            self._answers.append(pending)
            if not self._collecting:
                self._collecting = True
                self._call_soon(self._collect)
        elif self._outcomes:
            pending, feedback = self._outcomes.popleft()
            self.learn(pending, feedback)
        else:
            return False
        return True
