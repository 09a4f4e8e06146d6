"""What every node may know because it never changes: the scenario, the apps and the ground."""

from typing import TYPE_CHECKING, Any, Final, final

from mypy_extensions import i64

from vecbed_core.faults import Faults
from vecbed_core.inputs import store
from vecbed_core.inputs.hardware import Site, sites_of
from vecbed_core.layout import Layout
from vecbed_core.links.link import Medium
from vecbed_core.road import Ring, Road, Traced
from vecbed_core.task import apps_of

if TYPE_CHECKING:
    from vecbed_core.offloading import Offloading
    from vecbed_core.scenario import Scenario


class Ground:
    """The part that every kind of run has."""

    def __init__(self, scenario: Scenario) -> None:
        self.layout: Final = Layout(scenario)
        self.arrays: Final[Any] = store.arrays_of(scenario)
        self.road: Final[Road] = (
            Traced(scenario, self.arrays) if scenario.road.trace else Ring(scenario)
        )
        self.faults: Final = Faults(scenario)
        self.speed: Final[float] = scenario.speed
        self.duration_s: Final[float] = scenario.duration_s
        self.control_latency_s: Final[float] = scenario.control.latency_s
        self.decision_timeout_s: Final[float] = scenario.timeouts.decision_s


@final
class World(Ground):
    def __init__(self, scenario: Offloading) -> None:
        super().__init__(scenario)
        self.scenario: Final = scenario
        self.apps: Final = apps_of(scenario)
        self.wlan: Final = Medium("wlan", scenario, self.faults)
        self.man: Final = Medium("man", scenario, self.faults)
        self.wan: Final = Medium("wan", scenario, self.faults)
        self.cellular: Final = Medium("cellular", scenario, self.faults)
        self.man_is_regional: Final[bool] = scenario.links.man.scope == "region"
        self.results_follow: Final[bool] = scenario.road.handover == "follow"
        self.sites: Final[list[Site]] = sites_of(scenario)
        # VMs are numbered across the RSUs as if each had this many.
        self.vms_per_rsu: Final[i64] = max([site.server.vms for site in self.sites])
        self.task_timeout_s: Final[float] = scenario.timeouts.task_s
