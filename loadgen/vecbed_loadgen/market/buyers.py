"""A block of vehicles in a market. Every arrival gets its one outcome here.

A row is written when the sale is made or lost, because a task may then run for hours.
"""

from typing import Final, final

from mypy_extensions import mypyc_attr

from vecbed_core.layout import ORCHESTRATOR
from vecbed_core.market.messages import (
    ACCEPTED,
    GRANTED,
    REFUSED,
    TIME_UP,
    TOO_LATE,
    UPLOADED,
    Ask,
    Notice,
    Quote,
)
from vecbed_core.market.rows import Purchase
from vecbed_core.market.terms import EXPIRED, NO_SERVICE, OUT_OF_RANGE, SHED, SOLD, UNANSWERED
from vecbed_core.register import Record, Register
from vecbed_core.road import UNCOVERED
from vecbed_core.runtime import Alarm, Message, Runtime, TaskMessage
from vecbed_loadgen.block import Block
from vecbed_loadgen.market.arrivals import Arrivals, Traffic
from vecbed_loadgen.market.device import Device

# Nothing in the model can lose a grant. If none comes for this long, the testbed has lost it.
_GRANT_PATIENCE_S: Final = 10.0


@final
@mypyc_attr(acyclic=True)
class _Errand(Record):
    def __init__(self, purchase: Purchase, device: Device, timer: Notice) -> None:
        super().__init__(purchase.arrival.id, purchase.arrival.created_s)
        self.purchase: Final = purchase
        self.device: Final = device
        self.timer: Final = timer


@final
class Buyers(Block):
    def __init__(self, runtime: Runtime, traffic: Traffic, block: int, register: Register) -> None:
        arrivals = Arrivals(traffic, block)
        super().__init__(runtime, block, register, arrivals, traffic.world.duration_s)
        self._arrivals: Final = arrivals
        self._world: Final = traffic.world
        self._population: Final = traffic.population
        events = traffic.world.scenario.events
        self._has_outages: Final[bool] = any(event.strikes("edge") for event in events)

    def wake(self, alarm: Alarm) -> None:
        purchase = self._arrivals.peek(self.runtime.lateness_s(alarm.due))
        arrival = purchase.arrival
        timer = Notice(self.address, arrival.id, 0.0, TIME_UP)
        errand = _Errand(purchase, self._population.device_of(arrival), timer)
        self.register.add(errand)
        if arrival.rsu == UNCOVERED:
            self._end(errand, OUT_OF_RANGE)
        elif self._has_outages and self._is_down(arrival.rsu):
            self._end(errand, NO_SERVICE)
        else:
            self.runtime.agenda.push(timer, arrival.created_s + self._world.decision_timeout_s)
            self._say(Ask(arrival, purchase.lateness_s))
        self._arrivals.skip()
        self.plan_arrival()

    def receive(self, message: Message) -> None:
        assert isinstance(message, TaskMessage)
        errand = self.register.by_id.get(message.task_id)
        if not isinstance(errand, _Errand):
            self.runtime.discard(message)
            return
        purchase = errand.purchase
        purchase.lateness_s = max(purchase.lateness_s, message.lateness_s)
        says = message.says if isinstance(message, Notice) else -1
        if isinstance(message, Quote):
            self._consider(errand, message)
        elif says == GRANTED:
            self._upload(errand)
        elif says == TOO_LATE:
            self._end(errand, EXPIRED)
        elif says == TIME_UP and purchase.quote is None:
            world = self._world
            purchase.decision_s = world.decision_timeout_s - 2.0 * world.control_latency_s
            self._end(errand, UNANSWERED)
        else:
            self._end(errand, SHED)

    def _is_down(self, rsu: int) -> bool:
        return self._world.faults.course("edge", rsu % self.layout.region_rsus).at(self.now).down

    def _consider(self, errand: _Errand, quote: Quote) -> None:
        purchase, device, offer = errand.purchase, errand.device, quote.offer
        arrival = purchase.arrival
        purchase.quote = quote
        purchase.decision_s = quote.decision_s
        if quote.verdict != SOLD:
            self._end(errand, quote.verdict)
            return
        response = device.respond(arrival.profile.complexity, offer)
        says = ACCEPTED if response == SOLD else REFUSED  # the reason would tell too much
        self._say(Notice(ORCHESTRATOR, arrival.id, purchase.lateness_s, says))
        if response != SOLD:
            self._end(errand, response)
            return
        worth = device.reservation_price(arrival.profile.complexity, offer)
        purchase.surplus = (worth - offer.price) * arrival.work_gi
        wait_s = 3.0 * self._world.control_latency_s + _GRANT_PATIENCE_S * self._world.speed
        self.runtime.agenda.push(errand.timer, self.now + wait_s)

    def _upload(self, errand: _Errand) -> None:
        arrival, quote = errand.purchase.arrival, errand.purchase.quote
        if quote is not None:
            upload = Notice(self.layout.rsu_address(arrival.rsu), arrival.id, 0.0, UPLOADED)
            upload_s = arrival.work_gi * errand.device.slack_s(quote.offer)
            self.runtime.send(upload, self.now + upload_s)
            self._end(errand, SOLD)

    def _say(self, message: Message) -> None:
        self.runtime.send(message, self.now + self._world.control_latency_s)

    def _end(self, errand: _Errand, outcome: int) -> None:
        arrival = errand.purchase.arrival
        self.register.remove(errand)
        self.runtime.agenda.remove(errand.timer)
        run_s = arrival.work_gi / errand.device.speed_gips
        errand.purchase.write(self.register.rows, outcome, self.now, run_s)
