"""Orchestrators that are gRPC servers: the examples, and servers that misbehave."""

import contextlib
import itertools
import math
import shutil
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest

import vecbed
from support import REPOSITORY, assert_accounted_for, cli, columns, served
from vecbed import InputError, Offer, Placement, PolicyError, Route
from vecbed_proto import policy_pb2 as pb
from vecbed_proto import policy_pb2_grpc as services

EXAMPLES = REPOSITORY / "examples"
FORMS = pytest.mark.parametrize("streaming", [False, True], ids=["unary", "streaming"])


class Scripted(services.OffloadingServicer, services.PricingServicer):
    """`answer(request)` gives the answers to one request: none, one or more."""

    def __init__(self, answer, streaming):
        self.answer, self.streaming = answer, streaming
        self.news, self.finished = [], False

    def Prepare(self, setup, context):
        self.setup = setup
        return pb.Ready(streaming=self.streaming)

    def Decide(self, request, context):
        for answer in self.answer(request):
            return answer
        return context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "busy")

    def Learn(self, news, context):
        self.news.append(news)
        return pb.Ack()

    def Exchange(self, batches, context):
        for batch in batches:
            market = isinstance(batch, pb.MarketBatch)
            self.news += [*batch.replies, *batch.releases] if market else batch.outcomes
            answers = [each for request in batch.requests for each in self.answer(request)]
            yield pb.Quotes(quotes=answers) if market else pb.Decisions(decisions=answers)

    def Finish(self, ack, context):
        self.finished = True
        return ack

    Offer, Release = Decide, Learn


@contextlib.contextmanager
def serving(answer, streaming):
    servicer, server = Scripted(answer, streaming), grpc.server(ThreadPoolExecutor(32))
    services.add_OffloadingServicer_to_server(servicer, server)
    services.add_PricingServicer_to_server(servicer, server)
    servicer.url = f"grpc://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    servicer.stop = lambda: server.stop(0)
    server.start()
    try:
        yield servicer
    finally:
        servicer.stop()


def edge(request, **changes):
    return pb.Decision(**{"id": request.task.id, "route": pb.ROUTE_EDGE} | changes)


def after_a_second(misbehave):
    return lambda request: misbehave(request) if request.task.created_s > 1 else [edge(request)]


class Twin(vecbed.Policy):
    def __init__(self):
        self.outcomes = []

    def decide(self, task, view):
        if task.app == "traffic" and view.wan_up_s > 0:
            return Placement(Route.EDGE, view.candidates[2].rsu, task.id % 2)
        return Route.CLOUD_RSU

    def learn(self, outcome):
        self.outcomes.append(outcome)


def twin(request):
    task, view = request.task, request.view
    note = str(task.id).encode()
    if task.app == "traffic" and view.wan_up_s > 0:
        return [edge(request, rsu=view.candidates[2].rsu, vm=task.id % 2, note=note)]
    return [edge(request, route=pb.ROUTE_CLOUD_RSU, note=note)]


@pytest.mark.slow
@FORMS
def test_a_server_gets_what_a_class_gets_and_gives_the_same_rows(virtual, streaming):
    local = Twin()
    expected = virtual(policy=local, duration=3)
    with serving(twin, streaming) as server:
        assert virtual(policy=server.url, duration=3).tasks() == expected.tasks()
    assert server.finished
    assert [app.name for app in server.setup.apps] == ["traffic", "danger", "infotainment"]
    assert len(server.news) == len(local.outcomes) == expected.summary["tasks"]
    for theirs, ours in zip(server.news, local.outcomes, strict=True):
        assert (int(theirs.decision.note), theirs.qoe_pct) == (ours.task.id, ours.qoe_pct)
        for name in {*pb.View.DESCRIPTOR.fields_by_name} - {"routes", "candidates", "rsus_down"}:
            assert getattr(theirs.request.view, name) == getattr(ours.view, name)
        for name in pb.Task.DESCRIPTOR.fields_by_name:
            assert getattr(theirs.request.task, name) == getattr(ours.task, name)


