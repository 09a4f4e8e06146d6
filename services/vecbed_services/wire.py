"""Messages to the columns of a `Frame`, and back."""

from typing import Any, Final

from librt.vecs import vec
from mypy_extensions import i32, i64, u8

from vecbed_core.market.messages import Ask, Notice, Quote
from vecbed_core.market.world import MarketWorld
from vecbed_core.messages import ENDED, Decision, Feedback, Job, LoadReport, Request
from vecbed_core.runtime import Message
from vecbed_core.task import Task
from vecbed_core.world import Ground, World
from vecbed_proto.packed import PackedFrame
from vecbed_services.columns import Table
from vecbed_services.market import wire as market


def encode(messages: list[Message]) -> bytes:
    requests: list[Request] = []
    decisions: list[Decision] = []
    jobs: list[Job] = []
    results: list[Job] = []
    outcomes: list[Feedback] = []
    reports: list[LoadReport] = []
    asks: list[Ask] = []
    quotes: list[Quote] = []
    notices: list[Notice] = []
    for message in messages:
        if isinstance(message, Job):
            (results if message.step == ENDED else jobs).append(message)
        elif isinstance(message, Request):
            requests.append(message)
        elif isinstance(message, Decision):
            decisions.append(message)
        elif isinstance(message, Feedback):
            outcomes.append(message)
        elif isinstance(message, LoadReport):
            reports.append(message)
        elif isinstance(message, Ask):
            asks.append(message)
        elif isinstance(message, Quote):
            quotes.append(message)
        elif isinstance(message, Notice):
            notices.append(message)
    frame: Any = PackedFrame()
    if requests:
        _put_requests(frame.requests, requests)
    if decisions:
        _put_decisions(frame.decisions, decisions)
    if jobs:
        _put_jobs(frame.jobs, jobs)
    if results:
        _put_results(frame.results, results)
    if outcomes:
        _put_outcomes(frame.outcomes, outcomes)
    if reports:
        _put_reports(frame.load_reports, reports)
    if asks:
        market.put_asks(frame.asks, asks)
    if quotes:
        market.put_quotes(frame.quotes, quotes)
    if notices:
        market.put_notices(frame.notices, notices)
    data: bytes = frame.SerializeToString()
    return data


def decode(data: bytes, world: Ground) -> list[Message]:
    """The frame's messages, each with its `due`. Raises ValueError if the frame is malformed."""
    messages: list[Message] = []
    for field, batch in PackedFrame.FromString(data).ListFields():
        name: str = field.name
        if name == "results":
            messages.extend(_take_results(Table(batch), world))
        elif name == "asks" and isinstance(world, MarketWorld):
            market.take_asks(Table(batch), world, messages)
        elif name == "quotes" and isinstance(world, MarketWorld):
            market.take_quotes(Table(batch), messages)
        elif name == "notices" and isinstance(world, MarketWorld):
            market.take_notices(Table(batch), messages)
        elif not isinstance(world, World):
            raise ValueError(f"a market has no {name}")
        elif name == "requests":
            _take_requests(Table(batch), world, messages)
        elif name == "decisions":
            _take_decisions(Table(batch), world, messages)
        elif name == "jobs":
            messages.extend(_take_jobs(batch, world))
        elif name == "outcomes":
            _take_outcomes(Table(batch), messages)
        elif name == "load_reports":
            _take_reports(Table(batch), messages)
        elif name != "payload":
            raise ValueError(f"only a market has {name}")
    return messages


def _put_requests(batch: Any, rows: list[Request]) -> None:
    batch.due_s = bytes(vec[float]([row.due for row in rows]))
    batch.task_id = bytes(vec[i64]([row.task_id for row in rows]))
    batch.lateness_s = bytes(vec[float]([row.lateness_s for row in rows]))
    batch.app = bytes(vec[i32]([i32(row.task.profile.index) for row in rows]))
    batch.created_s = bytes(vec[float]([row.task.created_s for row in rows]))
    batch.rsu = bytes(vec[i32]([i32(row.task.rsu) for row in rows]))
    batch.input_kb = bytes(vec[float]([row.task.input_kb for row in rows]))
    batch.output_kb = bytes(vec[float]([row.task.output_kb for row in rows]))
    batch.length_mi = bytes(vec[float]([row.task.length_mi for row in rows]))


