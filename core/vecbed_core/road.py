"""Which RSU a vehicle can reach, and until when.

This is the physical world and not a node's state, so any node may ask. On the ring a position
is a pure function of the seed, the vehicle and the time.
"""

from __future__ import annotations

from math import floor, inf
from typing import TYPE_CHECKING, Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from vecbed_core.draws import Draws

if TYPE_CHECKING:
    from vecbed_core.scenario import Scenario


@final
class Road:
    """A one-way ring in each region. RSU i covers segment i, whose speed every vehicle keeps."""

    def __init__(self, scenario: Scenario) -> None:
        road = scenario.road
        self._rsus: Final[i64] = road.rsus
        self._vehicles: Final[i64] = scenario.vehicles
        self._stationary: Final[bool] = road.start == "stationary"
        self._draws: Final = Draws(scenario.seed, "mobility")
        # Driving time from the start of the ring to the start of each segment, and then a lap.
        entry_s = vec[float]([0.0])
        for segment in range(road.rsus):
            speed_kmh: float = road.speeds_kmh[segment % len(road.speeds_kmh)]
            entry_s = append(entry_s, entry_s[-1] + 3.6 * road.segment_m / speed_kmh)
        self._entry_s: Final = entry_s
        self._lap_s: Final = entry_s[-1]
        # Each vehicle's last answer, which holds for many tasks: RSU, since when, until when.
        self._stays: Final = vec[float]([0.0] * (3 * scenario.vehicles * scenario.scale))

    def locate(self, vehicle: i64, time_s: float) -> tuple[int, float]:
        """The RSU whose cell the vehicle is in, and the time at which it leaves that cell."""
        stays: Final = self._stays
        at = 3 * vehicle
        if not stays[at + 1] <= time_s < stays[at + 2]:
            rsu, stays[at + 2] = self._work_out(vehicle, time_s)
            stays[at], stays[at + 1] = float(rsu), time_s
        return int(stays[at]), stays[at + 2]

    def _work_out(self, vehicle: i64, time_s: float) -> tuple[int, float]:
        first = vehicle // self._vehicles * self._rsus
        if self._rsus == 1:
            return first, inf
        into_lap_s = self._head_start_s(vehicle) + time_s
        into_lap_s -= floor(into_lap_s / self._lap_s) * self._lap_s
        entry_s: Final = self._entry_s
        segment: i64 = 0
        span = self._rsus
        while span > 1:
            half = span >> 1
            segment += half * i64(entry_s[segment + half] <= into_lap_s)
            span -= half
        return first + segment, time_s + max(0.0, entry_s[segment + 1] - into_lap_s)

    def neighbours(self, rsu: i64) -> tuple[int, int]:
        """The RSUs ahead of and behind this one."""
        segment = rsu % self._rsus
        ahead = rsu + 1 if segment + 1 < self._rsus else rsu - segment
        behind = rsu - 1 if segment > 0 else rsu + self._rsus - 1
        return ahead, behind

    def _head_start_s(self, vehicle: i64) -> float:
        draw = self._draws.uniform(vehicle, 0)
        if self._stationary:
            return draw * self._lap_s
        place = draw * float(self._rsus)
        segment = i64(place)
        crossing_s = self._entry_s[segment + 1] - self._entry_s[segment]
        return self._entry_s[segment] + (place - float(segment)) * crossing_s
