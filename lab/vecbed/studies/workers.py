"""Runs jobs, such as a sweep's cells, side by side, in local processes or on a Ray cluster."""

import contextlib
import logging
import sys
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from importlib import import_module
from typing import Any, Protocol

from vecbed_core.errors import RunError
from vecbed_deploy.live.ray_session import START_TIMEOUT_S, RaySession
from vecbed_orchestrator import side_process

type Answer = Any  # plain JSON; a string says why the job failed
type Job = Callable[..., Answer]


class Workers(Protocol):
    slots: int

    def submit(self, slot: int, job: Job, arguments: tuple[Any, ...]) -> Future[Answer]: ...

    def close(self) -> None: ...


class LocalWorkers:
    """One executor to a slot, so that a worker's crash costs one cell and not all in flight."""

    def __init__(self, jobs: int | None) -> None:
        import loky

        self.slots: int = jobs or loky.cpu_count()
        self._executors: dict[int, Any] = {}

    def submit(self, slot: int, job: Job, arguments: tuple[Any, ...]) -> Future[Answer]:
        import loky

        for _ in range(2):
            if slot not in self._executors:
                self._executors[slot] = side_process.executor()
            try:
                future: Future[Answer] = self._executors[slot].submit(job, *arguments)
            except loky.BrokenProcessPool:
                del self._executors[slot]
            else:
                return future
        raise RunError("could not start a worker process.")

    def close(self) -> None:
        for executor in self._executors.values():
            executor.shutdown(kill_workers=True)


class RayWorkers:
    def __init__(self, address: str, jobs: int | None) -> None:
        from vecbed_deploy.live import ray_private

        ray: Any = sys.modules.get("ray")
        self._ours = ray is None or not ray.is_initialized()
        if self._ours:
            # Joining could hang this process, so another tries first. It checks each host's vecbed.
            with contextlib.closing(RaySession(address)) as trial:
                if trial.machines(START_TIMEOUT_S) is None:
                    raise RunError(f"ray-address: {address} did not answer.")
            with ray_private.without_uploads():
                ray = import_module("ray")
                ray.init(address=address, logging_level=logging.ERROR)
        self.slots: int = jobs or max(1, int(ray.cluster_resources().get("CPU", 1)))
        self._remote: Any = cache(ray.remote(max_retries=1))

    def submit(self, slot: int, job: Job, arguments: tuple[Any, ...]) -> Future[Answer]:
        future: Future[Answer] = self._remote(job).remote(*arguments).future()
        return future

    def close(self) -> None:
        import ray

        if self._ours:
            ray.shutdown()
