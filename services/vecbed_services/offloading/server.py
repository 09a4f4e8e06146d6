"""What an RSU and the cloud have in common: they report their load and give notice of failures."""

from math import floor, inf
from typing import Final, final

from mypy_extensions import i64

from vecbed_core.config.events import ScenarioEvent
from vecbed_core.config.hardware import ServerSettings
from vecbed_core.engine.heap import Event
from vecbed_core.engine.meter import Meter
from vecbed_core.engine.runtime import Runtime, Timer
from vecbed_core.offloading.messages import LoadReport
from vecbed_core.offloading.world import OffloadingWorld
from vecbed_core.physical.compute.processor import Executors
from vecbed_core.physical.compute.vm import VmPool
from vecbed_core.physical.job import COMPUTE, ENDED, HANDED_OVER, MAN_UP, WLAN_DOWN, Job
from vecbed_core.physical.links.link import Link, Medium, pass_on
from vecbed_core.physical.outcomes import MOBILITY, PLACE_NAMES
from vecbed_core.physical.processor_sharing import ProcessorSharing, ResourceOwner
from vecbed_core.physical.road import UNCOVERED


@final
class _FaultTimer(Event):
    """Takes some of a server's links or VMs through their faults."""

    def __init__(self, server: Server, name: str, resources: list[ProcessorSharing]) -> None:
        super().__init__()
        self._server: Final = server
        self._name: Final = name
        self._segment: Final = server.layout.segment_of(server.address)
        self._resources: Final = resources
        self._schedule = server.world.faults.schedule(name, self._segment)
        if not self._schedule.is_constant:
            server.runtime.event_queue.push(self, self._schedule.times_s[0])

    def add(self, event: ScenarioEvent) -> None:
        if event.affects(self._name, self._segment):
            self._schedule = self._server.world.faults.schedule(self._name, self._segment)
            if self.slot < 0 or event.at_s < self.due:
                self._server.runtime.event_queue.push(self, event.at_s)

    def fire(self, runtime: Runtime) -> None:
        self._server.advance_to(self.due)
        for resource in self._resources:
            resource.apply_fault(self._schedule.at(self.due))
        self._server.touch()
        if (next_s := self._schedule.next_change_s(self.due)) < inf:
            runtime.event_queue.push(self, next_s)


class Server(ResourceOwner):
    def __init__(
        self, runtime: Runtime, address: i64, world: OffloadingWorld, region: i64, phase: float
    ) -> None:
        """`phase`, from 0 to 1, is where in each period this server reports."""
        super().__init__(runtime, address)
        self.world: Final = world
        self.region: Final = region
        period_s: float = world.scenario.control.report_period_s
        self._period_s: Final = period_s
        self._phase_s: Final = period_s * phase
        self._report_s = 0.0
        self._report_timer: Final = Timer(self)
        self._reported = LoadReport(address, -1.0, 0.0, 0.0, 0.0, 0.0)
        self._fault_timers: Final[list[_FaultTimer]] = []

    def load_report(self) -> LoadReport:
        raise NotImplementedError

    def _full_report(self) -> LoadReport:
        report = self.load_report()
        report.down = i64(self.is_down())
        return report

    def is_down(self) -> bool:
        raise NotImplementedError

    def start(self) -> None:
        """The orchestrator knows the system from its outset."""
        self.resend_state()

    def resend_state(self) -> None:
        self._reported = self._full_report()
        self.runtime.send(self._reported, self.runtime.time_s)

    def on_event(self, event: ScenarioEvent) -> None:
        for timer in self._fault_timers:
            timer.add(event)

    def touch(self) -> None:
        """Note that the load may have changed.

        A report that repeats the last one tells the orchestrator nothing, so it is not sent, and
        an idle server sets no timer at all.
        """
        if self._report_timer.slot < 0:
            self.runtime.event_queue.push(self._report_timer, self._next_report_s())

    def _next_report_s(self) -> float:
        if self._period_s == 0.0:
            return self.now
        if self.now >= self._report_s:
            periods = floor((self.now - self._phase_s) / self._period_s + 1e-9) + 1
            self._report_s = self._phase_s + periods * self._period_s
        return self._report_s

    def on_timer(self, timer: Timer) -> None:
        report = self._full_report()
        if not report.repeats(self._reported):
            self._reported = report
            self.runtime.send(report, self.now + self.world.control_latency_s)

    def failed(self, job: Job, cause: i64) -> None:
        self.touch()
        job.outcome = cause
        pass_on(self, job, self.layout.fleet_of(job.task_id), ENDED, self.world.control_latency_s)

    def quotes_changed(self) -> None:
        self.runtime.event_queue.push(self._report_timer, self.now)

    def locate(self, job: Job) -> tuple[i64, float]:
        """The cell that the job's vehicle is in, and when it leaves."""
        return self.world.road.locate(self.layout.vehicle_of(job.task_id), self.now)

    def cross_man(self, job: Job) -> None:
        """Send on a job that has had its turn on the MAN."""
        world = self.world
        if job.step == MAN_UP:
            rsu, step = job.forward_to(world.vms_per_rsu), COMPUTE
        elif world.results_follow:
            rsu, step = self.locate(job)[0], WLAN_DOWN
        else:
            rsu, step = job.origin, HANDED_OVER
        if rsu == UNCOVERED:
            self.failed(job, MOBILITY)
        else:
            world.man.carry(self, job, self.layout.rsu_address(rsu), step)

    def link(
        self, medium: Medium, direction: str, meter: Meter, copies: i64, mbps: float = 0.0
    ) -> Link:
        """One direction of a link, of which the region has this many. `mbps`: if not the usual."""
        mbps = mbps or medium.settings.bandwidth_mbps
        link = medium.model(self, medium, direction == "up", copies, mbps)
        meter.watch(f"{medium.name}_{direction}", link, self.layout.rsu_group_at(self.address))
        self._fault_timers.append(_FaultTimer(self, medium.name, [link]))
        return link

    def pool(
        self,
        tier: str,
        settings: ServerSettings,
        shares: list[float],
        meter: Meter,
        executors: Executors,
    ) -> VmPool:
        pool = VmPool(self, PLACE_NAMES.index(tier), settings, shares, executors)
        vms: list[ProcessorSharing] = []
        for vm in pool.vms:
            meter.watch(f"{tier}_vm", vm, self.layout.rsu_group_at(self.address))
            vms.append(vm)
        self._fault_timers.append(_FaultTimer(self, tier, vms))
        return pool
