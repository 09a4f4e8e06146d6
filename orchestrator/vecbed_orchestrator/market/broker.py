"""The orchestrator node of a market. It owns the book of held capacity, and the takings.

An offer's capacity is held from when it is sent until it is refused, expires, or is released by
the RSU. Offers are cut to what the book has free at that moment, so no cell is ever oversold,
however stale the view on which a policy made them.
"""

from typing import Final, final

from librt.vecs import vec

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
from vecbed_core.market.stock import Stock
from vecbed_core.market.terms import BLOCKED, DECLINED, SALE_OUTCOMES, SOLD, UNCACHED, Offer
from vecbed_core.market.world import MarketWorld
from vecbed_core.runtime import Message, Runtime
from vecbed_orchestrator.answers import offer_of
from vecbed_orchestrator.desk import Asker, Case, Desk, Native
from vecbed_orchestrator.market.policy import MarketView, NativePricing, Reply

_NO_OFFER: Final = Offer(0.0, 0.0, 0.0)


@final
class _Sale(Case):
    def __init__(self, ask: Ask, view: MarketView, answer_by_s: float) -> None:
        super().__init__(ask, view.time_s, answer_by_s)
        self.arrival: Final = ask.arrival
        self.view: Final = view
        self.decided = False
        self.wish: Offer | None = None
        self.offer = _NO_OFFER
        self.expiry: Notice | None = None  # while the offer is open
        self.reply: Reply | None = None
        self.sold_s = 0.0

    def decide(self, policy: Native) -> None:
        assert isinstance(policy, NativePricing)
        self.wish = policy.offer(self.arrival, self.view)
        self.decided = True

    def question(self) -> tuple[object, object]:
        return self.arrival, self.view

    def settle(self, who: str, answer: object) -> None:
        self.wish = offer_of(who, answer)
        self.decided = True

    def learn(self, policy: Native, news: Message) -> None:
        assert isinstance(policy, NativePricing)
        assert self.reply is not None
        if isinstance(news, Notice) and news.says == RELEASED:
            policy.release(self.reply, max(0.0, news.due - self.sold_s))
        else:
            policy.learn(self.reply)


@final
class Broker(Asker):
    def __init__(self, runtime: Runtime, world: MarketWorld, desk: Desk) -> None:
        super().__init__(runtime, world)
        self._world: Final = world
        self._desk: Final = desk
        self._book: Final = vec[Stock]([world.new_stock() for _ in range(self.layout.rsus)])
        self._held: Final[dict[int, _Sale]] = {}
        self._revenue = 0.0

    def drained(self) -> bool:
        return not self._held

    def take_revenue(self) -> float:
        """What has been booked since the last call."""
        revenue, self._revenue = self._revenue, 0.0
        return revenue

    def receive(self, message: Message) -> None:
        if isinstance(message, Ask):
            if not self.puts_off(message, message.arrival.created_s):
                self._open(message)
        elif isinstance(message, Notice):
            sale = self._held.get(message.task_id)
            if sale is not None:
                self._settle(sale, message)
            elif message.says == ACCEPTED:
                fleet = self.layout.fleet_of(message.task_id)
                self._say(Notice(fleet, message.task_id, message.lateness_s, TOO_LATE))

    def answer(self, case: Case) -> None:
        assert isinstance(case, _Sale)
        wish, stock = case.wish, self._book[case.arrival.rsu]
        if not case.decided:
            self.runtime.discard(case.request)
        elif wish is None:
            self._turn_away(case, DECLINED)
        elif self._full(stock):
            self._turn_away(case, BLOCKED)
        else:
            least, most = self._world.least, self._world.most
            gips = min(max(wish.compute_gips, least.compute_gips), most.compute_gips)
            mhz = min(max(wish.bandwidth_mhz, least.bandwidth_mhz), most.bandwidth_mhz)
            case.offer = Offer(
                min(gips, stock.compute.free()),
                min(mhz, stock.bandwidth.free()),
                min(max(wish.price, least.price), most.price),
            )
            stock.take(case.offer, self.now)
            self._held[case.arrival.id] = case
            case.expiry = expiry = Notice(self.address, case.arrival.id, 0.0, TIME_UP)
            sent_s = case.asked_s + case.decision_s
            self.runtime.agenda.push(expiry, sent_s + self._world.offer_timeout_s)
            self._quote(case, SOLD)

    def _open(self, ask: Ask) -> None:
        arrival = ask.arrival
        stock = self._book[arrival.rsu]
        compute, bandwidth = stock.compute, stock.bandwidth
        view = MarketView(self.now, compute.free(), bandwidth.free(), compute.load, bandwidth.load)
        answer_by_s = arrival.created_s + self.answer_within_s
        sale = _Sale(ask, view, answer_by_s)
        if self.now > answer_by_s:
            self.answer(sale)
        elif not arrival.profile.cached:
            self._quote(sale, UNCACHED)
        elif self._full(stock):
            sale.taken = True
            self._turn_away(sale, BLOCKED)
        else:
            self._desk.ask(self, sale)

    def _full(self, stock: Stock) -> bool:
        least = self._world.least
        return (
            stock.compute.free() < least.compute_gips
            or stock.bandwidth.free() < least.bandwidth_mhz
        )

    def _turn_away(self, sale: _Sale, verdict: int) -> None:
        self._quote(sale, verdict)
        sale.reply = Reply(sale.arrival, sale.view, None, SALE_OUTCOMES[verdict])
        self._desk.tell(sale, sale.request)

    def _quote(self, sale: _Sale, verdict: int) -> None:
        arrival, fleet = sale.arrival, self.layout.fleet_of(sale.arrival.id)
        lateness_s = sale.request.lateness_s
        quote = Quote(fleet, arrival.id, lateness_s, verdict, sale.offer, arrival.work_gi)
        quote.decision_s = sale.request.waited_s + sale.decision_s
        quote.seen_compute_utilisation = sale.view.compute_utilisation
        quote.seen_bandwidth_utilisation = sale.view.bandwidth_utilisation
        self.runtime.send(quote, sale.asked_s + sale.decision_s + self._world.control_latency_s)

    def _settle(self, sale: _Sale, notice: Notice) -> None:
        arrival, says, expiry = sale.arrival, notice.says, sale.expiry
        if (expiry is None) != (says == RELEASED):
            return  # out of turn
        if expiry is not None:
            self.runtime.agenda.remove(expiry)
            sale.expiry = None
            cause = None if says == ACCEPTED else "refused" if says == REFUSED else "expired"
            sale.reply = Reply(arrival, sale.view, sale.offer, cause)
            self._revenue += sale.reply.revenue
        if says == ACCEPTED:
            sale.sold_s = self.now
            rsu = self.layout.rsu_address(arrival.rsu)
            self._say(Quote(rsu, arrival.id, notice.lateness_s, SOLD, sale.offer, arrival.work_gi))
        else:
            del self._held[arrival.id]
            self._book[arrival.rsu].give_back(sale.offer, self.now)
        self._desk.tell(sale, notice)

    def _say(self, message: Message) -> None:
        self.runtime.send(message, self.now + self._world.control_latency_s)
