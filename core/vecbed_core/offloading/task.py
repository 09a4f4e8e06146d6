"""A task, its app, and the routes that it can take."""

from enum import IntEnum
from typing import TYPE_CHECKING, Final, final

from mypy_extensions import i64, mypyc_attr

from vecbed_core.records import described, field_names, reduced

if TYPE_CHECKING:
    from vecbed_core.offloading.config import OffloadingScenario


class Route(IntEnum):
    """Where a task runs."""

    EDGE = 0
    CLOUD_RSU = 1
    CLOUD_CELLULAR = 2
    LOCAL = 3


# Nodes and rows hold routes and causes as small integers, which compile to machine words.
EDGE: Final = 0
CLOUD_RSU: Final = 1
CLOUD_CELLULAR: Final = 2
LOCAL: Final = 3
NO_ROUTE: Final = 4
ROUTES: Final[list[Route]] = list(Route)
ROUTE_NAMES: Final = ["edge", "cloud_rsu", "cloud_cellular", "local", "none"]


def route_code(route: Route) -> i64:
    if route is Route.EDGE:
        return EDGE
    if route is Route.CLOUD_RSU:
        return CLOUD_RSU
    return CLOUD_CELLULAR if route is Route.CLOUD_CELLULAR else LOCAL


def open_routes(scenario: OffloadingScenario) -> tuple[Route, ...]:
    return tuple(ROUTES if scenario.onboard.open else ROUTES[:LOCAL])


@final
class App:
    """An application's public profile. Sizes, length and gap are means; shares are 0 to 1."""

    def __init__(
        self,
        index: i64,
        name: str,
        input_kb: float,
        output_kb: float,
        length_mi: float,
        edge_share: float,
        cloud_share: float,
        deadline_s: float,
        sensitivity: float,
        gap_s: float,
    ) -> None:
        self.index: Final = index
        self.name: Final = name
        self.input_kb: Final = input_kb
        self.output_kb: Final = output_kb
        self.length_mi: Final = length_mi
        self.edge_share: Final = edge_share
        self.cloud_share: Final = cloud_share
        self.deadline_s: Final = deadline_s
        self.sensitivity: Final = sensitivity
        self.gap_s: Final = gap_s

    def timeliness(self, service_time_s: float) -> float:
        """1 up to the deadline, falling in a line to 0 at twice the deadline."""
        if service_time_s <= self.deadline_s:
            return 1.0
        return max(0.0, 2.0 - service_time_s / self.deadline_s)

    def qoe_pct(self, service_time_s: float) -> float:
        """The QoE of a task that succeeds after this long."""
        if service_time_s <= self.deadline_s:
            return 100.0
        return 100.0 * (1.0 - self.sensitivity) * self.timeliness(service_time_s)

    def __reduce__(self) -> tuple[object, ...]:
        return reduced(self)

    def __repr__(self) -> str:
        return f"App({self.name!r})"


def apps_of(scenario: OffloadingScenario) -> list[App]:
    """An app's profile has the settings that its constructor names."""
    keys = field_names(App)[2:]
    return [
        App(index, name, *[getattr(app.as_told(), key) for key in keys])
        for index, (name, app) in enumerate(scenario.apps.items())
    ]


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Task:
    """What a vehicle tells the orchestrator about a task."""

    def __init__(
        self,
        id: i64,
        vehicle: i64,
        profile: App,
        created_s: float,
        rsu: i64,
        input_kb: float,
        output_kb: float,
        length_mi: float,
    ) -> None:
        self.id: Final = id
        self.vehicle: Final = vehicle
        self.profile: Final = profile
        self.created_s: Final = created_s
        self.rsu: Final = rsu
        self.input_kb: Final = input_kb
        self.output_kb: Final = output_kb
        self.length_mi: Final = length_mi

    @property
    def app(self) -> str:
        return self.profile.name

    @property
    def deadline_s(self) -> float:
        return self.profile.deadline_s

    def __reduce__(self) -> tuple[object, ...]:
        return reduced(self)

    def __repr__(self) -> str:
        return described(self)
