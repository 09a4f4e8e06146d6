"""What an HTTP endpoint, a gRPC method and a Python function have in common."""

from collections.abc import Callable

from vecbed_core.offloading.services import MAX_BODY_BYTES
from vecbed_services.real.bodies import Message

TOO_LARGE = f"its answer was over the limit of {MAX_BODY_BYTES // 10**6} MB"


class Call:
    """One call. `then` is given its answer and how long the service took, in real time."""

    def __init__(
        self, request: Message, is_clients: bool, then: Callable[[Message, float], None]
    ) -> None:
        self.request = request
        self.is_clients = is_clients  # if not, nobody wants its answer's body
        self.then = then
        self.started_s = 0.0  # by `monotonic`, once the service has it
        self.answer_bytes = 0
        self.cancel: Callable[[], None] = lambda: None


class Service:
    protocol = ""

    def start(self, call: Call) -> None:
        raise NotImplementedError
