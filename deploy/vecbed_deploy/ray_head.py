"""The process that owns a run's local Ray. `LocalRay` starts it and explains why.

It reads a `Plan` from stdin, and writes one line of JSON about the hosts to stdout. Then it takes
orders to kill a host or to start one again, and writes a line for each start. It ends with all that
it started when stdin closes, which also happens if its parent is killed.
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
import threading
import traceback
from typing import Any

from vecbed_deploy.plan import Plan
from vecbed_deploy.processes import end_session

_PR_SET_CHILD_SUBREAPER = 36


class Service:
    """The Ray actor. Ray places it and ties its life to this process; gRPC does the rest."""

    def start(self, plan: Plan, index: int) -> dict[str, object]:
        from vecbed_deploy import actor

        return actor.start(plan, index)

    def die(self) -> None:
        os.kill(os.getpid(), signal.SIGKILL)


def main() -> None:
    if sys.platform == "linux":
        # Ray's orphaned workers become ours to reap, even in a container with no init.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    reply = os.dup(1)
    os.dup2(2, 1)
    plan: Plan = pickle.load(sys.stdin.buffer)
    folder = os.getcwd()
    orders: queue.SimpleQueue[tuple[str, int]] = queue.SimpleQueue()
    threading.Thread(target=_follow_parent, args=(orders, folder), daemon=True).start()

    import ray

    ray.init(
        address="local",
        num_cpus=len(plan.hosts),  # Ray starts this many workers ahead of need
        num_gpus=0,
        resources={"TPU": 0},  # or Ray asks a metadata address whether there is one
        object_store_memory=80 * 2**20,
        include_dashboard=False,
        log_to_driver=False,
        _temp_dir=folder,
    )
    service: Any = ray.remote(num_cpus=0.1)(Service)
    actors = {index: service.options(name=name).remote() for index, name in enumerate(plan.hosts)}

    def start(indices: list[int]) -> None:
        try:
            hosts = ray.get([actors[index].start.remote(plan, index) for index in indices])
        except Exception:
            traceback.print_exc()
            os._exit(1)
        os.write(reply, f"{json.dumps(hosts)}\n".encode())

    start([*actors])
    while True:
        order, index = orders.get()
        if order == "kill":
            actors[index].die.remote()
        else:
            actors[index] = service.remote()
            threading.Thread(target=start, args=([index],), daemon=True).start()


def _follow_parent(orders: queue.SimpleQueue[tuple[str, int]], folder: str) -> None:
    with contextlib.suppress(EOFError):
        while True:
            orders.put(pickle.load(sys.stdin.buffer))
    end_session(os.getpid())
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)
