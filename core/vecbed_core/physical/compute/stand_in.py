"""A twin's stand-in for a real service: it takes the measured time, and slows as that did."""

from bisect import bisect_left, bisect_right
from heapq import heapreplace
from typing import Final, final

from mypy_extensions import i64

from vecbed_core.config.distributions import Distribution
from vecbed_core.engine.draws import Draws, SampleDraws
from vecbed_core.engine.runtime import Runtime
from vecbed_core.engine.sampler import Sampler
from vecbed_core.physical.compute.processor import Executor, Run
from vecbed_core.physical.job import UNSET, Job
from vecbed_core.physical.outcomes import SERVICE_ERROR, SUCCESS, TIMEOUT
from vecbed_core.physical.processor_sharing import ProcessorSharing, ResourceOwner

_NEIGHBOURS: Final = 3  # on each side


class Behaviour:
    """What a call turns out to be. This one is just what its task was said to be."""

    def __init__(self, errors: float, seed: int) -> None:
        self._errors: Final = errors
        self._draws: Final = Draws(seed, "service errors")

    def length_mi(self, job: Job) -> float:
        return job.length_mi

    def output_kb(self, job: Job) -> float:
        return job.output_kb

    def answer(self, run: Run, took_s: float) -> None:
        job = run.job
        job.output_kb = self.output_kb(job)
        fails = self._draws.uniform(job.task_id, 0) < self._errors
        run.answer(took_s, SERVICE_ERROR if fails else SUCCESS)


@final
class Measured:
    """A real quantity. If its samples have inputs, a task takes one measured near its own."""

    def __init__(
        self, distribution: Distribution, inputs_kb: list[float], seed: int, purpose: str
    ) -> None:
        self._sampler: Final = Sampler(distribution, seed, purpose)
        self._samples: Final[list[float]] = list(distribution.samples)
        self._inputs_kb: Final = inputs_kb if len(inputs_kb) == len(self._samples) else []
        self._places: Final = SampleDraws(seed, "measured calls")

    def value(self, job: Job) -> float:
        inputs_kb = self._inputs_kb
        if not inputs_kb:
            return self._sampler.value(job.task_id)
        low, high = bisect_left(inputs_kb, job.input_kb), bisect_right(inputs_kb, job.input_kb)
        if high - low < _NEIGHBOURS:
            low, high = max(0, low - _NEIGHBOURS), min(len(inputs_kb), high + _NEIGHBOURS)
        return self._samples[low + self._places.place(job.task_id, high - low)]


@final
class MeasuredBehaviour(Behaviour):
    def __init__(self, errors: float, seed: int, length_mi: Measured, output_kb: Measured) -> None:
        super().__init__(errors, seed)
        self._length_mi: Final = length_mi
        self._output_kb: Final = output_kb

    def length_mi(self, job: Job) -> float:
        return self._length_mi.value(job)

    def output_kb(self, job: Job) -> float:
        return self._output_kb.value(job)


def _answer(run: Run, took_s: float) -> None:
    assert isinstance(run.executor, StandInExecutor)
    run.executor.behaviour.answer(run, took_s)


class Lanes:
    """How a service takes calls that overlap. This one takes any number without slowing."""

    def serve(self, run: Run, alone_s: float) -> None:
        _answer(run, alone_s)


@final
class FcfsLanes(Lanes):
    def __init__(self, count: int) -> None:
        self._free_s: Final = [0.0] * count  # a heap

    def serve(self, run: Run, alone_s: float) -> None:
        job = run.job
        start_s = max(job.entered_s, self._free_s[0])
        if start_s < job.cutoff_s:
            heapreplace(self._free_s, start_s + alone_s)
            _answer(run, start_s + alone_s - job.entered_s)


@final
class _Sharer(ResourceOwner):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, UNSET)
        self.runs: Final[dict[Job, Run]] = {}

    def finished(self, job: Job) -> None:
        _answer(self.runs.pop(job), self.now - job.entered_s)

    def failed(self, job: Job, cause: i64) -> None:
        del self.runs[job]


@final
class SharedLanes(Lanes):
    def __init__(self, runtime: Runtime, count: i64) -> None:
        self._owner: Final = _Sharer(runtime)
        self._lanes: Final = ProcessorSharing(self._owner, 1.0, count, TIMEOUT)

    def serve(self, run: Run, alone_s: float) -> None:
        call = Job(UNSET, run.job.task_id, 0.0, 0.0)
        self._owner.runs[call] = run
        self._owner.advance_to(run.job.entered_s)
        self._lanes.catch_up()
        self._lanes.enter(call, alone_s, run.job.cutoff_s)


@final
class StandInExecutor(Executor):
    def __init__(
        self, slowdown: float, timeout_s: float, factor: float, lanes: Lanes, behaviour: Behaviour
    ) -> None:
        super().__init__(slowdown, timeout_s)
        self.behaviour: Final = behaviour
        self._factor: Final = factor
        self._lanes: Final = lanes

    def start(self, run: Run) -> None:
        self._lanes.serve(
            run, self._factor * self.behaviour.length_mi(run.job) / run.processor.rate
        )
