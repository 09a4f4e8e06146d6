"""The boundary around a user's code: what goes wrong inside comes out as a `PolicyError`."""

import traceback
from typing import Any, Final, final

from vecbed_core.errors import PolicyError
from vecbed_core.market.terms import Arrival, Offer
from vecbed_core.task import Route, Task
from vecbed_orchestrator.answers import offer_of, route_of
from vecbed_orchestrator.market.policy import MarketSetup, MarketView, NativePricing, Reply
from vecbed_orchestrator.policy import NativePolicy, Outcome, Setup, View
from vecbed_orchestrator.user_policy import Policy


def blame(what: str, error: BaseException) -> PolicyError:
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
class _Shield:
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
            raise blame(f"{self.name}.{method}", error) from error

    def finish(self) -> None:
        self.call("finish")
        self._inner = None  # lets Python flush the policy's open files before its process ends


@final
class Guarded(NativePolicy):
    def __init__(self, inner: Any) -> None:
        self._shield: Final = _Shield(inner)
        self._who: Final = f"{self._shield.name}.decide"
        self._learns: Final[bool] = type(inner).learn is not Policy.learn

    def prepare(self, setup: Setup) -> None:
        self._shield.call("prepare", setup)

    def decide(self, task: Task, view: View) -> Route:
        return route_of(self._who, self._shield.call("decide", task, view), view)

    def learn(self, outcome: Outcome) -> None:
        if self._learns:
            self._shield.call("learn", outcome)

    def finish(self) -> None:
        self._shield.finish()


@final
class GuardedPricing(NativePricing):
    def __init__(self, inner: Any) -> None:
        self._shield: Final = _Shield(inner)
        self._who: Final = f"{self._shield.name}.offer"

    def prepare(self, setup: MarketSetup) -> None:
        self._shield.call("prepare", setup)

    def offer(self, arrival: Arrival, view: MarketView) -> Offer | None:
        return offer_of(self._who, self._shield.call("offer", arrival, view))

    def learn(self, reply: Reply) -> None:
        self._shield.call("learn", reply)

    def release(self, reply: Reply, held_s: float) -> None:
        self._shield.call("release", reply, held_s)

    def finish(self) -> None:
        self._shield.finish()
