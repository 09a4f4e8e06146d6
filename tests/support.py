"""Shared by several test files."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest

from vecbed import Policy, PricingPolicy
from vecbed.inputs import scenario_file
from vecbed.results.task_table import unpack
from vecbed_core.offloading.rows import STAGES
from vecbed_core.offloading.world import OffloadingWorld
from vecbed_deploy.assembly import HostNodes
from vecbed_deploy.node_kinds import world_of
from vecbed_deploy.placement import host_of_each_node
from vecbed_loadgen.offloading.workload import Workload, WorkloadModel
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.runners.inline import PolicyRunner
from vecbed_proto.channels import credentials
from vecbed_services.transport import wire
from vecbed_services.transport.live_runtime import LiveRuntime

VECBED = str(Path(sys.executable).with_name("vecbed"))
REPOSITORY = Path(__file__).parent.parent
LIGHT = REPOSITORY / "tests" / "servers" / "light.py"
IDENTITY = ["task_id", "vehicle", "app", "rsu", "created_s", "input_kb", "output_kb", "length_mi"]
# A private network with a LAN address and a default route that lead nowhere.
ISOLATED = [
    *["unshare", "--user", "--map-root-user", "--net", "sh", "-ec"],
    "ip link set lo up; ip link add lan type veth peer name dead; ip link set dead up;"
    'ip addr add 192.0.2.2/24 dev lan; ip link set lan up; ip route add default dev lan; exec "$@"',
    "sh",
]


def skip_unless_isolated(*command):
    if (
        not shutil.which("unshare")
        or subprocess.run([*ISOLATED, *command], capture_output=True).returncode
    ):
        pytest.skip(f"needs network namespaces and {command[0]}")


class Always(Policy):
    def __init__(self, route):
        self.route = route
        self.views = []
        self.outcomes = []

    def decide(self, task, view):
        self.views.append(view)
        return self.route

    def learn(self, outcome):
        self.outcomes.append(outcome)


class Seller(PricingPolicy):
    def __init__(self, answer):
        self.answer = answer
        self.replies = []
        self.holds_s = []

    def prepare(self, setup):
        self.setup = setup

    def offer(self, arrival, view):
        return self.answer

    def learn(self, reply):
        self.replies.append(reply)

    def release(self, reply, held_s):
        self.holds_s.append(held_s)


def one_cell(**changes):
    """A market whose devices are all alike. A task is 2,000 GI, and worth 0.0008 $/GI."""
    app = {"gap": "50 s", "gap_shape": 1, "input": "0.05 GB", "complexity": "40 KI/B", "image": 0}
    devices = {"speed": "8 GIPS", "power_cap": "0.5 W", "gain": 0.8, "noise": "0.2 W"}
    return {"kind": "market", "apps": {"only": app | changes}, "devices": devices}


def one_app(**changes):
    """A scenario whose tasks are all alike."""
    app = {
        "share": "100%",
        "gap": "5 s",
        "input": "100 KB",
        "output": "50 KB",
        "length": "6000 MI",
        "edge_share": "10%",
        "cloud_share": "1%",
        "deadline": "1 s",
        "sensitivity": 0.5,
    }
    return {"apps": {"only": app | changes}, "workload": {"spread": "0%"}}


def real_app(service, **changes):
    app = {"service": service, "share": "0%", "gap": "1 s", "input": "10 KB", "deadline": "1 s"}
    return app | {"edge_share": "1%", "cloud_share": "1%", "sensitivity": 0.5} | changes


def always(**routes):
    """The settings with which each app takes one route."""
    shares = {app: {route: 1} for app, route in routes.items()}
    return {"policy": "fixed", "policy_options": {"fixed": {"probabilities": shares}}}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def columns(folder):
    """Every row of a run, in order of task id."""
    table = pq.read_table(Path(folder) / "tasks.parquet").sort_by("task_id")
    return {
        name: np.array(column.to_pylist())
        if name in ("app", "route", "outcome", "failed_at", "error_code")
        else column.to_numpy()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


def summary_of(folder):
    return json.loads((Path(folder) / "summary.json").read_text())


def assert_accounted_for(folder):
    """Each task that the workload creates has exactly one row, whose stages add up."""
    summary, rows = summary_of(folder), columns(folder)
    world = OffloadingWorld(scenario_file.load(Path(folder) / "scenario.yaml"))
    demand, expected = WorkloadModel(world), []
    for block in range(world.layout.fleets):
        workload = Workload(demand, block)
        while workload.next_s() <= summary["duration_s"]:
            expected.append(workload.take().id)
    simulated = rows.get("client", 0 * rows["task_id"]) == 0
    assert rows["task_id"][simulated].tolist() == sorted(expected)
    stages = np.array([rows[stage] for stage in STAGES])
    assert (stages >= 0).all()
    np.testing.assert_allclose(stages.sum(axis=0), rows["service_time_s"], rtol=0, atol=1e-9)
    assert not rows["wait_s"][rows["outcome"] == "success"].any()
    assert summary["tasks"] == (~rows["warmup"]).sum()
    assert summary["tasks"] == summary["succeeded"] + sum(summary["failed"].values())


class Hosts:
    """A live run's hosts, joined by hand and stepped together."""

    def __init__(self, settings, preset="highway"):
        self.scenario = scenario_file.load(preset, settings.items())
        self.runtimes, self.assemblies, self.frames, self.bound = [], [], [], []
        self.messages = []
        hosts, shards = len(self.scenario.services), self.scenario.live.orchestrators
        for host in range(hosts):
            world = world_of(self.scenario)
            runtime = LiveRuntime(world, host_of_each_node(self.scenario), hosts, shards)
            runner = PolicyRunner(registry.create(self.scenario)) if host < shards else None
            self.assemblies.append(HostNodes(runtime, self.scenario, world, host, runner))
            self.runtimes.append(runtime)
            runtime.start()

    def run(self, step_s, until_s=15, cut_off=()):
        for time_s in np.arange(0, until_s, step_s):
            for runtime in self.runtimes:
                for host, outbox in enumerate(runtime.outboxes):
                    while host not in cut_off and (batch := outbox.take_frame()):
                        self.frames.append(wire.encode(batch))
                        self.messages += batch
                        self.bound.append(host)
                        self.runtimes[host].accept(self.frames[-1])
            for runtime in self.runtimes:
                assert runtime.advance(float(time_s), 10**9)
        told = [assembly.progress(False) for assembly in self.assemblies]
        self.revenue = sum(progress.revenue for progress in told)
        rows = unpack(b"".join(progress.rows for progress in told), self.scenario)
        return {name: column[np.argsort(rows["task_id"])] for name, column in rows.items()}


