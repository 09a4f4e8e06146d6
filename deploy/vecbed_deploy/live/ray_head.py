"""The process that drives Ray for one run. `RaySession` starts it and explains why.

It reads pickles from stdin and answers in lines of JSON. First comes a cluster's address, which it
answers with the machines, or None. Then come a `Plan`, and orders to kill a host or to start one
again. Each start is answered with where the hosts listen. When stdin closes, which also happens if
its parent is killed, it ends with all that it started.
"""

import contextlib
import ctypes
import json
import os
import pickle
import queue
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from dataclasses import replace
from typing import Any

from vecbed_deploy import version_check
from vecbed_deploy.live import ray_private
from vecbed_deploy.live.plan import USUAL_PRIORITY, Plan
from vecbed_deploy.live.processes import end_session

_PR_SET_CHILD_SUBREAPER = 36
_JOIN_TIMEOUT_S = 20
_SURVEY_TIMEOUT_S = 60


class Service:
    """The Ray actor. Ray places it and ties its life to this process; gRPC does the rest."""

    _folder = ""

    def start(self, plan: Plan, index: int) -> dict[str, object]:
        from vecbed_deploy.live import actor

        if plan.machines and (plan.policy or plan.real):
            self._folder = tempfile.mkdtemp(prefix="vecbed-")
            os.chdir(self._folder)
        return actor.start(plan, index)

    def die(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
        os.kill(os.getpid(), signal.SIGKILL)


class _Head:
    def __init__(self) -> None:
        self._folder = os.getcwd()
        self._replies = os.dup(1)
        os.dup2(2, 1)
        self._orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._actors: dict[int, Any] = {}
        self._address: str | None = None

    def run(self) -> None:
        threading.Thread(target=self._follow_parent, daemon=True).start()
        import ray

        self._address = self._orders.get()
        if self._address is not None:
            self._reply(self._join(self._address))
        self._plan: Plan = self._orders.get()
        if self._address is None:
            with ray_private.without_idle_processes():
                ray.init(
                    address="local",
                    num_cpus=len(self._plan.hosts),  # Ray starts this many workers ahead of need
                    num_gpus=0,
                    resources={"TPU": 0},  # or Ray asks a metadata address whether there is one
                    object_store_memory=80 * 2**20,
                    include_dashboard=False,
                    log_to_driver=False,
                    _temp_dir=self._folder,
                )
        self._start([*range(len(self._plan.hosts))])
        self._plan = replace(self._plan, is_restart=True)
        while True:
            order, index = self._orders.get()
            if order == "kill":
                self._actors[index].die.remote()
            else:
                threading.Thread(target=self._start, args=([index],), daemon=True).start()

    def _join(self, address: str) -> dict[str, object]:
        import ray

        no_answer = f"ray-address: no Ray cluster answered at {address} in {_JOIN_TIMEOUT_S} s."
        timer = threading.Timer(_JOIN_TIMEOUT_S, self._reply, [{"error": no_answer}])
        timer.start()  # Ray would go on trying for minutes
        try:
            ray.init(address=address, log_to_driver=False)
        except Exception as error:
            return {"error": f"ray-address: cannot join {address}: {error}"}
        finally:
            timer.cancel()
        ray.cloudpickle.register_pickle_by_value(version_check)  # type: ignore[no-untyped-call]
        ask: Any = ray.remote(version_check.installed)
        nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        calls = [ask.options(**_on(node["NodeID"])).remote() for node in nodes]
        ours, problems = version_check.installed(), []
        ray.wait(calls, num_returns=len(calls), timeout=_SURVEY_TIMEOUT_S)
        for node, call in zip(nodes, calls, strict=True):
            host = f"the host {node['NodeManagerAddress']} ({node['NodeManagerHostname']})"
            try:
                if (theirs := ray.get(call, timeout=0.1)) != ours:
                    has = f"vecbed {theirs}" if theirs else "no vecbed"
                    problems.append(f"{host} has {has}. Install {ours} there, as here.")
            except Exception as error:
                problems.append(f"{host} could not run a Ray task: {error}")
        here = ray.get_runtime_context().get_node_id()
        machines = [
            [n["NodeID"], n["NodeManagerAddress"], n["Resources"], n["NodeID"] == here]
            for n in nodes
        ]
        return {"error": "\n".join(problems)} if problems else {"machines": machines}

    def _start(self, indices: list[int]) -> None:
        import ray

        plan, calls = self._plan, []
        service: Any = ray.remote(Service)
        try:
            for index in indices:
                place: dict[str, object] = {"num_cpus": 0.1}
                if plan.machines:
                    priority = {"runtime_env": {"env_vars": USUAL_PRIORITY}}
                    place = _on(plan.machines[index][0]) | priority
                self._actors[index] = actor = service.options(**place).remote()
                decides = plan.hosts[index].startswith("orchestrator")
                part = replace(plan, real=b"") if decides else replace(plan, policy=b"")
                calls.append(actor.start.remote(part, index))
            hosts = ray.get(calls)
        except Exception:
            traceback.print_exc()
            os._exit(1)
        self._reply(next((host for host in hosts if "name" not in host), {"hosts": hosts}))

    def _reply(self, reply: dict[str, object]) -> None:
        os.write(self._replies, f"{json.dumps(reply)}\n".encode())

    def _follow_parent(self) -> None:
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._orders.put(pickle.load(sys.stdin.buffer))
        if self._address is not None and self._actors:
            import ray

            with contextlib.suppress(Exception):
                deaths = [actor.die.remote() for actor in self._actors.values()]
                ray.wait(deaths, num_returns=len(deaths), timeout=2)
        end_session(os.getpid())
        shutil.rmtree(self._folder, ignore_errors=True)
        os._exit(0)


def _on(node_id: str) -> dict[str, object]:
    """It reserves no core, so it never waits behind the cluster's other work."""
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node_id, False)}


def main() -> None:
    if sys.platform == "linux":
        # Ray's orphaned workers become ours to reap, even in a container with no init.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _Head().run()
