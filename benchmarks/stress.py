"""`vecbed stress` against queueing theory, and how hard vecbed can drive a server.

Run it on an otherwise idle machine.
"""

import argparse
import asyncio
import tempfile
from time import monotonic

import grpc
import uvloop

import servers
import vecbed
from measure import require_compiled
from vecbed_proto import policy_pb2 as pb
from vecbed_proto import policy_pb2_grpc as services
from vecbed_proto.channels import CHANNEL_OPTIONS

# The form, the workers, each one's rate, and the limit.
QUEUES = [("unary", 1, 400, 0.05), ("unary", 8, 60, 0.1), ("streaming", 1, 3000, 0.05)]


def ramp(url: str, **settings: object) -> dict:
    with tempfile.TemporaryDirectory() as out:
        return vecbed.stress(policy=url, out=out, quiet=True, **settings).summary


def queues() -> None:
    for form, workers, rate, limit_s in QUEUES:
        with servers.started(form, workers, rate) as url:
            found = ramp(url, limit=limit_s)
        ours, theory = found["highest_rate"], servers.highest_rate(workers, rate, limit_s)
        print(
            f"M/M/{workers} at {rate}/s, {form}, p99 of {1000 * limit_s:g} ms: {ours:,.0f}/s, "
            f"against {theory:,.0f}: {ours / theory - 1:+.1%} (target: 10%); "
            f"the {found['saturated']} gave way",
            flush=True,
        )


def streaming() -> None:
    with servers.started("streaming") as url:
        found = ramp(url, base_rate=5000, rate=40_000)
    print(f"Streaming: {found['highest_rate']:,.0f} decisions/s, faithful (target: 15,000)")


async def _bare_rate(url: str, callers: int = 64, seconds: float = 5) -> float:
    """A client that does nothing but call, with a deadline, as fast as it is answered."""
    request, calls = pb.Request(task={"id": 1, "app": "traffic"}, view={"time_s": 1}), 0
    async with grpc.aio.insecure_channel(url.removeprefix("grpc://"), CHANNEL_OPTIONS) as channel:
        stub = services.OffloadingStub(channel)
        await stub.Decide(request)

        async def call() -> None:
            nonlocal calls
            while monotonic() < end_s:
                await stub.Decide(request, timeout=1)
                calls += 1

        end_s = monotonic() + seconds
        await asyncio.gather(*(call() for _ in range(callers)))
    return calls / seconds


def unary() -> None:
    with servers.started("unary") as url:
        bare = uvloop.run(_bare_rate(url))
        ours = ramp(url, base_rate=1000, rate=1.2 * bare, limit="200 ms")["highest_rate"]
    print(f"Unary: {ours:,.0f} decisions/s, faithful; a bare client {bare:,.0f}: ", end="")
    print(f"{ours / bare:.0%} (target: 80%)")


def main() -> None:
    parts = {part.__name__: part for part in (queues, streaming, unary)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    require_compiled()
    for part in [parts[only]] if only else parts.values():
        part()


if __name__ == "__main__":
    main()
