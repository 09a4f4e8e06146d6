"""EdgeCloudSim's link: nothing queues, and every transfer is told the delay of an M/M/1 queue.

The queue's parameters are the mean gap and size of the transfers attempted in the last window.
If they give no valid delay, every transfer of the next window is refused.
"""

from math import floor, inf
from typing import Final, final

from mypy_extensions import i64

from vecbed_core.engine.heap import Event
from vecbed_core.engine.runtime import Runtime
from vecbed_core.physical.faults import Condition
from vecbed_core.physical.job import COMPUTE, Job
from vecbed_core.physical.links.link import KB_PER_MEGABIT, Link, Medium
from vecbed_core.physical.outcomes import LOSS, MOBILITY, NETWORK, OUTAGE
from vecbed_core.physical.processor_sharing import ResourceOwner


@final
class _Arrival(Event):
    def __init__(self, link: Link, job: Job) -> None:
        super().__init__()
        self._link: Final = link
        self._job: Final = job

    def fire(self, runtime: Runtime) -> None:
        owner: Final = self._link.owner
        owner.advance_to(self.due)
        if self._link.down:
            owner.failed(self._job, OUTAGE)
        else:
            owner.finished(self._job)


@final
class FormulaLink(Link):
    """Its timer is the next refresh, and its `load` is the queue's utilisation."""

    def __init__(
        self, owner: ResourceOwner, medium: Medium, up: bool, copies: i64, mbps: float
    ) -> None:
        super().__init__(owner, medium, up, copies, mbps)
        scenario, formula = medium.scenario, medium.settings.formula
        assert formula is not None
        vehicles: float = float(round(scenario.on_road / scenario.scale) // copies)
        window_s: float = formula.refresh_s
        self._window_s: Final = window_s
        self._longest_s: Final[float] = medium.settings.buffer_s
        self._overloaded_reads_s: Final[float] = formula.overloaded_reads_s
        self._warmup_s: Final[float] = scenario.warmup_s
        self._background: Final[float] = formula.background_per_s * vehicles * window_s
        self._background_kb: Final[float] = (
            formula.background_mbps * KB_PER_MEGABIT * vehicles * window_s
        )
        rate: float = formula.expected_share * vehicles * medium.traffic.tasks_per_s
        size_kb: float = medium.traffic.vehicle_mean_kb[not up]
        self._good_gap_s = 1.0 / rate if rate > 0.0 else inf
        self._good_size_kb = size_kb
        self._gap_s = 0.0
        self._size_kb = 0.0
        self._wait_s = 0.0
        self._attempts = 0.0
        self._attempted_kb = 0.0
        self._adopt(self._good_gap_s, size_kb)
        self._windows = floor(medium.traffic.start_s / window_s)
        self._plan_refresh()

    def transfer(self, job: Job, step: i64, cutoff_s: float) -> None:
        owner: Final = self.owner
        job.step, job.place = step, self.medium.place
        self._attempts += 1.0
        self._attempted_kb += job.input_kb if step < COMPUTE else job.output_kb
        if self.down:
            owner.failed(job, OUTAGE)
        elif self._wait_s > self._longest_s:
            owner.failed(job, NETWORK)
        elif owner.now + self._wait_s >= cutoff_s:
            owner.failed(job, MOBILITY)
        elif self.medium.loses(job, self.condition):
            owner.failed(job, LOSS)
        else:
            if owner.now + self._wait_s >= job.slow_s:
                owner.report_progress(job, step, owner.now)
            job.charge(self._wait_s)
            owner.runtime.event_queue.push(_Arrival(self, job), owner.now + self._wait_s)

    def apply_fault(self, condition: Condition) -> None:
        self.adjust(condition)
        self.down = condition.down
        self._adopt(self._gap_s, self._size_kb)

    def quote_s(self) -> float:
        if self._wait_s > self._longest_s:
            return self._overloaded_reads_s
        return self._wait_s + self.medium.mean_propagation_s

    def fire(self, runtime: Runtime) -> None:
        self.owner.advance_to(self.due)
        self.catch_up()
        before_s = self._wait_s
        if self._attempts == 0.0:
            self._adopt(self._good_gap_s, self._good_size_kb)
        else:
            count = self._attempts + self._background
            gap_s = self._window_s / count
            if self.due > self._warmup_s and gap_s > self._gap_s:
                gap_s = (gap_s + 3.0 * self._gap_s) / 4.0  # load is quick to rise, slow to fall
            self._adopt(gap_s, (self._attempted_kb + self._background_kb) / count)
        self._attempts = self._attempted_kb = 0.0
        self._plan_refresh()
        if self._wait_s != before_s:
            self.owner.quotes_changed()

    def _adopt(self, gap_s: float, size_kb: float) -> None:
        service_s = size_kb / self.rate
        self._gap_s, self._size_kb = gap_s, size_kb
        self.load = min(1.0, service_s / gap_s)
        self._wait_s = service_s / (1.0 - self.load) if self.load < 1.0 else inf
        if self._wait_s <= self._longest_s:
            self._good_gap_s, self._good_size_kb = gap_s, size_kb

    def _plan_refresh(self) -> None:
        self._windows += 1
        self.owner.runtime.event_queue.push(self, self._windows * self._window_s)


MODEL: Final = FormulaLink
