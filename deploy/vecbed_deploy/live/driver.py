"""The driver's side of a live run: start the hosts, follow them, notice when one dies."""

import contextlib
import json
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from time import monotonic
from typing import Any

import grpc

from vecbed_core.config.events import ScenarioEvent
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.meter import LoadSample
from vecbed_core.engine.progress import Progress, Restart
from vecbed_core.errors import PolicyError, RunError
from vecbed_deploy.live.host_client import HostClient
from vecbed_deploy.live.kills import KillSchedule
from vecbed_deploy.live.ray_session import Endpoint, RaySession
from vecbed_proto import testbed_pb2 as pb
from vecbed_proto.channels import REACH_TIMEOUT_S

_CONNECT_TIMEOUT_S = 600.0  # a fleet that was restarted late has many tasks to skip
_LEAD_S = 0.1  # from the word to start to model time 0
_POLL_S = 0.1
_SILENCE_S = 30.0  # a host that says nothing for this long is taken for dead
_CLOCK_PERIOD_S = 10.0


class LiveRun:
    """Hosts that are `on_cluster` have clocks of their own. Always `close` it."""

    def __init__(
        self,
        scenario: Scenario,
        ray: RaySession,
        endpoints: list[Endpoint],
        token: str,
        on_cluster: bool,
    ) -> None:
        self.clients = [HostClient(endpoint, token) for endpoint in endpoints]
        self.on_rejoin: Callable[[], None] = lambda: None
        self.token = token
        self._on_cluster = on_cluster
        self._fleets = {host for host, role in enumerate(scenario.roles) if role == "fleets"}
        self._speed = scenario.speed
        self._kills = KillSchedule(scenario, ray)
        self._statuses: queue.SimpleQueue[tuple[int, pb.Status | RunError | None]] = (
            queue.SimpleQueue()
        )
        self._injected: list[pb.Event] = []
        self._drain = False
        self._closed = threading.Event()

    def connect(self) -> None:
        """Check that each host can be reached, from here and from every other."""
        for host in range(len(self.clients)):
            self._read_clock(host)
        self._connect(range(len(self.clients)))

    def drain(self) -> None:
        """Stop the arrivals. Safe to call from a signal handler."""
        self._drain = True

    def inject(self, event: ScenarioEvent) -> None:
        """Add an event that is yet to start. Call it between two of the run's items."""
        message = pb.Event(json=json.dumps(event.model_dump()))
        self._injected.append(message)
        self._kills.add(event)
        hosts = [host for host in range(len(self.clients)) if host not in self._kills.down]
        self._send_events(hosts, [message])

    @property
    def is_draining(self) -> bool:
        return self._drain

    def time_s(self) -> float:
        return (monotonic() - self._epoch_s) * self._speed

    def close(self) -> None:
        self._closed.set()
        for client in self.clients:
            client.close()

    def __iter__(self) -> Iterator[Progress | Restart]:
        clients, fleets, kills = self.clients, self._fleets, self._kills
        running, busy = {*range(len(clients))}, {*fleets}
        self._epoch_s = monotonic() + _LEAD_S
        for host in running:
            self._run(host)
        if self._on_cluster:
            threading.Thread(target=self._keep_clocks, daemon=True).start()
        # Silence is counted in polls, so that a driver that was itself suspended blames no one.
        silent_s, polled_s = [0.0] * len(clients), monotonic()
        while running:
            if self._drain:
                kills.cancel()
                for host in fleets - kills.down.keys():
                    clients[host].call_once("Drain")
            for host, killed_s, endpoint in kills.step(self.time_s()):
                back_s = self._rejoin(host, endpoint)
                busy |= {host} & fleets
                yield Restart(host, endpoint.name, killed_s, back_s)
            if not busy and not kills.down:
                kills.cancel()
                # Fleets go last: they count whatever a stalled server sends them too late.
                for host in running - fleets or fleets:
                    clients[host].call_once("Finish")
            waited_s, polled_s = min(monotonic() - polled_s, 2 * _POLL_S), monotonic()
            for host in running:
                silent_s[host] = 0.0 if host in kills.down else silent_s[host] + waited_s
                if silent_s[host] > _SILENCE_S:
                    raise RunError(f"{clients[host]} has not answered for {_SILENCE_S:.0f} s.")
            try:
                next_kill_s = max(0.0, kills.next_s() - self.time_s()) / self._speed
                host, status = self._statuses.get(timeout=min(_POLL_S, next_kill_s))
            except queue.Empty:
                continue
            if isinstance(status, RunError):
                if host not in kills.down:
                    raise status
                kills.down[host].gone = True
            elif status is None:
                running.remove(host)
            else:
                silent_s[host] = 0.0
                yield _progress(status)
                if status.policy_error:
                    raise PolicyError(status.policy_error)
                if status.run_error:
                    raise RunError(status.run_error)
                if status.testbed_error:
                    name = clients[host].endpoint.name
                    raise RunError(f"a fault in vecbed stopped {name}:\n{status.testbed_error}")
                if status.drained:
                    busy.discard(host)

    def _send_events(self, hosts: list[int], events: list[pb.Event]) -> None:
        for event in events:
            calls = {host: self.clients[host].call("Inject", event, _SILENCE_S) for host in hosts}
            for host, call in calls.items():
                if call.exception() is not None:
                    raise self._death(host)

    def _read_clock(self, host: int) -> None:
        try:
            if self._on_cluster:
                self.clients[host].read_clock(REACH_TIMEOUT_S)
        except grpc.RpcError:
            raise _unreachable(self.clients[host], "here") from None

    def _keep_clocks(self) -> None:
        while not self._closed.wait(_CLOCK_PERIOD_S):
            for client in self.clients:
                with contextlib.suppress(grpc.RpcError, ValueError):  # its stream will show why
                    if client.read_clock(1.0):
                        client.call("Clock", client.start(self._epoch_s), 1.0).result()

    def _connect(
        self, hosts: Iterable[int], from_s: float = 0.0, changed: Iterable[int] = ()
    ) -> None:
        clients, down = self.clients, self._kills.down
        addresses = [
            "" if i in down else client.endpoint.address for i, client in enumerate(clients)
        ]
        peers = pb.Peers(addresses=addresses, from_s=from_s, changed=changed)
        calls = {host: clients[host].call("Connect", peers, _CONNECT_TIMEOUT_S) for host in hosts}
        for host, call in calls.items():
            if call.exception() is not None:
                raise self._death(host)
            for peer in call.result().hosts:
                raise _unreachable(clients[peer], str(clients[host]))

    def _run(self, host: int) -> None:
        threading.Thread(target=self._follow, args=(host,), daemon=True).start()

    def _rejoin(self, host: int, endpoint: Endpoint) -> float:
        """Returns when its nodes start. A fleet needs a lead, or its first answers are lost."""
        self.clients[host].close()
        self.clients[host] = HostClient(endpoint, self.token)
        self._read_clock(host)
        self._send_events([host], self._injected)
        from_s = self.time_s() + _LEAD_S * self._speed * (host in self._fleets)
        self._connect([host], from_s)
        self._run(host)
        self._connect({*range(len(self.clients))} - {host, *self._kills.down}, changed=[host])
        self.on_rejoin()
        return from_s

    def _follow(self, host: int) -> None:
        client = self.clients[host]
        ending: RunError | None = self._death(host)
        with contextlib.suppress(grpc.RpcError, ValueError):  # ValueError: we closed the channel
            for status in client.call("Run", client.start(self._epoch_s)):
                self._statuses.put((host, status))
            ending = None
        self._statuses.put((host, ending))

    def _death(self, host: int) -> RunError:
        endpoint = self.clients[host].endpoint
        where = f" at {endpoint.address}" if self._on_cluster else ""
        return RunError(f"the {endpoint.name} actor{where} died.")


def _unreachable(client: HostClient, origin: str) -> RunError:
    return RunError(
        f"{client} cannot be reached from {origin}. Open that port between the hosts; "
        "live.first_port fixes which ports are used."
    )


def _progress(status: pb.Status) -> Progress:
    loads = [LoadSample(*(getattr(x, name) for name in LoadSample._fields)) for x in status.loads]
    named: dict[str, Any] = {field.name: getattr(status, field.name) for field in fields(Progress)}
    named["loads"] = loads
    return Progress(**named)
