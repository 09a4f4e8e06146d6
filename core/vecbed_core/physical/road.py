"""Which RSU a vehicle can reach, and until when.

This is the physical world and not a node's state, so any node may ask. The answer is a pure
function of the seed or the trace, the vehicle and the time.
"""

from math import inf
from typing import Any, Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.draws import Draws

UNCOVERED: Final = -1  # in place of an RSU


def last_not_after(times_s: vec[float], first: i64, end: i64, time_s: float) -> i64:
    """Among those from `first` up to `end`, which rise; or `first` if all are after it."""
    span = end - first
    while span > 1:
        half = span >> 1
        first += half * i64(times_s[first + half] <= time_s)
        span -= half
    return first


class Road:
    """Every region has the same."""

    def __init__(self, scenario: Scenario, remembered: int) -> None:
        self.rsus: Final[i64] = scenario.road.rsus
        self.vehicles: Final[i64] = scenario.vehicles
        # The last answers for so many vehicles, as each holds for many tasks: which vehicle, its
        # RSU, since when, and until when.
        slots = 1 << (remembered - 1).bit_length()
        self._mask: Final[i64] = slots - 1
        self._stays: Final = vec[float]([0.0] * (4 * slots))

    @final
    def locate(self, vehicle: i64, time_s: float) -> tuple[i64, float]:
        """The RSU whose cell the vehicle is in, and the time at which it leaves that cell."""
        stays: Final = self._stays
        at = 4 * (vehicle & self._mask)
        if stays[at] != float(vehicle) or not stays[at + 2] <= time_s < stays[at + 3]:
            site, stays[at + 3] = self.find_site(vehicle, time_s)
            rsu = site if site == UNCOVERED else vehicle // self.vehicles * self.rsus + site
            stays[at], stays[at + 1], stays[at + 2] = float(vehicle), float(rsu), time_s
        return i64(stays[at + 1]), stays[at + 3]

    def find_site(self, vehicle: i64, time_s: float) -> tuple[i64, float]:
        """The same, with the RSU numbered within its region."""
        raise NotImplementedError

    def neighbours(self, rsu: i64) -> tuple[i64, i64]:
        raise NotImplementedError

    def after_driving(self, vehicle: i64, from_s: float, until_s: float) -> float:
        """When the vehicle will have been on the road for as long as from the one to the other."""
        return until_s


@final
class RingRoad(Road):
    """One way. RSU i covers segment i, whose speed every vehicle keeps."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario, 2048)  # to work it out is quicker than to miss the cache
        road = scenario.road
        self._stationary: Final[bool] = road.start == "stationary"
        self._draws: Final = Draws(scenario.seed, "mobility")
        # Driving time from the start of the ring to the start of each segment, and then a lap.
        entry_s = vec[float]([0.0])
        for segment in range(road.rsus):
            speed_kmh: float = road.speeds_kmh[segment % len(road.speeds_kmh)]
            entry_s = append(entry_s, entry_s[-1] + 3.6 * road.segment_m / speed_kmh)
        self._entry_s: Final = entry_s
        self._lap_s: Final = entry_s[-1]

    def find_site(self, vehicle: i64, time_s: float) -> tuple[i64, float]:
        if self.rsus == 1:
            return 0, inf
        ahead_s = self._head_start_s(vehicle)
        lap_from_s = float(i64((ahead_s + time_s) / self._lap_s)) * self._lap_s - ahead_s
        segment = last_not_after(self._entry_s, 0, self.rsus, time_s - lap_from_s)
        return segment, max(time_s, lap_from_s + self._entry_s[segment + 1])

    def neighbours(self, rsu: i64) -> tuple[i64, i64]:
        """The RSUs ahead of and behind this one."""
        segment = rsu % self.rsus
        ahead = rsu + 1 if segment + 1 < self.rsus else rsu - segment
        behind = rsu - 1 if segment > 0 else rsu + self.rsus - 1
        return ahead, behind

    def _head_start_s(self, vehicle: i64) -> float:
        draw = self._draws.uniform(vehicle, 0)
        if self._stationary:
            return draw * self._lap_s
        place = draw * float(self.rsus)
        segment = i64(place)
        crossing_s = self._entry_s[segment + 1] - self._entry_s[segment]
        return self._entry_s[segment] + (place - float(segment)) * crossing_s


@final
class TraceRoad(Road):
    """A vehicle that has left stays attached as it last was, so its tasks in flight can end."""

    def __init__(self, scenario: Scenario, arrays: Any) -> None:
        super().__init__(scenario, scenario.vehicles * scenario.scale)
        self._traced: Final[i64] = len(arrays["names"])
        self._stay_firsts: Final = vec[i64](arrays["stay_firsts"].tolist())
        self._stay_s: Final = vec[float](arrays["stay_s"].tolist())
        self._stay_sites: Final = vec[i64](arrays["stay_sites"].tolist())
        self._visit_firsts: Final = vec[i64](arrays["visit_firsts"].tolist())
        self._from_s: Final = vec[float](arrays["visit_from_s"].tolist())
        self._until_s: Final = vec[float](arrays["visit_until_s"].tolist())
        self._neighbours: Final = vec[i64](arrays["neighbours"].ravel().tolist())

    def find_site(self, vehicle: i64, time_s: float) -> tuple[i64, float]:
        vehicle %= self._traced
        end = self._stay_firsts[vehicle + 1]
        stay = last_not_after(self._stay_s, self._stay_firsts[vehicle], end, time_s)
        return self._stay_sites[stay], self._stay_s[stay + 1] if stay + 1 < end else inf

    def neighbours(self, rsu: i64) -> tuple[i64, i64]:
        """The two nearest."""
        site = rsu % self.rsus
        return rsu - site + self._neighbours[2 * site], rsu - site + self._neighbours[2 * site + 1]

    def after_driving(self, vehicle: i64, from_s: float, until_s: float) -> float:
        vehicle %= self._traced
        left_s, end = until_s - from_s, self._visit_firsts[vehicle + 1]
        for visit in range(
            last_not_after(self._from_s, self._visit_firsts[vehicle], end, from_s), end
        ):
            from_s = max(from_s, self._from_s[visit])
            if from_s + left_s < self._until_s[visit]:
                return from_s + left_s
            left_s -= max(0.0, self._until_s[visit] - from_s)
        return inf
