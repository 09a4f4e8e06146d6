"""One address of a user's server: whether it is up, and getting back to it when it is not."""

from collections.abc import Callable
from math import inf
from time import perf_counter
from typing import Any, Final, final

from vecbed_core.errors import PolicyError
from vecbed_orchestrator.runners.remote.calls import (
    Form,
    OutcomeCall,
    RequestCall,
    Sender,
    Service,
    described,
)
from vecbed_orchestrator.runners.remote.deployment import Deployment
from vecbed_orchestrator.runners.remote.streaming import StreamingForm
from vecbed_orchestrator.runners.remote.unary import MOST_CALLS, UnaryForm
from vecbed_proto import policy_pb2
from vecbed_proto.client.channel import Call, Channel
from vecbed_proto.client.connections import Address
from vecbed_proto.client.status import (
    BROKEN,
    CANCELLED,
    DEADLINE_EXCEEDED,
    FAILED_PRECONDITION,
    MALFORMED,
    OK,
    PERMISSION_DENIED,
    REFUSED,
    RESOURCE_EXHAUSTED,
    SERVER,
    UNAUTHENTICATED,
    UNAVAILABLE,
    UNIMPLEMENTED,
    UNKNOWN,
    UNREACHED,
    Status,
)

_FIRST_BACK_OFF_S: Final = 0.02
_LONGEST_BACK_OFF_S: Final = 0.5
# So many errors in a row, over so long, may mean a new process behind the same connection.
_SPELL_ERRORS: Final = 5
_SPELL_S: Final = 0.05
_PROBE_GAP_S: Final = 0.05
_HEALTH: Final = "/grpc.health.v1.Health/Check"
_HUNG_UP: Final = Status(UNAVAILABLE, "it dropped the connection", BROKEN)
_SILENT: Final = Status(UNAVAILABLE, "it has answered nothing for the watchdog's time", BROKEN)


class Client:
    """What a replica needs of whoever uses it."""

    def __init__(self, deployment: Deployment, service: Service) -> None:
        self.deployment: Final = deployment
        self.service: Final = service
        self.setup = b""

    def answered(self, replica: Replica, request: RequestCall, answer: Any, at_s: float) -> None:
        raise NotImplementedError

    def failed(self, call: RequestCall | OutcomeCall, code: int, at_s: float) -> None:
        raise NotImplementedError

    def send_again(self, call: RequestCall | OutcomeCall) -> None:
        raise NotImplementedError

    def complain(self, replica: Replica, method: str, status: Status) -> None:
        """A call has failed."""
        raise NotImplementedError

    def changed(self, replica: Replica) -> None:
        """It has gone down, or come up."""

    def watch(self, channel: Channel, is_open: bool) -> None:
        """A channel has been opened, or is about to be closed."""


@final
class _Control(Call):
    def __init__(self, then: Callable[[Status, bytes], None]) -> None:
        self._then: Final = then

    def ended(self, status: Status, answer: bytes, arrived_s: float) -> None:
        self._then(status, answer)