def _take_requests(table: Table, world: World, messages: list[Message]) -> None:
    batch: Final = table.batch
    ids, apps, rsus = table.longs(batch.task_id), table.ints(batch.app), table.ints(batch.rsu)
    lateness, created = table.floats(batch.lateness_s), table.floats(batch.created_s)
    inputs, outputs = table.floats(batch.input_kb), table.floats(batch.output_kb)
    lengths = table.floats(batch.length_mi)
    for i, due_s in enumerate(table.due_s):
        rsu = i64(rsus[i])
        if not (0 <= apps[i] < len(world.apps) and -1 <= rsu < world.layout.rsus):
            raise ValueError("a request names an app or an RSU that the scenario does not have")
        vehicle, app = world.layout.vehicle_of(ids[i]), world.apps[apps[i]]
        task = Task(ids[i], vehicle, app, created[i], rsu, inputs[i], outputs[i], lengths[i])
        request = Request(task, lateness[i])
        request.due = due_s
        messages.append(request)


def _put_decisions(batch: Any, rows: list[Decision]) -> None:
    batch.due_s = bytes(vec[float]([row.due for row in rows]))
    batch.task_id = bytes(vec[i64]([row.task_id for row in rows]))
    batch.lateness_s = bytes(vec[float]([row.lateness_s for row in rows]))
    batch.slip_s = bytes(vec[float]([row.slip_s for row in rows]))
    batch.route = bytes(vec[u8]([u8(row.route) for row in rows]))
    batch.vm = bytes(vec[i32]([i32(row.vm) for row in rows]))
    batch.fallback = bytes(vec[i32]([i32(row.fallback) for row in rows]))
    batch.decision_s = bytes(vec[float]([row.decision_s for row in rows]))
    batch.seen_up_s = bytes(vec[float]([row.seen_up_s for row in rows]))
    batch.seen_down_s = bytes(vec[float]([row.seen_down_s for row in rows]))
    batch.seen_edge_utilisation = bytes(vec[float]([row.seen_edge_utilisation for row in rows]))


def _take_decisions(table: Table, world: World, messages: list[Message]) -> None:
    batch: Final = table.batch
    ids, routes = table.longs(batch.task_id), table.codes(batch.route)
    vms, fallbacks = table.ints(batch.vm), table.ints(batch.fallback)
    lateness, slips = table.floats(batch.lateness_s), table.floats(batch.slip_s)
    thinking, edge = table.floats(batch.decision_s), table.floats(batch.seen_edge_utilisation)
    ups, downs = table.floats(batch.seen_up_s), table.floats(batch.seen_down_s)
    for i, due_s in enumerate(table.due_s):
        decision = Decision(
            world.layout.fleet_of(ids[i]), ids[i], slips[i], lateness[i], i64(routes[i])
        )
        decision.due = due_s
        decision.vm = i64(vms[i])
        decision.fallback = i64(fallbacks[i])
        decision.decision_s = thinking[i]
        decision.seen_up_s = ups[i]
        decision.seen_down_s = downs[i]
        decision.seen_edge_utilisation = edge[i]
        messages.append(decision)


def _put_results(batch: Any, rows: list[Job]) -> None:
    batch.due_s = bytes(vec[float]([row.due for row in rows]))
    batch.task_id = bytes(vec[i64]([row.task_id for row in rows]))
    batch.lateness_s = bytes(vec[float]([row.lateness_s for row in rows]))
    batch.slip_s = bytes(vec[float]([row.slip_s for row in rows]))
    batch.outcome = bytes(vec[u8]([u8(row.outcome) for row in rows]))
    batch.place = bytes(vec[u8]([u8(row.place) for row in rows]))
    batch.server = bytes(vec[i32]([i32(row.server) for row in rows]))
    batch.upload_s = bytes(vec[float]([row.upload_s for row in rows]))
    batch.backhaul_s = bytes(vec[float]([row.backhaul_s for row in rows]))
    batch.propagation_s = bytes(vec[float]([row.propagation_s for row in rows]))
    batch.compute_s = bytes(vec[float]([row.compute_s for row in rows]))
    batch.download_s = bytes(vec[float]([row.download_s for row in rows]))


def _take_results(table: Table, world: Ground) -> list[Job]:
    batch: Final = table.batch
    ids, outcomes = table.longs(batch.task_id), table.codes(batch.outcome)
    servers, propagation = table.ints(batch.server), table.floats(batch.propagation_s)
    lateness, slips = table.floats(batch.lateness_s), table.floats(batch.slip_s)
    uploads, downloads = table.floats(batch.upload_s), table.floats(batch.download_s)
    backhaul, compute = table.floats(batch.backhaul_s), table.floats(batch.compute_s)
    places = table.codes(batch.place)
    jobs = []
    for i, due_s in enumerate(table.due_s):
        job = Job(world.layout.fleet_of(ids[i]), ids[i], slips[i], lateness[i])
        job.due = due_s
        job.outcome = i64(outcomes[i])
        job.place = i64(places[i])
        job.server = i64(servers[i])
        job.upload_s = uploads[i]
        job.backhaul_s = backhaul[i]
        job.propagation_s = propagation[i]
        job.compute_s = compute[i]
        job.download_s = downloads[i]
        jobs.append(job)
    return jobs


