"""Runs jobs, such as a sweep's cells, side by side, in local processes or on a Ray cluster."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache
from typing import Any, Protocol

from vecbed_core.errors import RunError, VecbedError
from vecbed_core.inputs import store
from vecbed_core.scenario import Scenario
from vecbed_orchestrator import side_process

type Answer = dict[str, Any] | str  # a summary, or why there is none
type Job = Callable[..., Answer]


def run_cell(scenario: Scenario, policy: bytes, inputs: dict[str, Any]) -> Answer:
    """With no `inputs`, it reads the scenario's files itself."""
    import pickle

    from vecbed import in_memory
    from vecbed.resolving import resolved

    store.adopt(scenario, inputs)
    try:
        return in_memory.summary_of(resolved(scenario), pickle.loads(policy))
    except VecbedError as error:
        return str(error)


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
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        import ray

        if address == "local":
            raise RunError("ray-address: leave it out to use this machine's cores.")
        self._ours = not ray.is_initialized()
        try:
            if self._ours:
                ray.init(address=address, logging_level=logging.ERROR)
        except (OSError, ValueError, RuntimeError) as error:
            raise RunError(f"ray-address: cannot join {address}: {error}") from None
        self.slots: int = jobs or max(1, int(ray.cluster_resources().get("CPU", 1)))
        self._remote: Any = cache(ray.remote(max_retries=1))

    def submit(self, slot: int, job: Job, arguments: tuple[Any, ...]) -> Future[Answer]:
        future: Future[Answer] = self._remote(job).remote(*arguments).future()
        return future

    def close(self) -> None:
        import ray

        if self._ours:
            ray.shutdown()


def answers(
    workers: Workers, job: Job, cells: Sequence[tuple[Any, ...]]
) -> Iterator[tuple[int, Answer] | None]:
    """Each cell's index and answer as it ends, and None five times a second in between."""
    waiting = list(enumerate(cells))[::-1]
    free = list(range(workers.slots))
    going: dict[Future[Answer], tuple[int, int]] = {}
    while waiting or going:
        while waiting and free:
            (index, cell), slot = waiting.pop(), free.pop()
            going[workers.submit(slot, job, cell)] = index, slot
        for future in wait(going, 0.2, FIRST_COMPLETED).done:
            index, slot = going.pop(future)
            free.append(slot)
            error = future.exception()
            yield index, future.result() if error is None else f"its worker failed: {error}"
        yield None
