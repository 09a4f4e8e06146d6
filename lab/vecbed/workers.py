"""Runs jobs, such as a sweep's cells, side by side, in local processes or on a Ray cluster."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache
from importlib import import_module
from typing import Any, Protocol

from vecbed_core.errors import RunError, VecbedError
from vecbed_core.inputs import store
from vecbed_core.scenario import Scenario
from vecbed_deploy.ray_session import START_TIMEOUT_S, RaySession
from vecbed_orchestrator import data_files, side_process

type Answer = dict[str, Any] | str  # a summary, or why there is none
type Job = Callable[..., Answer]


def run_cell(
    scenario: Scenario, policy: bytes, inputs: dict[str, Any], files_named: list[str]
) -> Answer:
    """With no `inputs`, it reads the scenario's files itself."""
    import pickle

    from vecbed import in_memory
    from vecbed.resolving import resolved

    store.adopt(scenario, inputs)
    files = data_files.Watch()
    try:
        store.arrays_of(scenario)  # these are not the policy's files
        scenario, given = resolved(scenario), pickle.loads(policy)
        files.add_named(files_named)
        with contextlib.nullcontext() if given is None else files.watching():
            summary = in_memory.summary_of(scenario, given)
    except VecbedError as error:
        return str(error)
    return summary | {"policy_files": files.digests()}


def digests_seen_by(workers: Workers, paths: list[str]) -> data_files.Digests:
    """A cluster's hosts may have files that this one has not, and the other way round."""
    here = _digests(paths)
    if not isinstance(workers, RayWorkers):
        return here
    there: Any = workers.submit(0, _digests, (paths,)).result()
    return {path: there[path] or here[path] for path in paths}


def _digests(paths: list[str]) -> data_files.Digests:
    return {path: data_files.digest(path) for path in paths}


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
        from vecbed_deploy import ray_private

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
