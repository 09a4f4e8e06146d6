"""An orchestrator as a gRPC server, for offloading and for pricing. It does not import vecbed.

pip install grpcio-tools
vecbed contract > policy.proto
python orchestrator.py 50051 [--streaming]
vecbed run --policy grpc://127.0.0.1:50051
"""

import argparse
import asyncio
from collections import defaultdict

import grpc

pb, services = grpc.protos_and_services("policy.proto")


class Offloading(services.OffloadingServicer):
    """Takes the route that has lately given the app the most QoE, less a charge for its links."""

    def __init__(self, streaming: bool) -> None:
        self.streaming, self.run_id = streaming, None

    async def Prepare(self, setup, context):
        if setup.run_id != self.run_id:  # or else vecbed has only reconnected
            self.run_id, self.qoe_pct = setup.run_id, defaultdict(lambda: 100.0)
        return pb.Ready(streaming=self.streaming)

    async def Decide(self, request, context):
        return self.decide(request.task, request.view)

    async def Learn(self, outcome, context):
        self.learn(outcome)
        return pb.Ack()

    async def Exchange(self, batches, context):
        async for batch in batches:
            for outcome in batch.outcomes:
                self.learn(outcome)
            if batch.requests:
                yield pb.Decisions(decisions=[self.decide(r.task, r.view) for r in batch.requests])

    async def Finish(self, ack, context):
        return ack

    def decide(self, task, view):
        crowding = {
            pb.ROUTE_EDGE: view.rsu_utilisation,
            pb.ROUTE_CLOUD_RSU: (view.wan_up_s + view.wan_down_s) / task.deadline_s,
            pb.ROUTE_CLOUD_CELLULAR: (view.cellular_up_s + view.cellular_down_s) / task.deadline_s,
        }
        routes = [route for route in view.routes if route in crowding]  # fewer, out of range
        route = max(routes, key=lambda r: self.qoe_pct[task.app, r] - 100 * crowding[r])
        return pb.Decision(id=task.id, route=route)

    def learn(self, outcome) -> None:
        key = outcome.request.task.app, outcome.decision.route
        self.qoe_pct[key] += 0.02 * (outcome.qoe_pct - self.qoe_pct[key])


class Pricing(services.PricingServicer):
    """Raises its price after a sale and lowers it after a refusal."""

    async def Prepare(self, setup, context):
        self.setup, self.price = setup, setup.most.price / 2
        return pb.Ready()

    async def Offer(self, request, context):
        most = self.setup.most
        terms = pb.Terms(
            compute_gips=0.3 * most.compute_gips,
            bandwidth_mhz=0.4 * most.bandwidth_mhz,
            price=self.price,
        )
        return pb.Quote(terms=terms)

    async def Learn(self, reply, context):
        self.price *= 1.01 if reply.accepted else 0.99 if reply.cause == "refused" else 1
        return pb.Ack()

    async def Release(self, released, context):
        return pb.Ack()

    async def Finish(self, ack, context):
        return ack


async def serve(port: int, streaming: bool) -> None:
    server = grpc.aio.server(options=[("grpc.so_reuseport", 0)])
    services.add_OffloadingServicer_to_server(Offloading(streaming), server)
    services.add_PricingServicer_to_server(Pricing(), server)
    port = server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    print(f"grpc://127.0.0.1:{port}", flush=True)
    await server.wait_for_termination()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("port", type=int, help="0 takes a free one")
    parser.add_argument("--streaming", action="store_true")
    options = parser.parse_args()
    asyncio.run(serve(options.port, options.streaming))
