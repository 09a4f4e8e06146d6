"""What each of a region's RSUs is built of."""

from itertools import cycle, islice
from math import isnan
from typing import NamedTuple

from vecbed_core.config.hardware import ServerSettings
from vecbed_core.errors import InputError
from vecbed_core.offloading.config import MAX_VMS, OffloadingScenario


class Site(NamedTuple):
    server: ServerSettings
    wlan_mbps: float


def mips_at(scenario: OffloadingScenario, tier: str) -> list[float]:
    """Of a core at each of a region's RSUs; or, for another tier, its one speed."""
    if tier == "edge":
        return [site.server.speed_mips for site in sites_of(scenario)]
    return [getattr(scenario, tier).speed_mips]


def sites_of(scenario: OffloadingScenario) -> list[Site]:
    """A table of sites has the last word, then `edge.each`, then `edge`."""
    servers = islice(cycle(scenario.edge.each or [scenario.edge]), scenario.road.rsus)
    sites = [Site(server, scenario.links.wlan.bandwidth_mbps) for server in servers]
    if scenario.road.sites is None:
        return sites
    for index, (vms, cores, mips, mbps) in enumerate(scenario.arrays["sites"][:, 3:].tolist()):
        given = {key: int(n) for key, n in (("vms", vms), ("cores", cores)) if not isnan(n)}
        server = sites[index].server.model_copy(
            update=given | ({} if isnan(mips) else {"speed_mips": mips})
        )
        sites[index] = Site(server, sites[index].wlan_mbps if isnan(mbps) else mbps)
    if scenario.scale * sum(site.server.vms for site in sites) > MAX_VMS:
        raise InputError(f"road.sites: they have more than the limit of {MAX_VMS:,} VMs.")
    return sites
