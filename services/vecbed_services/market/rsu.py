"""An RSU in a market. It reserves what was sold, serves the task once uploaded, and releases."""

from typing import Final, final

from vecbed_core.engine.layout import ORCHESTRATOR
from vecbed_core.engine.meter import Meter
from vecbed_core.engine.runtime import Message, Node, Runtime
from vecbed_core.market.messages import GRANTED, RELEASED, TIME_UP, UPLOADED, Notice, Quote
from vecbed_core.market.world import MarketWorld


@final
class MarketRsu(Node):
    def __init__(self, runtime: Runtime, world: MarketWorld, number: int, meter: Meter) -> None:
        super().__init__(runtime, runtime.layout.rsu_address(number))
        self._latency_s: Final = world.control_latency_s
        self._capacity: Final = world.new_capacity()
        self._reserved: Final[dict[int, Quote]] = {}
        group = self.layout.rsu_group_at(self.address)
        meter.watch("compute", self._capacity.compute, group)
        meter.watch("bandwidth", self._capacity.bandwidth, group)

    def receive(self, message: Message) -> None:
        if isinstance(message, Quote):
            self._capacity.take(message.offer, self.now)
            self._reserved[message.task_id] = message
            fleet = self.layout.fleet_of(message.task_id)
            grant = Notice(fleet, message.task_id, message.lateness_s, GRANTED)
            self.runtime.send(grant, self.now + self._latency_s)
        elif isinstance(message, Notice) and message.task_id in self._reserved:
            sale = self._reserved[message.task_id]
            if message.status == UPLOADED:
                run_s = sale.work_gi / sale.offer.compute_gips
                self.runtime.send(
                    Notice(self.address, sale.task_id, 0.0, TIME_UP), self.now + run_s
                )
            else:
                del self._reserved[sale.task_id]
                self._capacity.release(sale.offer, self.now)
                release = Notice(ORCHESTRATOR, sale.task_id, 0.0, RELEASED)
                self.runtime.send(release, self.now + self._latency_s)
