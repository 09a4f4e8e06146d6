"""A twin's stand-in for a real service: it takes the measured time, and slows as that did."""

from heapq import heapreplace
from typing import Final, final

from mypy_extensions import i64

from vecbed_core.engine.draws import Draws
from vecbed_core.engine.runtime import Runtime
from vecbed_core.engine.sampler import Sampler
from vecbed_core.physical.compute.processor import Executor, Run
from vecbed_core.physical.job import UNSET, Job
from vecbed_core.physical.outcomes import SERVICE_ERROR, SUCCESS, TIMEOUT
from vecbed_core.physical.processor_sharing import ProcessorSharing, ResourceOwner


@final
class Behaviour:
    """What a call turns out to be. With no samplers, that is what its task was said to be."""

    def __init__(
        self, length_mi: Sampler | None, output_kb: Sampler | None, errors: float, seed: int
    ) -> None:
        self._length_mi: Final = length_mi
        self._output_kb: Final = output_kb
        self._errors: Final = errors
        self._draws: Final = Draws(seed, "service errors")

    def length_mi(self, job: Job) -> float:
        return job.length_mi if self._length_mi is None else self._length_mi.value(job.task_id)

    def answer(self, run: Run, took_s: float) -> None:
        job = run.job
        if self._output_kb is not None:
            job.output_kb = self._output_kb.value(job.task_id)
        fails = self._draws.uniform(job.task_id, 0) < self._errors
        run.answer(took_s, SERVICE_ERROR if fails else SUCCESS)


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
