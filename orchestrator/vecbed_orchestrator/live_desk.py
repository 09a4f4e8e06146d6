"""Desks for the live clock, which charge the policy's real thinking time to the tasks.

The policy is a single server in model time. It starts on a request when the request is due or
when it is free, whichever is later, and is busy for as long as its call really takes. So decision
time holds the policy's thinking and the wait behind its other calls, `learn` included, and holds
none of the testbed's own lateness.
"""

import os
import threading
from collections import deque
from collections.abc import Callable
from math import inf
from time import perf_counter
from typing import Final, final

from vecbed_core.runtime import Message
from vecbed_orchestrator.desk import Asker, Case, Desk, Native

_SCHEDSTAT: Final = "/proc/thread-self/schedstat"
_LONG_CALL_S: Final = 100e-6  # a shorter call cannot have been descheduled
_STALE_READING_S: Final = 1e-3
_BACKLOG_S: Final = 0.02
_CLOSE_PATIENCE_S: Final = 5.0  # for a policy that is stuck in `decide` or `learn` at the end


@final
class Stopwatch:
    """Times calls on the thread that made it. On Linux it can leave out waits for a free core."""

    def __init__(self) -> None:
        self._file: Final = os.open(_SCHEDSTAT, os.O_RDONLY) if os.path.exists(_SCHEDSTAT) else -1
        self._started_s = perf_counter()
        self._read_s = 0.0
        self._starved_s = 0.0

    def start(self) -> None:
        self._started_s = perf_counter()
        if self._started_s - self._read_s > _STALE_READING_S:
            self._starved_since_reading_s()
            self._started_s = self._read_s = perf_counter()

    def lap(self, excuse_starvation: bool) -> float:
        """The time since the start or the last lap."""
        now_s = perf_counter()
        elapsed_s = now_s - self._started_s
        self._started_s = now_s
        if excuse_starvation and elapsed_s > _LONG_CALL_S:
            return max(0.0, elapsed_s - self._starved_since_reading_s())
        return elapsed_s

    def _starved_since_reading_s(self) -> float:
        if self._file < 0:
            return 0.0
        before_s = self._starved_s
        self._starved_s = int(os.pread(self._file, 80, 0).split()[1]) * 1e-9
        return self._starved_s - before_s


class TimedDesk(Desk):
    """Calls the policy on the caller's thread, which suits one that never blocks."""

    def __init__(self, policy: Native, speed: float) -> None:
        super().__init__(policy, False)
        self.stopwatch = Stopwatch()
        self._speed: Final = speed
        self._free_s = 0.0

    def decide(self, case: Case) -> None:
        asked_s = case.asked_s
        if self._free_s <= case.answer_by_s:
            backlogged = self._begin(asked_s)
            # A policy that holds the GIL delays the reading of requests; that wait is its own.
            request = case.request
            request.lateness_s = max(0.0, request.lateness_s - (self._free_s - asked_s))
            super().decide(case)
            self._free_s += self.stopwatch.lap(not backlogged) * self._speed
            case.decision_s = self._free_s - asked_s

    def learn(self, case: Case, news: Message) -> None:
        backlogged = self._begin(news.due)
        super().learn(case, news)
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


@final
class ThreadedDesk(TimedDesk):
    """Calls the policy on a thread of its own, so that it may block while the service answers.

    `call_soon` must run its argument on the orchestrator's thread.
    """

    def __init__(
        self, policy: Native, speed: float, call_soon: Callable[[Callable[[], None]], object]
    ) -> None:
        super().__init__(policy, speed)
        self._call_soon: Final = call_soon
        self._asker: Asker | None = None
        self._requests: Final[deque[Case]] = deque()
        self._outcomes: Final[deque[tuple[Case, Message]]] = deque()
        self._answers: Final[deque[Case]] = deque()
        self._taking: Final = threading.Lock()
        self._work: Final = threading.Event()
        self._idle = True
        self._rested = True
        self._collecting = False
        self._close_by_s = inf
        self._finishing = False
        self._error: BaseException | None = None
        self._thread: Final = threading.Thread(target=self._serve, name="policy", daemon=True)
        self._thread.start()

    def ask(self, asker: Asker, case: Case) -> None:
        self._asker = asker
        requests: Final = self._requests
        if not self._idle:
            # Bounds the queue behind a policy that is stuck.
            with self._taking:
                while requests and requests[0].answer_by_s < case.asked_s:
                    self._answers.append(requests.popleft())
            self._collect()
        requests.append(case)
        self._rouse()

    def tell(self, case: Case, news: Message) -> None:
        if case.taken:
            self._outcomes.append((case, news))
            self._rouse()

    def close(self) -> bool:
        self._close_by_s = min(self._close_by_s, perf_counter() + _CLOSE_PATIENCE_S)
        self._work.set()
        ended = not self._thread.is_alive()
        self._collect()
        return ended or (not self._finishing and perf_counter() > self._close_by_s)

    def back_to_back(self) -> bool:
        return not self._rested

    def _rouse(self) -> None:
        if self._idle:
            self._idle = False
            self._work.set()

    def _collect(self) -> None:
        self._collecting = False
        if self._error is not None:
            raise self._error
        while self._answers and self._asker is not None:
            self._asker.answer(self._answers.popleft())

    def _serve(self) -> None:
        self.stopwatch = Stopwatch()
        try:
            while True:
                if self._serve_one():
                    self._rested = False
                    continue
                self._work.clear()
                if self._close_by_s < inf:
                    break
                self._idle = self._rested = True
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
        case: Case | None = None
        with self._taking:
            if self._requests and not (
                self._outcomes and self._outcomes[0][1].due <= self._requests[0].asked_s
            ):
                case = self._requests.popleft()
                case.taken = True
        if case is not None:
            self.decide(case)
            self._answers.append(case)
            if not self._collecting:
                self._collecting = True
                self._call_soon(self._collect)
        elif self._outcomes:
            taught, news = self._outcomes.popleft()
            self.learn(taught, news)
        else:
            return False
        return True
