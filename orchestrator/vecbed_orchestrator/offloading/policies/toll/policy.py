"""`toll`: take the route with the best expected QoE, net of congestion prices.

A learner that picks what looks best for each task overloads that route, because the cost falls on
other tasks and shows only later. So each link direction and each pool of VMs has a price
(`congestion.py`), and each route's QoE is learned from outcomes (`forecast.py`). It starts cold,
knowing only the hardware's ratings and the apps' profiles, and takes its time scales from those.
"""

from math import inf
from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64, mypyc_attr

from vecbed_core.offloading.task import Route, Task, route_code
from vecbed_core.physical.links.link import KB_PER_MEGABIT
from vecbed_core.physical.outcomes import CAPACITY, NETWORK, SUCCESS, TIMEOUT
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.offloading.policies.toll.congestion import (
    CongestionPrice,
    PressureEstimate,
)
from vecbed_orchestrator.offloading.policies.toll.forecast import ForecastBin, QoeForecast
from vecbed_orchestrator.offloading.policy import OffloadingPolicy, Outcome, Setup, View

# None of these has a unit, so they hold at any size of system. docs/policies.md says how they
# were chosen.
_LINK_STEEPNESS: Final = 12
_POOL_STEEPNESS: Final = 6
# A full link fails everyone, and the tasks that then avoid it report no loss to learn from.
_LINK_FLOOR_PCT: Final = 250.0
_LINK_CEILING: Final = 1.5
_POOL_CEILING: Final = 4.0
_HORIZON_TRANSFERS: Final = 16.0
_HORIZON_RUNS: Final = 4.0
_MEMORY_DEADLINES: Final = 60.0
_MARGIN: Final = 1.1  # a task may take this much longer than estimated
_NO_BIN: Final = ForecastBin()


@final
class _Resource:
    """One kind of resource: its price, each copy's pressure, and a quote for the current task."""

    def __init__(
        self, pricing: CongestionPrice, capacity: float, horizon_s: float, per_rsu: bool
    ) -> None:
        self.pricing: Final = pricing
        self.capacity: Final = capacity
        self.per_rsu: Final = per_rsu
        self._horizon_s: Final = horizon_s
        self._estimates = vec[PressureEstimate]()
        self._copy: i64 = 0
        self._demand = 0.0
        self.pressure = 0.0
        self.strain = 0.0
        self.price = 0.0

    def quote(self, copy: i64, time_s: float, demand: float, most: float, floor: float) -> None:
        """The task adds at most `most` to the pressure at once. `floor` is a pressure reported."""
        while copy >= len(self._estimates):
            self._estimates = append(
                self._estimates, PressureEstimate(self.capacity, self._horizon_s)
            )
        estimate = self._estimates[copy]
        self._copy, self._demand = copy, demand
        self.pressure = max(
            floor, estimate.pressure(time_s) + min(most, demand * estimate.per_demand)
        )
        self.strain = self.pricing.strain(self.pressure)
        self.price = self.pricing.price(self.strain, demand)

    def commit(self) -> None:
        self._estimates[self._copy].commit(self._demand)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class _DecisionNote:
    """What `learn` needs of a decision."""

    def __init__(
        self, forecast_bin: ForecastBin, prior_pct: float, idle_pct: float, strains: vec[float]
    ) -> None:
        self.forecast_bin: Final = forecast_bin
        self.prior_pct: Final = prior_pct
        self.idle_pct: Final = idle_pct
        self.strains: Final = strains


