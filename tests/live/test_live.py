"""Real runs on Ray and gRPC. They assert what holds on a host of any speed."""

import ipaddress
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import grpc
import numpy as np
import psutil
import pytest
from google.protobuf import descriptor_pool, message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from prometheus_client.parser import text_string_to_metric_families

from support import (
    IDENTITY,
    ISOLATED,
    VECBED,
    Live,
    assert_accounted_for,
    cli,
    columns,
    skip_unless_isolated,
    summary_of,
    wait_for,
)
from vecbed_core.offloading.messages import Feedback
from vecbed_proto.channels import credentials
from vecbed_services.transport import wire

SERVING = health_pb2.HealthCheckResponse.SERVING


def reflection_of(channel, credentials):
    def stream_stream(*arguments, **options):
        return partial(channel.stream_stream(*arguments, **options), metadata=credentials)

    return ProtoReflectionDescriptorDatabase(SimpleNamespace(stream_stream=stream_stream))


def channel_to(service):
    return grpc.insecure_channel(service["address"], [("grpc.enable_http_proxy", 0)])


def health_of(channel, credentials):
    request = health_pb2.HealthCheckRequest(service="vecbed.v1.Host")
    return health_pb2_grpc.HealthStub(channel).Check(request, 5, credentials).status


@pytest.mark.live
def test_side_by_side_one_fleet_and_three_create_the_virtual_clocks_tasks(virtual):
    # Slowed down, so that two runs at once leave any host time to spare.
    flags = ["--policy", "fixed", "--duration", "3s", "--speed", "0.25"]
    one = Live(*flags, out="one")
    three = Live(*flags, "--set", "live.fleets=3", "--set", "live.payloads=true", out="three")
    with one, three:
        assert (one.finish(), three.finish()) == (0, 0)
    assert (len(one.services), len(three.services)) == (4, 6)
    reference = virtual(policy="fixed", duration=3)
    expected = columns(reference.folder)
    for run in (one, three):
        rows, summary = columns(run.folder), summary_of(run.folder)
        assert all((rows[name] == expected[name]).all() for name in [*IDENTITY, "route"])
        assert_accounted_for(run.folder)
        assert summary["complete"]
        assert summary["qoe_pct"] == pytest.approx(reference.summary["qoe_pct"], abs=1)
        assert summary["service_time_s"] == pytest.approx(
            reference.summary["service_time_s"], rel=0.03
        )
        assert summary["load_pct"] == pytest.approx(reference.summary["load_pct"], abs=3)
        p99_ms = 1000 * np.percentile(rows["lateness_s"], 99, method="inverted_cdf")
        assert summary["lateness_ms"]["p99"] == pytest.approx(p99_ms, rel=0.002)
        assert summary["faithful"] == (p99_ms <= 25)
        overrun_s = np.abs(rows["wall_service_time_s"] - rows["service_time_s"])
        assert 0 < np.median(overrun_s) <= p99_ms / 1000
        assert len(list(run.folder.iterdir())) == 5
        assert not run.stderr


@pytest.mark.live
def test_a_live_market_sells_what_a_virtual_one_does_and_its_books_balance(virtual):
    Path("p.py").write_text(
        "from vecbed import *\nclass P(PricingPolicy):\n"
        " def offer(self, arrival, view): return Offer(100, 1.5, 3e-4)"
    )
    flags = ["--policy", "p.py:P", "--scale", "5", "--duration", "4s", "--speed", "0.5"]
    with Live("cell-v", *flags) as run:
        run.wait_until(3)
        families = {f.name: f.samples for f in text_string_to_metric_families(run.scrape())}
        assert run.finish() == 0
    summary = summary_of(run.folder)
    expected = virtual("cell-v", policy="p.py:P", scale=5, duration=4).summary
    assert list(run.services) == ["orchestrator", "rsus", "fleet-0"]
    assert summary["ledger"]["balanced"]
    assert summary["tasks"] == expected["tasks"]
    assert summary["revenue"] == pytest.approx(expected["revenue"], rel=0.03)
    assert 0.5 < sum(s.value for s in families["vecbed_revenue_dollars"]) / summary["revenue"] <= 1
    assert sum(s.value for s in families["vecbed_consumer_surplus_dollars"]) > 0
    assert all(0 < s.value <= 1 for s in families["vecbed_cell_utilisation_ratio"])


