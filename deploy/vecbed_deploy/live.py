"""The driver's side of a live run: start the hosts, follow them, notice when one dies."""

import contextlib
import queue
import threading
from collections.abc import Iterator
from time import monotonic

import grpc

from vecbed_core.errors import PolicyError, RunError
from vecbed_core.meter import LoadSample
from vecbed_core.progress import Progress
from vecbed_deploy.local_ray import Endpoint
from vecbed_proto import testbed_pb2 as pb
from vecbed_proto.testbed_pb2_grpc import HostStub
from vecbed_services.channels import CHANNEL_OPTIONS

_CONNECT_TIMEOUT_S = 60.0
_LEAD_S = 0.1  # from the word to start to model time 0
_POLL_S = 0.1
_SILENCE_S = 30.0  # a host that says nothing for this long is taken for dead


class LiveRun:
    """Always `close` it."""

    def __init__(self, endpoints: list[Endpoint]) -> None:
        self._names = [endpoint.name for endpoint in endpoints]
        self._addresses = [endpoint.address for endpoint in endpoints]
        self._channels = [grpc.insecure_channel(to, CHANNEL_OPTIONS) for to in self._addresses]
        self._stubs = [HostStub(channel) for channel in self._channels]
        self._news: queue.SimpleQueue[tuple[int, pb.Status | RunError | None]] = queue.SimpleQueue()
        self._told: dict[tuple[str, int], object] = {}  # a call that is dropped is cancelled
        self._drain = False

    def drain(self) -> None:
        """Stop the arrivals. Safe to call from a signal handler."""
        self._drain = True

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def __iter__(self) -> Iterator[Progress]:
        hosts = range(len(self._stubs))
        fleets = {host for host in hosts if self._names[host].startswith("fleet")}
        servers = set(hosts) - fleets
        self._start()
        running, busy = set(hosts), set(fleets)
        # Silence is counted in polls, so that a driver that was itself suspended blames no one.
        silent_s, polled_s = [0.0] * len(hosts), monotonic()
        while running:
            if self._drain:
                self._tell("Drain", fleets)
            if not busy:
                # Fleets go last: they count whatever a stalled server sends them too late.
                self._tell("Finish", servers & running or fleets)
            waited_s, polled_s = min(monotonic() - polled_s, 2 * _POLL_S), monotonic()
            for host in running:
                silent_s[host] += waited_s
                if silent_s[host] > _SILENCE_S:
                    raise RunError(f"{self._names[host]} has not answered for {_SILENCE_S:.0f} s.")
            try:
                host, status = self._news.get(timeout=_POLL_S)
            except queue.Empty:
                continue
            if isinstance(status, RunError):
                raise status
            if status is None:
                running.remove(host)
                continue
            silent_s[host] = 0.0
            yield _progress(host, status)
            if status.policy_error:
                raise PolicyError(status.policy_error)
            if status.testbed_error:
                name = self._names[host]
                raise RunError(f"a fault in vecbed stopped {name}:\n{status.testbed_error}")
            if status.drained:
                busy.discard(host)

    def _start(self) -> None:
        peers = pb.Peers(addresses=self._addresses)
        calls = [stub.Connect.future(peers, _CONNECT_TIMEOUT_S) for stub in self._stubs]
        for host, call in enumerate(calls):
            if call.exception() is not None:
                raise self._death(host)
        start = pb.Start(epoch_s=monotonic() + _LEAD_S)
        for host in range(len(self._stubs)):
            threading.Thread(target=self._follow, args=(host, start), daemon=True).start()

    def _tell(self, method: str, hosts: set[int]) -> None:
        """Call each host once, without waiting: its statuses show whether it heard."""
        for host in hosts:
            if (method, host) not in self._told:
                self._told[method, host] = getattr(self._stubs[host], method).future(pb.Ack())

    def _follow(self, host: int, start: pb.Start) -> None:
        ending: RunError | None = self._death(host)
        with contextlib.suppress(grpc.RpcError, ValueError):  # ValueError: we closed the channel
            for status in self._stubs[host].Run(start):
                self._news.put((host, status))
            ending = None
        self._news.put((host, ending))

    def _death(self, host: int) -> RunError:
        return RunError(f"the {self._names[host]} actor died.")


def _progress(host: int, status: pb.Status) -> Progress:
    loads = [LoadSample(x.resource, x.start_s, x.end_s, x.mean, x.busiest) for x in status.loads]
    return Progress(
        host,
        status.time_s,
        status.rows,
        status.in_flight,
        status.created_until_s,
        status.settled_s,
        status.drained,
        loads,
        status.revenue,
        status.dropped,
        status.output,
    )
