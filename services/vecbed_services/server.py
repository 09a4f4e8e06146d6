"""What an RSU and the cloud have in common: they report their load and give notice of failures."""

from __future__ import annotations

from math import floor
from typing import Final

from vecbed_core.link import Link, Medium
from vecbed_core.messages import ENDED, Job, LoadReport
from vecbed_core.meter import Meter
from vecbed_core.runtime import Alarm, Runtime
from vecbed_core.sharing import Owner
from vecbed_core.world import World


class Server(Owner):
    def __init__(
        self, runtime: Runtime, address: int, world: World, region: int, phase: float
    ) -> None:
        """`phase`, from 0 to 1, is where in each period this server reports."""
        super().__init__(runtime, address)
        self.world: Final = world
        self.region: Final = region
        period_s: float = world.scenario.control.report_period_s
        self._period_s: Final = period_s
        self._phase_s: Final = period_s * phase
        self._report_alarm: Final = Alarm(self)
        self._reported = LoadReport(address, -1.0, 0.0, 0.0, 0.0, 0.0)

    def load_report(self) -> LoadReport:
        raise NotImplementedError

    def start(self) -> None:
        """The orchestrator knows the idle system from the outset."""
        self._reported = self.load_report()
        self.runtime.send(self._reported, 0.0)

    def touch(self) -> None:
        """Note that the load may have changed.

        A report that repeats the last one tells the orchestrator nothing, so it is not sent, and
        an idle server sets no timer at all.
        """
        if self._report_alarm.slot >= 0:
            return
        due = self.now
        if self._period_s > 0.0:
            periods = floor((self.now - self._phase_s) / self._period_s + 1e-9) + 1
            due = self._phase_s + periods * self._period_s
        self.runtime.agenda.push(self._report_alarm, due)

    def wake(self, alarm: Alarm) -> None:
        report = self.load_report()
        if not report.repeats(self._reported):
            self._reported = report
            self.runtime.send(report, self.now + self.world.control_latency_s)

    def failed(self, job: Job, cause: int) -> None:
        self.touch()
        job.outcome = cause
        job.step = ENDED
        job.to = self.layout.fleet_of(job.task_id)
        self.runtime.send(job, self.now + self.world.control_latency_s)

    def link(self, medium: Medium, direction: str, meter: Meter) -> Link:
        world = self.world
        typical_kb = world.typical_input_kb if direction == "up" else world.typical_output_kb
        link = Link(self, medium, typical_kb)
        meter.watch(f"{medium.name}_{direction}", link)
        return link
