"""How the policies of offloading runs are found, wrapped and prepared."""

from statistics import fmean

from vecbed_core.engine.draws import Draws
from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.sites import sites_of
from vecbed_core.offloading.task import apps_of, open_routes
from vecbed_core.physical.topology import topology_of
from vecbed_orchestrator.built_in import gathered
from vecbed_orchestrator.offloading import policies
from vecbed_orchestrator.offloading.guard import GuardedOffloading
from vecbed_orchestrator.offloading.policy import Hardware, Setup
from vecbed_orchestrator.offloading.user_policy import Policy
from vecbed_orchestrator.policy_kind import PolicyKind


def _setup(scenario: OffloadingScenario, seed: int, draws: Draws) -> Setup:
    edge, cloud, onboard, links = scenario.edge, scenario.cloud, scenario.onboard, scenario.links
    sites = sites_of(scenario)
    vms, cores, mips = (
        fmean(getattr(s.server, n) for s in sites) for n in ("vms", "cores", "speed_mips")
    )
    hardware = Hardware(
        scenario.vehicles,
        scenario.road.rsus,
        *(round(vms), round(cores), mips, edge.placement == "round-robin"),
        *(cloud.vms, cloud.cores, cloud.speed_mips),
        *(onboard.cores, onboard.speed_mips),
        *(
            fmean(site.wlan_mbps for site in sites),
            links.wan.bandwidth_mbps,
            links.cellular.bandwidth_mbps,
        ),
    )
    apps, routes = apps_of(scenario), open_routes(scenario)
    return Setup(apps, routes, seed, hardware, scenario.warmup_s, draws, topology_of(scenario))


OFFLOADING_POLICIES = PolicyKind(
    built_in=gathered(policies),
    explorer="fixed",
    longest_exploration_s=600,
    user_base=Policy,
    method="decide",
    subject="task",
    guard=GuardedOffloading,
    proxy="vecbed_orchestrator.offloading.proxy:RemoteOffloading",
    setup=_setup,
)
