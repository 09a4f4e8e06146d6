"""The interface between the orchestrator and a policy: all that a policy can know."""

from typing import Any, Final, NamedTuple, final

from mypy_extensions import i64, mypyc_attr

from vecbed_core.engine.draws import Draws
from vecbed_core.offloading.task import App, Route, Task
from vecbed_core.physical.outcomes import OUTCOME_NAMES, SUCCESS
from vecbed_core.physical.topology import Topology
from vecbed_core.records import described, reduced
from vecbed_orchestrator.base_policy import CompiledPolicy


class Hardware(NamedTuple):
    """What one region is built of, as its operator would know: ratings, not present state.

    Where RSUs differ, these are their means.
    """

    vehicles: int
    rsus: int
    edge_vms: int  # at each RSU
    edge_cores: int  # in each VM
    edge_mips: float  # of each core
    edge_pooled: bool  # whether tasks are spread over all RSUs, and not run at the nearest
    cloud_vms: int
    cloud_cores: int
    cloud_mips: float
    onboard_cores: int
    onboard_mips: float
    wlan_mbps: float
    wan_mbps: float
    cellular_mbps: float


class Candidate(NamedTuple):
    """An RSU that a policy may name. Its VMs are numbered from 0."""

    rsu: int
    utilisation: float
    vms: int


class Reach(NamedTuple):
    """The servers that can be named from one cell."""

    rsus: tuple[tuple[int, int], ...]  # its own and then its two neighbours, each with its VMs
    cloud_vms: int


class Outages(NamedTuple):
    """A region's servers that are down."""

    rsus: tuple[int, ...]
    cloud: bool


_NOWHERE: Final = Reach((), 1)
NO_OUTAGES: Final = Outages((), False)


@final
class Placement:
    """A route with a named server. What is left out is chosen as usual; nothing is tried second."""

    def __init__(self, route: Any, rsu: Any = None, vm: Any = None) -> None:
        self.route: Final = route
        self.rsu: Final = rsu
        self.vm: Final = vm

    def __reduce__(self) -> tuple[object, ...]:
        return reduced(self)

    def __repr__(self) -> str:
        return described(self)


