"""What every policy that stands in for a user's server has."""

from typing import Any, ClassVar, Final, final
from uuid import uuid4

from vecbed_core.errors import PolicyError
from vecbed_orchestrator.runners.remote.blocking import BlockingPool
from vecbed_orchestrator.runners.remote.calls import RequestCall, Service
from vecbed_orchestrator.runners.remote.deployment import Deployment
from vecbed_orchestrator.runners.remote.encoder import Encoder
from vecbed_orchestrator.runners.remote.pool import Pool
from vecbed_orchestrator.runners.remote.replica import Replica

_NOTE_BYTES: Final = 4096


@final
class Asked:
    """A view's `note`: what the server was asked, and what it said."""

    def __init__(self, request: bytes, region: int) -> None:
        self.request: Final = request
        self.region: Final = region
        self.answer = b""
        self.replica: Replica | None = None


class Proxy:
    """It makes no call until it is prepared. A live run first gives it another pool."""

    SERVICE: ClassVar[Service]

    def __init__(self, deployment: Deployment) -> None:
        self.pool: Pool = BlockingPool(deployment, self.SERVICE)
        self.run_id = uuid4().hex

    def request(self, subject: Any, view: Any) -> Asked:
        raise NotImplementedError

    def converted(self, message: Any, who: str) -> object:
        """In the form that a policy's own method would return it."""
        raise NotImplementedError

    def call_for(self, subject: Any, view: Any, asker: object = None) -> RequestCall:
        view.note = asked = self.request(subject, view)
        return RequestCall(subject.id, asked.region, asked.request, asker)

    def answer(self, message: Any, view: Any, replica: Replica) -> object:
        if (size := len(message.note)) > _NOTE_BYTES:
            limit = f"the limit is {_NOTE_BYTES:,}"
            raise PolicyError(f"{replica.who} sent a note of {size:,} bytes; {limit}.")
        # A copy, without unknown fields, lets go of the whole batch that the answer came in.
        message.DiscardUnknownFields()
        view.note.answer, view.note.replica = message.SerializeToString(), replica
        return self.converted(message, replica.who)

    def ask(self, questions: list[tuple[Any, Any]]) -> tuple[str, list[object]]:
        """Waits for the answers to these subjects and views. It also says who gave them."""
        assert isinstance(self.pool, BlockingPool)
        calls = [self.call_for(subject, view) for subject, view in questions]
        replica = self.pool.replica_for(calls[0].region)
        pairs = zip(self.pool.ask(calls), questions, strict=True)
        return replica.who, [self.answer(message, view, replica) for message, (_, view) in pairs]

    def finish(self) -> None:
        self.pool.finish()

    def open(self, kind: Any, setup: Any) -> None:
        """`kind` is the contract's message for this setup."""
        self.topology = setup.topology
        self.pool.open(Encoder(kind.DESCRIPTOR).encode(setup, {"run_id": self.run_id}))
