"""A block of vehicles in a market. Every arrival gets its one outcome here.

A row is written when the sale is made or lost, because a task may then run for hours.
"""

from typing import Final, final

from mypy_extensions import mypyc_attr

from vecbed_core.engine.in_flight import InFlightRecord, InFlightTable
from vecbed_core.engine.layout import ORCHESTRATOR
from vecbed_core.engine.runtime import Message, NoDecision, Runtime, TaskMessage, Timer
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
from vecbed_core.market.terms import (
    ASK_FAILED,
    ASK_SHED,
    EXPIRED,
    NO_SERVICE,
    OUT_OF_RANGE,
    SHED,
    SOLD,
    UNANSWERED,
)
from vecbed_core.physical.road import UNCOVERED
from vecbed_loadgen.fleet import Fleet
from vecbed_loadgen.market.arrivals import ArrivalModel, Arrivals
from vecbed_loadgen.market.device import Device

# Nothing in the model can lose a grant. If none comes for this long, the testbed has lost it.
_GRANT_TIMEOUT_S: Final = 10.0


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class _OpenPurchase(InFlightRecord):
    def __init__(self, purchase: Purchase, device: Device, timer: Notice) -> None:
        super().__init__(purchase.arrival.id, purchase.arrival.created_s)
        self.purchase: Final = purchase
        self.device: Final = device
        self.timer: Final = timer


@final
class MarketFleet(Fleet):
    def __init__(
        self, runtime: Runtime, model: ArrivalModel, block: int, in_flight: InFlightTable
    ) -> None:
        arrivals = Arrivals(model, block)
        super().__init__(runtime, block, in_flight, arrivals, model.world.duration_s)
        self._arrivals: Final = arrivals
        self._world: Final = model.world
        self._population: Final = model.population

    def on_timer(self, timer: Timer) -> None:
        purchase = self._arrivals.peek(self.runtime.lateness_s(timer.due))
        arrival = purchase.arrival
        timeout = Notice(self.address, arrival.id, 0.0, TIME_UP)
        record = _OpenPurchase(purchase, self._population.device_of(arrival), timeout)
        self.in_flight.add(record)
        if arrival.rsu == UNCOVERED:
            self._end(record, OUT_OF_RANGE)
        elif self._world.faults.takes_rsus_down and self._is_down(arrival.rsu):
            self._end(record, NO_SERVICE)
        else:
            self.runtime.event_queue.push(
                timeout, arrival.created_s + self._world.decision_timeout_s
            )
            self._send(Ask(arrival, purchase.lateness_s))
        self._arrivals.skip()
        self.plan_arrival()

    def receive(self, message: Message) -> None:
        assert isinstance(message, TaskMessage)
        record = self.in_flight.by_id.get(message.task_id)
        if not isinstance(record, _OpenPurchase):
            self.runtime.discard(message)
            return
        purchase = record.purchase
        purchase.lateness_s = max(purchase.lateness_s, message.lateness_s)
        status = message.status if isinstance(message, Notice) else -1
        if isinstance(message, Quote):
            self._consider(record, message)
        elif isinstance(message, NoDecision):
            purchase.decision_s, purchase.error_code = message.decision_s, message.code
            self._end(record, ASK_SHED if message.is_shed() else ASK_FAILED)
        elif status == GRANTED:
            self._upload(record)
        elif status == TOO_LATE:
            self._end(record, EXPIRED)
        elif status == TIME_UP and purchase.quote is None:
            world = self._world
            purchase.decision_s = world.decision_timeout_s - 2.0 * world.control_latency_s
            self._end(record, UNANSWERED)
        else:
            self._end(record, SHED)

    def _is_down(self, rsu: int) -> bool:
        return self._world.faults.schedule("edge", rsu % self.layout.region_rsus).at(self.now).down

    def _consider(self, record: _OpenPurchase, quote: Quote) -> None:
        purchase, device, offer = record.purchase, record.device, quote.offer
        arrival = purchase.arrival
        purchase.quote = quote
        purchase.decision_s = quote.decision_s
        if quote.verdict != SOLD:
            self._end(record, quote.verdict)
            return
        response = device.respond(arrival.profile.complexity, offer)
        status = ACCEPTED if response == SOLD else REFUSED  # the reason would tell too much
        self._send(Notice(ORCHESTRATOR, arrival.id, purchase.lateness_s, status))
        if response != SOLD:
            self._end(record, response)
            return
        worth = device.reservation_price(arrival.profile.complexity, offer)
        purchase.surplus = (worth - offer.price) * arrival.work_gi
        wait_s = 3.0 * self._world.control_latency_s + _GRANT_TIMEOUT_S * self._world.speed
        self.runtime.event_queue.push(record.timer, self.now + wait_s)

    def _upload(self, record: _OpenPurchase) -> None:
        arrival, quote = record.purchase.arrival, record.purchase.quote
        if quote is not None:
            upload = Notice(self.layout.rsu_address(arrival.rsu), arrival.id, 0.0, UPLOADED)
            upload_s = arrival.work_gi * record.device.slack_s(quote.offer)
            self.runtime.send(upload, self.now + upload_s)
            self._end(record, SOLD)

    def _send(self, message: Message) -> None:
        self.runtime.send(message, self.now + self._world.control_latency_s)

    def _end(self, record: _OpenPurchase, outcome: int) -> None:
        arrival = record.purchase.arrival
        self.in_flight.remove(record)
        self.runtime.event_queue.remove(record.timer)
        run_s = arrival.work_gi / record.device.speed_gips
        record.purchase.write(self.in_flight.rows, outcome, self.now, run_s)
