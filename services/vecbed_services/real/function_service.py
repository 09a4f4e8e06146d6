"""A user's Python function, in worker processes that one host's servers share.

With a number of `workers`, the wait for one is the service's own time, as in any server. Without,
there are meant to be enough: more start as they are needed, and a wait is the testbed's lateness.
"""

import asyncio
import contextlib
import socket
import subprocess
import sys
from collections.abc import Callable, Coroutine
from time import monotonic
from typing import NamedTuple

import psutil

from vecbed_core.engine.runtime import FAITHFUL_LATENESS_S
from vecbed_core.errors import RunError
from vecbed_core.offloading.services import MAX_BODY_BYTES, Function
from vecbed_proto.testbed_pb2 import Head
from vecbed_services.real import worker
from vecbed_services.real.bodies import Body, Budget, Message, failure
from vecbed_services.real.service import TOO_LARGE, Call, Service

_FIRST_WORKERS = 4  # and then more, while they start quickly, up to:
_MOST_AT_THE_START = 16
_QUICK_START_S = 0.5
_MOST_UNASKED = 64
_STARTING_AT_ONCE = 2
_RETRY_S = 1.0
_TYPES = {
    worker.BYTES: b"application/octet-stream",
    worker.TEXT: b"text/plain; charset=utf-8",
    worker.JSON: b"application/json",
}


class Surroundings(NamedTuple):
    """What a worker has from the host."""

    cwd: str
    environ: dict[str, str]
    budget: Budget
    act: Callable[[Callable[[], None]], None]  # runs something that may end calls
    say: Callable[[str], object]  # to the user's terminal, and not to the results


class _Worker:
    is_killed = False

    async def start(self, function: Function, around: Surroundings) -> None:
        """Raises RunError if the function cannot be loaded."""
        ours, theirs = socket.socketpair()
        with theirs:
            # asyncio's own would fork, which a process that has used gRPC must not.
            self.process = subprocess.Popen(
                [sys.executable, "-Pu", worker.__file__, str(theirs.fileno()), *function],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                cwd=around.cwd,
                env=around.environ,
            )
        loop = asyncio.get_running_loop()
        await loop.connect_read_pipe(lambda: _Prints(around.say), self.process.stdout)
        self.reader, self.writer = await asyncio.open_unix_connection(sock=ours, limit=1 << 20)
        try:
            kind, _, size = await self.reply()
            why = (await self.reader.readexactly(size)).decode().partition("\n")[2]
        except asyncio.IncompleteReadError, OSError:
            kind, why = worker.FAILED, "Its process died."
        if kind == worker.FAILED:
            await self.end()
            raise RunError(f"the service {function} cannot be loaded.\n{why.rstrip()}")

    async def reply(self) -> tuple[int, float, int]:
        return worker.REPLY.unpack(await self.reader.readexactly(worker.REPLY.size))

    def kill(self) -> None:
        self.is_killed = True
        self.process.kill()

    async def end(self) -> None:
        self.kill()
        self.writer.close()
        await asyncio.to_thread(self.process.wait)


class _Prints(asyncio.Protocol):
    def __init__(self, say: Callable[[str], object]) -> None:
        self._say = say

    def data_received(self, data: bytes) -> None:
        self._say(data.decode(errors="replace"))


class FunctionService(Service):
    def __init__(self, function: Function, workers: int | None, around: Surroundings) -> None:
        self._function = function
        self._wanted = workers
        self._around = around
        self._idle: list[_Worker] = []
        self._waiting: dict[Call, None] = {}
        self._count = self._starting = 0  # the first includes the second
        self._worker_bytes = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._said: set[str] = set()

    async def open(self) -> None:
        await self._add_worker()  # alone, as the first may fill a cache that the rest then read
        took_s = 0.0
        while self._count < (
            self._wanted or (_MOST_AT_THE_START if took_s < _QUICK_START_S else _FIRST_WORKERS)
        ):
            began_s, count = monotonic(), min(3, (self._wanted or _MOST_UNASKED) - self._count)
            await asyncio.gather(*(self._add_worker() for _ in range(count)))
            took_s = monotonic() - began_s

    def start(self, call: Call) -> None:
        self._waiting[call] = None
        call.cancel = lambda: self._waiting.pop(call)
        call.started_s = monotonic()
        self._dispatch()

    def _dispatch(self) -> None:
        while self._waiting and self._idle:
            del self._waiting[call := next(iter(self._waiting))]
            each = self._idle.pop()
            each.writer.writelines([worker.REQUEST.pack(len(call.request.data)), call.request.data])
            now_s = monotonic()
            if not self._wanted and now_s - call.started_s > FAITHFUL_LATENESS_S:
                self._say_once(
                    f"A call of {self._function} waited for a worker, which counts as the "
                    "testbed's lateness. For that wait to be the service's, give the app `workers`."
                )
            waited_s = now_s - call.started_s if self._wanted else 0.0
            call.started_s, call.cancel = now_s - waited_s, each.kill
            self._spawn(self._follow(each, call, waited_s))
        while self._starting < _STARTING_AT_ONCE and self._needs_another():
            self._count, self._starting = self._count + 1, self._starting + 1
            self._spawn(self._replenish())

    def _needs_another(self) -> bool:
        if self._wanted or not self._count:
            return self._count < (self._wanted or 1)
        spare = len(self._idle) + self._starting - len(self._waiting)
        if spare >= max(2, self._count // 3) or self._count >= _MOST_UNASKED:
            return False
        return psutil.virtual_memory().available > 8 * self._worker_bytes

    def _say_once(self, line: str, details: str = "") -> None:
        if line not in self._said:
            self._said.add(line)
            self._around.say(f"{line}\n{details}")

    def _spawn(self, coroutine: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(self._tasks.discard)

    async def _add_worker(self) -> None:
        await (each := _Worker()).start(self._function, self._around)
        with contextlib.suppress(psutil.Error):
            self._worker_bytes = psutil.Process(each.process.pid).memory_info().rss
        self._count += 1
        self._idle.append(each)

    async def _replenish(self) -> None:
        try:
            await self._add_worker()
        except RunError, OSError:
            await asyncio.sleep(_RETRY_S)
        self._count, self._starting = self._count - 1, self._starting - 1
        self._dispatch()

    async def _follow(self, each: _Worker, call: Call, waited_s: float) -> None:
        """A worker whose call is cancelled is killed, as nothing else stops a function."""
        try:
            kind, took_s, call.answer_bytes = await each.reply()
            answer = await self._answer(each, kind, call.answer_bytes)
        except asyncio.IncompleteReadError, OSError:
            answer, took_s = failure("its process died"), monotonic() - call.started_s - waited_s
            each.kill()
        if each.is_killed:
            self._count -= 1
            self._spawn(each.end())
        else:
            self._idle.append(each)
        self._around.act(lambda: call.then(answer, waited_s + took_s))
        self._dispatch()

    async def _answer(self, each: _Worker, kind: int, size: int) -> Message:
        body = Body(self._around.budget)
        for left in range(size, 0, -(1 << 18)):
            chunk = await each.reader.readexactly(min(left, 1 << 18))
            body.add(chunk if size <= MAX_BODY_BYTES else b"")
        if size > MAX_BODY_BYTES:
            return failure(TOO_LARGE)
        if kind != worker.FAILED:
            return Message.of(Head(headers=[b"Content-Type", _TYPES[kind]]), body)
        # An exception's text may quote a body, so only its class goes into the results.
        name, _, report = body.data.decode().partition("\n")
        self._say_once(f"{self._function} raised {name}, and the run goes on:", report)
        return failure(f"it raised {name}")
