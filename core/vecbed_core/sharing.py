"""Processor sharing, the one mechanism behind links, VMs and on-board processors.

With n jobs on c lanes each advances at `rate * min(1, c / n)`. They all advance alike, so one
running total (`_progress`) stands for all of them, and a job is done when the total reaches the
mark that it was given on entry. An arrival or a departure costs O(log n).
"""

from math import inf
from typing import Final

from mypy_extensions import i64

from vecbed_core.faults import Condition
from vecbed_core.heap import Heap
from vecbed_core.messages import Job
from vecbed_core.meter import Metered
from vecbed_core.runtime import Node, Runtime
from vecbed_core.task import OUTAGE


class Owner(Node):
    """A node that has links or processors, and hears when a job leaves one."""

    def finished(self, job: Job) -> None:
        raise NotImplementedError

    def failed(self, job: Job, cause: i64) -> None:
        raise NotImplementedError

    def quotes_changed(self) -> None:
        """A link's delay has changed by itself, with no job coming or going."""


class Shared(Metered):
    """A shared resource. It is its own timer, due when its next job leaves."""

    def __init__(self, owner: Owner, rate: float, lanes: i64, cutoff_cause: i64) -> None:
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
        self.backlog += work
        self.jobs.push(job, self._progress + work)
        self._set_timer()

    def release(self, job: Job) -> None:
        """Bring `load` up to date, now that `job` has left."""

    def happen(self, runtime: Runtime) -> None:
        self.owner.reach(self.due)
        finishing = self.due < self._cutoff_s
        self.catch_up()
        job = self._first() if finishing else self._first_cut_off()
        if job is None:
            self._set_timer()
            return
        self._leave(job, 0.0 if finishing else job.due - self._progress)
        self._set_timer()
        if finishing:
            self.owner.finished(job)
        else:
            self.owner.failed(job, self._cutoff_cause)

    def suffer(self, condition: Condition) -> None:
        """Going down fails every job here. Call `catch_up` before changing the rate."""
        self.catch_up()
        self.down = condition.down
        while self.down and self.jobs.size:
            job = self._first()
            self._leave(job, job.due - self._progress)
            self.owner.failed(job, OUTAGE)
        self.owner.runtime.agenda.remove(self)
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
            self._cutoff_s = inf
            return
        left = max(0.0, self.jobs.first_due - self._progress)
        finish_s = self.updated_s + left / self._speed(count)
        self.owner.runtime.agenda.push(self, min(finish_s, self._cutoff_s))
