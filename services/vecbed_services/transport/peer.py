"""The sending end of a long-lived stream of frames to one other host."""

import asyncio
from typing import Any

import grpc

from vecbed_proto import testbed_pb2
from vecbed_proto.channels import CHANNEL_OPTIONS, REACH_TIMEOUT_S, SERVICE, credentials
from vecbed_services.transport import wire
from vecbed_services.transport.live_runtime import Outbox, payload_bytes

_PAYLOAD_FRAME_BYTES = 1 << 20


class Peer:
    def __init__(self, address: str, outbox: Outbox, payloads: bool, token: str) -> None:
        self._metadata = credentials(token)
        self.outbox = outbox
        self._channel = grpc.aio.insecure_channel(address, CHANNEL_OPTIONS)
        self._payloads = payloads
        self._flush_requested = asyncio.Event()

    async def connect(self) -> bool:
        try:
            await asyncio.wait_for(self._channel.channel_ready(), REACH_TIMEOUT_S)
        except TimeoutError:
            return False
        deliver: Any = self._channel.stream_unary(f"/{SERVICE}/Deliver")
        self._call = deliver(metadata=self._metadata)
        await self._call.write(b"")
        self.outbox.open = True
        self._sender = asyncio.create_task(self._send_forever())
        return True

    async def close(self) -> None:
        self._sender.cancel()
        self.outbox.close()
        await self._channel.close()

    def request_flush(self) -> None:
        self.outbox.flushing()
        self._flush_requested.set()

    async def _send_forever(self) -> None:
        """One frame is in flight at a time, so a busy peer gets fewer and larger ones."""
        try:
            while True:
                await self._flush_requested.wait()
                self._flush_requested.clear()
                while self.outbox.messages or self.outbox.parcels:
                    messages = self.outbox.take_frame()
                    if self._payloads:
                        await self._send_payload(payload_bytes(messages))
                    await self._call.write(wire.encode(messages, self.outbox.take_parcels()))
                    if not self.outbox.overfull():
                        break
        except grpc.aio.AioRpcError, asyncio.InvalidStateError:
            self.outbox.close()  # the driver sees that too, and restarts the peer or ends the run

    async def _send_payload(self, size: int) -> None:
        for sent in range(0, size, _PAYLOAD_FRAME_BYTES):
            payload = bytes(min(size - sent, _PAYLOAD_FRAME_BYTES))
            await self._call.write(testbed_pb2.Frame(payload=payload).SerializeToString())