def _put_jobs(batch: Any, rows: list[Job]) -> None:
    _put_results(batch.so_far, rows)
    batch.to = bytes(vec[i32]([i32(row.to) for row in rows]))
    batch.step = bytes(vec[u8]([u8(row.step) for row in rows]))
    batch.app = bytes(vec[i32]([i32(row.app) for row in rows]))
    batch.route = bytes(vec[u8]([u8(row.route) for row in rows]))
    batch.input_kb = bytes(vec[float]([row.input_kb for row in rows]))
    batch.output_kb = bytes(vec[float]([row.output_kb for row in rows]))
    batch.length_mi = bytes(vec[float]([row.length_mi for row in rows]))
    batch.slow_s = bytes(vec[float]([row.slow_s for row in rows]))
    batch.origin = bytes(vec[i32]([i32(row.origin) for row in rows]))
    batch.vm = bytes(vec[i32]([i32(row.vm) for row in rows]))
    batch.fallback = bytes(vec[i32]([i32(row.fallback) for row in rows]))


def _take_jobs(batch: Any, world: World) -> list[Job]:
    table: Final = Table(batch.so_far)
    addresses, steps = table.ints(batch.to), table.codes(batch.step)
    apps, routes, origins = (
        table.ints(batch.app),
        table.codes(batch.route),
        table.ints(batch.origin),
    )
    inputs, outputs = table.floats(batch.input_kb), table.floats(batch.output_kb)
    lengths, slow_s = table.floats(batch.length_mi), table.floats(batch.slow_s)
    vms, fallbacks = table.ints(batch.vm), table.ints(batch.fallback)
    jobs = _take_results(table, world)
    for i, job in enumerate(jobs):
        job.to = i64(addresses[i])
        job.step = i64(steps[i])
        job.app = i64(apps[i])
        job.route = i64(routes[i])
        job.input_kb = inputs[i]
        job.output_kb = outputs[i]
        job.length_mi = lengths[i]
        job.slow_s = slow_s[i]
        job.origin = i64(origins[i])
        job.vm = i64(vms[i])
        job.fallback = i64(fallbacks[i])
    return jobs


def _put_outcomes(batch: Any, rows: list[Feedback]) -> None:
    batch.due_s = bytes(vec[float]([row.due for row in rows]))
    batch.task_id = bytes(vec[i64]([row.task_id for row in rows]))
    batch.outcome = bytes(vec[u8]([u8(row.outcome) for row in rows]))
    batch.service_time_s = bytes(vec[float]([row.service_time_s for row in rows]))


def _take_outcomes(table: Table, messages: list[Message]) -> None:
    ids, outcomes = table.longs(table.batch.task_id), table.codes(table.batch.outcome)
    times = table.floats(table.batch.service_time_s)
    for i, due_s in enumerate(table.due_s):
        feedback = Feedback(ids[i], i64(outcomes[i]), times[i])
        feedback.due = due_s
        messages.append(feedback)


def _put_reports(batch: Any, rows: list[LoadReport]) -> None:
    batch.due_s = bytes(vec[float]([row.due for row in rows]))
    batch.sender = bytes(vec[i32]([i32(row.sender) for row in rows]))
    batch.utilisation = bytes(vec[float]([row.utilisation for row in rows]))
    batch.radio_up_s = bytes(vec[float]([row.radio_up_s for row in rows]))
    batch.radio_down_s = bytes(vec[float]([row.radio_down_s for row in rows]))
    batch.wan_up_s = bytes(vec[float]([row.wan_up_s for row in rows]))
    batch.wan_down_s = bytes(vec[float]([row.wan_down_s for row in rows]))


def _take_reports(table: Table, messages: list[Message]) -> None:
    batch: Final = table.batch
    senders, loads = table.ints(batch.sender), table.floats(batch.utilisation)
    ups, downs = table.floats(batch.radio_up_s), table.floats(batch.radio_down_s)
    wan_ups, wan_downs = table.floats(batch.wan_up_s), table.floats(batch.wan_down_s)
    for i, due_s in enumerate(table.due_s):
        report = LoadReport(i64(senders[i]), loads[i], ups[i], downs[i], wan_ups[i], wan_downs[i])
        report.due = due_s
        messages.append(report)