@pytest.mark.slow
@FORMS
def test_the_same_for_pricing(virtual, streaming):
    class Local(vecbed.PricingPolicy):
        def offer(self, arrival, view):
            return None if arrival.app == "app2" else Offer(400, 9, 3e-4)

    def answer(request):
        terms = {"compute_gips": 400, "bandwidth_mhz": 9, "price": 3e-4}
        terms = None if request.arrival.app == "app2" else terms
        return [pb.Quote(id=request.arrival.id, terms=terms)]

    expected = virtual("cell-v", policy=Local).summary
    with serving(answer, streaming) as server:
        found = virtual("cell-v", policy=server.url).summary
    whose = {"policy": "", "policy_digest": "", "policy_files": {}}
    assert found | whose == expected | whose
    assert {"blocked", "declined"} <= {*found["failed"]}
    replies = [each for each in server.news if isinstance(each, pb.Reply)]
    assert (len(replies), len(server.news) - len(replies)) == (found["tasks"], found["succeeded"])
    assert sum(reply.revenue for reply in replies) == pytest.approx(found["revenue"])


def crash(request):
    raise ValueError("my own bug")


MISDEEDS = {
    "no route": (lambda r: [edge(r, route=0)], "chose the route 0"),
    "unknown route": (lambda r: [edge(r, route=9)], "chose the route 9"),
    "far RSU": (lambda r: [edge(r, rsu=999)], "named the RSU 999"),
    "long note": (lambda r: [edge(r, note=bytes(5000))], "a note of 5,000 bytes"),
    "oversized": (lambda r: [edge(r, note=bytes(5 << 20))], "larger than 4 MiB"),
    "crash": (crash, "my own bug"),
    "twice": (lambda r: [edge(r)] * 2, "Answer each request once"),
    "silence": (lambda r: threading.Event().wait(1.5) or [], "did not answer .* within 0.5 s"),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("misdeed", "streaming"),
    [(name, form) for name in MISDEEDS for form in (False, True) if form or name != "twice"],
)
def test_a_misdeed_ends_a_virtual_run_with_its_name_and_loses_no_task(misdeed, streaming):
    answer, message = MISDEEDS[misdeed]
    watchdog = {"policy_options.grpc.watchdog": "0.5 s" if misdeed == "silence" else "10 s"}
    with serving(after_a_second(answer), streaming) as server:  # noqa: SIM117
        with pytest.raises(PolicyError, match=f"the server at 127.0.0.1.*{message}"):
            vecbed.run(policy=server.url, clock="virtual", warmup=0, set=watchdog, out="out")
    assert_accounted_for("out")


def test_a_price_that_is_not_a_number_is_refused(virtual):
    with serving(lambda r: [pb.Quote(terms={"price": math.nan})], False) as server:  # noqa: SIM117
        with pytest.raises(PolicyError, match=r"the server at .* price=nan"):
            virtual("cell-v", policy=server.url)


@pytest.mark.slow
def test_an_absent_server_or_a_bad_address_is_refused_before_anything_starts():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = cli("run", "--policy", f"grpc://127.0.0.1:{unused.getsockname()[1]}")
    assert done.returncode == 2
    assert "cannot reach the server at" in done.stderr
    for url in ["grpc://127.0.0.1", "grpc://unix:/tmp/x:1", "grpc://127.0.0.1:99999"]:
        with pytest.raises(InputError, match="expected grpc://host:port"):
            vecbed.run(policy=url)
    assert not list(Path().iterdir())


@pytest.mark.live
@FORMS
def test_live_a_slow_server_is_charged_and_a_shed_request_has_its_true_latency(streaming):
    def answer(request):
        if request.task.vehicle % 10 == 0:
            return [edge(request, error_code=8)] * streaming
        stalls = request.task.created_s > 4 and not stalled.is_set()
        if stalls:
            stalled.set()
        threading.Event().wait(1.5 if stalls else 0.02)
        return [edge(request)]

    stalled = threading.Event()
    with serving(answer, streaming) as server:
        result = vecbed.run(policy=server.url, vehicles=60, duration=7, warmup=0, out="out")
    rows = columns("out")
    shed, early = rows["vehicle"] % 10 == 0, rows["created_s"] < 3.5
    assert ((rows["outcome"] == "decision_shed") == shed)[early].all()
    assert {*rows["error_code"][shed & early]} == {"RESOURCE_EXHAUSTED"}
    assert np.median(rows["decision_s"][shed & early]) < 0.1
    assert (rows["outcome"] == "decision_timeout").any()
    assert rows["decision_s"][~shed].min() > 0.02
    assert result.summary["dropped"] == 0
    assert sum(outcome.success for outcome in server.news) == result.summary["succeeded"]
    assert server.finished
    assert_accounted_for("out")


