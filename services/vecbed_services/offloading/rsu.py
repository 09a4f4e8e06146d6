"""A roadside unit. It owns its WLAN, its MAN port and its VMs.

An input that it forwards and a result that it passes on each take one MAN leg: a transfer on
this RSU's port, or on the region's one MAN, then the propagation delay.
"""

from math import inf
from typing import Final, final

from mypy_extensions import i64

from vecbed_core.engine.meter import Meter
from vecbed_core.engine.runtime import Message, Runtime
from vecbed_core.offloading.messages import LoadReport
from vecbed_core.offloading.task import EDGE
from vecbed_core.offloading.world import OffloadingWorld
from vecbed_core.physical.compute.processor import Executors
from vecbed_core.physical.job import (
    COMPUTE,
    ENDED,
    HANDED_OVER,
    MAN_DOWN,
    MAN_UP,
    UNSET,
    WAN_UP,
    WLAN_DOWN,
    WLAN_UP,
    Job,
)
from vecbed_core.physical.links.link import pass_on
from vecbed_core.physical.outcomes import CAPACITY, MOBILITY, OUTAGE
from vecbed_core.physical.road import UNCOVERED
from vecbed_services.offloading.server import Server

# Regions take turns to report, so that thousands of RSUs do not all do so in the same instant.
_REPORT_TURNS: Final = 4


@final
class Rsu(Server):
    def __init__(
        self,
        runtime: Runtime,
        world: OffloadingWorld,
        number: i64,
        meter: Meter,
        executors: Executors,
    ) -> None:
        region = runtime.layout.region_of(number)
        phase = region % _REPORT_TURNS / _REPORT_TURNS
        super().__init__(runtime, runtime.layout.rsu_address(number), world, region, phase)
        self._number: Final = number
        rsus = self.layout.region_rsus
        site = world.sites[number % rsus]
        self._wlan_up: Final = self.link(world.wlan, "up", meter, rsus, site.wlan_mbps)
        self._wlan_down: Final = self.link(world.wlan, "down", meter, rsus, site.wlan_mbps)
        has_port = not world.man_is_regional
        self._man_up: Final = self.link(world.man, "up", meter, rsus) if has_port else None
        self._man_down: Final = self.link(world.man, "down", meter, rsus) if has_port else None
        shares = [app.edge_share for app in world.apps]
        self._pool: Final = self.pool("edge", site.server, shares, meter, executors)

    def is_down(self) -> bool:
        return self._pool.down()

    def load_report(self) -> LoadReport:
        up_s, down_s = self._wlan_up.delay_s(), self._wlan_down.delay_s()
        return LoadReport(self.address, self._pool.utilisation(), up_s, down_s, 0.0, 0.0)

    def receive(self, message: Message) -> None:
        assert isinstance(message, Job)
        self.touch()
        if self._pool.down():
            message.place = self._pool.place
            self.failed(message, OUTAGE)
        elif message.step == WLAN_UP:
            self._take_upload(message)
        elif message.step == COMPUTE:
            self._run(message)
        elif message.step == HANDED_OVER:
            self._wlan_down.transfer(message, WLAN_DOWN, self.locate(message)[1])
        else:
            self._hand_back(message)

    def finished(self, job: Job) -> None:
        world: Final = self.world
        self.touch()
        if job.step == WLAN_UP:
            if job.route == EDGE:
                self._run(job)
            else:
                world.wan.carry(self, job, self.layout.cloud_address(self.region), WAN_UP)
        elif job.step == COMPUTE:
            self._hand_back(job)
        elif job.step == WLAN_DOWN:
            world.wlan.carry(self, job, self.layout.fleet_of(job.task_id), ENDED)
        else:
            self.cross_man(job)

    def _take_upload(self, job: Job) -> None:
        if not self.world.results_follow:
            self._wlan_up.transfer(job, WLAN_UP, inf)
            return
        cell, leaves_s = self.locate(job)
        if cell == self._number:
            self._wlan_up.transfer(job, WLAN_UP, leaves_s)
        else:
            self.failed(job, MOBILITY)

    def _run(self, job: Job) -> None:
        elsewhere = job.forward_to(self.world.vms_per_rsu) != self._number
        if (job.vm == UNSET or not elsewhere) and self._pool.admit(job, self.world.vms_per_rsu):
            job.server = self._number
        elif elsewhere:
            self._take_man(job, MAN_UP)
        else:
            self.failed(job, CAPACITY)

    def _hand_back(self, job: Job) -> None:
        if not self.world.results_follow and job.origin != self._number:
            pass_on(self, job, self.layout.rsu_address(job.origin), WLAN_DOWN, 0.0)
            return
        cell, leaves_s = self.locate(job)
        if cell == self._number:
            self._wlan_down.transfer(job, WLAN_DOWN, leaves_s)
        elif cell == UNCOVERED:
            self.failed(job, MOBILITY)
        else:
            self._take_man(job, MAN_DOWN)

    def _take_man(self, job: Job, step: i64) -> None:
        port = self._man_up if step == MAN_UP else self._man_down
        if port is None:
            pass_on(self, job, self.layout.cloud_address(self.region), step, 0.0)
        else:
            port.transfer(job, step, inf)