def cli(*arguments, **options):
    return subprocess.run([VECBED, *arguments], capture_output=True, text=True, **options)


def rendered(page):
    """The page as a browser has it, less its scripts. It may write nothing to the console."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("needs Chromium")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--disable-quic"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={Path.cwd() / 'profile'}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    flags += ["--enable-logging=stderr", "--virtual-time-budget=5000", "--dump-dom"]
    shown = subprocess.run([browser, *flags, page.as_uri()], capture_output=True, text=True)
    logged = re.findall(r"(?s):CONSOLE.*?source: (\S*)", shown.stderr)
    assert [source for source in logged if not source.startswith("chrome")] == [], shown.stderr
    return re.sub(r"(?s)<script>.*?</script>", "", shown.stdout)


def wait_for(condition, seconds=90):
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up, "gave up waiting"
        time.sleep(0.05)
    return found


@contextlib.contextmanager
def served(*command, **options):
    """A server's process, which prints its URL once it listens."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
    try:
        process.url = process.stdout.readline().strip()
        assert process.url.startswith("grpc")
        yield process
    finally:
        process.kill()
        process.communicate()


class Live:
    """`vecbed run` in the background. Leaving the block checks that it left no process behind."""

    def __init__(self, *arguments, out="out", prefix=(), **options):
        self.folder = Path(out)
        self.process = subprocess.Popen(
            [*prefix, VECBED, "run", "--out", out, "--warmup", "0s", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            **options,
        )
        self.family = []

    def __enter__(self):
        listing = self.folder / "live.json"
        wait_for(lambda: listing.exists() or self.process.poll() is not None)
        assert listing.exists(), self.process.communicate()
        self.listing = json.loads(listing.read_text())
        self.services = {service["name"]: service for service in self.listing["services"]}
        self.credentials = credentials(self.listing["token"])
        self.family = psutil.Process(self.process.pid).children(recursive=True)
        return self

    def scrape(self):
        return build_opener(ProxyHandler({})).open(self.listing["metrics"]).read().decode()

    def time_s(self):
        return float(re.search(r"\nvecbed_model_time_seconds\S* (\S+)", self.scrape())[1])

    def wait_until(self, time_s):
        wait_for(lambda: self.time_s() >= time_s)

    def finish(self):
        self.stdout, self.stderr = self.process.communicate(timeout=120)
        return self.process.returncode

    def __exit__(self, kind, *details):
        if self.process.poll() is None:
            self.process.kill()
            self.process.communicate()
            psutil.wait_procs(self.family, timeout=10)
        left = [member for member in self.family if alive(member)]
        for member in left:
            member.kill()
        assert kind or not left


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
