"""What is sent to a user's server, and the two forms in which it can go."""

from collections import deque
from typing import Any, Final, NamedTuple, final

from google.protobuf.message import DecodeError

from vecbed_core.errors import PolicyError
from vecbed_core.physical.outcomes import STATUS_NAMES
from vecbed_orchestrator.runners.remote.encoder import Encoder
from vecbed_proto import policy_pb2
from vecbed_proto.client.channel import Call, Channel
from vecbed_proto.client.status import Status

BATCH_MESSAGES: Final = 400  # of each sort; with the longest notes that is under a server's 4 MiB


class Service(NamedTuple):
    name: str
    question: str  # the unary method that answers
    answer: Any
    request: Encoder
    batch: Encoder
    answers: Any
    feedback: dict[str, str]  # each method that takes outcomes, and its field in a batch

    def path(self, method: str) -> str:
        return f"/{policy_pb2.DESCRIPTOR.package}.{self.name}/{method}"


@final
class RequestCall(Call):
    """`sent_s` is when it was sent, or when the server first kept it waiting."""

    def __init__(self, task_id: int, region: int, message: bytes, asker: Any) -> None:
        self.task_id: Final = task_id
        self.region: Final = region
        self.message = message
        self.asker: Final = asker
        self.traceparent = ""
        self.sent_s = 0.0
        self.form: Form | None = None

    def ended(self, status: Status, answer: bytes, arrived_s: float) -> None:
        assert self.form is not None
        self.form.request_ended(self, status, answer, arrived_s)


@final
class OutcomeCall:
    def __init__(self, method: str, region: int, message: bytes) -> None:
        self.method: Final = method
        self.region: Final = region
        self.message: Final = message


class Sender:
    """What a form needs of its replica."""

    def __init__(self, who: str, service: Service) -> None:
        self.who: Final = who
        self.service: Final = service
        self.requests: Final[deque[RequestCall]] = deque()  # that have yet to be sent
        self.outcomes: Final[deque[OutcomeCall]] = deque()
        self.wanted: Final = set(service.feedback)
        self.request_timeout_s = self.watchdog_s = 0.0
        self.takes_batches = False  # of outcomes, in the unary form
        self.in_turn = False  # whether each outcome must be taken before anything more is sent

    def answered(self, request: RequestCall, answer: Any, arrived_s: float) -> None:
        raise NotImplementedError

    def delivered(self) -> None:
        """The server has taken an outcome."""
        raise NotImplementedError

    def failed(
        self,
        form: Form,
        method: str,
        status: Status,
        calls: list[RequestCall | OutcomeCall],
        arrived_s: float,
    ) -> None:
        raise NotImplementedError

    def batch_of(self, requests: list[RequestCall]) -> tuple[bytes, list[OutcomeCall]]:
        """A batch with these, and with as many of the waiting outcomes as fit."""
        fields = self.service.feedback
        lists: dict[str, list[bytes]] = {field: [] for field in fields.values()}
        lists["requests"] = [request.message for request in requests]
        taken = [self.outcomes.popleft() for _ in range(min(len(self.outcomes), BATCH_MESSAGES))]
        for outcome in taken:
            lists[fields[outcome.method]].append(outcome.message)
        return self.service.batch.encode(None, lists), taken

    def parsed(self, kind: Any, data: bytes) -> Any:
        try:
            return kind.FromString(data)
        except DecodeError:
            raise PolicyError(f"{self.who} sent a message that is no {kind.__name__}.") from None


class Form:
    """Sends what a replica has waiting, from one `Prepare` until the next."""

    def __init__(self, sender: Sender, channel: Channel) -> None:
        self.sender: Final = sender
        self.channel: Final = channel

    def send(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Nothing more will be sent."""

    def is_busy(self) -> bool:
        """Whether the server has yet to take something that has been sent."""
        raise NotImplementedError

    def request_ended(
        self, request: RequestCall, status: Status, answer: bytes, arrived_s: float
    ) -> None:
        raise NotImplementedError


def described(status: Status) -> str:
    return f"{STATUS_NAMES[status.code]}: {status.details[:2000]}".removesuffix(": ")
