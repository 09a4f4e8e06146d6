"""The process that owns a run's local Ray. `LocalRay` starts it and explains why.

It reads a `Plan` from stdin, writes one line of JSON about the hosts to stdout, and ends with
everything that it started when stdin closes, which also happens if its parent is killed.
"""

import ctypes
import json
import os
import pickle
import shutil
import sys
import threading
from typing import Any

from vecbed_deploy.plan import Plan
from vecbed_deploy.processes import end_session

_PR_SET_CHILD_SUBREAPER = 36


class Service:
    """The Ray actor. Ray places it and ties its life to this process; gRPC does the rest."""

    def start(self, plan: Plan, index: int) -> dict[str, object]:
        from vecbed_deploy import actor

        return actor.start(plan, index)


def main() -> None:
    if sys.platform == "linux":
        # Ray's orphaned workers become ours to reap, even in a container with no init.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    reply = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    plan: Plan = pickle.load(sys.stdin.buffer)
    folder = os.getcwd()
    watcher = threading.Thread(target=_end_with_parent, args=(folder,), daemon=True)
    watcher.start()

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
    service: Any = ray.remote(Service)
    actors = [service.options(name=name, num_cpus=0.1).remote() for name in plan.hosts]
    hosts = ray.get([actor.start.remote(plan, i) for i, actor in enumerate(actors)])
    print(json.dumps(hosts), file=reply, flush=True)
    watcher.join()


def _end_with_parent(folder: str) -> None:
    os.read(0, 1)
    end_session(os.getpid())
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)
