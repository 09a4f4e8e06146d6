"""Orchestrators for the stress benchmarks: a trivial one, and M/M/c queues."""

import asyncio
import contextlib
import heapq
import random
import subprocess
import sys
from collections.abc import Iterator
from math import exp, factorial
from time import monotonic

import grpc
import uvloop
from scipy.optimize import brentq

from vecbed_proto import policy_pb2 as pb
from vecbed_proto import policy_pb2_grpc as services
from vecbed_proto.channels import LOOPBACK, SERVER_OPTIONS


def highest_rate(workers: int, service_rate: float, limit_s: float) -> float:
    """The rate at which 1% of an M/M/c queue's requests take longer than the limit, by Erlang."""

    def late(rate: float) -> float:
        load, time = rate / service_rate, service_rate * limit_s
        queued = load**workers / factorial(workers) / (1 - load / workers)
        waits = queued / (queued + sum(load**n / factorial(n) for n in range(workers)))
        spare = workers - 1 - load
        return exp(-time) + waits * (exp(-time) - exp(-time * (1 + spare))) / spare

    return brentq(lambda rate: late(rate) - 0.01, 1e-3, 0.99999 * workers * service_rate)


def _decision(request: pb.Request) -> pb.Decision:
    route = pb.ROUTE_EDGE if request.task.length_mi < 15_000 else pb.ROUTE_CLOUD_RSU
    return pb.Decision(id=request.task.id, route=route)


class Trivial(services.OffloadingServicer):
    """On a stream it is sent the outcomes too."""

    def __init__(self, streaming: bool) -> None:
        self._ready = pb.Ready(streaming=streaming, no_outcomes=not streaming)

    async def Prepare(self, setup, context):
        return self._ready

    async def Decide(self, request, context):
        return _decision(request)

    async def Exchange(self, batches, context):
        async for batch in batches:
            if batch.requests:
                yield pb.Decisions(decisions=map(_decision, batch.requests))

    async def Finish(self, ack, context):
        return ack


class Queue(Trivial):
    """Works out when each request would leave the queue, and answers then."""

    def __init__(self, streaming: bool, workers: int, service_rate: float) -> None:
        self._ready = pb.Ready(streaming=streaming, no_outcomes=True)
        self._workers, self._service_rate = workers, service_rate

    async def Prepare(self, setup, context):
        self._free_s, self._rng = [0.0] * self._workers, random.Random(setup.seed)
        return self._ready

    async def Decide(self, request, context):
        await asyncio.sleep(self._stay_s())
        return _decision(request)

    async def Exchange(self, batches, context):
        loop, done = asyncio.get_running_loop(), asyncio.Queue()

        async def read() -> None:
            async for batch in batches:
                for request in batch.requests:
                    loop.call_later(self._stay_s(), done.put_nowait, _decision(request))
            loop.call_later(0.1, done.put_nowait, None)

        reader = asyncio.create_task(read())
        while True:
            ready = [await done.get(), *(done.get_nowait() for _ in range(done.qsize()))]
            yield pb.Decisions(decisions=filter(None, ready))
            if None in ready:
                await reader
                return

    def _stay_s(self) -> float:
        now_s = monotonic()
        end_s = max(now_s, self._free_s[0]) + self._rng.expovariate(self._service_rate)
        heapq.heapreplace(self._free_s, end_s)
        return end_s - now_s


@contextlib.contextmanager
def started(form: str, *queue: float) -> Iterator[str]:
    """In a process of its own. `queue` is the workers and each one's rate. Yields its URL."""
    command = [sys.executable, __file__, form, *map(str, queue)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


async def _serve(form: str, workers: str = "", service_rate: str = "") -> None:
    streaming, server = form == "streaming", grpc.aio.server(options=SERVER_OPTIONS)
    servicer = (
        Queue(streaming, int(workers), float(service_rate)) if workers else Trivial(streaming)
    )
    services.add_OffloadingServicer_to_server(servicer, server)
    port = server.add_insecure_port(f"{LOOPBACK}:0")
    await server.start()
    print(f"grpc://{LOOPBACK}:{port}", flush=True)
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(_serve(*sys.argv[1:]))
