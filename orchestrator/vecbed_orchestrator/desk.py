"""Where the orchestrator's requests meet its policy.

A request and its answer are separate events. This desk answers at once and for free, as the
virtual clock does; a live desk charges thinking time, and may answer later.
"""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import mypyc_attr

from vecbed_core.messages import Feedback, Request
from vecbed_core.runtime import Node
from vecbed_core.task import Route
from vecbed_orchestrator.policy import NativePolicy, Outcome, View


@final
@mypyc_attr(acyclic=True)
class Case:
    """What the orchestrator keeps of a task between its request and its outcome."""

    def __init__(self, request: Request, view: View, answer_by_s: float) -> None:
        self.request: Final = request
        self.view: Final = view
        self.answer_by_s: Final = answer_by_s  # any later, and the vehicle will have timed out
        self.route: Route | None = None  # stays None if the request expires unseen
        self.decision_s = 0.0
        self.taken = False  # from the queue of a desk that has one


class Asker(Node):
    def answer(self, case: Case) -> None:
        raise NotImplementedError


class Desk:
    def __init__(self, policy: NativePolicy) -> None:
        self.policy: Final = policy

    def ask(self, asker: Asker, case: Case) -> None:
        self.decide(case)
        asker.answer(case)

    def tell(self, case: Case, feedback: Feedback) -> None:
        self.learn(case, feedback)

    def close(self) -> bool:
        """Finish the policy. False while that is under way: call again later."""
        self.policy.finish()
        return True

    def decide(self, case: Case) -> None:
        case.route = self.policy.decide(case.request.task, case.view)

    def learn(self, case: Case, feedback: Feedback) -> None:
        route = case.route
        if route is not None:
            task = case.request.task
            self.policy.learn(
                Outcome(task, case.view, route, feedback.outcome, feedback.service_time_s)
            )
