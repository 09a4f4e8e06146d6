"""A region's cloud. It owns its VMs and the links that the whole region shares."""

from math import inf
from typing import Final, final

from mypy_extensions import i64

from vecbed_core.engine.meter import Meter
from vecbed_core.engine.runtime import Message, Runtime
from vecbed_core.offloading.messages import LoadReport
from vecbed_core.offloading.task import CLOUD_RSU
from vecbed_core.offloading.world import OffloadingWorld
from vecbed_core.physical.compute.processor import Executors
from vecbed_core.physical.job import (
    CELLULAR_DOWN,
    COMPUTE,
    ENDED,
    MAN_DOWN,
    MAN_UP,
    WAN_DOWN,
    WAN_UP,
    WLAN_DOWN,
    Job,
)
from vecbed_core.physical.outcomes import CAPACITY, OUTAGE
from vecbed_services.offloading.server import Server


@final
class Cloud(Server):
    def __init__(
        self,
        runtime: Runtime,
        world: OffloadingWorld,
        region: i64,
        meter: Meter,
        executors: Executors,
    ) -> None:
        super().__init__(runtime, runtime.layout.cloud_address(region), world, region, 0.0)
        self._wan_up: Final = self.link(world.wan, "up", meter, 1)
        self._wan_down: Final = self.link(world.wan, "down", meter, 1)
        self._cellular_up: Final = self.link(world.cellular, "up", meter, 1)
        self._cellular_down: Final = self.link(world.cellular, "down", meter, 1)
        has_man = world.man_is_regional
        self._man_up: Final = self.link(world.man, "up", meter, 1) if has_man else None
        self._man_down: Final = self.link(world.man, "down", meter, 1) if has_man else None
        shares = [app.cloud_share for app in world.apps]
        self._pool: Final = self.pool("cloud", world.scenario.cloud, shares, meter, executors)

    def is_down(self) -> bool:
        return self._pool.down()

    def load_report(self) -> LoadReport:
        return LoadReport(
            self.address,
            self._pool.utilisation(),
            self._cellular_up.delay_s(),
            self._cellular_down.delay_s(),
            self._wan_up.delay_s(),
            self._wan_down.delay_s(),
        )

    def receive(self, message: Message) -> None:
        assert isinstance(message, Job)
        step = message.step
        if step in (MAN_UP, MAN_DOWN):
            link = self._man_up if step == MAN_UP else self._man_down
        else:
            self.touch()
            link = self._wan_up if step == WAN_UP else self._cellular_up
        assert link is not None
        link.transfer(message, step, inf)

    def finished(self, job: Job) -> None:
        if job.step in (MAN_UP, MAN_DOWN):
            self.cross_man(job)
            return
        self.touch()
        if job.step < COMPUTE:
            if self._pool.down():
                job.place = self._pool.place
                self.failed(job, OUTAGE)
            elif not self._pool.admit(job, len(self._pool.vms)):
                self.failed(job, CAPACITY)
        elif job.step == COMPUTE:
            if job.route == CLOUD_RSU:
                self._wan_down.transfer(job, WAN_DOWN, inf)
            else:
                self._cellular_down.transfer(job, CELLULAR_DOWN, inf)
        elif job.step == WAN_DOWN:
            self.world.wan.carry(self, job, self.layout.rsu_address(job.origin), WLAN_DOWN)
        else:
            self.world.cellular.carry(self, job, self.layout.fleet_of(job.task_id), ENDED)
