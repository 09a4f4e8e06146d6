"""A roadside unit. It owns its WLAN, its MAN port and its VMs.

An input that it forwards and a result that it passes on each take one MAN leg: a transfer on
this RSU's port, then the propagation delay.
"""

from __future__ import annotations

from math import inf
from typing import Final, final

from vecbed_core.messages import (
    COMPUTE,
    ENDED,
    MAN_DOWN,
    MAN_UP,
    UNSET,
    WAN_UP,
    WLAN_DOWN,
    WLAN_UP,
    Job,
    LoadReport,
)
from vecbed_core.meter import Meter
from vecbed_core.runtime import Message, Runtime
from vecbed_core.task import CAPACITY, EDGE, MOBILITY
from vecbed_core.vm import VmPool
from vecbed_core.world import World
from vecbed_services.server import Server

# Regions take turns to report, so that thousands of RSUs do not all do so in the same instant.
_REPORT_TURNS: Final = 4


@final
class Rsu(Server):
    def __init__(self, runtime: Runtime, world: World, number: int, meter: Meter) -> None:
        region = runtime.layout.region_of(number)
        phase = region % _REPORT_TURNS / _REPORT_TURNS
        super().__init__(runtime, runtime.layout.rsu_address(number), world, region, phase)
        self._number: Final = number
        self._wlan_up: Final = self.link(world.wlan, "up", meter)
        self._wlan_down: Final = self.link(world.wlan, "down", meter)
        self._man_up: Final = self.link(world.man, "up", meter)
        self._man_down: Final = self.link(world.man, "down", meter)
        self._pool: Final = VmPool(self, world.scenario.edge, [a.edge_share for a in world.apps])
        for vm in self._pool.vms:
            meter.watch("edge_vm", vm)

    def load_report(self) -> LoadReport:
        up_s, down_s = self._wlan_up.delay_s(), self._wlan_down.delay_s()
        return LoadReport(self.address, self._pool.utilisation(), up_s, down_s, 0.0, 0.0)

    def receive(self, message: Message) -> None:
        assert isinstance(message, Job)
        self.touch()
        if message.step == WLAN_UP:
            self._take_upload(message)
        elif message.step == COMPUTE:
            self._run(message)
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
        elif job.step == MAN_UP:
            world.man.carry(self, job, self.layout.rsu_address(self._forward_to(job)), COMPUTE)
        else:
            world.man.carry(self, job, self.layout.rsu_address(self._locate(job)[0]), WLAN_DOWN)

    def _locate(self, job: Job) -> tuple[int, float]:
        return self.world.road.locate(self.layout.vehicle_of(job.task_id), self.now)

    def _take_upload(self, job: Job) -> None:
        cell, leaves_s = self._locate(job)
        if cell == self._number:
            self._wlan_up.transfer(job, WLAN_UP, leaves_s)
        else:
            self.failed(job, MOBILITY)

    def _forward_to(self, job: Job) -> int:
        return job.fallback if job.vm == UNSET else job.vm // len(self._pool.vms)

    def _run(self, job: Job) -> None:
        elsewhere = self._forward_to(job) != self._number
        if (job.vm == UNSET or not elsewhere) and self._pool.admit(job):
            job.server = self._number
        elif elsewhere:
            self._man_up.transfer(job, MAN_UP, inf)
        else:
            self.failed(job, CAPACITY)

    def _hand_back(self, job: Job) -> None:
        cell, leaves_s = self._locate(job)
        if cell == self._number:
            self._wlan_down.transfer(job, WLAN_DOWN, leaves_s)
        else:
            self._man_down.transfer(job, MAN_DOWN, inf)
