"""Runs a policy's training in a process of its own.

That keeps torch's threads, memory and global seeds out of the orchestrator. On the virtual clock
the learner waits for the result, as thinking is free there. Live, it goes on deciding with what it
has, and polls at each decision.
"""

from collections.abc import Callable
from concurrent.futures import Future
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from vecbed_core.config import units
from vecbed_core.errors import InputError, RunError
from vecbed_orchestrator import side_process
from vecbed_orchestrator.market.policy import MarketSetup
from vecbed_orchestrator.options import quantity, whole

# A batch has a row of doubles for each arrival: these, and then what the actor saw.
COLUMNS = ["rsu", "time_s", "work_gi", "revenue", "held_s", "compute_gips", "bandwidth_mhz"]
COLUMNS += ["price", "action_0", "action_1", "action_2"]

_MODEL_BASED = {"samples": 10_000, "epochs": 100, "draws": 10, "steps": 1_000_000}
DEFAULTS: dict[str, dict[str, float]] = {
    "ppo": {"samples": 2048, "discount": 0.99},
    "mb-ppo": _MODEL_BASED | {"discount": 0.99},
    "adrap": _MODEL_BASED | {"discount": 0.0, "rent": 1.0, "caution": 0.7},
}
_WHOLE = {"samples": (64, 10**6), "epochs": (1, 10**5), "draws": (1, 200), "steps": (0, 10**9)}
_REAL = {"discount": (0.0, 1.0), "rent": (0.0, 100.0), "caution": (0.0, 10.0)}


class Trainer:
    """`watch` is told the stage of a long training, and how much of that is done."""

    def __init__(self, name: str, given: dict[str, object], needed: bool) -> None:
        self.options = DEFAULTS[name] | {
            key: whole(key, value, *_WHOLE[key])
            if key in _WHOLE
            else quantity(key, value, units.NUMBER, *_REAL[key])
            for key, value in given.items()
        }
        if needed and not all(map(find_spec, ["torch", "stable_baselines3"])):
            raise InputError(
                f"model: none is given, and training {name} needs the rl extra. In vecbed's "
                "folder, run `make rl`, or `pip install '.[rl]'` in your own environment."
            )
        self.samples = int(self.options["samples"])
        self.busy = False
        self.watch: Callable[[str, float], None] = lambda stage, done: None
        self._name = name
        self._executor: Any = None

    def start(self, setup: MarketSetup, may_wait: bool) -> Any:
        """Returns the untrained actor."""
        self._may_wait = may_wait
        self._executor = side_process.executor(0 if may_wait else 19)
        self._call("start", self._name, setup, self.options)
        return self._result()

    def train(self, batch: bytes) -> Any:
        self._call("train", batch)
        self.busy = True
        return self.poll()

    def poll(self) -> Any:
        """The new actor, or None if it is not ready."""
        while self._may_wait or self._pending.done():
            result = self._result()
            if isinstance(result, dict):
                self.busy = False
                return result
            self.watch(*result)
            self._call("go_on")
        return None

    def stop(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)

    def _call(self, function: str, *arguments: object) -> None:
        self._pending: Future[Any] = self._executor.submit(_in_worker, function, *arguments)

    def _result(self) -> Any:
        try:
            return self._pending.result()
        except Exception as error:
            raise RunError(f"the training of {self._name} failed: {error}") from error


def _in_worker(function: str, *arguments: object) -> Any:
    return getattr(
        import_module("vecbed_orchestrator.market.policies.rl.training.session"), function
    )(*arguments)
