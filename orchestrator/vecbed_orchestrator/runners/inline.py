"""Where the orchestrator's requests meet its policy.

A request and its answer are separate events. This runner answers at once and for free, as the
virtual clock does; a live runner charges decision time, and may answer later.
"""

from typing import Final

from mypy_extensions import mypyc_attr

from vecbed_core.engine.progress import Progress
from vecbed_core.engine.runtime import Message
from vecbed_orchestrator.base_policy import CompiledPolicy
from vecbed_orchestrator.node import Orchestrator, PendingDecision


@mypyc_attr(allow_interpreted_subclasses=True)
class PolicyRunner:
    def __init__(self, policy: CompiledPolicy, may_wait: bool = True) -> None:
        self.policy: Final = policy
        policy.begin(may_wait)

    def submit(self, orchestrator: Orchestrator, pending: PendingDecision) -> None:
        self.decide(pending)
        orchestrator.answer(pending)

    def submit_feedback(self, pending: PendingDecision, feedback: Message) -> None:
        self.learn(pending, feedback)

    def add_to(self, progress: Progress) -> None:
        """Whatever the driver should know of the policy."""

    def close(self) -> bool:
        """Finish the policy. False while that is under way: call again later."""
        self.policy.finish()
        return True

    def decide(self, pending: PendingDecision) -> None:
        pending.decide(self.policy)

    def learn(self, pending: PendingDecision, feedback: Message) -> None:
        pending.learn(self.policy, feedback)
