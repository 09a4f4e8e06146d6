"""A market's messages to the columns of a `Frame`, and back."""

from math import inf
from typing import Any, Final

from librt.vecs import vec
from mypy_extensions import i32, i64, u8

from vecbed_core.market.messages import TIME_UP, Ask, Notice, Quote
from vecbed_core.market.terms import Arrival, Offer
from vecbed_core.market.world import MarketWorld
from vecbed_core.runtime import Message
from vecbed_services.columns import Table


def put_asks(batch: Any, rows: list[Ask]) -> None:
    batch.due_s = bytes(vec[float]([row.due for row in rows]))
    batch.task_id = bytes(vec[i64]([row.task_id for row in rows]))
    batch.lateness_s = bytes(vec[float]([row.lateness_s for row in rows]))
    batch.app = bytes(vec[i32]([row.arrival.profile.index for row in rows]))
    batch.created_s = bytes(vec[float]([row.arrival.created_s for row in rows]))
    batch.rsu = bytes(vec[i32]([row.arrival.rsu for row in rows]))
    batch.input_kb = bytes(vec[float]([row.arrival.input_kb for row in rows]))


def take_asks(table: Table, world: MarketWorld, messages: list[Message]) -> None:
    batch: Final = table.batch
    ids, apps, rsus = table.longs(batch.task_id), table.ints(batch.app), table.ints(batch.rsu)
    lateness, created = table.floats(batch.lateness_s), table.floats(batch.created_s)
    inputs = table.floats(batch.input_kb)
    for i, due_s in enumerate(table.due_s):
        if not (0 <= apps[i] < len(world.apps) and 0 <= i64(rsus[i]) < world.layout.rsus):
            raise ValueError("an ask names an app or an RSU that the scenario does not have")
        if not 0.0 < inputs[i] < inf:
            raise ValueError("an ask's input_kb must be finite and above 0")
        ask = Ask(Arrival(ids[i], world.apps[apps[i]], created[i], rsus[i], inputs[i]), lateness[i])
        ask.due = due_s
        messages.append(ask)


def put_quotes(batch: Any, rows: list[Quote]) -> None:
    batch.due_s = bytes(vec[float]([row.due for row in rows]))
    batch.task_id = bytes(vec[i64]([row.task_id for row in rows]))
    batch.lateness_s = bytes(vec[float]([row.lateness_s for row in rows]))
    batch.to = bytes(vec[i32]([i32(row.to) for row in rows]))
    batch.verdict = bytes(vec[u8]([row.verdict for row in rows]))
    batch.compute_gips = bytes(vec[float]([row.offer.compute_gips for row in rows]))
    batch.bandwidth_mhz = bytes(vec[float]([row.offer.bandwidth_mhz for row in rows]))
    batch.price = bytes(vec[float]([row.offer.price for row in rows]))
    batch.work_gi = bytes(vec[float]([row.work_gi for row in rows]))
    batch.decision_s = bytes(vec[float]([row.decision_s for row in rows]))
    compute = vec[float]([row.seen_compute_utilisation for row in rows])
    bandwidth = vec[float]([row.seen_bandwidth_utilisation for row in rows])
    batch.seen_compute_utilisation = bytes(compute)
    batch.seen_bandwidth_utilisation = bytes(bandwidth)


def take_quotes(table: Table, messages: list[Message]) -> None:
    batch: Final = table.batch
    ids, addresses = table.longs(batch.task_id), table.ints(batch.to)
    lateness, verdicts = table.floats(batch.lateness_s), table.codes(batch.verdict)
    gips, mhz = table.floats(batch.compute_gips), table.floats(batch.bandwidth_mhz)
    prices, work = table.floats(batch.price), table.floats(batch.work_gi)
    thinking = table.floats(batch.decision_s)
    compute = table.floats(batch.seen_compute_utilisation)
    bandwidth = table.floats(batch.seen_bandwidth_utilisation)
    for i, due_s in enumerate(table.due_s):
        offer = Offer(gips[i], mhz[i], prices[i])
        quote = Quote(i64(addresses[i]), ids[i], lateness[i], verdicts[i], offer, work[i])
        quote.due = due_s
        quote.decision_s = thinking[i]
        quote.seen_compute_utilisation = compute[i]
        quote.seen_bandwidth_utilisation = bandwidth[i]
        messages.append(quote)


def put_notices(batch: Any, rows: list[Notice]) -> None:
    batch.due_s = bytes(vec[float]([row.due for row in rows]))
    batch.task_id = bytes(vec[i64]([row.task_id for row in rows]))
    batch.lateness_s = bytes(vec[float]([row.lateness_s for row in rows]))
    batch.to = bytes(vec[i32]([i32(row.to) for row in rows]))
    batch.says = bytes(vec[u8]([row.says for row in rows]))


def take_notices(table: Table, messages: list[Message]) -> None:
    batch: Final = table.batch
    ids, addresses = table.longs(batch.task_id), table.ints(batch.to)
    lateness, says = table.floats(batch.lateness_s), table.codes(batch.says)
    for i, due_s in enumerate(table.due_s):
        if says[i] >= TIME_UP:
            raise ValueError("a notice says something that is not in the contract")
        notice = Notice(i64(addresses[i]), ids[i], lateness[i], says[i])
        notice.due = due_s
        messages.append(notice)
