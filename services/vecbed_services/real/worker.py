"""A process that calls a user's function, on one body at a time.

Its arguments are a socket's descriptor, the function's file or module, and the function's name.
It imports nothing of vecbed's, so that it starts quickly.
"""

import ctypes
import importlib
import importlib.util
import json
import os
import signal
import socket
import struct
import sys
import traceback
from time import perf_counter
from typing import Any

REQUEST = struct.Struct("<Q")  # the size of the body that follows
REPLY = struct.Struct("<BdQ")  # its kind, the function's time, and the size of what follows
FAILED, BYTES, TEXT, JSON = range(4)
_PR_SET_PDEATHSIG = 1


def _load(source: str, name: str) -> Any:
    """The user's folders come last, so that a `random.py` there cannot hide the real one."""
    if source.endswith(".py"):
        sys.path.append(os.path.dirname(source))
        spec: Any = importlib.util.spec_from_file_location("_vecbed_service", source)
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    else:
        sys.path.append(os.getcwd())
        module = importlib.import_module(source)
    if not callable(function := getattr(module, name, None)):
        raise LookupError(f"it has no function {name}")
    return function


def _call(function: Any, body: bytes) -> tuple[int, float, bytes]:
    started_s = perf_counter()
    try:
        answer = function(body)
        if hasattr(answer, "__await__"):
            import asyncio

            answer = asyncio.run(answer)
        took_s = perf_counter() - started_s
        if isinstance(answer, bytes | bytearray | memoryview | None):
            return BYTES, took_s, bytes(answer or b"")
        if isinstance(answer, str):
            return TEXT, took_s, answer.encode()
        return JSON, took_s, json.dumps(answer).encode()
    except Exception as error:
        return FAILED, perf_counter() - started_s, _described(error)


def _described(error: BaseException) -> bytes:
    """The exception's class on the first line, and then the user's part of its traceback."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [each for each in report.stack if each.filename != __file__]
    report.stack[:] = [each for each in report.stack if "importlib" not in each.filename]
    return "".join([type(error).__name__, "\n", *report.format()]).encode(errors="replace")


def main(descriptor: str, source: str, name: str) -> None:
    if sys.platform == "linux":  # or a function that hangs would outlive its host
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    host = socket.socket(fileno=int(descriptor))
    host.set_inheritable(False)
    incoming = host.makefile("rb")

    def reply(kind: int, took_s: float, data: bytes) -> None:
        host.sendall(REPLY.pack(kind, took_s, len(data)))
        host.sendall(data)

    try:
        function = _load(source, name)
    except BaseException as error:
        reply(FAILED, 0.0, _described(error))
        return
    reply(BYTES, 0.0, b"")
    while prefix := incoming.read(REQUEST.size):
        reply(*_call(function, incoming.read(*REQUEST.unpack(prefix))))


if __name__ == "__main__":
    main(*sys.argv[1:])
