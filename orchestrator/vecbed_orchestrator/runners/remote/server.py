"""A user's server: where it is, what it has asked for, and what its errors mean."""

import re
from collections import deque
from typing import Any, NamedTuple

import grpc

from vecbed_core.errors import InputError, PolicyError
from vecbed_proto import policy_pb2 as pb
from vecbed_proto.channels import listening

BATCH_MESSAGES = 400  # of each sort; with the longest notes that is under a server's 4 MiB
_URL = re.compile(r"grpc://(\[[0-9a-f:.]+\]|[\w.-]+):(\d{1,5})/?", re.ASCII | re.IGNORECASE)
_START_UP_S = 3.0  # for a server that was started a moment before the run


class Service(NamedTuple):
    name: str
    question: str  # the unary method that answers
    answer: Any
    batch: Any
    answers: Any
    feedback: dict[str, str]  # each method that takes feedback, and its field in a batch


def sheds(error: Any) -> bool:
    """Whether a failed call is one that the server turned down, or that ran out of time."""
    if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return "larger than max" not in error.details()
    # gRPC's own servers cancel the calls that overflow their queue.
    return error.code() in (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)


class Server:
    def __init__(self, url: str, service: Service, watchdog_s: float) -> None:
        match = _URL.fullmatch(url)
        if not match or not 0 < int(match[2]) < 65536:
            raise InputError(f"policy: expected grpc://host:port, got '{url:.80}'.")
        self.service = service
        self.watchdog_s = watchdog_s
        self.target = f"dns:///{match[1]}:{match[2]}"  # so no host's name can pass for a scheme
        self.who = f"the server at {match[1]}:{match[2]}"
        self.streaming = False
        self.wanted = {*service.feedback}
        self.feedback: deque[tuple[str, Any]] = deque()  # methods and messages, yet to be sent
        self._address = match[1], int(match[2])

    def check_listening(self) -> None:
        if why := listening(*self._address, _START_UP_S):
            raise InputError(f"policy: cannot reach {self.who}: {why}.")

    def method(self, channel: Any, name: str, answer: Any = pb.Ack) -> Any:
        kind = channel.stream_stream if name == "Exchange" else channel.unary_unary
        path = f"/{pb.DESCRIPTOR.package}.{self.service.name}/{name}"
        return kind(path, _serialised, answer.FromString, _registered_method=True)

    def batch(self, requests: list[Any]) -> Any:
        """These requests, and as much of the feedback as fits."""
        batch = self.service.batch(requests=requests)
        lists = {method: getattr(batch, field) for method, field in self.service.feedback.items()}
        for _ in range(min(len(self.feedback), BATCH_MESSAGES)):
            method, message = self.feedback.popleft()
            lists[method].append(message)
        return batch

    def check_optional(self, method: str, error: Any) -> None:
        """Raises, unless the call failed because an optional method is not there."""
        if error.code() != grpc.StatusCode.UNIMPLEMENTED:
            raise self.policy_error(method, error) from None
        self.wanted.discard(method)

    def policy_error(self, method: str, error: Any) -> PolicyError:
        code, name = error.code(), f"{self.service.name}.{method}"
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            return self.timeout_error(name)
        if code == grpc.StatusCode.UNIMPLEMENTED:
            return PolicyError(
                f"{self.who} does not implement {pb.DESCRIPTOR.package}.{name}. Markets call "
                "Pricing, and other scenarios Offloading. Exchange is used if Prepare answers "
                "`streaming: true`, and only then."
            )
        # The second is what gRPC says if the connection breaks under a write.
        gone = code == grpc.StatusCode.UNAVAILABLE or error.details() == "Internal error from Core"
        what = "went away during" if gone else "failed in"
        return PolicyError(f"{self.who} {what} {name}: {code.name}: {error.details()!s:.2000}")

    def timeout_error(self, name: str) -> PolicyError:
        return PolicyError(
            f"{self.who} did not answer {name} within {self.watchdog_s:g} s. If it needs longer, "
            "raise policy_options.grpc.watchdog."
        )

    def stream_ended_error(self) -> PolicyError:
        return PolicyError(f"{self.who} ended the stream of Exchange before the run was over.")

    def unexpected_answer_error(self, answer: Any) -> PolicyError:
        return PolicyError(
            f"{self.who} answered the id {answer.id}, which was not waiting for an answer. "
            "Answer each request once, with its id."
        )


def _serialised(message: Any) -> bytes:
    data: bytes = message.SerializeToString()
    return data
