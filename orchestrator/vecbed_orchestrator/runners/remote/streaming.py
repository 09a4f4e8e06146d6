"""The streaming form: batches of requests and outcomes on `Exchange`."""

from collections import OrderedDict, deque
from time import perf_counter
from typing import Final, final

from vecbed_core.errors import PolicyError
from vecbed_orchestrator.runners.remote.calls import (
    BATCH_MESSAGES,
    Form,
    OutcomeCall,
    RequestCall,
    Sender,
)
from vecbed_proto.client.channel import Channel, Listener
from vecbed_proto.client.status import OK, UNAVAILABLE, Status

_MOST_UNWRITTEN_BYTES: Final = 1 << 20  # then the rest wait, and requests among them may expire
_MOST_REMEMBERED: Final = 200_000
_ENDED_EARLY: Final = Status(UNAVAILABLE, "it ended the stream before the run was over")


@final
class StreamingForm(Form):
    """A stream is opened when there is something to send, and left when the server asks."""

    def __init__(self, sender: Sender, channel: Channel) -> None:
        super().__init__(sender, channel)
        self._current: _Exchange | None = None
        self.open_streams = 0

    def send(self) -> None:
        sender, current = self.sender, self._current
        if current is not None and (current.stream.over or current.stream.going_away):
            self.close()
        if sender.in_turn and self._current is None and self.open_streams:
            self.channel.connections.run()
            return
        while sender.requests or sender.outcomes:
            current = self._current = self._current or _Exchange(self)
            if len(current.stream.outgoing) > _MOST_UNWRITTEN_BYTES:
                break
            current.write_batch()
        self.channel.connections.run()

    def close(self) -> None:
        if self._current is not None:
            self._current.close()
            self._current = None

    def is_busy(self) -> bool:
        return self.open_streams > 0


@final
class _Exchange(Listener):
    def __init__(self, form: StreamingForm) -> None:
        self._form: Final = form
        self._sender: Final = form.sender
        self.stream: Final = form.channel.stream(form.sender.service.path("Exchange"), self)
        self._open: Final[OrderedDict[int, RequestCall]] = OrderedDict()
        self._expired: Final[OrderedDict[int, None]] = OrderedDict()  # late answers may yet come
        self._forgot = self._closed = False
        # Those since the server last spoke, which it may not have.
        self._unconfirmed: Final[deque[OutcomeCall]] = deque(maxlen=_MOST_REMEMBERED)
        form.open_streams += 1

    def close(self) -> None:
        self._closed = True
        self.stream.close()

    def write_batch(self) -> None:
        sender: Final = self._sender
        waiting = sender.requests
        # A request must not overtake the outcomes that came before it.
        count = len(waiting) if len(sender.outcomes) <= BATCH_MESSAGES else 0
        requests = [waiting.popleft() for _ in range(min(count, BATCH_MESSAGES))]
        data, outcomes = sender.batch_of(requests)
        self._unconfirmed.extend(outcomes)
        now_s = perf_counter()
        self._expire(now_s - sender.request_timeout_s)
        for request in requests:
            request.sent_s = request.sent_s or now_s
            self._open[request.task_id] = request
        self.stream.write(data)

    def received(self, message: bytes, arrived_s: float) -> None:
        sender: Final = self._sender
        self._unconfirmed.clear()
        sender.delivered()
        for _, answers in sender.parsed(sender.service.answers, message).ListFields():
            for answer in answers:
                request = self._open.pop(answer.id, None)
                if request is not None:
                    sender.answered(request, answer, arrived_s)
                elif self._expired.pop(answer.id, True) and not self._forgot:
                    raise PolicyError(
                        f"{sender.who} answered the id {answer.id}, which was not waiting for an "
                        "answer. Answer each request once, with its id."
                    )

    def ended(self, status: Status, arrived_s: float) -> None:
        self._form.open_streams -= 1
        if status.code != OK or not self._closed:
            calls: list[RequestCall | OutcomeCall] = [*self._open.values(), *self._unconfirmed]
            status = _ENDED_EARLY if status.code == OK else status
            self._sender.failed(self._form, "Exchange", status, calls, arrived_s)

    def _expire(self, before_s: float) -> None:
        while self._open and next(iter(self._open.values())).sent_s < before_s:
            self._expired[self._open.popitem(last=False)[0]] = None
            if len(self._expired) > _MOST_REMEMBERED:
                self._expired.popitem(last=False)
                self._forgot = True