@final
class Replica(Sender):
    """It is up from a `Prepare` that succeeds until the server may have lost its state."""

    def __init__(self, client: Client, address: Address) -> None:
        super().__init__(f"the server at {address}", client.service)
        self.request_timeout_s = self.watchdog_s = client.deployment.watchdog_s
        self.form: Form | None = None  # while it is up
        self.why_down = Status(UNAVAILABLE, "")
        self.failed_prepares = 0  # since it was last up
        self.prepares = 0
        self.finished = False
        self._client: Final = client
        self._address: Final = address
        self._channels: Final[dict[Channel, float]] = {}  # each with when it is to be closed
        self._channel = self._new_channel()
        self._prepare_s = 0.0  # when to try next
        self._probe_s = 0.0
        self._streaming = self._finishing = self._has_decided = False
        self._unanswered_since_s = inf
        self._unanswered = 0
        self._errors = 0  # in a row
        self._errors_since_s = 0.0
        self._known_connections = 0  # those that had been opened at the last success

    def read(self, wait_s: float = 0.0) -> None:
        for channel in list(self._channels):
            channel.connections.read(wait_s if channel is self._channel else 0.0)
        if self._channel.connections.hung_up:
            self._channel.connections.hung_up = False
            self._go_down(_HUNG_UP)

    def send(self) -> None:
        """Read first, or answers that are waiting could be timed by those to these requests."""
        if self.form is not None:
            if self.requests:
                self._note_asking()
            self.form.send()
        elif perf_counter() >= self._prepare_s:
            self._prepare_s = inf
            self._call(self.service.path("Prepare"), self._client.setup, self._prepared)
        if self.requests:
            self._hold_requests()

    def upkeep(self) -> None:
        """Live, this is called every few milliseconds."""
        now_s, connections = perf_counter(), self._channel.connections
        for channel, close_s in list(self._channels.items()):
            channel.connections.run()
            if now_s > close_s:
                self._close(channel)
        is_full = len(connections.transfers) >= MOST_CALLS
        longest_s = 2 * self.request_timeout_s if is_full else 1.1 * self.watchdog_s
        # A stream may leave a request out, so a few prove nothing.
        is_silent = self._unanswered > 10 and now_s - self._unanswered_since_s > self.watchdog_s
        if is_silent or now_s - self._channel.oldest_call_s() > longest_s:
            self._leave_channel(now_s + self.request_timeout_s)
            if is_silent:
                self._go_down(_SILENT)
        elif self.form is not None and not connections.transfers and now_s > self._probe_s:
            self._keep_connected()

    def finish(self) -> None:
        """Call it until `finished`."""
        if self.form is None:
            self.finished = self.finished or self.failed_prepares > 0
        elif not (self.outcomes or self._finishing):
            self.form.close()
            if not self.form.is_busy():
                self._finishing = True
                self._call(self.service.path("Finish"), b"", self._told_to_finish)

    def close(self) -> None:
        self.form = None
        for channel in list(self._channels):
            self._close(channel)

    def answered(self, request: RequestCall, answer: Any, arrived_s: float) -> None:
        self._has_decided, self._unanswered_since_s = True, inf
        if code := answer.error_code:
            status = Status(code if code <= UNAUTHENTICATED else UNKNOWN, "in an answer")
            self._client.complain(self, self.service.question, status)
            if self._ends_a_spell(status):
                self._go_down(status)
            self._client.failed(request, status.code, arrived_s)
        else:
            self._errors, self._known_connections = 0, self._channel.connections.opened
            self._client.answered(self, request, answer, arrived_s)

    def delivered(self) -> None:
        self._unanswered_since_s = inf

    def failed(
        self,
        form: Form,
        method: str,
        status: Status,
        calls: list[RequestCall | OutcomeCall],
        arrived_s: float,
    ) -> None:
        if status.code == UNIMPLEMENTED and method in self.service.feedback:
            self.wanted.discard(method)
            return
        self._check_contract(method, status, not self._has_decided)
        if status.origin != REFUSED:
            self._client.complain(self, method, status)
        if status.origin == SERVER:
            self._unanswered_since_s = inf
        if form is self.form and (
            status.origin in (BROKEN, UNREACHED)
            or (method in (self.service.question, "Exchange") and self._ends_a_spell(status))
        ):
            self._go_down(status)
        for call in calls:
            if status.origin in (UNREACHED, REFUSED):
                self._client.send_again(call)
            else:
                self._client.failed(call, status.code, arrived_s)

    def _check_contract(self, method: str, status: Status, is_first: bool) -> None:
        """Once it has served a request, a refusal is taken for a passing fault of a proxy's."""
        name = f"{self.service.name}.{method}"
        what = self._client.deployment.without_secrets(described(status))
        if status.origin == MALFORMED:
            raise PolicyError(f"{self.who} broke the contract in {name}: {status.details}.")
        if is_first and status.code == UNIMPLEMENTED:
            raise PolicyError(
                f"{self.who} does not implement {policy_pb2.DESCRIPTOR.package}.{name}. Markets "
                "call Pricing, and other scenarios Offloading. Exchange is used if Prepare answers "
                "`streaming: true`, and only then."
            )
        if is_first and status.code in (UNAUTHENTICATED, PERMISSION_DENIED):
            raise PolicyError(
                f"{self.who} refused our credentials in {name} ({what}). See token_env, cert and "
                "key under policy_options.grpc."
            )

    def _ends_a_spell(self, status: Status) -> bool:
        now_s = perf_counter()
        if self._errors == 0:
            self._errors_since_s = now_s
        self._errors += 1
        if self._errors < _SPELL_ERRORS or now_s - self._errors_since_s < _SPELL_S:
            return False
        is_new = self._has_decided and self._channel.connections.opened > self._known_connections
        if status.code in (UNAVAILABLE, FAILED_PRECONDITION) or (is_new and self._is_error(status)):
            # If preparing it does not help, it is not tried again for a while.
            self._errors_since_s = now_s + _LONGEST_BACK_OFF_S
            self._known_connections = self._channel.connections.opened
            return True
        return False

    def _is_error(self, status: Status) -> bool:
        """As against overload, which also opens connections."""
        return status.code not in (CANCELLED, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED)

    def _note_asking(self) -> None:
        if self._unanswered_since_s == inf:
            self._unanswered_since_s, self._unanswered = perf_counter(), 0
        self._unanswered += len(self.requests)

    def _keep_connected(self) -> None:
        """Only a standing connection shows at once that a server has gone."""
        connections = self._channel.connections
        if connections.unread or not connections.is_connected():
            connections.unread, self._probe_s = False, perf_counter() + _PROBE_GAP_S
            self._call(_HEALTH, b"", self._probed)

    def _hold_requests(self) -> None:
        """From now on their wait is the server's. Those that have expired are not sent."""
        now_s = perf_counter()
        for request in reversed(self.requests):
            if request.sent_s:
                break
            request.sent_s = now_s
        while self.requests and 0 < self.requests[0].sent_s < now_s - self.request_timeout_s:
            self.requests.popleft()

    def _go_down(self, why: Status) -> None:
        if self.form is not None and not self._finishing:
            self.form.close()
            self.form, self.why_down = None, why
            self._prepare_s, self._unanswered_since_s = 0.0, inf
            self._client.changed(self)

    def _prepared(self, status: Status, answer: bytes) -> None:
        if status.code in (OK, UNIMPLEMENTED):
            ready = self.parsed(policy_pb2.Ready, answer)
            self.wanted.clear()
            self.wanted.update(() if ready.no_outcomes else self.service.feedback)
            self.takes_batches = ready.learn_all
            self._streaming = ready.streaming
            self._open_form()
            self.failed_prepares, self.prepares = 0, self.prepares + 1
            self._channel.connections.hung_up = False
        else:
            self._check_contract("Prepare", status, self.prepares == 0)
            back_off_s = _FIRST_BACK_OFF_S * 2.0 ** min(10, self.failed_prepares)
            self._prepare_s = perf_counter() + min(_LONGEST_BACK_OFF_S, back_off_s)
            self.failed_prepares, self.why_down = self.failed_prepares + 1, status
            self._client.complain(self, "Prepare", status)
        self._client.changed(self)

    def _probed(self, status: Status, answer: bytes) -> None:
        if status.origin in (BROKEN, UNREACHED):
            self._go_down(status)

    def _told_to_finish(self, status: Status, answer: bytes) -> None:
        self.finished = True
        if status.code not in (OK, UNIMPLEMENTED):
            self._client.complain(self, "Finish", status)

    def _call(self, path: str, message: bytes, then: Callable[[Status, bytes], None]) -> None:
        self._channel.start(_Control(then), path, message, self.watchdog_s)
        self._channel.connections.run()

    def _open_form(self) -> None:
        channel = self._channel
        self.form = StreamingForm(self, channel) if self._streaming else UnaryForm(self, channel)

    def _leave_channel(self, close_s: float) -> None:
        """The way to be rid of calls that the server will never end, without resetting each."""
        self._channels[self._channel] = close_s
        self._channel = self._new_channel()
        if self.form is not None:
            self.form.close()
            self._open_form()

    def _new_channel(self) -> Channel:
        channel = Channel(self._address, self._client.deployment.token)
        self._channels[channel], self._known_connections = inf, 1
        self._client.watch(channel, True)
        return channel

    def _close(self, channel: Channel) -> None:
        del self._channels[channel]
        self._client.watch(channel, False)
        channel.close()
