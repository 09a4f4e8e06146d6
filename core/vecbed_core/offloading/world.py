"""What every node of a run that offloads tasks may know, because it never changes."""

from typing import Final, final

from mypy_extensions import i64

from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.sites import Site, sites_of
from vecbed_core.offloading.task import apps_of
from vecbed_core.physical.links.link import Medium, Traffic
from vecbed_core.physical.world import World


@final
class OffloadingWorld(World):
    def __init__(self, scenario: OffloadingScenario) -> None:
        super().__init__(scenario)
        self.scenario: Final = scenario
        self.apps: Final = apps_of(scenario)
        links, traffic = scenario.links, _traffic(scenario)
        self.wlan: Final = Medium("wlan", links.wlan, scenario, traffic, self.faults)
        self.man: Final = Medium("man", links.man, scenario, traffic, self.faults)
        self.wan: Final = Medium("wan", links.wan, scenario, traffic, self.faults)
        self.cellular: Final = Medium("cellular", links.cellular, scenario, traffic, self.faults)
        self.man_is_regional: Final[bool] = scenario.links.man.scope == "region"
        self.results_follow: Final[bool] = scenario.road.handover == "follow"
        self.sites: Final[list[Site]] = sites_of(scenario)
        # VMs are numbered across the RSUs as if each had this many.
        self.vms_per_rsu: Final[i64] = max([site.server.vms for site in self.sites])
        self.task_timeout_s: Final[float] = scenario.timeouts.task_s


def _traffic(scenario: OffloadingScenario) -> Traffic:
    apps = [app.as_told() for app in scenario.apps.values()]
    rate: float = sum([app.share / app.gap_s for app in apps])
    mean_kb = (
        sum([app.share / app.gap_s * app.input_kb for app in apps]) / rate,
        sum([app.share / app.gap_s * app.output_kb for app in apps]) / rate,
    )
    vehicle_mean_kb = (
        sum([app.share * app.input_kb for app in apps]),
        sum([app.share * app.output_kb for app in apps]),
    )
    start_s, timeout_s = scenario.workload.start_from_s, scenario.timeouts.task_s
    return Traffic(rate, mean_kb, vehicle_mean_kb, start_s, timeout_s)
