"""A real Ray cluster of three hosts in network namespaces, and sharding without one."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from support import (
    IDENTITY,
    REPOSITORY,
    VECBED,
    Hosts,
    Live,
    always,
    assert_accounted_for,
    cli,
    columns,
    real_app,
    summary_of,
    wait_for,
)
from vecbed import InputError
from vecbed.inputs import scenario_file
from vecbed_deploy.placement import Machine, machine_of_each_host, sharded

APART = ["unshare", "--user", "--map-root-user", "--net", "--mount"]
HEAD = ["--ray-address", "192.0.2.1:6379"]
SHARDS = {"live.orchestrators": 2, "live.rsus": 2, "live.clouds": 2, "live.fleets": 2}
POLICY = """
import os, vecbed
from rules import LONG
class P(vecbed.Policy):
    def prepare(self, setup):
        print("on a worker:", open("data/note.txt").read(), os.environ.get("SECRET"), os.listdir())
        print("nice", os.nice(0))
    def decide(self, task, view):
        return vecbed.Route(task.length_mi > LONG)
"""


def test_shards_joined_by_the_wire_give_the_virtual_clocks_rows(virtual):
    settings = {"policy": "fixed", "scale": 3, "vehicles": 300, "warmup": 0, "duration": "4 s"}
    hosts = Hosts(settings | SHARDS)
    rows, expected = hosts.run(0.002, until_s=7), columns(virtual(settings, duration=4).folder)
    assert {*hosts.bound} == {*range(8)}
    assert rows["service_time_s"] == pytest.approx(expected["service_time_s"], abs=0.01)
    assert (rows["seen_up_s"] > 0).all()  # each orchestrator has its regions' reports


def test_actors_follow_the_load_and_the_cores_and_spread_over_the_hosts():
    def services(scale, cores):
        return len(sharded(scenario_file.load("highway", [("scale", scale)]), cores).services)

    assert [services(1, 64), services(600, 2), services(600, 8), services(600, 64)] == [4, 4, 7, 14]
    machines = [Machine(str(n), "", {"CPU": cores}) for n, cores in enumerate([0, 2, 2])]
    machines[0].resources["radio"] = 1
    pinned = scenario_file.load("highway", [("live.resources.rsus", "radio")])
    assert [each.id for each in machine_of_each_host(pinned, machines)] == ["1", "0", "2", "1"]
    with pytest.raises(InputError, match=r"live\.resources\.rsus: no host"):
        machine_of_each_host(pinned, machines[1:])


@pytest.mark.slow
def test_a_bad_address_is_refused_at_once():
    for address, message in [("local", "expected HOST:PORT"), ("127.0.0.1:9", "cannot reach")]:
        done = cli("run", "--ray-address", address)
        assert (done.returncode, message in done.stderr) == (2, True)
    assert not os.listdir()


def end(pid):
    family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    for member in family:
        if member.is_running():
            member.kill()
    psutil.wait_procs(family, timeout=1)


@pytest.fixture(scope="class")
def cluster():
    probe = [*APART, "unshare", "--time", "--fork", "ip", "link", "add", "lan", "type", "bridge"]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs user, network and time namespaces, and iproute2")
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        home, private = Path(folder), Path(folder) / "private"
        private.mkdir()
        environ = os.environ | {"PATH": f"{Path(VECBED).parent}:{os.environ['PATH']}"}
        token = ["env", "RAY_AUTH_MODE=token", f"RAY_AUTH_TOKEN={secrets.token_hex(32)}"]
        script = [*APART, *token, "sh", REPOSITORY / "tests" / "cluster.sh", private, home]
        with subprocess.Popen(script, env=environ) as hosts:
            try:
                wait_for((home / "ready").exists, seconds=90)
                inside = ["nsenter", "--preserve-credentials", "-U", "-n", "-t", str(hosts.pid)]
                yield SimpleNamespace(home=home, private=private, inside=inside + token)
            finally:
                end(hosts.pid)


def on_head(cluster, *command, **options):
    return subprocess.run([*cluster.inside, *command], capture_output=True, text=True, **options)


def submit(cluster, *command):
    job = [Path(VECBED).with_name("ray"), "job", "submit", "--address=http://127.0.0.1:8265", "--"]
    return on_head(cluster, *job, *command, env=os.environ | {"no_proxy": "*"})


WHERE = """
import ray, vecbed
class P(vecbed.Policy):
    def decide(self, task, view):
        return vecbed.Route.EDGE if ray.is_initialized() else None