@final
class Setup:
    """What a policy is told before the first task."""

    def __init__(
        self,
        apps: list[App],
        routes: tuple[Route, ...],
        seed: int,
        hardware: Hardware,
        warmup_s: float,
        draws: Draws | None = None,  # pickles from release 0.1.0 have none
        topology: Topology | None = None,
    ) -> None:
        self.apps: Final = apps
        self.routes: Final = routes
        self.seed: Final = seed
        self.hardware: Final = hardware
        self.warmup_s: Final = warmup_s
        self.topology: Final = Topology(1, hardware.vehicles, []) if topology is None else topology
        self.draws: Final = Draws(seed, "policy") if draws is None else draws

    def __reduce__(self) -> tuple[object, ...]:
        return reduced(self)

    def draw(self, task: Task, number: int = 0) -> float:
        """A uniform number in [0, 1), the same for this seed, task and `number` on either clock."""
        return self.draws.uniform(task.id, number)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class View:
    """The task's region when its request arrived, as the latest load reports have it.

    Utilisations are 0 to 1. A link's figure is how long a transfer of the mean task's size would
    take on it, propagation included. `rsu_utilisation` and `wlan_*` are of the vehicle's own RSU.
    """

    def __init__(
        self,
        time_s: float,
        routes: tuple[Route, ...],
        rsu_utilisation: float,
        edge_utilisation: float,
        cloud_utilisation: float,
        wlan_up_s: float,
        wlan_down_s: float,
        wan_up_s: float,
        wan_down_s: float,
        cellular_up_s: float,
        cellular_down_s: float,
        reach: Reach | None = None,
        ahead_utilisation: float = 0.0,
        behind_utilisation: float = 0.0,
        outages: Outages | None = None,
    ) -> None:
        self.time_s: Final = time_s
        self.routes: Final = routes
        self.rsu_utilisation: Final = rsu_utilisation
        self.edge_utilisation: Final = edge_utilisation
        self.cloud_utilisation: Final = cloud_utilisation
        self.wlan_up_s: Final = wlan_up_s
        self.wlan_down_s: Final = wlan_down_s
        self.wan_up_s: Final = wan_up_s
        self.wan_down_s: Final = wan_down_s
        self.cellular_up_s: Final = cellular_up_s
        self.cellular_down_s: Final = cellular_down_s
        self.note: object = None  # the policy's own: what `decide` puts here, `learn` finds
        self.placement: Placement | None = None  # in an outcome: what `decide` named, if anything
        self.reach: Final = _NOWHERE if reach is None else reach
        self.ahead_utilisation: Final = ahead_utilisation
        self.behind_utilisation: Final = behind_utilisation
        self.outages: Final = NO_OUTAGES if outages is None else outages

    @property
    def candidates(self) -> list[Candidate]:
        """The vehicle's own RSU, then its neighbours. Out of range there are none."""
        loads = self.rsu_utilisation, self.ahead_utilisation, self.behind_utilisation
        found: dict[int, Candidate] = {}
        for index, (rsu, vms) in enumerate(self.reach.rsus):
            found.setdefault(rsu, Candidate(rsu, loads[index], vms))
        return list(found.values())

    @property
    def cloud_vms(self) -> int:
        return self.reach.cloud_vms

    @property
    def rsus_down(self) -> tuple[int, ...]:
        return self.outages.rsus

    @property
    def cloud_down(self) -> bool:
        return self.outages.cloud

    def link_s(self, route: Route) -> tuple[float, float]:
        """The up and down delays of the link that only this route has: WLAN, WAN or cellular."""
        if route is Route.EDGE:
            return self.wlan_up_s, self.wlan_down_s
        if route is Route.CLOUD_RSU:
            return self.wan_up_s, self.wan_down_s
        if route is Route.CLOUD_CELLULAR:
            return self.cellular_up_s, self.cellular_down_s
        return 0.0, 0.0

    def network_s(self, route: Route) -> float:
        """The sum of the delays of every link on the route, both ways."""
        up_s, down_s = self.link_s(route)
        wlan_s = self.wlan_up_s + self.wlan_down_s if route is Route.CLOUD_RSU else 0.0
        return up_s + down_s + wlan_s

    def __reduce__(self) -> tuple[object, ...]:
        return reduced(self)

    def __repr__(self) -> str:
        return described(self)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Outcome:
    """How a task ended, with the task and the view that its route was chosen on.

    For a failure, `service_time_s` is how long the vehicle took to learn of it.
    """

    def __init__(
        self, task: Task, view: View, route: Route, code: i64, service_time_s: float
    ) -> None:
        self.task: Final = task
        self.view: Final = view
        self.route: Final = route
        self.code: Final = code
        self.service_time_s: Final = service_time_s

    @property
    def success(self) -> bool:
        return self.code == SUCCESS

    @property
    def cause(self) -> str | None:
        """Why the task failed, such as `capacity`; None if it succeeded."""
        return None if self.success else OUTCOME_NAMES[self.code]

    @property
    def qoe_pct(self) -> float:
        return self.task.profile.qoe_pct(self.service_time_s) if self.success else 0.0

    def __reduce__(self) -> tuple[object, ...]:
        return reduced(self)

    def __repr__(self) -> str:
        return (
            f"Outcome(task={self.task.id}, route={self.route.name}, cause={self.cause!r}, "
            f"service_time_s={self.service_time_s:.4f}, qoe_pct={self.qoe_pct:.1f})"
        )


class OffloadingPolicy(CompiledPolicy):
    """`vecbed.Policy` in compiled form: the base of the built-in policies."""

    def prepare(self, setup: Setup) -> None:
        pass

    def decide(self, task: Task, view: View) -> Route:
        raise NotImplementedError

    def learn(self, outcome: Outcome) -> None:
        pass
