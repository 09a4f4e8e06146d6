"""The virtual clock: every node in this process, jumping from event to event."""

import itertools
from collections.abc import Callable, Iterator
from time import monotonic

from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.progress import Progress
from vecbed_core.engine.runtime import Runtime
from vecbed_deploy.assembly import HostNodes
from vecbed_deploy.node_kinds import world_of
from vecbed_orchestrator.loading.registry import BUILT_IN
from vecbed_orchestrator.runners.inline import PolicyRunner

_EVENTS_PER_STRIDE = 60_000  # some 5,000 rows: enough for numpy, few enough for the cache
# Events between looks at the real clock. A user's policy may take any time over a decision.
_BUILT_IN_STEP, _USER_STEP = 5000, 100
_SAVE_PERIOD_S = 1.0


def assembled(scenario: Scenario, runner: PolicyRunner) -> tuple[Runtime, HostNodes]:
    world = world_of(scenario)
    runtime = Runtime(world.layout)
    return runtime, HostNodes(runtime, scenario, world, 0, runner)


class VirtualRun:
    def __init__(
        self,
        scenario: Scenario,
        runner: PolicyRunner,
        watch: Callable[[str, float], None] | None = None,
        save: Callable[[bytes], None] = lambda rows: None,
    ) -> None:
        """`watch` follows any training that the run has to wait for.

        Under a slow policy, `save` is given the rows of a stride so far. The strides themselves
        do not follow the real clock, or sums would differ in their last digits from run to run.
        """
        self._save = save
        if watch is not None:
            runner.policy.report_training_to(watch)
        self._scenario = scenario
        self._runtime, self._nodes = assembled(scenario, runner)

    def drain(self) -> None:
        """Stop the arrivals. Safe to call from a signal handler."""
        self._runtime.paused = True

    def __iter__(self) -> Iterator[Progress]:
        self._runtime.start()
        try:
            for until_s in self._load_readings_s():
                reached = False
                while not reached:
                    reached = self._stride(until_s)
                    if self._runtime.paused:
                        self._runtime.paused = False
                        self._nodes.drain()
                    yield self._nodes.progress(read_loads=reached)
                if self._nodes.drained():
                    break
        except Exception, KeyboardInterrupt:
            yield self._nodes.progress(read_loads=False)  # the rows of the broken stride
            raise
        self._nodes.close()

    def _stride(self, until_s: float) -> bool:
        """True if it reached `until_s`."""
        runtime, save_s = self._runtime, monotonic() + _SAVE_PERIOD_S
        step = _BUILT_IN_STEP if self._scenario.policy in BUILT_IN else _USER_STEP
        for _ in range(_EVENTS_PER_STRIDE // step):
            if runtime.advance(until_s, step):
                return True
            if monotonic() > save_s:
                self._save(self._nodes.rows_so_far())
                save_s = monotonic() + _SAVE_PERIOD_S
        return False

    def _load_readings_s(self) -> Iterator[float]:
        """The edges of the timeline's bins and of the counted period, then ever longer waits."""
        warmup_s, duration_s = self._scenario.warmup_s, self._scenario.duration_s
        step = self._scenario.step_s
        if self._scenario.endless:
            yield from sorted({warmup_s, *(step * 1.005**i for i in range(5000))})
            return
        edges = itertools.takewhile(duration_s.__gt__, (step * i for i in itertools.count(1)))
        yield from sorted({*edges, warmup_s, duration_s})
        yield from (duration_s + 2.0**power for power in itertools.count())