"""


FUNCTION = """
from beside import address
def where(body):
    assert body in (b"a frame", b"hello")
    return f"{body.decode()} from {address()}"
"""
BESIDE = """
import socket
def address():
    probe = socket.socket(type=socket.SOCK_DGRAM)
    probe.connect(("192.0.2.1", 9))
    return probe.getsockname()[0]
"""
CLIENT = """
import http.client
(client := http.client.HTTPConnection("127.0.0.1", 9000)).request("POST", "/", b"hello")
print(client.getresponse().read().decode())
"""


@pytest.mark.live
class TestOnThreeHosts:
    def test_results_agree_with_one_host_and_a_call_needs_the_token(self, cluster, virtual):
        os.chdir(cluster.private)
        Path("data").mkdir()
        for name, text in {"p.py": POLICY, "rules.py": "LONG = 5000", "key.py": "KEY = 1"}.items():
            Path(name).write_text(text)
        Path("data/note.txt").write_text("hello")
        trace = shutil.copy(REPOSITORY / "lab/vecbed/inputs/files/city.parquet", "mine.parquet")
        settings = [
            f"road.trace={trace}",
            "live.files=[data]",
            "live.resources.orchestrators=worker3",
            "live.fleets=2",
        ]
        flags = ["--policy", "p.py:P", "--duration", "6s", "--speed", "0.5"]
        flags += [f"--set={each}" for each in settings]
        environ = os.environ | {"SECRET": "hush"}
        with Live(*flags, *HEAD, prefix=cluster.inside, env=environ) as run:
            addresses = [service["address"] for service in run.services.values()]
            refusals = on_head(cluster, sys.executable, "-c", CALLER, *addresses).stdout.split()
            assert run.finish() == 0, run.stderr
        assert refusals == ["UNAUTHENTICATED"] * 6 * len(addresses)
        assert "on a worker: hello None" in run.stdout
        assert "key.py" not in run.stdout
        assert f"nice {os.nice(0)}\n" in run.stdout
        assert_accounted_for("out")
        summary, rows = summary_of("out"), columns("out")
        alone = virtual(policy="p.py:P", duration=6, set={"road.trace": trace})
        assert all((rows[name] == columns(alone.folder)[name]).all() for name in IDENTITY)
        for name in ("failure_pct", "qoe_pct"):
            assert summary[name] == pytest.approx(alone.summary[name], abs=1)
        assert summary["load_pct"] == pytest.approx(alone.summary["load_pct"], abs=3)
        skews_s = {"192.0.2.1": 0, "192.0.2.2": 4000, "192.0.2.3": 9000}
        assert {address.split(":")[0] for address in addresses} == {*skews_s}
        assert addresses[0].startswith("192.0.2.3")
        for service in summary["services"]:
            error_s = service["clock_offset_s"] - skews_s[service["address"].split(":")[0]]
            assert 1000 * abs(error_s) <= service["clock_error_ms"] < 25

    def test_a_function_runs_beside_its_rsu_and_a_clients_port_is_local(self, cluster):
        os.chdir(cluster.private)
        Path("frame.bin").write_bytes(b"a frame")
        Path("beside.py").write_text(BESIDE)
        Path("where.py").write_text(FUNCTION)
        app = real_app("where.py:where", share="100%", payloads="frame.bin")
        scenario = {"apps": {"code": app}, "clients": [{"port": 9000, "app": "code"}]}
        scenario |= always(code="edge") | {"live": {"resources": {"rsus": "worker3"}}}
        Path("real.yaml").write_text(json.dumps(scenario | {"vehicles": 20, "duration": "forever"}))
        with Live("real.yaml", *HEAD, out="real", prefix=cluster.inside) as run:
            answer = wait_for(lambda: on_head(cluster, sys.executable, "-c", CLIENT).stdout)
            wait_for(Path("real/calls.csv").exists)
            run.process.terminate()
            assert run.finish() == 0, run.stderr
        assert answer == "hello from 192.0.2.3\n"
        assert summary_of("real")["failed"].keys() <= {"mobility"}

    def test_a_job_uses_the_cluster_that_it_was_submitted_to(self, cluster):
        out = cluster.private / "job"
        run = [VECBED, "run", "cell-v", "--duration=2s", "--scale=2", f"--out={out}"]
        done = submit(cluster, *run, "--set=live.orchestrators=2")
        assert done.returncode == 0, done.stdout + done.stderr
        summary = summary_of(out)
        assert summary["ledger"]["balanced"]
        assert len({each["address"].split(":")[0] for each in summary["services"]}) == 3

    def test_a_jobs_sweep_uses_that_cluster_too(self, cluster):
        (cluster.home / "where.py").write_text(WHERE)
        out = cluster.private / "swept"
        sweep = [
            VECBED,
            "sweep",
            f"--policy={cluster.home}/where.py:P",
            "--seeds=1",
            f"--out={out}",
        ]
        done = submit(cluster, *sweep, "--duration=11s")
        assert done.returncode == 0, done.stdout + done.stderr
        assert len([*out.glob("cells/*.json")]) == 1

    def test_a_host_with_another_vecbed_or_none_is_named(self, cluster):
        other = cluster.home / "extra-2" / "vecbed"
        other.mkdir()
        (other / "__init__.py").write_text('__version__ = "0.0.1"')
        hider = cluster.home / "extra-3" / "sitecustomize.py"
        hider.write_text("import sys; sys.modules['vecbed'] = None")
        try:
            done = on_head(cluster, VECBED, "run", *HEAD)
        finally:
            shutil.rmtree(other)
            hider.unlink()
        assert done.returncode == 1
        assert "192.0.2.2" in next(x for x in done.stderr.splitlines() if "vecbed 0.0.1" in x)
        assert "192.0.2.3" in next(x for x in done.stderr.splitlines() if "has no vecbed" in x)
        assert not os.listdir()

    def test_a_port_that_cannot_be_reached_is_named(self, cluster):
        rule = ["ip", "rule", "add", "to", "192.0.2.3", "dport", "7001", "prohibit"]
        if on_head(cluster, *rule).returncode:
            pytest.skip("needs routing rules")
        pins = ["--set=live.first_port=7000", "--set=live.resources.rsus=worker3"]
        done = on_head(cluster, VECBED, "run", *HEAD, *pins)
        assert done.returncode == 1
        assert done.stderr.startswith("Error: rsus at 192.0.2.3:7001 cannot be reached from here.")
        assert not os.listdir()

    def test_losing_a_worker_ends_the_run_with_every_task_accounted_for(self, cluster):
        flags = ["--duration", "5min", "--set", "live.fleets=3"]
        with Live(*flags, *HEAD, prefix=cluster.inside) as run:
            wait_for(
                lambda: (
                    (journal := Path("out/tasks.arrows")).exists() and journal.stat().st_size > 2e5
                )
            )
            end(int((cluster.home / "worker-2.pid").read_text()))
            assert run.finish() == 1
        assert "192.0.2.2" in run.stderr
        assert summary_of("out")["failed"]["testbed_lost"] > 0
        assert_accounted_for("out")


CALLER = """
import sys, grpc
for address in sys.argv[1:]:
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    for path in ["vecbed.v1.Host/Drain", "vecbed.v1.Host/Deliver", "grpc.health.v1.Health/Check"]:
        for metadata in [[], [("authorization", "Bearer " + "0" * 64)]]:
            try:
                channel.unary_unary("/" + path)(b"", timeout=10, metadata=metadata)
            except grpc.RpcError as error:
                print(error.code().name)
"""
