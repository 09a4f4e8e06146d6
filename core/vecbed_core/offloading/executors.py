"""Which executor, if any, runs each app's jobs at each server of one host."""

from collections.abc import Callable

from vecbed_core.config.distributions import Distribution, samples_of
from vecbed_core.engine.runtime import Runtime
from vecbed_core.errors import InputError
from vecbed_core.offloading.config import AppSettings, OffloadingScenario
from vecbed_core.offloading.services import NEEDS_LIVE_CLOCK, StandIn
from vecbed_core.physical.compute.processor import Executor, Executors
from vecbed_core.physical.compute.stand_in import (
    Behaviour,
    FcfsLanes,
    Lanes,
    Measured,
    MeasuredBehaviour,
    SharedLanes,
    StandInExecutor,
)

# From an app's name, a tier and an RSU's number. Only a live host has one.
type RealExecutors = Callable[[str, str, int], Executor | None]


class ExecutorFactory:
    def __init__(
        self, runtime: Runtime, scenario: OffloadingScenario, real: RealExecutors | None
    ) -> None:
        if real is None and scenario.has_real_software:
            raise InputError(NEEDS_LIVE_CLOCK)
        self._runtime = runtime
        self._scenario = scenario
        self._real = real
        self._is_needed = any(a.service or a.stand_in for a in scenario.apps.values())
        self._measured = {
            name: _measured(app, scenario.seed) for name, app in scenario.apps.items() if app.told
        }
        self._shared: dict[str, Lanes] = {}

    def at(self, tier: str, rsu: int = -1) -> Executors:
        if not self._is_needed:
            return None
        return [self._executor(name, tier, rsu) for name in self._scenario.apps]

    def _executor(self, name: str, tier: str, rsu: int) -> Executor | None:
        scenario = self._scenario
        stand_ins = scenario.apps[name].stand_in
        if stand_ins is None:
            return None if self._real is None else self._real(name, tier, rsu)
        settings = stand_ins.at(tier, rsu % scenario.road.rsus)
        if settings is None:
            return None
        lanes, slowdown = self._lanes(settings), scenario.slowdown_at(tier, rsu)
        behaviour = Behaviour(settings.errors, scenario.seed)
        if name in self._measured:
            behaviour = MeasuredBehaviour(settings.errors, scenario.seed, *self._measured[name])
        if settings.shared_as is not None:
            lanes = self._shared.setdefault(settings.shared_as.replace("{rsu}", str(rsu)), lanes)
        return StandInExecutor(
            slowdown, scenario.timeouts.task_s, settings.factor, lanes, behaviour
        )

    def _lanes(self, settings: StandIn) -> Lanes:
        if settings.at_once is None:
            return Lanes()
        if settings.order == "fcfs":
            return FcfsLanes(settings.at_once)
        return SharedLanes(self._runtime, settings.at_once)


def _measured(app: AppSettings, seed: int) -> tuple[Measured, Measured]:
    """Its real length and output."""
    inputs_kb = [*samples_of(app.measured_inputs_kb)]
    length, output = (
        Measured(of.distribution or Distribution(of, of), inputs_kb, seed, purpose)
        for of, purpose in ((app.length_mi, "real lengths"), (app.output_kb, "real outputs"))
    )
    return length, output
