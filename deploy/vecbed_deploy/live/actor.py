"""What runs inside each Ray actor: one host, on one event loop, on a thread of its own."""

import asyncio
import io
import os
import pickle
import sys
import threading
from functools import partial

import uvloop

from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import PolicyError, VecbedError
from vecbed_core.offloading.world import OffloadingWorld
from vecbed_deploy.assembly import HostNodes
from vecbed_deploy.live.plan import Plan
from vecbed_deploy.node_kinds import world_of
from vecbed_deploy.placement import host_of_each_node
from vecbed_orchestrator.loading import data_files, registry
from vecbed_orchestrator.loading.registry import BUILT_IN
from vecbed_orchestrator.runners.inline import PolicyRunner
from vecbed_orchestrator.runners.threaded import ThreadedRunner
from vecbed_orchestrator.runners.timed import TimedRunner
from vecbed_proto.channels import LOOPBACK
from vecbed_services.transport.host import Host
from vecbed_services.transport.live_runtime import LiveRuntime

_OUTPUT_LIMIT = 1_000_000  # characters between two statuses


class _Output(io.TextIOBase):
    """Stands in for stdout and stderr, so that a policy's prints reach the user's terminal."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._text = io.StringIO()

    def write(self, text: str) -> int:
        with self._lock:
            if self._text.tell() < _OUTPUT_LIMIT:
                self._text.write(text[:_OUTPUT_LIMIT])
        return len(text)

    def take(self) -> str:
        with self._lock:
            text, self._text = self._text.getvalue(), io.StringIO()
        return text.encode(errors="replace").decode()


def start(plan: Plan, index: int) -> dict[str, object]:
    """Start host number `index`, and say where it listens or why it could not start."""
    loop = uvloop.new_event_loop()
    threading.Thread(target=loop.run_forever, name="host", daemon=True).start()
    files = data_files.FileTracker()
    try:
        address = asyncio.run_coroutine_threadsafe(_serve(plan, index, files), loop).result()
    except PolicyError as error:
        return {"policy_error": str(error)}
    except VecbedError as error:
        return {"error": f"{plan.hosts[index]}: {error}"}
    read = files.digests() if plan.context else {}  # on a cluster they are copies
    return {"name": plan.hosts[index], "address": address, "pid": os.getpid(), "policy_files": read}


_hosts: list[Host] = []  # a server that nothing refers to is shut down


async def _serve(plan: Plan, index: int, files: data_files.FileTracker) -> str:
    scenario: Scenario = pickle.loads(plan.scenario)
    world, live = world_of(scenario), scenario.live
    runtime = LiveRuntime(world, host_of_each_node(scenario), len(plan.hosts), live.orchestrators)
    output = _Output()
    payloads = getattr(live, "payloads", False)
    host = Host(runtime, index, payloads, plan.token, output.take)
    _hosts.append(host)
    runner = _runner(plan, scenario, host, output, files) if index < live.orchestrators else None
    ip = plan.machines[index][1] if plan.machines else LOOPBACK
    port = live.first_port + index if live.first_port else 0
    if not plan.real:
        nodes = HostNodes(runtime, scenario, world, index, runner, lambda *place: None)
        return await host.serve(nodes, ip, port)
    from vecbed_deploy.live.real_host import RealHost

    assert isinstance(world, OffloadingWorld)
    real = RealHost(plan, pickle.loads(plan.real), index, runtime, world, host, output.write)
    await real.open()
    return await host.serve(real, ip, port)


def _runner(
    plan: Plan, scenario: Scenario, host: Host, output: _Output, files: data_files.FileTracker
) -> PolicyRunner:
    if scenario.policy in BUILT_IN:
        return TimedRunner(registry.create(scenario), scenario.speed)
    if registry.is_remote(scenario.policy):
        from vecbed_orchestrator.runners.remote.runner import RemoteRunner

        proxy = registry.proxy_of(scenario, pickle.loads(plan.policy))
        prepare = partial(registry.create, scenario, proxy)
        return RemoteRunner(
            scenario, proxy, prepare, host.act, plan.run_id, plan.trace_ids, plan.is_restart
        )
    if home := plan.context:
        os.chdir(home.cwd)
        os.environ.update(home.environ)
        if "HOME" not in home.environ:
            del os.environ["HOME"]
        sys.path[:] = dict.fromkeys(home.path + sys.path)
    sys.stdout = sys.stderr = output
    # A policy that computes holds the GIL for this long each time that gRPC wants it.
    sys.setswitchinterval(0.0002)
    scenario, given = pickle.loads(plan.policy).unpack(scenario)
    with files.tracking():
        policy = registry.create(scenario, given)
    return ThreadedRunner(policy, scenario.speed, host.call_soon)
