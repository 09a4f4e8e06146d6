"""Real requests and answers, and the limits on the bytes that a host holds of them."""

import random
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import batched
from typing import NamedTuple

from vecbed_core.offloading.services import MAX_BODY_BYTES
from vecbed_core.physical.outcomes import STATUS_NAMES
from vecbed_proto.testbed_pb2 import Head

MAX_BYTES_IN_FLIGHT = 1_000_000_000  # on one host
# Large bodies may not take the last of that, so a few slow uploads cannot shut out the rest.
_KEPT_FOR_SMALL = 200_000_000
_SMALL_BYTES = 4_000_000
_HOP_BY_HOP = {b"connection", b"keep-alive", b"proxy-connection", b"transfer-encoding", b"upgrade"}
_HOP_BY_HOP |= {b"proxy-authenticate", b"proxy-authorization", b"te", b"expect"}
_LAST_FIELD = b"\xfa\xff\xff\xff\x0f"  # protobuf's tag for bytes under its highest field number

type Fields = list[tuple[bytes, bytes]]


class Budget:
    def __init__(self) -> None:
        self.held = 0


class Body:
    """Its bytes count against the host's budget for as long as anything refers to it."""

    def __init__(self, budget: Budget) -> None:
        self.data = bytearray()
        self.is_shed = False  # it did not fit in the budget, and is empty
        self._budget = budget

    def add(self, chunk: bytes) -> None:
        if self.is_shed:
            return
        self.data += chunk
        self._budget.held += len(chunk)
        kept = _KEPT_FOR_SMALL if len(self.data) > _SMALL_BYTES else 0
        if self._budget.held > MAX_BYTES_IN_FLIGHT - kept:
            self._budget.held -= len(self.data)
            self.data, self.is_shed = bytearray(), True

    def __del__(self) -> None:
        self._budget.held -= len(self.data)


class Message(NamedTuple):
    head: Head
    data: bytes | bytearray
    body: Body | None = None  # that has the data, if it counts against the budget

    @classmethod
    def of(cls, head: Head, body: Body) -> Message:
        head.is_shed |= body.is_shed
        return cls(head, body.data, body)


def failure(why: str) -> Message:
    """Stands for the answer of a service that gave none."""
    return Message(Head(is_error=True, reason=why.encode(errors="replace")), b"")


def why_failed(head: Head) -> str:
    """A service's own words may quote a body, so they are left out."""
    if head.protocol:
        return f"status {STATUS_NAMES[head.status] if head.protocol == 'grpc' else head.status}"
    return head.reason.decode()[:200]


def pairs(flat: Sequence[bytes]) -> Fields:
    return [(name, value) for name, value in batched(flat, 2, strict=True)]


def end_to_end(fields: Iterable[tuple[bytes, bytes]]) -> list[bytes]:
    """Flat, as a `Head` has them, and without those that are for one connection only."""
    fields, dropped = list(fields), _HOP_BY_HOP
    for name, value in fields:
        if name.lower() == b"connection":
            dropped = dropped | {each.strip().lower() for each in value.split(b",")}
    return [part for field in fields if field[0].lower() not in dropped for part in field]


def generated(size_kb: float, protocol: str) -> bytes:
    """Random bytes. For gRPC they are one unknown field, which any method reads as no field."""
    size, start = min(round(1000 * size_kb), MAX_BODY_BYTES), b""
    if protocol == "grpc":
        size -= len(_LAST_FIELD) + 4
        if size < 0:
            return b""
        start = _LAST_FIELD + bytes(size >> 7 * n & 127 | 128 * (n < 3) for n in range(4))
    blocks, rest = divmod(size, len(_block()))
    return b"".join([start, *[_block()] * blocks, _block()[:rest]])


@cache
def _block() -> bytes:
    return random.Random(0).randbytes(1 << 20)
