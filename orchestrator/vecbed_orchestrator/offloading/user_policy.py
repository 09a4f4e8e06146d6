"""The class that users subclass.

It is left interpreted: a subclass of a compiled class loses its attributes when it is pickled.
"""

from vecbed_core.offloading.task import Route, Task
from vecbed_orchestrator.offloading.policy import Outcome, Placement, Setup, View


class Policy:
    """Subclass this and write `decide`. Calls come one at a time, so no locks are needed."""

    def prepare(self, setup: Setup) -> None:
        """Called once, before the first task."""

    def decide(self, task: Task, view: View) -> Route | Placement:
        """Choose one of `view.routes`, and if you like a server from `view.candidates`."""
        raise NotImplementedError

    def learn(self, outcome: Outcome) -> None:
        """Called once for each decided task. Outcomes come late and out of order."""

    def finish(self) -> None:
        """Called once, after the last outcome: the place to save state and close files."""
