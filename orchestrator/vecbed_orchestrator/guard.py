"""The boundary around a user's code: what goes wrong inside comes out as a `PolicyError`."""

import traceback
from typing import Any, Final, final

from vecbed_core.errors import PolicyError


def policy_error(what: str, error: BaseException) -> PolicyError:
    """An error that shows the user's own traceback, without our frames above it."""
    details = traceback.TracebackException.from_exception(error)
    stack = details.stack
    for index, (frame, line) in enumerate(traceback.walk_tb(error.__traceback__)):
        if index < len(stack) and stack[index].filename == "<dynamic-code>":  # it was pickled
            file = frame.f_globals.get("__file__", "<your code>")
            stack[index] = traceback.FrameSummary(file, line, stack[index].name)
    while stack and (
        "vecbed_orchestrator" in stack[0].filename or "importlib" in stack[0].filename
    ):
        del stack[0]
    return PolicyError(f"{what} raised an exception:\n{''.join(details.format()).rstrip()}")


@final
class GuardedCalls:
    def __init__(self, inner: Any) -> None:
        self.name: Final[str] = type(inner).__name__
        self._inner = inner

    def call(self, method: str, *arguments: object) -> object:
        if self._inner is None:
            return None
        try:
            return getattr(self._inner, method)(*arguments)
        except PolicyError:
            raise
        except (Exception, SystemExit) as error:
            raise policy_error(f"{self.name}.{method}", error) from error

    def finish(self) -> None:
        self.call("finish")
        self._inner = None  # lets Python flush the policy's open files before its process ends
