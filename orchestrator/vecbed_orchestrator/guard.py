"""The boundary around a user's code: what goes wrong inside comes out as a `PolicyError`."""

from __future__ import annotations

import traceback
from typing import Any, Final, final

from vecbed_core.errors import PolicyError
from vecbed_core.task import Route, Task
from vecbed_orchestrator.policy import NativePolicy, Outcome, Setup, View
from vecbed_orchestrator.user_policy import Policy


def blame(what: str, error: BaseException) -> PolicyError:
    """An error that shows the user's own traceback, without our frames above it."""
    details = traceback.TracebackException.from_exception(error)
    stack = details.stack
    while stack and (
        "vecbed_orchestrator" in stack[0].filename or "importlib" in stack[0].filename
    ):
        del stack[0]
    return PolicyError(f"{what} raised an exception:\n{''.join(details.format()).rstrip()}")


@final
class Guarded(NativePolicy):
    def __init__(self, inner: Any) -> None:
        self._inner = inner
        self._name: Final[str] = type(inner).__name__
        self._learns: bool = type(inner).learn is not Policy.learn

    def prepare(self, setup: Setup) -> None:
        try:
            self._inner.prepare(setup)
        except (Exception, SystemExit) as error:
            raise blame(f"{self._name}.prepare", error) from error

    def decide(self, task: Task, view: View) -> Route:
        try:
            route = self._inner.decide(task, view)
        except (Exception, SystemExit) as error:
            raise blame(f"{self._name}.decide", error) from error
        if isinstance(route, Route):
            return route
        valid = ", ".join([f"Route.{route.name}" for route in view.routes])
        raise PolicyError(f"{self._name}.decide returned {repr(route)[:80]}, not one of {valid}.")

    def learn(self, outcome: Outcome) -> None:
        if self._learns:
            try:
                self._inner.learn(outcome)
            except (Exception, SystemExit) as error:
                raise blame(f"{self._name}.learn", error) from error

    def finish(self) -> None:
        try:
            self._inner.finish()
        except (Exception, SystemExit) as error:
            raise blame(f"{self._name}.finish", error) from error
        self._inner = None  # lets Python flush the policy's open files before its process ends
        self._learns = False
