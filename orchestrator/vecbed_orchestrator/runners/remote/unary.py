"""The unary form: a call for each request, and one for each outcome or for each batch of them."""

from time import perf_counter
from typing import Final, final

from vecbed_orchestrator.runners.remote.calls import Form, OutcomeCall, RequestCall, Sender
from vecbed_proto.client.channel import Call, Channel
from vecbed_proto.client.status import OK, Status

MOST_CALLS: Final = 4096  # open at once; any more wait for the server
_MOST_OUTCOMES: Final = 512  # in open calls
_AT_A_TIME: Final = 200
# Outcomes go apart from requests, and less often, so that few answers wait behind them.
_OUTCOME_GAP_S: Final = 0.01


@final
class UnaryForm(Form):
    def __init__(self, sender: Sender, channel: Channel) -> None:
        super().__init__(sender, channel)
        service = sender.service
        self.open_outcomes = 0
        self._paths: Final = {name: service.path(name) for name in [*service.feedback, "LearnAll"]}
        self._question: Final = service.path(service.question)
        self._outcomes_due_s = 0.0

    def send(self) -> None:
        sender: Final = self.sender
        if sender.in_turn:
            self._send_outcomes(1)
            if not self.open_outcomes:
                self._send_requests()
        elif sender.requests and len(sender.outcomes) < _MOST_OUTCOMES // 2:
            self._send_requests()
        else:
            self._send_requests()
            if sender.outcomes and perf_counter() >= self._outcomes_due_s:
                self._send_outcomes(_MOST_OUTCOMES)
                self._outcomes_due_s = 0.0 if sender.outcomes else perf_counter() + _OUTCOME_GAP_S

    def is_busy(self) -> bool:
        return self.open_outcomes > 0

    def request_ended(
        self, request: RequestCall, status: Status, answer: bytes, arrived_s: float
    ) -> None:
        sender: Final = self.sender
        if status.code == OK:
            sender.answered(request, sender.parsed(sender.service.answer, answer), arrived_s)
        else:
            sender.failed(self, sender.service.question, status, [request], arrived_s)

    def _send_requests(self) -> None:
        waiting, connections = self.sender.requests, self.channel.connections
        timeout_s = self.sender.request_timeout_s
        while waiting and len(connections.transfers) < MOST_CALLS:
            started = [waiting.popleft() for _ in range(min(len(waiting), _AT_A_TIME))]
            now_s = perf_counter()
            fresh = [request for request in started if not request.sent_s]
            for request in started:
                request.form, request.sent_s = self, request.sent_s or now_s
                self.channel.start(
                    request, self._question, request.message, timeout_s, request.traceparent
                )
            now_s = connections.run_together()
            for request in fresh:
                request.sent_s = now_s
            if waiting:
                connections.read()

    def _send_outcomes(self, most: int) -> None:
        sender: Final = self.sender
        while sender.outcomes and self.open_outcomes < most:
            if sender.takes_batches:
                message, outcomes = sender.batch_of([])
                method = "LearnAll"
            else:
                outcomes = [sender.outcomes.popleft()]
                method, message = outcomes[0].method, outcomes[0].message
                if method not in sender.wanted:
                    continue
            self.channel.start(_Delivery(self, method, outcomes), self._paths[method], message, 0.0)
        self.channel.connections.run_together()


@final
class _Delivery(Call):
    def __init__(self, form: UnaryForm, method: str, outcomes: list[OutcomeCall]) -> None:
        self._form: Final = form
        self._method: Final = method
        self._outcomes: Final = outcomes
        form.open_outcomes += len(outcomes)

    def ended(self, status: Status, answer: bytes, arrived_s: float) -> None:
        form: Final = self._form
        form.open_outcomes -= len(self._outcomes)
        if status.code == OK:
            form.sender.delivered()
        else:
            form.sender.failed(form, self._method, status, [*self._outcomes], arrived_s)
