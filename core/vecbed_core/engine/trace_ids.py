"""Which tasks are traced, and their ids. Any process can work both out from a task's own id."""

from hashlib import blake2b
from typing import Any, NamedTuple

_WORD = 1 << 32
_GOLDEN = 0x9E3779B1  # its multiples spread evenly over a word


class TraceIds(NamedTuple):
    salt: bytes  # of one run
    share: float  # of the tasks

    def is_sampled(self, task_id: Any) -> Any:
        """For one id, or for an array of them."""
        return (task_id + 1) * _GOLDEN % _WORD < self.share * _WORD

    def trace_id(self, task_id: int) -> int:
        return self._digest(f"{task_id}", 16)

    def decision_span_id(self, task_id: int) -> int:
        return self._digest(f"{task_id} decision", 8)

    def traceparent(self, task_id: int) -> str:
        """W3C's header, which puts a server's spans under the task's decision."""
        return f"00-{self.trace_id(task_id):032x}-{self.decision_span_id(task_id):016x}-01"

    def _digest(self, text: str, size: int) -> int:
        return int.from_bytes(blake2b(text.encode(), digest_size=size, key=self.salt).digest())
