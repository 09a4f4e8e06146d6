"""A user's server on the live clock, where many calls are open at once and failures are results."""

from collections.abc import Callable
from math import inf
from time import perf_counter
from typing import Any, Final, final

from vecbed_core.errors import PolicyError
from vecbed_orchestrator.runners.remote.calls import OutcomeCall, RequestCall, Service, described
from vecbed_orchestrator.runners.remote.deployment import Deployment
from vecbed_orchestrator.runners.remote.pool import Pool
from vecbed_orchestrator.runners.remote.replica import Replica
from vecbed_proto.client.channel import Channel
from vecbed_proto.client.status import (
    CANCELLED,
    DEADLINE_EXCEEDED,
    SERVER,
    UNAVAILABLE,
    Status,
)

_MOST_WAITING_OUTCOMES: Final = 200_000  # for each replica; then the oldest are lost
_MOST_FIRST_PREPARES: Final = 5
_MOST_LOG_LINES: Final = 10_000


@final
class LivePool(Pool):
    """`settle` is given each request that ends in time, its answer or else None, the replica that
    gave that or else the status's code, and how long the server had it."""

    def __init__(
        self,
        deployment: Deployment,
        service: Service,
        deadline_s: float,
        settle: Callable[[RequestCall, Any, Replica | int, float], None],
        watch: Callable[[Channel, bool], None],
    ) -> None:
        super().__init__(deployment, service)
        self.lost_outcomes = 0
        self.log: list[str] = []
        self.finished = False
        self._deadline_s: Final = deadline_s
        self._settle: Final = settle
        self._watch: Final = watch
        self._logged: Final[set[tuple[str, str, int]]] = set()
        self._log_lines = 0
        self._first_asked_s = self._finish_by_s = inf
        self._has_answered = False

    def wait_until_up(self) -> None:
        """Before a run, every replica must be there."""
        give_up_s = perf_counter() + self.deployment.watchdog_s
        for replica in self.replicas:
            while replica.form is None:
                replica.send()
                replica.read(0.01)
                why = replica.why_down
                is_starting = why.code == UNAVAILABLE and why.origin == SERVER
                is_late = perf_counter() > give_up_s
                if replica.failed_prepares and (
                    is_late or (replica.failed_prepares >= _MOST_FIRST_PREPARES and not is_starting)
                ):
                    raise PolicyError(self.account_of(replica, "Prepare", why))
                if is_late and replica.form is None:
                    raise self._silence(replica.who, f"{self.service.name}.Prepare")

    def note_answer(self) -> None:
        """Until the first, calls have the watchdog's time, to tell a slow server from a mute."""
        self._has_answered = True
        for replica in self.replicas:
            replica.request_timeout_s = self._deadline_s

    def submit(self, request: RequestCall) -> None:
        replica = self.replica_for(request.region)
        if replica.form is None and replica.failed_prepares:
            request.sent_s = request.sent_s or perf_counter()
            self.failed(request, UNAVAILABLE, perf_counter())
        else:
            replica.requests.append(request)

    def exchange(self) -> None:
        for replica in self.replicas:
            replica.read()
            if replica.requests and self._first_asked_s == inf:
                self._first_asked_s = perf_counter()
            replica.send()

    def upkeep(self) -> None:
        self.exchange()
        for replica in self.replicas:
            replica.upkeep()
            while len(replica.outcomes) > _MOST_WAITING_OUTCOMES:
                self.failed(replica.outcomes.popleft(), UNAVAILABLE, 0.0)
        if perf_counter() - self._first_asked_s > self.deployment.watchdog_s:
            self._check_it_has_answered()
        if self._finish_by_s < inf:
            for replica in self.replicas:
                replica.finish()
            is_late = perf_counter() > self._finish_by_s
            if is_late or all(replica.finished for replica in self.replicas):
                self.close()
                self.lost_outcomes += self.waiting_outcomes()
                self.finished = True

    def finish(self) -> None:
        """`upkeep` carries it out. A server that is far behind is not waited for."""
        if self._first_asked_s < inf:
            self._check_it_has_answered()
        self._finish_by_s = min(self._finish_by_s, perf_counter() + self.deployment.watchdog_s)

    def waiting_outcomes(self) -> int:
        return sum([len(replica.outcomes) for replica in self.replicas])

    def answered(self, replica: Replica, request: RequestCall, answer: Any, at_s: float) -> None:
        if not self._has_answered:
            self.note_answer()
        self._settle(request, answer, replica, max(0.0, at_s - request.sent_s))

    def failed(self, call: RequestCall | OutcomeCall, code: int, at_s: float) -> None:
        if isinstance(call, OutcomeCall):
            self.lost_outcomes += 1
            return
        held_s = max(0.0, at_s - call.sent_s)
        # The server's timer for the deadline can go off a little before ours.
        if not (code in (CANCELLED, DEADLINE_EXCEEDED) and held_s > 0.95 * self._deadline_s):
            self._settle(call, None, code, held_s)

    def send_again(self, call: RequestCall | OutcomeCall) -> None:
        if isinstance(call, RequestCall):
            self.submit(call)
        else:
            self.tell(call, None)

    def complain(self, replica: Replica, method: str, status: Status) -> None:
        is_request = method in (self.service.question, "Exchange")
        if is_request and status.origin == SERVER and status.code != DEADLINE_EXCEEDED:
            self.note_answer()
        if (kind := (replica.who, method, status.code)) not in self._logged:
            self._logged.add(kind)
            self._say(f"For the first time, {self.account_of(replica, method, status)}")

    def changed(self, replica: Replica) -> None:
        if replica.form is not None:
            self._say(f"Prepared {replica.who}")
        elif not replica.failed_prepares:
            self._say(f"Lost {replica.who}: {described(replica.why_down)}")
        for each in self.replicas:
            if each.form is None:
                calls: list[RequestCall | OutcomeCall] = [*each.requests]
                each.requests.clear()
                if any(other.form is not None for other in self.replicas):
                    calls.extend(each.outcomes)
                    each.outcomes.clear()
                for call in calls:
                    self.send_again(call)

    def watch(self, channel: Channel, is_open: bool) -> None:
        self._watch(channel, is_open)

    def _check_it_has_answered(self) -> None:
        if not self._has_answered:
            raise self._silence(self.replicas[0].who, "any request")

    def _silence(self, who: str, what: str) -> PolicyError:
        return PolicyError(
            f"{who} never answered {what}. It has {self.deployment.watchdog_s:g} s for its first "
            "answer, or until the run ends; policy_options.grpc.watchdog sets that time."
        )

    def _say(self, line: str) -> None:
        self._log_lines += 1
        if self._log_lines <= _MOST_LOG_LINES:
            self.log.append(self.deployment.without_secrets(line))
