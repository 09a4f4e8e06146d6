"""Where the orchestrator's requests meet its policy.

A request and its answer are separate events. This desk answers at once and for free, as the
virtual clock does; a live desk charges thinking time, and may answer later.
"""

from typing import Final, final

from mypy_extensions import mypyc_attr

from vecbed_core.faults import REGIONAL
from vecbed_core.layout import ORCHESTRATOR
from vecbed_core.runtime import Message, Node, Question, Runtime
from vecbed_core.world import Ground


class Native:
    """A policy of either kind, in compiled form."""

    def begin(self, may_wait: bool) -> None:
        """Called once, where the policy will decide. Unless `may_wait`, no call may block."""

    def finish(self) -> None:
        pass


@mypyc_attr(acyclic=True)
class Case:
    """What the orchestrator keeps of a task. Subclasses know which calls their policy has."""

    def __init__(self, request: Question, asked_s: float, answer_by_s: float) -> None:
        self.request: Final = request
        self.asked_s: Final = asked_s
        self.answer_by_s: Final = answer_by_s  # any later, and the vehicle will have timed out
        self.decision_s = 0.0
        self.taken = False  # from the queue of a desk that has one

    def decide(self, policy: Native) -> None:
        """Never called if the request expires first."""
        raise NotImplementedError

    def question(self) -> tuple[object, object]:
        """What `decide` would give the policy, for a desk that gets its answers elsewhere."""
        raise NotImplementedError

    def settle(self, who: str, answer: object) -> None:
        """Check such an answer, and take it in place of `decide`'s."""
        raise NotImplementedError

    def learn(self, policy: Native, news: Message) -> None:
        raise NotImplementedError


class Asker(Node):
    def __init__(self, runtime: Runtime, world: Ground) -> None:
        super().__init__(runtime, ORCHESTRATOR)
        self.answer_within_s: Final = world.decision_timeout_s - world.control_latency_s
        self._pauses: Final = world.faults.course("orchestrator", REGIONAL)

    @final
    def puts_off(self, request: Question, created_s: float) -> bool:
        """During a pause, a request comes again at its end, or never if that would be too late."""
        if self._pauses.calm or (resume_s := self._pauses.up_from_s(self.now)) == self.now:
            return False
        if resume_s <= created_s + self.answer_within_s:
            request.waited_s += resume_s - self.now
            self.runtime.send(request, resume_s)
        return True

    def answer(self, case: Case) -> None:
        raise NotImplementedError

    def drained(self) -> bool:
        raise NotImplementedError


@mypyc_attr(allow_interpreted_subclasses=True)
class Desk:
    def __init__(self, policy: Native, may_wait: bool = True) -> None:
        self.policy: Final = policy
        policy.begin(may_wait)

    def ask(self, asker: Asker, case: Case) -> None:
        self.decide(case)
        asker.answer(case)

    def tell(self, case: Case, news: Message) -> None:
        self.learn(case, news)

    def close(self) -> bool:
        """Finish the policy. False while that is under way: call again later."""
        self.policy.finish()
        return True

    def decide(self, case: Case) -> None:
        case.decide(self.policy)

    def learn(self, case: Case, news: Message) -> None:
        case.learn(self.policy, news)
