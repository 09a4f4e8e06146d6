"""The driver's side of a live run: start the hosts, follow them, notice when one dies."""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from time import monotonic

import grpc

from vecbed_core.errors import PolicyError, RunError
from vecbed_core.meter import LoadSample
from vecbed_core.progress import Progress, Restart
from vecbed_core.scenario import Scenario
from vecbed_deploy.kills import Kills
from vecbed_deploy.local_ray import Endpoint, LocalRay
from vecbed_proto import testbed_pb2 as pb
from vecbed_proto.channels import CHANNEL_OPTIONS
from vecbed_proto.testbed_pb2_grpc import HostStub

# A status holds all the rows since the last.
_OPTIONS = [*CHANNEL_OPTIONS, ("grpc.max_receive_message_length", -1)]
_CONNECT_TIMEOUT_S = 60.0
_LEAD_S = 0.1  # from the word to start to model time 0
_POLL_S = 0.1
_SILENCE_S = 30.0  # a host that says nothing for this long is taken for dead


class LiveRun:
    """Always `close` it."""

    def __init__(self, scenario: Scenario, ray: LocalRay, endpoints: list[Endpoint]) -> None:
        self.endpoints = endpoints
        self.on_rejoin: Callable[[], None] = lambda: None
        self._names = scenario.services
        self._speed = scenario.speed
        self._kills = Kills(scenario, ray)
        self._channels = [grpc.insecure_channel(each.address, _OPTIONS) for each in endpoints]
        self._news: queue.SimpleQueue[tuple[int, pb.Status | RunError | None]] = queue.SimpleQueue()
        self._told: dict[tuple[str, int], object] = {}  # a call that is dropped is cancelled
        self._drain = False

    def drain(self) -> None:
        """Stop the arrivals. Safe to call from a signal handler."""
        self._drain = True

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def __iter__(self) -> Iterator[Progress | Restart]:
        hosts, kills = range(len(self._names)), self._kills
        fleets = {host for host in hosts if self._names[host].startswith("fleet")}
        servers = set(hosts) - fleets
        self._connect(hosts)
        self._epoch_s = monotonic() + _LEAD_S
        for host in hosts:
            self._run(host)
        running, busy = set(hosts), set(fleets)
        # Silence is counted in polls, so that a driver that was itself suspended blames no one.
        silent_s, polled_s = [0.0] * len(hosts), monotonic()
        while running:
            if self._drain:
                kills.hurry()
                self._tell("Drain", fleets - kills.down.keys())
            for host, killed_s, endpoint in kills.step(self._time_s()):
                back_s = self._rejoin(host, endpoint, _LEAD_S * self._speed * (host in fleets))
                busy |= {host} & fleets
                yield Restart(host, endpoint.name, killed_s, back_s)
            if not busy and not kills.down:
                kills.hurry()
                # Fleets go last: they count whatever a stalled server sends them too late.
                self._tell("Finish", servers & running or fleets)
            waited_s, polled_s = min(monotonic() - polled_s, 2 * _POLL_S), monotonic()
            for host in running:
                silent_s[host] = 0.0 if host in kills.down else silent_s[host] + waited_s
                if silent_s[host] > _SILENCE_S:
                    raise RunError(f"{self._names[host]} has not answered for {_SILENCE_S:.0f} s.")
            try:
                next_kill_s = max(0.0, kills.next_s() - self._time_s()) / self._speed
                host, status = self._news.get(timeout=min(_POLL_S, next_kill_s))
            except queue.Empty:
                continue
            if isinstance(status, RunError):
                if host not in kills.down:
                    raise status
                kills.down[host].gone = True
                continue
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

    def _time_s(self) -> float:
        return (monotonic() - self._epoch_s) * self._speed

    def _connect(self, hosts: Iterable[int], from_s: float = 0.0) -> None:
        down = self._kills.down
        addresses = ["" if i in down else each.address for i, each in enumerate(self.endpoints)]
        peers = pb.Peers(addresses=addresses, from_s=from_s)
        calls = {
            host: HostStub(self._channels[host]).Connect.future(peers, _CONNECT_TIMEOUT_S)
            for host in hosts
        }
        for host, call in calls.items():
            if call.exception() is not None:
                raise self._death(host)

    def _run(self, host: int) -> None:
        threading.Thread(target=self._follow, args=(host,), daemon=True).start()

    def _rejoin(self, host: int, endpoint: Endpoint, lead_s: float) -> float:
        """Returns when its nodes start. A fleet needs a lead, or its first answers are lost."""
        self.endpoints[host] = endpoint
        self._channels[host].close()
        self._channels[host] = grpc.insecure_channel(endpoint.address, _OPTIONS)
        self._told.pop(("Drain", host), None)
        from_s = self._time_s() + lead_s
        self._connect([host], from_s)
        self._run(host)
        self._connect({*range(len(self.endpoints))} - {host, *self._kills.down})
        self.on_rejoin()
        return from_s

    def _tell(self, method: str, hosts: set[int]) -> None:
        """Call each host once, without waiting: its statuses show whether it heard."""
        for host in hosts:
            if (method, host) not in self._told:
                stub = HostStub(self._channels[host])
                self._told[method, host] = getattr(stub, method).future(pb.Ack())

    def _follow(self, host: int) -> None:
        ending: RunError | None = self._death(host)
        with contextlib.suppress(grpc.RpcError, ValueError):  # ValueError: we closed the channel
            for status in HostStub(self._channels[host]).Run(pb.Start(epoch_s=self._epoch_s)):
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
