"""A user's server on the virtual clock: each call waits its turn, and any failure is an error."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, Final, final

from vecbed_core.errors import PolicyError
from vecbed_orchestrator.runners.remote.calls import OutcomeCall, RequestCall, Service
from vecbed_orchestrator.runners.remote.deployment import Deployment
from vecbed_orchestrator.runners.remote.pool import Pool
from vecbed_orchestrator.runners.remote.replica import Replica
from vecbed_proto.client.status import DEADLINE_EXCEEDED, Status

_LOOK_S: Final = 0.05


@final
class BlockingPool(Pool):
    def __init__(self, deployment: Deployment, service: Service) -> None:
        super().__init__(deployment, service)
        self._answers: dict[int, Any] = {}

    def open(self, setup: bytes) -> None:
        super().open(setup)
        for replica in self.replicas:
            replica.in_turn = True
            self._wait(replica, "Prepare", lambda each: each.form is not None)

    def ask(self, requests: list[RequestCall]) -> list[Any]:
        """All at once, of the first one's replica."""
        replica, self._answers = self.replica_for(requests[0].region), {}
        replica.requests.extend(requests)
        self._wait(replica, self.service.question, lambda _: len(self._answers) == len(requests))
        return [self._answers[request.task_id] for request in requests]

    def finish(self) -> None:
        def is_finished(replica: Replica) -> bool:
            replica.finish()
            return replica.finished

        for replica in self.replicas:
            self._wait(replica, "Finish", is_finished)
        self.close()

    def answered(self, replica: Replica, request: RequestCall, answer: Any, at_s: float) -> None:
        self._answers[request.task_id] = answer

    def failed(self, call: RequestCall | OutcomeCall, code: int, at_s: float) -> None:
        """`complain` has raised."""

    def complain(self, replica: Replica, method: str, status: Status) -> None:
        if status.code == DEADLINE_EXCEEDED:
            raise self._too_slow(replica, method)
        raise PolicyError(self.account_of(replica, method, status))

    def changed(self, replica: Replica) -> None:
        if replica.form is None:
            raise PolicyError(self.account_of(replica, self.service.question, replica.why_down))

    def _wait(self, replica: Replica, method: str, is_done: Callable[[Replica], bool]) -> None:
        """The watchdog starts again with each outcome that is sent first."""
        left, give_up_s = -1, 0.0
        try:
            while not is_done(replica):
                replica.send()
                if len(replica.outcomes) != left:
                    left, give_up_s = len(replica.outcomes), perf_counter() + replica.watchdog_s
                elif perf_counter() > give_up_s:
                    raise self._too_slow(replica, method)
                for request in replica.requests:
                    request.sent_s = 0.0  # so that it does not expire behind the outcomes
                if not is_done(replica):
                    replica.read(_LOOK_S)
        except BaseException:
            self.close()
            raise

    def _too_slow(self, replica: Replica, method: str) -> PolicyError:
        return PolicyError(
            f"{replica.who} did not answer {self.service.name}.{method} within "
            f"{replica.watchdog_s:g} s. If it needs longer, raise policy_options.grpc.watchdog."
        )
