"""An orchestrator with the faults and the security that its flags ask for.

It notes each call in a file, and fails every request until it has been prepared.
"""

import argparse
import asyncio
import itertools
import os
import signal
import time
from pathlib import Path

import grpc

from vecbed_proto import policy_pb2 as pb
from vecbed_proto import policy_pb2_grpc as services

parser = argparse.ArgumentParser()
parser.add_argument("--port", default="0")
parser.add_argument("--streaming", action="store_true")
parser.add_argument("--learn-all", action="store_true")
parser.add_argument("--fail-every", type=int)
parser.add_argument("--recycle-ms", type=int)
parser.add_argument("--stall-at", type=float, help="of model time, for 2 s, once")
parser.add_argument("--forget-at", type=int, help="it loses its set-up at this request")
parser.add_argument("--mute", action="store_true")
parser.add_argument("--route", type=int, default=pb.ROUTE_EDGE)
parser.add_argument("--tls", action="store_true")
parser.add_argument("--mutual", action="store_true")
parser.add_argument("--token")
flags = parser.parse_args()
turns, requests = itertools.count(1), itertools.count(1)


class Faulty(services.OffloadingServicer):
    setup = None
    calls = Path(f"calls-{os.getpid()}").open("w", buffering=1)  # noqa: SIM115

    async def admit(self, context):
        given = dict(context.invocation_metadata()).get("authorization")
        if flags.token and given != f"Bearer {flags.token}":
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, f"I do not know {given}")

    def note(self, what, request, detail=""):
        region = request.task.vehicle // self.vehicles
        print(what, request.task.id, region, detail or "-", file=self.calls)

    def decide(self, request, traceparent=""):
        if next(requests) == flags.forget_at:
            self.setup = None
        if self.setup is None:
            return pb.Decision(id=request.task.id, error_code=9)
        self.note("decide", request, traceparent)
        if flags.stall_at and request.task.created_s > flags.stall_at:
            flags.stall_at = None
            time.sleep(2)
        fails = flags.fail_every and next(turns) % flags.fail_every == 0
        return pb.Decision(id=request.task.id, route=flags.route, error_code=13 if fails else 0)

    async def Prepare(self, setup, context):
        await self.admit(context)
        self.setup, self.vehicles = setup, setup.topology.vehicles
        print("prepare", 0, 0, setup.run_id, file=self.calls)
        return pb.Ready(streaming=flags.streaming, learn_all=flags.learn_all)

    async def Decide(self, request, context):
        await self.admit(context)
        await asyncio.sleep(3600 * flags.mute)
        decision = self.decide(request, dict(context.invocation_metadata()).get("traceparent"))
        if decision.error_code:
            code = next(each for each in grpc.StatusCode if each.value[0] == decision.error_code)
            await context.abort(code, f"as planned, for {flags.token}")
        return decision

    async def Learn(self, outcome, context):
        self.note("learn", outcome.request)
        return pb.Ack()

    async def LearnAll(self, batch, context):
        for outcome in batch.outcomes:
            self.note("learn", outcome.request, "all")
        return pb.Ack()

    async def Exchange(self, batches, context):
        await self.admit(context)
        async for batch in batches:
            for outcome in batch.outcomes:
                self.note("learn", outcome.request)
            if batch.requests and not flags.mute:
                yield pb.Decisions(
                    decisions=[self.decide(r, r.traceparent) for r in batch.requests]
                )

    async def Finish(self, ack, context):
        print("finish", 0, 0, "-", file=self.calls)
        return ack


async def serve():
    ages = {
        "grpc.max_connection_age_ms": flags.recycle_ms,
        "grpc.max_connection_age_grace_ms": 2000,
    }
    server = grpc.aio.server(options=list(ages.items()) if flags.recycle_ms else [])
    services.add_OffloadingServicer_to_server(Faulty(), server)
    if flags.tls:
        own, ca = Path("server.pem").read_bytes(), Path("ca.pem").read_bytes()
        tls = grpc.ssl_server_credentials([(own, own)], ca if flags.mutual else None, flags.mutual)
        port = server.add_secure_port(f"127.0.0.1:{flags.port}", tls)
    else:
        port = server.add_insecure_port(f"127.0.0.1:{flags.port}")
    await server.start()
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    print(f"grpc{'s' * flags.tls}://127.0.0.1:{port}", flush=True)
    await stop.wait()
    await server.stop(5)


asyncio.run(serve())
