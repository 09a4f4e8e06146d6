"""Where the RSUs stand, as their operator would know."""

from math import cos, pi, sin
from typing import NamedTuple

from vecbed_core.config.scenario import Scenario
from vecbed_core.physical.road import RingRoad


class RsuSite(NamedTuple):
    """It is numbered within its region, and so are its neighbours."""

    number: int
    x_m: float
    y_m: float
    range_m: float
    neighbours: tuple[int, ...]


class Topology(NamedTuple):
    """Every region is a copy of the same road.

    In region k, the RSU numbered n has the id `k * len(rsus) + n`, and the vehicles' ids start at
    `k * vehicles`.
    """

    regions: int
    vehicles: int  # in each
    rsus: list[RsuSite]


def topology_of(scenario: Scenario) -> Topology:
    """A ring is drawn as a circle, with each RSU in the middle of its segment."""
    road = scenario.road
    if road.trace:
        places = scenario.arrays["sites"][:, :3].tolist()
        pairs = scenario.arrays["neighbours"].tolist()
    else:
        ring, radius_m = RingRoad(scenario), road.rsus * road.segment_m / (2 * pi)
        angles = [2 * pi * (number + 0.5) / road.rsus for number in range(road.rsus)]
        places = [(radius_m * cos(a), radius_m * sin(a), road.segment_m / 2) for a in angles]
        pairs = [ring.neighbours(number) for number in range(road.rsus)]
    rsus = [
        RsuSite(n, x_m, y_m, range_m, tuple({each: 0 for each in pairs[n] if each != n}))
        for n, (x_m, y_m, range_m) in enumerate(places)
    ]
    return Topology(scenario.scale, scenario.vehicles, rsus)
