"""libcurl's connections to one server. They make progress only inside `read` and `run`."""

import contextlib
import select
from collections.abc import Callable
from math import inf
from time import perf_counter
from typing import Any, Final, NamedTuple, final

import pycurl
from mypy_extensions import mypyc_attr

from vecbed_proto.client.arrival import StampedSocket

_WANTED: Final = {
    pycurl.POLL_NONE: 0,
    pycurl.POLL_IN: select.EPOLLIN,
    pycurl.POLL_OUT: select.EPOLLOUT,
    pycurl.POLL_INOUT: select.EPOLLIN | select.EPOLLOUT,
    # libcurl does not look at an idle connection, and so would not notice its end.
    pycurl.POLL_REMOVE: select.EPOLLIN | select.EPOLLONESHOT,
}
_CONNECT_TIMEOUT_MS: Final = 5000


class Tls(NamedTuple):
    """Each file's content is PEM."""

    ca: bytes
    cert: bytes | None
    key: bytes | None
    server_name: str | None  # that its certificate must have, if that is not its host's

    def __repr__(self) -> str:
        return "Tls(...)"


class Address(NamedTuple):
    host: str
    port: int
    tls: Tls | None = None

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


@mypyc_attr(allow_interpreted_subclasses=True)
class Transfer:
    """One request and its response."""

    def __init__(self, curl: Any) -> None:
        self.curl: Final = curl

    def ended(self, error: int, text: str, arrived_s: float) -> None:
        """`error` is libcurl's, or 0."""
        raise NotImplementedError


@final
class Connections:
    """Another is opened for each hundred transfers at once, or fewer if the server says so.

    `after_reading` is told when the data that has just been read had come.
    """

    def __init__(self, address: Address, after_reading: Callable[[float], None]) -> None:
        self.opened = 0  # connections
        self.hung_up = False  # the server has dropped an idle one without a word
        self.unread = False  # it has sent something on an idle one
        self.transfers: Final[dict[Any, Transfer]] = {}  # by handle, the oldest first
        self._address: Final = address
        self._after_reading: Final = after_reading
        self._epoll: Final = select.epoll()
        self._sockets: Final[dict[int, StampedSocket]] = {}
        self._idle: Final[set[int]] = set()
        self._timer_s = inf
        self._multi: Final[Any] = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        self._multi.setopt(pycurl.M_TIMERFUNCTION, self._set_timer)
        self._multi.setopt(pycurl.M_MAXCONNECTS, 1024)

    def fileno(self) -> int:
        """It is readable when `read` has something to do."""
        return self._epoll.fileno()

    def handle(self, path: str) -> Any:
        """For HTTP/2 requests to this path."""
        (host, port, tls), curl = self._address, pycurl.Curl()
        name = host if tls is None else tls.server_name or host
        curl.setopt(pycurl.URL, f"{'http' if tls is None else 'https'}://{name}:{port}{path}")
        if name != host:
            curl.setopt(pycurl.CONNECT_TO, [f"::{host}:"])
        curl.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE)
        curl.setopt(pycurl.PIPEWAIT, 1)
        curl.setopt(pycurl.PROXY, "")
        curl.setopt(pycurl.NOSIGNAL, 1)
        curl.setopt(pycurl.CONNECTTIMEOUT_MS, _CONNECT_TIMEOUT_MS)
        if tls is not None:
            curl.unsetopt(pycurl.CAPATH)
            curl.setopt(pycurl.CAINFO_BLOB, tls.ca)
            if tls.cert is not None:
                curl.setopt(pycurl.SSLCERT_BLOB, tls.cert)
                curl.setopt(pycurl.SSLKEY_BLOB, tls.key)
        return curl

    def add(self, transfer: Transfer) -> None:
        self.transfers[transfer.curl] = transfer
        self._multi.add_handle(transfer.curl)

    def read(self, wait_s: float = 0.0) -> None:
        """Handle what the sockets have, or get within the time."""
        events = self._epoll.poll(max(0.0, min(wait_s, self._timer_s - perf_counter())))
        for descriptor, ready in events:
            stamped = self._sockets.get(descriptor)
            if stamped is not None and ready & select.EPOLLIN and not stamped.peek():
                # Of the rest, either a transfer fails or libcurl was closing it already.
                self.hung_up |= descriptor in self._idle
        for descriptor, ready in events:
            if descriptor in self._idle:
                self.unread = True
                continue
            stamped = self._sockets.get(descriptor) if ready & select.EPOLLIN else None
            self._multi.socket_action(descriptor, 0)
            self._collect(perf_counter() if stamped is None else stamped.arrived_s())

    def run(self) -> None:
        """Send what has been added, and do whatever else is due."""
        while self._timer_s <= perf_counter():
            self._timer_s = inf
            self._multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
            self._collect(perf_counter())

    def remove(self, transfer: Transfer) -> None:
        """Abandon one that has not ended. Over HTTP/1.1 that closes its connection."""
        del self.transfers[transfer.curl]
        self._multi.remove_handle(transfer.curl)

    def due_s(self) -> float:
        """When `run` next has something to do, by `perf_counter`."""
        return self._timer_s

    def run_together(self) -> float:
        """The same, in few packets, which spares both ends. Returns when they left."""
        corked = self._open_sockets()
        for stamped in corked:
            stamped.cork(True)
        try:
            self.run()
            return perf_counter()
        finally:
            for stamped in corked:
                stamped.cork(False)

    def is_connected(self) -> bool:
        return bool(self._open_sockets())

    def close(self) -> list[Transfer]:
        """Returns those that had not ended."""
        left = list(self.transfers.values())
        self.transfers.clear()
        self._multi.close()
        self._epoll.close()
        return left

    def _open_sockets(self) -> list[StampedSocket]:
        """A descriptor that libcurl has closed may by now be someone else's."""
        for descriptor in self._idle & self._sockets.keys():
            try:
                self._epoll.modify(descriptor, _WANTED[pycurl.POLL_REMOVE])
            except OSError:
                del self._sockets[descriptor]
        return list(self._sockets.values())

    def _collect(self, arrived_s: float) -> None:
        _, done, failed = self._multi.info_read()
        self._after_reading(arrived_s)
        for curl in done:
            self._multi.remove_handle(curl)
            self.transfers.pop(curl).ended(0, "", arrived_s)
        for curl, error, text in failed:
            self._multi.remove_handle(curl)
            self.transfers.pop(curl).ended(error, text, arrived_s)

    def _set_timer(self, after_ms: int) -> None:
        self._timer_s = inf if after_ms < 0 else perf_counter() + 1e-3 * after_ms

    def _watch(self, wanted: int, descriptor: int, multi: object, data: object) -> None:
        if wanted == pycurl.POLL_REMOVE:
            self._idle.add(descriptor)
            if descriptor not in self._sockets:
                self._epoll.unregister(descriptor)
                return
        else:
            self._idle.discard(descriptor)
        try:
            self._epoll.modify(descriptor, _WANTED[wanted])
        except FileNotFoundError:  # epoll forgets a descriptor that is closed, so this is new
            self._epoll.register(descriptor, _WANTED[wanted])
            self._sockets.pop(descriptor, None)
            with contextlib.suppress(OSError):  # the resolver's is no socket
                self._sockets[descriptor] = StampedSocket(descriptor)
                self.opened += 1