@pytest.fixture(scope="class")
def going(tmp_path_factory):
    """A run for tests that only look."""
    out = str(tmp_path_factory.mktemp("going") / "out")
    with Live("--policy", "random", "--duration", "5min", out=out) as run:
        run.wait_until(3)
        yield run
        run.process.terminate()
        run.finish()


@pytest.mark.live
class TestWhileRunning:
    def test_each_service_is_its_own_ray_actor_with_health_and_reflection(self, going):
        assert list(going.services) == ["orchestrator", "rsus", "cloud", "fleet-0"]
        assert len({service["pid"] for service in going.services.values()}) == 4
        for service in going.services.values():
            assert psutil.Process(service["pid"]).parent().name() == "raylet"
            with channel_to(service) as channel:
                assert health_of(channel, going.credentials) == SERVING
                names = reflection_of(channel, going.credentials).get_services()
                assert {"vecbed.v1.Host", "grpc.health.v1.Health"} <= set(names)

    def test_a_client_built_by_reflection_has_its_bad_frames_refused(self, going):
        with channel_to(going.services["orchestrator"]) as channel:
            pool = descriptor_pool.DescriptorPool(reflection_of(channel, going.credentials))
            frame = message_factory.GetMessageClass(pool.FindMessageTypeByName("vecbed.v1.Frame"))
            method = channel.stream_unary("/vecbed.v1.Host/Deliver")
            deliver = partial(method, metadata=going.credentials)
            stray = frame.FromString(wire.encode([Feedback(-1, 0, 1.0)]))
            assert deliver(iter([stray.SerializeToString()])) == b""
            for bad in (frame(messages=stray.messages[:-1]).SerializeToString(), b"\xff\xff"):
                with pytest.raises(grpc.RpcError) as refusal:
                    deliver(iter([bad]))
                assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
            assert health_of(channel, going.credentials) == SERVING

    def test_a_call_needs_the_token_which_only_the_runs_owner_can_read(self, going):
        assert (going.folder / "live.json").stat().st_mode & 0o077 == 0
        for service, metadata in product(going.services.values(), [(), credentials("0" * 64)]):
            with channel_to(service) as channel, pytest.raises(grpc.RpcError) as refusal:
                channel.unary_unary("/vecbed.v1.Host/Drain")(b"", 5, metadata)
            assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED

    def test_the_services_have_the_drivers_priority(self, going):
        assert {psutil.Process(x["pid"]).nice() for x in going.services.values()} == {os.nice(0)}

    def test_metrics(self, going):
        families = {f.name: f.samples for f in text_string_to_metric_families(going.scrape())}
        outcomes = Counter()
        for sample in families["vecbed_tasks"]:
            assert set(sample.labels) == {"app", "route", "outcome", "run"}
            outcomes[sample.labels["outcome"]] += sample.value

        def count(name):
            return sum(s.value for s in families[name] if s.name.endswith("_count"))

        assert count("vecbed_service_time_seconds") == outcomes["success"] > 100
        assert count("vecbed_lateness_seconds") == outcomes.total()
        assert count("vecbed_decision_time_seconds") == outcomes.total()
        assert 0 < sum(s.value for s in families["vecbed_qoe"]) <= outcomes["success"]
        links = {
            tuple(s.labels.values()): s.value for s in families["vecbed_link_utilisation_ratio"]
        }
        assert len(links) == 16
        assert links["up", "cellular", "mean", "out"] > 0.5  # `random` overloads it
        assert all(0 < s.value <= 1 for s in families["vecbed_vm_utilisation_ratio"])

    @pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus's promtool")
    def test_promtool_accepts_the_metrics(self, going):
        subprocess.run(
            ["promtool", "check", "metrics"], input=going.scrape(), text=True, check=True
        )

    def test_every_socket_is_on_loopback(self, going):
        family = [psutil.Process(going.process.pid), *going.family]
        sockets = [s for member in family if member.is_running() for s in member.net_connections()]
        addresses = {end.ip for s in sockets for end in (s.laddr, s.raddr) if end}
        assert len(sockets) > 20
        assert all(map(is_loopback, addresses)), addresses


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.mark.live
def test_from_start_to_end_nothing_binds_or_connects_beyond_loopback():
    skip_unless_isolated("strace", "true")
    trace = ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "bind,connect,sendto,sendmmsg"]
    flags = ["--duration", "3s", "--warmup", "0s", "--vehicles", "50", "--out", "out"]
    proxy = dict.fromkeys(["http_proxy", "https_proxy", "grpc_proxy"], "http://192.0.2.9:3128")
    environ = os.environ | proxy | {"RAY_ADDRESS": "192.0.2.9:6379"}
    subprocess.run([*ISOLATED, *trace, VECBED, "run", *flags], check=True, env=environ)
    text = Path("trace").read_text()
    addresses = Counter(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', text))
    assert addresses.total() > 50
    assert all(map(is_loopback, addresses)), addresses


@pytest.mark.live
def test_an_overloaded_host_is_reported_as_unfaithful():
    flags = ["--scale", "10", "--speed", "1000", "--duration", "20s", "--out", "out"]
    done = cli("run", *flags)
    summary = summary_of("out")
    assert done.returncode == 0
    assert (summary["complete"], summary["faithful"]) == (True, False)
    assert summary["lateness_ms"]["p99"] > 25
    assert "UNFAITHFUL" in done.stdout
    assert "<b>Unfaithful:</b>" in Path("out/report.html").read_text()
    assert_accounted_for("out")


SLEEPY = """
import os, time
from vecbed import Policy, Route

class Sleepy(Policy):
    def prepare(self, setup):
        print("home", os.environ["HOME"], "in", os.getcwd())
        self.log = open("taught", "w")

    def decide(self, task, view):
        if task.created_s > 6 and not os.path.exists("blocked"):
            open("blocked", "w").close()
            time.sleep(4)
        time.sleep(0.05)
        return Route.EDGE

    def learn(self, outcome):
        print(outcome.cause, file=self.log)
"""


@pytest.mark.live
def test_a_slow_policy_is_charged_decision_time_and_its_service_stays_healthy():
    Path("sleepy.py").write_text(SLEEPY)
    with Live("--policy", "sleepy.py:Sleepy", "--vehicles", "50", "--duration", "12s") as run:
        wait_for(Path("blocked").exists)
        with channel_to(run.services["orchestrator"]) as channel:
            request, stub = health_pb2.HealthCheckRequest(), health_pb2_grpc.HealthStub(channel)
            assert stub.Check(request, 2, run.credentials).status == SERVING
        assert run.finish() == 0
    rows, summary = columns("out"), summary_of("out")
    assert_accounted_for("out")
    assert f"home {os.environ['HOME']} in {Path.cwd()}" in run.stdout
    # Before it blocks, the policy is a single server that takes 50 ms a task: Lindley's recursion.
    order = np.argsort(rows["created_s"])[: (rows["created_s"] < 6).sum()]
    free_s, expected_s = 0, []
    for created_s in rows["created_s"][order]:
        free_s = max(free_s, created_s) + 0.05
        expected_s.append(free_s - created_s)
    excess_s = rows["decision_s"][order] - expected_s
    assert -0.005 < np.median(excess_s) < 0.025 < max(expected_s) - 0.05
    assert summary["failed"]["decision_timeout"] > 10
    assert summary["decision_ms"]["p99"] == pytest.approx(990, rel=0.002)
    assert summary["lateness_ms"]["p99"] < 500
    assert summary["dropped"] == 0
    taught = Counter(Path("taught").read_text().split())
    assert taught["None"] == summary["succeeded"]
    assert 1 <= taught["decision_timeout"] < summary["failed"]["decision_timeout"]


SCRIPT = """
import asyncio, json, os, signal, sys
import psutil, vecbed

class Mine(vecbed.Policy):
    def __init__(self, route=vecbed.Route.EDGE):
        self.route = route

    def decide(self, task, view):
        return self.route

def state():
    return dict(os.environ), signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT)

async def as_in_a_notebook():
    return vecbed.run(policy=Mine(vecbed.Route.CLOUD_RSU), **brief)

before, brief = state(), dict(vehicles=50, duration=1, warmup=0, quiet=True)
results = [vecbed.run(policy=Mine, **brief)]
results.append(asyncio.new_event_loop().run_until_complete(as_in_a_notebook()))
assert state() == before and "ray" not in sys.modules and not psutil.Process().children()
print(json.dumps([list(result.summary["routes"]) for result in results]))
"""


@pytest.mark.live
def test_run_works_twice_from_a_script_and_leaves_the_process_as_it_was():
    Path("script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [["edge"], ["cloud_rsu"]]
