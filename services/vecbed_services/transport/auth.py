"""Refuses every call that does not carry the run's token, health checks and reflection too."""

from collections.abc import Awaitable, Callable
from hmac import compare_digest
from typing import Any

import grpc

from vecbed_proto.channels import credentials


class TokenAuth(grpc.aio.ServerInterceptor):
    def __init__(self, token: str) -> None:
        [(self._key, value)] = credentials(token)
        self._value = value.encode()

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        given = dict(handler_call_details.invocation_metadata or ()).get(self._key, "")
        if compare_digest(given.encode(), self._value):
            return await continuation(handler_call_details)
        return grpc.stream_stream_rpc_method_handler(_refuse)


async def _refuse(requests: object, context: Any) -> None:
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, "this call needs the run's token")
