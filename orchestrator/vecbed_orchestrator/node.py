"""What the orchestrator node of every kind of run has."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from vecbed_core.config.events import ScenarioEvent
from vecbed_core.engine.layout import ORCHESTRATOR
from vecbed_core.engine.runtime import Message, Node, NoDecision, PolicyRequest, Runtime
from vecbed_core.physical.faults import REGIONAL
from vecbed_core.physical.world import World
from vecbed_orchestrator.base_policy import CompiledPolicy


@mypyc_attr(acyclic=True)
class PendingDecision:
    """What the orchestrator keeps of a task. Subclasses know which calls their policy has."""

    def __init__(self, request: PolicyRequest, asked_s: float, answer_by_s: float) -> None:
        self.request: Final = request
        self.asked_s: Final = asked_s
        self.answer_by_s: Final = answer_by_s  # any later, and the vehicle will have timed out
        self.decision_s = 0.0
        self.taken = False  # from the queue of a runner that has one

    def decide(self, policy: CompiledPolicy) -> None:
        """Never called if the request expires first."""
        raise NotImplementedError

    def question(self) -> tuple[object, object]:
        """What `decide` would give the policy, for a runner that gets its answers elsewhere."""
        raise NotImplementedError

    def settle(self, who: str, answer: object) -> None:
        """Check such an answer, and take it in place of `decide`'s."""
        raise NotImplementedError

    def learn(self, policy: CompiledPolicy, feedback: Message) -> None:
        raise NotImplementedError


class Orchestrator(Node):
    def __init__(self, runtime: Runtime, world: World) -> None:
        super().__init__(runtime, ORCHESTRATOR)
        self.answer_within_s: Final = world.decision_timeout_s - world.control_latency_s
        self._latency_s: Final = world.control_latency_s
        self._faults: Final = world.faults
        self._pauses = world.faults.schedule("orchestrator", REGIONAL)

    def on_event(self, event: ScenarioEvent) -> None:
        self._pauses = self._faults.schedule("orchestrator", REGIONAL)

    @final
    def defer_if_paused(self, request: PolicyRequest, created_s: float) -> bool:
        """During a pause, a request comes again at its end, or never if that would be too late."""
        if self._pauses.is_constant or (resume_s := self._pauses.up_from_s(self.now)) == self.now:
            return False
        if resume_s <= created_s + self.answer_within_s:
            request.waited_s += resume_s - self.now
            self.runtime.send(request, resume_s)
        return True

    def answer(self, pending: PendingDecision) -> None:
        raise NotImplementedError

    @final
    def answer_with_error(self, pending: PendingDecision, code: i64) -> None:
        """A user's server has ended the request with this gRPC status."""
        request: Final = pending.request
        fleet = self.layout.fleet_of(request.task_id)
        notice = NoDecision(fleet, request.task_id, request.slip_s, request.lateness_s, code)
        notice.decision_s = request.waited_s + pending.decision_s
        self.runtime.send(notice, pending.asked_s + pending.decision_s + self._latency_s)

    def take_revenue(self) -> float:
        """What has been booked since the last call."""
        return 0.0

    def drained(self) -> bool:
        raise NotImplementedError
