"""The driver's channel to one host, and what it knows of that host's clock."""

from math import inf
from time import monotonic
from typing import Any

import grpc

from vecbed_deploy.live.ray_session import Endpoint
from vecbed_proto import testbed_pb2 as pb
from vecbed_proto.channels import CHANNEL_OPTIONS, credentials
from vecbed_proto.testbed_pb2_grpc import HostStub

# A status holds all the rows since the last.
_OPTIONS = [*CHANNEL_OPTIONS, ("grpc.max_receive_message_length", -1)]
_CLOCK_SAMPLES = 12


class HostClient:
    def __init__(self, endpoint: Endpoint, token: str) -> None:
        self.endpoint = endpoint
        self.offset_s = 0.0  # its monotonic clock less ours
        self.error_s = 0.0  # the most that the offset can be out by
        self.drift_s = 0.0  # since the first estimate
        self._metadata = credentials(token)
        self._channel = grpc.insecure_channel(endpoint.address, _OPTIONS)
        self._stub = HostStub(self._channel)
        self._called: dict[str, object] = {}  # a call that is dropped is cancelled

    def __str__(self) -> str:
        return f"{self.endpoint.name} at {self.endpoint.address}"

    def close(self) -> None:
        self._channel.close()

    def call(self, method: str, request: object, timeout_s: float | None = None) -> Any:
        """Returns a future, or for `Run` the stream."""
        callee = getattr(self._stub, method)
        return getattr(callee, "future", callee)(request, timeout_s, self._metadata)

    def call_once(self, method: str) -> None:
        """Call it once, without waiting: the host's statuses show the effect."""
        if method not in self._called:
            self._called[method] = self.call(method, pb.Ack())

    def start(self, epoch_s: float) -> pb.Start:
        return pb.Start(epoch_s=epoch_s + self.offset_s)

    def read_clock(self, timeout_s: float) -> bool:
        """By the quickest of some round trips, as Cristian does. True if the offset has changed."""
        error_s, offset_s = inf, 0.0
        for _ in range(_CLOCK_SAMPLES):
            sent_s = monotonic()
            reading = self._stub.Clock(pb.Start(), timeout_s, self._metadata)
            half_s = (monotonic() - sent_s) / 2
            error_s, offset_s = min((error_s, offset_s), (half_s, reading.now_s - sent_s - half_s))
        if self.error_s and abs(offset_s - self.offset_s) <= error_s:
            return False
        self.drift_s += offset_s - self.offset_s if self.error_s else 0.0
        self.offset_s, self.error_s = offset_s, error_s
        return True
