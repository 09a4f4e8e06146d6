"""How vehicles, RSUs and regions are numbered, and the address of the node behind each.

Vehicles and RSUs are numbered across regions. Addresses run: the orchestrator, each region's
cloud, each RSU, each fleet. A fleet is a fixed block of vehicles, so the nodes of a run are the
same however many actors host them.
"""

from typing import Final, final

from mypy_extensions import i64

from vecbed_core.config.scenario import Scenario

ORCHESTRATOR: Final = 0
FLEET_SIZE: Final = 256
_MOST_RSU_GROUPS: Final = 128


@final
class Layout:
    def __init__(self, scenario: Scenario) -> None:
        self.tasks_per_s: Final[float] = scenario.tasks_per_s
        self.regions: Final[i64] = scenario.scale
        self.region_vehicles: Final[i64] = scenario.vehicles
        self.region_rsus: Final[i64] = scenario.road.rsus
        self.vehicles: Final[i64] = self.regions * self.region_vehicles
        self.rsus: Final[i64] = self.regions * self.region_rsus
        self.fleets: Final[i64] = (self.vehicles + FLEET_SIZE - 1) // FLEET_SIZE
        self.first_rsu: Final[i64] = 1 + self.regions
        self.first_fleet: Final[i64] = self.first_rsu + self.rsus
        self.nodes: Final[i64] = self.first_fleet + self.fleets
        # Metrics follow each of a region's RSUs; or, of very many, groups with this many in each.
        self.rsu_group_size: Final[i64] = (self.region_rsus - 1) // _MOST_RSU_GROUPS + 1
        self.rsu_groups: Final[i64] = (self.region_rsus - 1) // self.rsu_group_size + 1

    def task_id(self, vehicle: i64, number: i64) -> i64:
        """The id of a vehicle's `number`th task."""
        return number * self.vehicles + vehicle

    def vehicle_of(self, task_id: i64) -> i64:
        return task_id % self.vehicles

    def region_of(self, rsu: i64) -> i64:
        return rsu // self.region_rsus

    def home_of(self, vehicle: i64) -> i64:
        """A vehicle's region."""
        return vehicle // self.region_vehicles

    def segment_of(self, address: i64) -> i64:
        """Which of its region's RSUs this is; -1 for any other node."""
        is_rsu = self.first_rsu <= address < self.first_fleet
        return (address - self.first_rsu) % self.region_rsus if is_rsu else -1

    def rsu_group_at(self, address: i64) -> i64:
        """-1 for a node that is no RSU."""
        return self.segment_of(address) // self.rsu_group_size

    def cloud_address(self, region: i64) -> i64:
        return 1 + region

    def rsu_address(self, rsu: i64) -> i64:
        return self.first_rsu + rsu

    def fleet_address(self, vehicle: i64) -> i64:
        return self.first_fleet + vehicle // FLEET_SIZE

    def fleet_of(self, task_id: i64) -> i64:
        """The address of the fleet that created this task."""
        return self.fleet_address(self.vehicle_of(task_id))
