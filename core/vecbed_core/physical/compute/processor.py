"""A VM's or a vehicle's processor, and the executors that run some apps' jobs in its place.

An executor is a real service, or a twin's stand-in for one. Its job keeps its admitted share, but
takes none of the processor's cores: how it slows under load is the executor's own affair.
"""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from vecbed_core.engine.heap import Event
from vecbed_core.engine.runtime import Runtime
from vecbed_core.physical.faults import Condition
from vecbed_core.physical.job import COMPUTE, Job
from vecbed_core.physical.outcomes import OUTAGE, TIMEOUT
from vecbed_core.physical.processor_sharing import ProcessorSharing, ResourceOwner


@mypyc_attr(allow_interpreted_subclasses=True)
class Executor:
    """Runs one app's jobs at one server. The time that it takes is multiplied by `slowdown`."""

    def __init__(self, slowdown: float, timeout_s: float) -> None:
        self.slowdown: Final = slowdown
        self.timeout_s: Final = timeout_s  # a task's, after which its vehicle has given up

    def start(self, run: Run) -> None:
        """Call `run.answer` or `run.fail`, now or later."""
        raise NotImplementedError

    def forget(self, run: Run) -> None:
        """The run is over. If it has had no answer, it timed out or its server went down."""


type Executors = list[Executor | None] | None  # by app; None where the processor runs the job


@final
class Run(Event):
    """A job that an executor has. It is due when the job ends, becomes slow, or times out."""

    def __init__(self, processor: Processor, job: Job, executor: Executor) -> None:
        super().__init__()
        self.job: Final = job
        self.executor: Final = executor
        self.processor: Final = processor
        self.is_over = False
        self._compute_s = job.cutoff_s - job.entered_s
        self._cause: i64 = TIMEOUT
        self._has_answer = False
        self._plan()

    def answer(self, took_s: float, outcome: i64) -> None:
        """The answer goes back to the vehicle, even if it says that the service failed."""
        self._settle(took_s, outcome, True)

    def fail(self, took_s: float, cause: i64) -> None:
        self._settle(took_s, cause, False)

    def fire(self, runtime: Runtime) -> None:
        job, owner = self.job, self.processor.owner
        owner.advance_to(self.due)
        if self.due < job.entered_s + self._compute_s:
            owner.report_progress(job, COMPUTE, job.entered_s)
            self._plan()
            return
        # A real answer is known only after its time, so the node may have gone past it.
        job.slip_s += owner.now - self.due
        job.lateness_s = max(job.lateness_s, runtime.lateness_s(self.due))
        self.processor.end(self, self._compute_s)
        if self._has_answer:
            job.outcome = self._cause
            owner.finished(job)
        else:
            owner.failed(job, self._cause)

    def _settle(self, took_s: float, cause: i64, has_answer: bool) -> None:
        compute_s = took_s * self.executor.slowdown
        if not self.is_over and compute_s < self._compute_s:
            self._compute_s, self._cause, self._has_answer = compute_s, cause, has_answer
            self._plan()

    def _plan(self) -> None:
        job = self.job
        due_s = job.entered_s + self._compute_s
        is_slow_first = job.entered_s < job.slow_s < due_s
        self.processor.owner.runtime.event_queue.push(self, job.slow_s if is_slow_first else due_s)


class Processor(ProcessorSharing):
    def __init__(self, owner: ResourceOwner, mips: float, cores: i64, executors: Executors) -> None:
        super().__init__(owner, mips, cores, TIMEOUT)
        self._executors: Final = executors
        self._runs: dict[Run, None] | None = None  # in order of their start

    @final
    def run(self, job: Job, cutoff_s: float) -> None:
        """Call `catch_up` first."""
        job.step = COMPUTE
        if self._executors is None or not self._hand_over(job, cutoff_s):
            self.enter(job, job.length_mi, cutoff_s)

    @final
    def end(self, run: Run, compute_s: float) -> None:
        assert self._runs is not None
        del self._runs[run]
        run.is_over = True
        run.executor.forget(run)
        self.owner.runtime.event_queue.remove(run)
        job = run.job
        job.compute_s += compute_s
        job.length_mi, job.left = compute_s * self.rate, 0.0  # as the energy spent has it
        self.catch_up()
        self.release(job)

    def apply_fault(self, condition: Condition) -> None:
        super().apply_fault(condition)
        if self.down and self._runs:
            for run in list(self._runs):
                self.end(run, self.owner.now - run.job.entered_s)
                self.owner.failed(run.job, OUTAGE)

    def _hand_over(self, job: Job, cutoff_s: float) -> bool:
        assert self._executors is not None
        executor = self._executors[job.app]
        if executor is None:
            return False
        now_s = self.owner.now
        left_s = executor.timeout_s - job.upload_s - job.backhaul_s - job.propagation_s
        job.entered_s, job.cutoff_s = now_s, max(now_s, min(cutoff_s, now_s + left_s))
        if job.slow_s <= now_s:
            self.owner.report_progress(job, COMPUTE, now_s)
        if self._runs is None:
            self._runs = {}
        run = Run(self, job, executor)
        self._runs[run] = None
        executor.start(run)
        return True
