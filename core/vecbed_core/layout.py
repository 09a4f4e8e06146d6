"""How vehicles, RSUs and regions are numbered, and the address of the node behind each.

Vehicles and RSUs are numbered across regions. Addresses run: the orchestrator, each region's
cloud, each RSU, each fleet. A fleet is a fixed block of vehicles, so the nodes of a run are the
same however many actors host them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

if TYPE_CHECKING:
    from vecbed_core.scenario import Scenario

ORCHESTRATOR: Final = 0
FLEET_SIZE: Final = 256


@final
class Layout:
    def __init__(self, scenario: Scenario) -> None:
        self.tasks_per_s: Final[float] = scenario.tasks_per_s
        self.regions: Final[int] = scenario.scale
        self.region_vehicles: Final[int] = scenario.vehicles
        self.region_rsus: Final[int] = scenario.road.rsus
        self.vehicles: Final[int] = self.regions * self.region_vehicles
        self.rsus: Final[int] = self.regions * self.region_rsus
        self.fleets: Final[int] = (self.vehicles + FLEET_SIZE - 1) // FLEET_SIZE
        self.first_rsu: Final[int] = 1 + self.regions
        self.first_fleet: Final[int] = self.first_rsu + self.rsus
        self.nodes: Final[int] = self.first_fleet + self.fleets

    def task_id(self, vehicle: int, number: int) -> int:
        """The id of a vehicle's `number`th task."""
        return number * self.vehicles + vehicle

    def vehicle_of(self, task_id: int) -> int:
        return task_id % self.vehicles

    def region_of(self, rsu: int) -> int:
        return rsu // self.region_rsus

    def home_of(self, vehicle: int) -> int:
        """A vehicle's region."""
        return vehicle // self.region_vehicles

    def segment_of(self, address: int) -> int:
        """Which of its region's RSUs this is; -1 for any other node."""
        is_rsu = self.first_rsu <= address < self.first_fleet
        return (address - self.first_rsu) % self.region_rsus if is_rsu else -1

    def cloud_address(self, region: int) -> int:
        return 1 + region

    def rsu_address(self, rsu: int) -> int:
        return self.first_rsu + rsu

    def fleet_address(self, vehicle: int) -> int:
        return self.first_fleet + vehicle // FLEET_SIZE

    def fleet_of(self, task_id: int) -> int:
        """The address of the fleet that created this task."""
        return self.fleet_address(self.vehicle_of(task_id))
