"""The unary form: a call for each request, and one for each outcome."""

from time import perf_counter
from typing import Final, final

from vecbed_orchestrator.runners.remote.calls import Form, OutcomeCall, RequestCall, Sender
from vecbed_proto.client.channel import Channel
from vecbed_proto.client.status import OK, Status

MOST_CALLS: Final = 4096  # open at once; any more wait for the server
_MOST_OUTCOME_CALLS: Final = 256
_AT_A_TIME: Final = 16  # so that a request's clock starts just before it is written


@final
class UnaryForm(Form):
    def __init__(self, sender: Sender, channel: Channel) -> None:
        super().__init__(sender, channel)
        service = sender.service
        self._paths: Final = {name: service.path(name) for name in service.feedback}
        self._question: Final = service.path(service.question)
        self._outcome_calls = 0

    def send(self) -> None:
        if not self.sender.in_turn:
            self._send_requests()
        self._send_outcomes()
        if self.sender.in_turn and not self._outcome_calls:
            self._send_requests()

    def is_busy(self) -> bool:
        return self._outcome_calls > 0

    def request_ended(
        self, request: RequestCall, status: Status, answer: bytes, arrived_s: float
    ) -> None:
        sender: Final = self.sender
        if status.code == OK:
            sender.answered(request, sender.parsed(sender.service.answer, answer), arrived_s)
        else:
            sender.failed(self, sender.service.question, status, [request], arrived_s)

    def outcome_ended(self, outcome: OutcomeCall, status: Status) -> None:
        self._outcome_calls -= 1
        if status.code == OK:
            self.sender.delivered()
        else:
            self.sender.failed(self, outcome.method, status, [outcome], perf_counter())

    def _send_requests(self) -> None:
        waiting, connections = self.sender.requests, self.channel.connections
        while waiting and len(connections.transfers) < MOST_CALLS:
            started = [waiting.popleft() for _ in range(min(len(waiting), _AT_A_TIME))]
            for request in started:
                request.form = self
                message, timeout_s = (
                    request.message.SerializeToString(),
                    self.sender.request_timeout_s,
                )
                self.channel.start(request, self._question, message, timeout_s, request.traceparent)
            now_s = perf_counter()
            for request in started:
                request.sent_s = request.sent_s or now_s
            connections.run()
            if waiting:
                connections.read()

    def _send_outcomes(self) -> None:
        sender: Final = self.sender
        most = 1 if sender.in_turn else _MOST_OUTCOME_CALLS
        while sender.outcomes and self._outcome_calls < most:
            outcome = sender.outcomes.popleft()
            if outcome.method in sender.wanted:
                outcome.form = self
                self._outcome_calls += 1
                path, message = self._paths[outcome.method], outcome.message.SerializeToString()
                self.channel.start(outcome, path, message, sender.watchdog_s)
        self.channel.connections.run()
