"""The plain way to build this testbed: four processes, and one unary gRPC call for every hop.

It is given every advantage: the same event loop and the same stamps as vecbed, but no model, no
load reports and no results to write. Lateness and "faithful" are defined as they are for vecbed.
"""

import asyncio
import multiprocessing
import random
import struct
from multiprocessing.connection import Connection
from time import monotonic

import grpc
import numpy as np
import uvloop

from vecbed_core.engine.runtime import FAITHFUL_LATENESS_S
from vecbed_proto.channels import CHANNEL_OPTIONS, LOOPBACK, SERVER_OPTIONS

FLEET, ORCHESTRATOR, RSU, CLOUD = range(4)
# Each route's hops, as (where to, modelled delay), and its share of the tasks under `fixed`.
_ASK, _TELL = [(ORCHESTRATOR, 0.005), (FLEET, 0.005)], [(ORCHESTRATOR, 0.005)]
PATHS = [
    [*_ASK, (RSU, 0.002), (FLEET, 0.3), *_TELL],
    [*_ASK, (RSU, 0.002), (CLOUD, 0.15), (RSU, 0.3), (FLEET, 0.002), *_TELL],
    [*_ASK, (CLOUD, 0.16), (FLEET, 0.3), *_TELL],
]
SHARES = [0.447, 0.383, 0.17]
HOP = struct.Struct("<BBddd")  # path, hop, created, due, lateness
WARMUP_S, DURATION_S, DRAIN_S = 3, 20, 2


async def _service(role: int, rate: float, pipe: Connection) -> None:
    loop = asyncio.get_running_loop()
    calls: set[asyncio.Future[bytes]] = set()
    lateness_s: list[float] = []

    def send(path: int, hop: int, created_s: float, now_s: float, late_s: float) -> None:
        to, delay_s = PATHS[path][hop]
        call = asyncio.ensure_future(
            stubs[to](HOP.pack(path, hop, created_s, now_s + delay_s, late_s))
        )
        calls.add(call)
        call.add_done_callback(lambda done: (calls.remove(done), done.exception()))

    def handle(path: int, hop: int, created_s: float, due_s: float, late_s: float) -> None:
        late_s = max(late_s, monotonic() - due_s)
        if hop == len(PATHS[path]) - 2 and created_s >= start_s + WARMUP_S:
            lateness_s.append(late_s)
        if hop + 1 < len(PATHS[path]):
            send(path, hop + 1, created_s, due_s, late_s)

    async def receive(request: bytes, context: object) -> bytes:
        fields = HOP.unpack(request)
        loop.call_later(fields[3] - monotonic(), handle, *fields)
        return b""

    server = grpc.aio.server(options=SERVER_OPTIONS)
    methods = {"Hop": grpc.unary_unary_rpc_method_handler(receive)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Plain", methods)])
    pipe.send(server.add_insecure_port(f"{LOOPBACK}:0"))
    await server.start()
    ports, start_s = pipe.recv()
    channels = [grpc.aio.insecure_channel(f"{LOOPBACK}:{port}", CHANNEL_OPTIONS) for port in ports]
    stubs = [channel.unary_unary("/Plain/Hop") for channel in channels]
    await asyncio.gather(*(channel.channel_ready() for channel in channels))
    if role != FLEET:
        await asyncio.sleep(10 * DURATION_S)
        return
    rng, created_s, counted = random.Random(1), start_s, 0
    while (created_s := created_s + rng.expovariate(rate)) < start_s + DURATION_S:
        await asyncio.sleep(created_s - monotonic())
        counted += created_s >= start_s + WARMUP_S
        send(rng.choices(range(3), SHARES)[0], 0, created_s, created_s, monotonic() - created_s)
    await asyncio.sleep(DRAIN_S)
    unfinished = [float(DRAIN_S)] * (counted - len(lateness_s))
    pipe.send(float(np.percentile(lateness_s + unfinished, 99)))
    await asyncio.sleep(DURATION_S)


def _main(role: int, rate: float, pipe: Connection) -> None:
    uvloop.run(_service(role, rate, pipe))


def p99_lateness_s(rate: float) -> float:
    context = multiprocessing.get_context("spawn")
    pipes, processes = [], []
    try:
        for role in range(4):
            ours, theirs = context.Pipe()
            pipes.append(ours)
            processes.append(context.Process(target=_main, args=(role, rate, theirs)))
            processes[-1].start()
        ports, start_s = [pipe.recv() for pipe in pipes], monotonic() + 1
        for pipe in pipes:
            pipe.send((ports, start_s))
        return pipes[FLEET].recv()
    finally:
        for process in processes:
            process.kill()
            process.join()


def largest_faithful_rate() -> float:
    """In tasks a second, to within a fifth. Each rate has two tries."""
    best = 0.0
    for rate in (200 * 1.2**step for step in range(25)):
        for _ in range(2):
            p99_s = p99_lateness_s(rate)
            print(f"unary, {rate:6,.0f} tasks/s: p99 lateness {1000 * p99_s:.1f} ms", flush=True)
            if p99_s <= FAITHFUL_LATENESS_S:
                best = rate
                break
        else:
            break
    return best


if __name__ == "__main__":
    print(f"Largest faithful rate: {largest_faithful_rate():,.0f} tasks/s")
