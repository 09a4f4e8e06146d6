"""A client's gRPC port. It takes any unary method, and its messages as opaque bytes."""

import asyncio
import base64
import re
from collections.abc import Sequence
from functools import partial
from math import ceil
from typing import Any

import grpc

from vecbed_core.offloading.services import MAX_BODY_BYTES, Client
from vecbed_proto.channels import SERVER_OPTIONS
from vecbed_proto.testbed_pb2 import Head
from vecbed_services.real.bodies import Body, Budget, Fields, Message, pairs
from vecbed_services.real.gateway import Reply, Submit

_CODES = {code.value[0]: code for code in grpc.StatusCode}
# gRPC writes these itself.
_RESERVED = re.compile(rb"content-(type|length)|grpc-(status|message|(accept-)?encoding)")
_OPTIONS = [
    *SERVER_OPTIONS,
    ("grpc.max_receive_message_length", MAX_BODY_BYTES),
    ("grpc.max_metadata_size", 128_000),
    ("grpc.server.max_pending_requests", 10_000),
    ("grpc.server.max_pending_requests_hard_limit", 20_000),
]
_GRACE_S = 3600.0  # the run's end does not wait for it


class GrpcPort(grpc.GenericRpcHandler):
    def __init__(self, client: Client, budget: Budget, submit: Submit) -> None:
        self._client = client
        self._budget = budget
        self._submit = submit
        self._calls = 0

    async def open(self) -> None:
        host = self._client.host
        self._server = grpc.aio.server(handlers=[self], options=_OPTIONS)
        try:
            self._server.add_insecure_port(
                f"{f'[{host}]' if ':' in host else host}:{self._client.port}"
            )
        except RuntimeError:
            raise OSError(0, "gRPC cannot bind it") from None
        await self._server.start()

    async def close(self) -> None:
        """Calls that are under way go on."""
        await self._server.stop(_GRACE_S)

    def is_writing(self) -> bool:
        return self._calls > 0

    def service(self, details: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler[Any, Any]:
        return grpc.unary_unary_rpc_method_handler(partial(self._call, details.method))

    async def _call(self, method: str, message: bytes, context: Any) -> bytes:
        self._calls += 1
        context.add_done_callback(self._done)
        head = Head(protocol="grpc", method=b"POST", target=method.encode())
        for name, value in context.invocation_metadata():
            text = base64.b64encode(value) if isinstance(value, bytes) else value.encode()
            head.headers.extend([name.encode(), text])
        if (left_s := context.time_remaining()) is not None and left_s < 99_999:
            head.headers.extend([b"grpc-timeout", b"%dm" % max(1, ceil(1000 * left_s))])
        (body := Body(self._budget)).add(message)
        replied: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._submit(
            Message.of(head, body), lambda r: None if replied.done() else replied.set_result(r)
        )
        del body
        reply = await replied
        if reply.answer is None:
            code = grpc.StatusCode.UNAVAILABLE
            code = grpc.StatusCode.DEADLINE_EXCEEDED if reply.is_timeout else code
            await context.send_initial_metadata(ours := _metadata(reply.fields))
            await context.abort(code, reply.why, ours)
        assert reply.answer is not None
        head, data, _ = reply.answer
        is_grpc = head.protocol == "grpc"
        await context.send_initial_metadata(_metadata(pairs(head.headers) * is_grpc + reply.fields))
        context.set_trailing_metadata(trailers := _metadata(pairs(head.trailers) * is_grpc))
        if head.is_error:
            await context.abort(_CODES[head.status], head.reason.decode(), trailers)
        return bytes(data)

    def _done(self, context: object) -> None:
        self._calls -= 1


def _metadata(fields: Fields) -> Sequence[tuple[str, str | bytes]]:
    """Of those that gRPC can carry."""
    found: list[tuple[str, str | bytes]] = []
    for name, value in ((name.lower(), value) for name, value in fields):
        if _RESERVED.fullmatch(name) or not re.fullmatch(rb"[\w.-]+:[ -~]*", name + b":" + value):
            continue
        if not name.endswith(b"-bin"):
            found.append((name.decode(), value.decode()))
        elif len(value.rstrip(b"=")) % 4 != 1:
            found.append((name.decode(), base64.b64decode(value + b"==")))
    return tuple(found)