@final
class Toll(OffloadingPolicy):
    def prepare(self, setup: Setup) -> None:
        hardware, apps = setup.hardware, setup.apps
        deadline_s = min([app.deadline_s for app in apps])
        memory_s = _MEMORY_DEADLINES * deadline_s
        narrowest_mbps = min(hardware.wan_mbps, hardware.cellular_mbps)

        def link(mbps: float, sizes_kb: list[float], copies: int) -> _Resource:
            rate, typical = mbps * KB_PER_MEGABIT, sum(sizes_kb) / len(apps)
            # The wider a link, the more is lost with it, so the narrowest gives way first.
            ceiling = _LINK_CEILING * mbps * copies / narrowest_mbps
            pricing = CongestionPrice(_LINK_STEEPNESS, _LINK_FLOOR_PCT, ceiling, typical, memory_s)
            horizon_s = max(deadline_s, _HORIZON_TRANSFERS * typical / rate)
            return _Resource(pricing, rate, horizon_s, copies > 1)

        def pool(
            vms: int, cores: int, mips: float, shares: list[float], per_rsu: bool
        ) -> _Resource:
            runs_s = [app.length_mi / mips for app in apps]
            held = [max(1.0 / cores, shares[i]) * runs_s[i] for i in range(len(apps))]
            pricing = CongestionPrice(
                _POOL_STEEPNESS, 0.0, _POOL_CEILING, sum(held) / len(apps), memory_s
            )
            horizon_s = max(1e-3, _HORIZON_RUNS * sum(runs_s) / len(apps))
            return _Resource(pricing, float(vms), horizon_s, per_rsu)

        sizes = [app.input_kb for app in apps], [app.output_kb for app in apps]
        wlan = [link(hardware.wlan_mbps, each, hardware.rsus) for each in sizes]
        wan = [link(hardware.wan_mbps, each, 1) for each in sizes]
        cellular = [link(hardware.cellular_mbps, each, 1) for each in sizes]
        edge_vms = hardware.edge_vms * (hardware.rsus if hardware.edge_pooled else 1)
        edge_shares, cloud_shares = [a.edge_share for a in apps], [a.cloud_share for a in apps]
        self._edge = pool(
            edge_vms, hardware.edge_cores, hardware.edge_mips, edge_shares, not hardware.edge_pooled
        )
        self._cloud = pool(
            hardware.cloud_vms, hardware.cloud_cores, hardware.cloud_mips, cloud_shares, False
        )
        self._links = vec[_Resource](wlan + wan + cellular)  # up, down, up, down, ...
        edge, cloud = [self._edge], [self._cloud]
        # By route. A pool of VMs comes last.
        self._paths = [
            vec[_Resource](wlan + edge),
            vec[_Resource](wlan + wan + cloud),
            vec[_Resource](cellular + cloud),
            vec[_Resource](),
        ]
        edge_mips, cloud_mips = hardware.edge_mips, hardware.cloud_mips
        self._mips = vec[float]([edge_mips, cloud_mips, cloud_mips, hardware.onboard_mips])
        self._edge_core = 1.0 / hardware.edge_cores
        self._cloud_core = 1.0 / hardware.cloud_cores
        self._vehicles: i64 = hardware.vehicles
        self._least_network_s = vec[float]([inf] * len(self._paths))
        self._forecast = QoeForecast(len(apps), memory_s)

    def decide(self, task: Task, view: View) -> Route:
        self._quote(task, view)
        app: Final = task.profile
        best, best_net = view.routes[0], -inf
        best_bin, best_prior, best_idle = _NO_BIN, 0.0, 0.0
        for route in view.routes:
            code = route_code(route)
            price = pressure = 0.0
            for resource in self._paths[code]:
                price += resource.price
                pressure = max(pressure, resource.pressure)
            network_s = view.network_s(route)
            self._least_network_s[code] = min(self._least_network_s[code], network_s)
            run_s = task.length_mi / self._mips[code]
            time_s = network_s + run_s
            prior = 0.5 * (app.qoe_pct(time_s) + app.qoe_pct(_MARGIN * time_s))
            forecast_bin = self._forecast.forecast_bin(
                app.index, code, time_s / app.deadline_s, pressure
            )
            net = self._forecast.expect(forecast_bin, view.time_s, prior) - price - 1e-3 * time_s
            if net > best_net:
                best, best_net, best_bin, best_prior = route, net, forecast_bin, prior
                best_idle = app.qoe_pct(_MARGIN * (self._least_network_s[code] + run_s))
        path = self._paths[route_code(best)]
        for resource in path:
            resource.commit()
        strains = vec[float]([resource.strain for resource in path])
        view.note = _DecisionNote(best_bin, best_prior, best_idle, strains)
        return best

    def learn(self, outcome: Outcome) -> None:
        note = outcome.view.note
        assert isinstance(note, _DecisionNote)
        code, qoe_pct = outcome.code, outcome.qoe_pct
        time_s = outcome.task.created_s + outcome.service_time_s
        self._forecast.observe(note.forecast_bin, time_s, qoe_pct - note.prior_pct)
        if code not in (SUCCESS, CAPACITY, NETWORK, TIMEOUT):
            return  # not the work of congestion
        # The loss is shared among the resources that could have caused it, by their strain.
        path = self._paths[route_code(outcome.route)]
        first: i64 = max(0, len(path) - 1) if code == CAPACITY else 0
        last: i64 = len(path) - 1 if code == NETWORK else len(path)
        total = 1e-30
        for i in range(first, last):
            total += note.strains[i]
        lost_pct = max(0.0, note.idle_pct - qoe_pct)
        for i in range(len(path)):
            blame = note.strains[i] / total if first <= i < last else 0.0
            path[i].pricing.observe(time_s, note.strains[i], blame * lost_pct, qoe_pct)

    def _quote(self, task: Task, view: View) -> None:
        time_s, rsu, region = view.time_s, max(0, task.rsu), task.vehicle // self._vehicles
        for i in range(len(self._links)):
            link = self._links[i]
            size_kb = task.output_kb if i & 1 else task.input_kb
            link.quote(rsu if link.per_rsu else region, time_s, size_kb, 1.0, 0.0)
        # A task holds a core or its admitted share of a VM, whichever is more.
        edge, cloud = self._edge, self._cloud
        held = max(self._edge_core, task.profile.edge_share)
        edge.quote(
            rsu if edge.per_rsu else region,
            time_s,
            held * task.length_mi / self._mips[0],
            held / edge.capacity,
            view.rsu_utilisation if edge.per_rsu else view.edge_utilisation,
        )
        held = max(self._cloud_core, task.profile.cloud_share)
        demand = held * task.length_mi / self._mips[1]
        cloud.quote(region, time_s, demand, held / cloud.capacity, view.cloud_utilisation)


NAMES: Final = {"toll": BuiltIn(Toll, "The best expected QoE net of learned congestion prices.")}
