"""The orchestrator node of a market. It owns the book of held capacity, and the takings.

An offer's capacity is held from when it is sent until it is refused, expires, or is released by
the RSU. Offers are cut to what the book has free at that moment, so no cell is ever oversold,
however stale the view on which a policy made them.
"""

from typing import Final, final

from librt.vecs import vec

from vecbed_core.engine.runtime import Message, Runtime
from vecbed_core.market.capacity import CellCapacity
from vecbed_core.market.messages import (
    ACCEPTED,
    REFUSED,
    RELEASED,
    TIME_UP,
    TOO_LATE,
    Ask,
    Notice,
    Quote,
)
from vecbed_core.market.terms import BLOCKED, DECLINED, SALE_OUTCOMES, SOLD, UNCACHED, Offer
from vecbed_core.market.world import MarketWorld
from vecbed_orchestrator.base_policy import CompiledPolicy
from vecbed_orchestrator.market.guard import offer_of
from vecbed_orchestrator.market.policy import MarketPolicy, MarketView, Reply
from vecbed_orchestrator.node import Orchestrator, PendingDecision
from vecbed_orchestrator.runners.inline import PolicyRunner

_NO_OFFER: Final = Offer(0.0, 0.0, 0.0)


@final
class _Sale(PendingDecision):
    def __init__(self, ask: Ask, view: MarketView, answer_by_s: float) -> None:
        super().__init__(ask, view.time_s, answer_by_s)
        self.arrival: Final = ask.arrival
        self.view: Final = view
        self.decided = False
        self.proposed: Offer | None = None
        self.offer = _NO_OFFER
        self.expiry: Notice | None = None  # while the offer is open
        self.reply: Reply | None = None
        self.sold_s = 0.0

    def decide(self, policy: CompiledPolicy) -> None:
        assert isinstance(policy, MarketPolicy)
        self.proposed = policy.offer(self.arrival, self.view)
        self.decided = True

    def question(self) -> tuple[object, object]:
        return self.arrival, self.view

    def settle(self, who: str, answer: object) -> None:
        self.proposed = offer_of(who, answer)
        self.decided = True

    def learn(self, policy: CompiledPolicy, feedback: Message) -> None:
        assert isinstance(policy, MarketPolicy)
        assert self.reply is not None
        if isinstance(feedback, Notice) and feedback.status == RELEASED:
            policy.release(self.reply, max(0.0, feedback.due - self.sold_s))
        else:
            policy.learn(self.reply)


@final
class MarketOrchestrator(Orchestrator):
    def __init__(self, runtime: Runtime, world: MarketWorld, runner: PolicyRunner) -> None:
        super().__init__(runtime, world)
        self._world: Final = world
        self._runner: Final = runner
        self._capacities: Final = vec[CellCapacity](
            [world.new_capacity() for _ in range(self.layout.rsus)]
        )
        self._held: Final[dict[int, _Sale]] = {}
        self._revenue = 0.0

    def drained(self) -> bool:
        return not self._held

    def take_revenue(self) -> float:
        revenue, self._revenue = self._revenue, 0.0
        return revenue

    def receive(self, message: Message) -> None:
        if isinstance(message, Ask):
            if not self.defer_if_paused(message, message.arrival.created_s):
                self._open(message)
        elif isinstance(message, Notice):
            sale = self._held.get(message.task_id)
            if sale is not None:
                self._settle(sale, message)
            elif message.status == ACCEPTED:
                fleet = self.layout.fleet_of(message.task_id)
                self._send(Notice(fleet, message.task_id, message.lateness_s, TOO_LATE))

    def answer(self, pending: PendingDecision) -> None:
        assert isinstance(pending, _Sale)
        proposed, capacity = pending.proposed, self._capacities[pending.arrival.rsu]
        if not pending.decided:
            self.runtime.discard(pending.request)
        elif proposed is None:
            self._refuse_arrival(pending, DECLINED)
        elif self._full(capacity):
            self._refuse_arrival(pending, BLOCKED)
        else:
            least, most = self._world.least, self._world.most
            gips = min(max(proposed.compute_gips, least.compute_gips), most.compute_gips)
            mhz = min(max(proposed.bandwidth_mhz, least.bandwidth_mhz), most.bandwidth_mhz)
            pending.offer = Offer(
                min(gips, capacity.compute.free()),
                min(mhz, capacity.bandwidth.free()),
                min(max(proposed.price, least.price), most.price),
            )
            capacity.take(pending.offer, self.now)
            self._held[pending.arrival.id] = pending
            pending.expiry = expiry = Notice(self.address, pending.arrival.id, 0.0, TIME_UP)
            sent_s = pending.asked_s + pending.decision_s
            self.runtime.event_queue.push(expiry, sent_s + self._world.offer_timeout_s)
            self._quote(pending, SOLD)

    def _open(self, ask: Ask) -> None:
        arrival = ask.arrival
        capacity = self._capacities[arrival.rsu]
        compute, bandwidth = capacity.compute, capacity.bandwidth
        view = MarketView(self.now, compute.free(), bandwidth.free(), compute.load, bandwidth.load)
        answer_by_s = arrival.created_s + self.answer_within_s
        sale = _Sale(ask, view, answer_by_s)
        if self.now > answer_by_s:
            self.answer(sale)
        elif not arrival.profile.cached:
            self._quote(sale, UNCACHED)
        elif self._full(capacity):
            sale.taken = True
            self._refuse_arrival(sale, BLOCKED)
        else:
            self._runner.submit(self, sale)

    def _full(self, capacity: CellCapacity) -> bool:
        least = self._world.least
        return (
            capacity.compute.free() < least.compute_gips
            or capacity.bandwidth.free() < least.bandwidth_mhz
        )

    def _refuse_arrival(self, sale: _Sale, verdict: int) -> None:
        self._quote(sale, verdict)
        sale.reply = Reply(sale.arrival, sale.view, None, SALE_OUTCOMES[verdict])
        self._runner.submit_feedback(sale, sale.request)

    def _quote(self, sale: _Sale, verdict: int) -> None:
        arrival, fleet = sale.arrival, self.layout.fleet_of(sale.arrival.id)
        lateness_s = sale.request.lateness_s
        quote = Quote(fleet, arrival.id, lateness_s, verdict, sale.offer, arrival.work_gi)
        quote.decision_s = sale.request.waited_s + sale.decision_s
        quote.seen_compute_utilisation = sale.view.compute_utilisation
        quote.seen_bandwidth_utilisation = sale.view.bandwidth_utilisation
        self.runtime.send(quote, sale.asked_s + sale.decision_s + self._world.control_latency_s)

    def _settle(self, sale: _Sale, notice: Notice) -> None:
        arrival, status, expiry = sale.arrival, notice.status, sale.expiry
        if (expiry is None) != (status == RELEASED):
            return  # out of turn
        if expiry is not None:
            self.runtime.event_queue.remove(expiry)
            sale.expiry = None
            cause = None if status == ACCEPTED else "refused" if status == REFUSED else "expired"
            sale.reply = Reply(arrival, sale.view, sale.offer, cause)
            self._revenue += sale.reply.revenue
        if status == ACCEPTED:
            sale.sold_s = self.now
            rsu = self.layout.rsu_address(arrival.rsu)
            self._send(Quote(rsu, arrival.id, notice.lateness_s, SOLD, sale.offer, arrival.work_gi))
        else:
            del self._held[arrival.id]
            self._capacities[arrival.rsu].release(sale.offer, self.now)
        self._runner.submit_feedback(sale, notice)

    def _send(self, message: Message) -> None:
        self.runtime.send(message, self.now + self._world.control_latency_s)
