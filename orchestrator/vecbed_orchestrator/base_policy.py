"""What the policies of every kind of run have in common."""

from collections.abc import Callable


class CompiledPolicy:
    """A policy of either kind, in compiled form."""

    def begin(self, may_wait: bool) -> None:
        """Called once, where the policy will decide. Unless `may_wait`, no call may block."""

    def finish(self) -> None:
        pass

    def report_training_to(self, watch: Callable[[str, float], None]) -> None:
        """`watch` is to be told the stage of any long training, and how much of that is done."""
