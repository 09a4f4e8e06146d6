"""Processor sharing, the one mechanism behind links, VMs and on-board processors.

With n jobs on c lanes each advances at `rate * min(1, c / n)`. They all advance alike, so one
running total (`_progress`) stands for all of them, and a job is done when the total reaches the
mark that it was given on entry. An arrival or a departure costs O(log n).
"""

from math import inf
from typing import Final, final

from mypy_extensions import i64

from vecbed_core.engine.heap import Heap
from vecbed_core.engine.meter import Metered
from vecbed_core.engine.runtime import Node, Runtime
from vecbed_core.physical.faults import Condition
from vecbed_core.physical.job import COMPUTE, Job
from vecbed_core.physical.outcomes import OUTAGE


class ResourceOwner(Node):
    """A node that has links or processors, and hears when a job leaves one."""

    def finished(self, job: Job) -> None:
        raise NotImplementedError

    def failed(self, job: Job, cause: i64) -> None:
        raise NotImplementedError

    def quotes_changed(self) -> None:
        """A link's delay has changed by itself, with no job coming or going."""

    @final
    def report_progress(self, job: Job, step: i64, since_s: float) -> None:
        """Tell a slow job's vehicle where it is, and that it has been on `step` since then.

        A vehicle knows how long its own radio has been on, so this takes no time. It is all that
        the vehicle has to go by if the task times out.
        """
        job.slow_s = -inf
        report = Job(self.layout.fleet_of(job.task_id), job.task_id, 0.0, 0.0)
        report.step, report.place = step, job.place
        report.upload_s, report.download_s = job.upload_s, job.download_s
        report.charge(self.now - since_s)
        self.runtime.send(report, self.now)

    @final
    def report_if_slow(self, job: Job, until_s: float) -> None:
        """For a job that is on no link or processor from now until then."""
        if until_s >= job.slow_s:
            self.report_progress(job, COMPUTE, self.now)


class ProcessorSharing(Metered):
    """A shared resource. It is its own timer, due when its next job leaves."""

    def __init__(self, owner: ResourceOwner, rate: float, lanes: i64, cutoff_cause: i64) -> None:
        super().__init__()
        self.owner: Final = owner
        self.rate = rate
        self.down = False
        self.jobs: Final = Heap()
        self.backlog = 0.0  # work left, over all jobs, as of the last `catch_up`
        self._lanes: Final = float(lanes)
        self._cutoff_cause: Final = cutoff_cause
        self._progress = 0.0
        self._cutoff_s = inf  # no job's cutoff is earlier
        self._slow_s = inf  # nor does any become slow earlier

    def catch_up(self) -> None:
        now = self.owner.now
        elapsed_s = now - self.updated_s
        self.meter_until(now)
        count = float(self.jobs.size)
        if count > 0.0:
            done = self._speed(count) * elapsed_s
            self._progress += done
            self.backlog -= done * count

    def enter(self, job: Job, work: float, cutoff_s: float) -> None:
        """Start `job`, which fails if it is still here at `cutoff_s`. Call `catch_up` first."""
        job.entered_s = self.updated_s
        job.cutoff_s = cutoff_s
        self._cutoff_s = min(self._cutoff_s, cutoff_s)
        if job.slow_s <= self.updated_s:
            self.owner.report_progress(job, job.step, self.updated_s)
        else:
            self._slow_s = min(self._slow_s, job.slow_s)
        self.backlog += work
        self.jobs.push(job, self._progress + work)
        self._set_timer()

    @final
    def left(self, job: Job) -> float:
        """The work that remains of a job here, as of the last `catch_up`."""
        return job.due - self._progress

    def release(self, job: Job) -> None:
        """Bring `load` up to date, now that `job` has left."""

    def fire(self, runtime: Runtime) -> None:
        self.owner.advance_to(self.due)
        if self.due >= self._slow_s:
            self._report_slow_jobs()
            return
        finishing = self.due < self._cutoff_s
        self.catch_up()
        job = self._first() if finishing else self._first_cut_off()
        if job is None:
            self._set_timer()
            return
        self._leave(job, 0.0 if finishing else self.left(job))
        self._set_timer()
        if finishing:
            self.owner.finished(job)
        else:
            self.owner.failed(job, self._cutoff_cause)

    def apply_fault(self, condition: Condition) -> None:
        """Going down fails every job here. Call `catch_up` before changing the rate."""
        self.catch_up()
        self.down = condition.down
        while self.down and self.jobs.size:
            job = self._first()
            self._leave(job, self.left(job))
            self.owner.failed(job, OUTAGE)
        self.owner.runtime.event_queue.remove(self)
        self._set_timer()

    def _report_slow_jobs(self) -> None:
        """Those that are not yet slow are reported too, so that one pass serves for many."""
        for slot in range(self.jobs.size):
            job = self.jobs.at(slot)
            assert isinstance(job, Job)
            if job.slow_s > -inf:
                self.owner.report_progress(job, job.step, job.entered_s)
        self._slow_s = inf
        self._set_timer()

    def _leave(self, job: Job, left: float) -> None:
        job.left = left
        job.charge(self.updated_s - job.entered_s)
        self.backlog -= left
        self.jobs.remove(job)
        self.release(job)

    def _speed(self, count: float) -> float:
        return self.rate if count <= self._lanes else self.rate * self._lanes / count

    def _first(self) -> Job:
        job = self.jobs.first
        assert isinstance(job, Job)
        return job

    def _first_cut_off(self) -> Job | None:
        earliest = self._first()
        for slot in range(self.jobs.size):
            job = self.jobs.at(slot)
            assert isinstance(job, Job)
            if job.cutoff_s < earliest.cutoff_s:
                earliest = job
        self._cutoff_s = earliest.cutoff_s
        return earliest if earliest.cutoff_s <= self.updated_s else None

    def _set_timer(self) -> None:
        count = float(self.jobs.size)
        if count == 0.0:
            # Starting each busy period from zero keeps rounding from building up.
            self._progress = 0.0
            self.backlog = 0.0
            self._cutoff_s = self._slow_s = inf
            return
        left = max(0.0, self.jobs.first_due - self._progress)
        finish_s = self.updated_s + left / self._speed(count)
        self.owner.runtime.event_queue.push(self, min(finish_s, min(self._cutoff_s, self._slow_s)))
