"""What every policy that stands in for a user's server has."""

from typing import Any

from vecbed_core.errors import PolicyError
from vecbed_orchestrator.runners.remote.client import BlockingClient
from vecbed_orchestrator.runners.remote.server import Server

_NOTE_BYTES = 4096


class Proxy:
    """A view's `note` holds the request made of it, and then the answer too."""

    server: Server
    client: BlockingClient

    def request(self, subject: Any, view: Any) -> Any:
        raise NotImplementedError

    def answer(self, message: Any, view: Any) -> object:
        """In the form that a policy's own method would return it."""
        raise NotImplementedError

    def finish(self) -> None:
        self.client.finish()

    def _ask(self, subject: Any, view: Any) -> object:
        return self.answer(self.client.ask(subject.id, self.request(subject, view)), view)

    def _keep(self, message: Any, view: Any) -> None:
        if (size := len(message.note)) > _NOTE_BYTES:
            limit = f"the limit is {_NOTE_BYTES:,}"
            raise PolicyError(f"{self.server.who} sent a note of {size:,} bytes; {limit}.")
        # A copy, without unknown fields, lets go of the whole batch that the answer came in.
        message.DiscardUnknownFields()
        view.note = view.note, message.SerializeToString()


def fields_of(kind: Any, source: object) -> dict[str, Any]:
    """The attributes of `source` that this kind of message has fields for."""
    return {name: getattr(source, name) for name in kind.DESCRIPTOR.fields_by_name}
