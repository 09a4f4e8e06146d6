"""`game-theory`: each vehicle's best response, as in EdgeCloudSim's vehicular sample.

Its quirks are kept, because the papers compare against them. A vehicle responds only to those
numbered below it in its region. Its "arrival rate" is its app's mean gap over 20. The cloud's run
time is rounded down to whole seconds, and the WLAN is left out of the cloud's delay.
"""

from math import floor, inf
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from vecbed_core.offloading.task import Route, Task
from vecbed_core.physical.road import UNCOVERED
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.offloading.policy import OffloadingPolicy, Setup, View

_FIRST_FACTOR: Final = 1.0 - 0.5 * 0.33
_PRICING: Final = 0.6


@final
class Products:
    """Numbers in a segment tree, so that the product of any first few costs O(log n)."""

    def __init__(self, count: i64, value: float) -> None:
        self._count: Final = count
        tree = vec[float]([value] * int(2 * count))
        for node in range(count - 1, 0, -1):
            tree[node] = tree[2 * node] * tree[2 * node + 1]
        self._tree: Final = tree

    def set(self, index: i64, value: float) -> None:
        node = self._count + index
        self._tree[node] = value
        while node > 1:
            node >>= 1
            self._tree[node] = self._tree[2 * node] * self._tree[2 * node + 1]

    def before(self, index: i64) -> float:
        product = 1.0
        low, high = self._count, self._count + index
        while low < high:
            if low & 1:
                product *= self._tree[low]
            if high & 1:
                product *= self._tree[high - 1]
            low, high = (low + 1) >> 1, high >> 1
        return product


@final
class GameTheory(OffloadingPolicy):
    def prepare(self, setup: Setup) -> None:
        self._setup = setup
        self._vehicles = setup.hardware.vehicles
        self._edge_mips = setup.hardware.edge_mips
        self._cloud_mips = setup.hardware.cloud_mips
        self._regions: dict[int, Products] = {}

    def decide(self, task: Task, view: View) -> Route:
        if task.rsu == UNCOVERED:
            return Route.CLOUD_CELLULAR
        region, vehicle = task.vehicle // self._vehicles, task.vehicle % self._vehicles
        if region not in self._regions:
            self._regions[region] = Products(self._vehicles, _FIRST_FACTOR)
        others = self._regions[region]
        cloud = Route.CLOUD_RSU if self._setup.draw(task, 1) < 0.5 else Route.CLOUD_CELLULAR
        spare = 1.0 - view.edge_utilisation
        edge_s = task.length_mi / self._edge_mips / spare if spare > 0.0 else inf
        up_s, down_s = view.link_s(cloud)
        cloud_s = up_s + down_s + floor(task.length_mi / self._cloud_mips)
        gain_s = edge_s + view.network_s(Route.EDGE) - cloud_s
        crowding = 2.0 * _PRICING * 6.0 * task.deadline_s * (1.0 - others.before(vehicle))
        chance = gain_s / crowding if crowding != 0.0 else (inf if gain_s > 0.0 else 0.0)
        chance = 0.99 if chance >= 1.0 else chance if chance > 0.0 else 0.01
        others.set(vehicle, 1.0 - task.profile.gap_s / 20.0 * chance)
        return cloud if self._setup.draw(task) < chance else Route.EDGE


NAMES: Final = {"game-theory": BuiltIn(GameTheory, "EdgeCloudSim's best response of each vehicle.")}