@pytest.mark.live
@pytest.mark.parametrize(("misdeed", "streaming"), [("twice", True), ("oversized", False)])
def test_live_a_misdeed_ends_the_run_too(misdeed, streaming):
    answer, message = MISDEEDS[misdeed]
    with serving(after_a_second(answer), streaming) as server:  # noqa: SIM117
        with pytest.raises(PolicyError, match=message):
            vecbed.run(policy=server.url, vehicles=60, warmup=0, out="out", quiet=True)
    assert_accounted_for("out")


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Starts an example, in a folder that has nothing of vecbed's but the contract."""
    folder = tmp_path_factory.mktemp("contract")
    (folder / "policy.proto").write_text(cli("contract").stdout)

    def start(language, streaming):
        command = [sys.executable, shutil.copy(EXAMPLES / "python" / "orchestrator.py", folder)]
        if language == "node":
            if not (shutil.which("node") and (EXAMPLES / "node" / "node_modules").exists()):
                pytest.skip("needs Node.js, and `npm ci` in examples/node")
            command = ["node", EXAMPLES / "node" / "orchestrator.js"]
        return served(*command, "0", *["--streaming"] * streaming, cwd=folder)

    return start


@pytest.mark.live
@FORMS
@pytest.mark.parametrize("language", ["python", "node"])
def test_the_examples_conform_and_honour_the_routes_of_a_gap(example, virtual, language, streaming):
    with example(language, streaming) as server:
        findings = vecbed.check(server.url, "cell-v" if streaming else None, quiet=True)
        gaps = virtual("city", policy=server.url, set={"road.cover": "50%"})
    assert [finding.passed for finding in findings] == [True] * 5 + [None, True]
    rows = columns(gaps.folder)
    assert {*rows["route"][rows["rsu"] < 0]} == {"cloud_cellular"}
    assert "route_closed" not in gaps.summary["failed"]


@pytest.mark.live
def test_live_a_markets_errors_are_results_too():
    def answer(request):
        terms = {"compute_gips": 400, "bandwidth_mhz": 9, "price": 3e-4}
        return [pb.Quote(id=request.arrival.id, terms=terms, error_code=next(codes))]

    codes = itertools.cycle([0, 8, 14, 0])
    with serving(answer, True) as server:
        summary = vecbed.run("cell-v", policy=server.url, duration=3, warmup=0, scale=4).summary
    assert summary["decision_errors"] == {"UNAVAILABLE": summary["failed"]["decision_error"]}
    assert summary["failed"]["decision_shed"] == pytest.approx(summary["tasks"] / 4, rel=0.5)
    assert summary["ledger"]["balanced"]


@pytest.mark.slow
def test_a_server_is_told_the_topology_and_which_servers_are_down(virtual):
    views = []
    events = [
        {"at": "1 s", "for": "1 s", "what": "rsu-down", "rsus": [2, 5]},
        {"at": "3 s", "what": "cloud-down"},
    ]
    with serving(lambda r: views.append(r) or [edge(r)], True) as server:
        virtual(policy=server.url, scale=2, duration=4, set={"events": events})
    topology = server.setup.topology
    assert (topology.regions, topology.vehicles, len(topology.rsus)) == (2, 1700, 40)
    first, second = topology.rsus[:2]
    assert math.dist((first.x_m, first.y_m), (second.x_m, second.y_m)) == pytest.approx(
        2 * first.range_m, rel=0.01
    )
    for request in views:
        task, view = request.task, request.view
        region, number = divmod(task.rsu, 40)
        assert region == task.vehicle // 1700
        assert task.id % 3400 == task.vehicle
        named = [number, *topology.rsus[number].neighbours]
        assert [each.rsu - 40 * region for each in view.candidates] == named
        if view.time_s % 1 > 0.3:  # the load reports have come
            down = [40 * region + 2, 40 * region + 5] * (int(view.time_s) == 1)
            assert (view.rsus_down, view.cloud_down) == (down, view.time_s > 3)


@pytest.mark.slow
def test_a_sweep_takes_a_server_one_run_at_a_time(example):
    with example("python", True) as server:
        short = {"policy": server.url, "duration": 3, "warmup": 0, "quiet": True}
        rows = vecbed.sweep(seeds=2, jobs=2, **short).rows
        alone = vecbed.run(clock="virtual", seed=2, **short).summary
    [row] = [row for row in rows if (row["seed"], row["app"]) == (2, "(all)")]
    assert (row["policy"], row["service_time_s"]) == (server.url, alone["service_time_s"])
