"""The load of links and VMs, as exact time averages over consecutive windows."""

from collections.abc import Iterable
from typing import Final, NamedTuple, final

from librt.vecs import append, vec

from vecbed_core.engine.heap import Event


class LoadSample(NamedTuple):
    """One kind of resource, such as `wan_up`, over one window. Loads are 0 to 1."""

    resource: str
    start_s: float
    end_s: float
    mean: float
    busiest: float
    members: int


def merged(samples: Iterable[LoadSample]) -> dict[str, LoadSample]:
    """One for each resource, from those of the hosts that share it."""
    found: dict[str, LoadSample] = {}
    for sample in samples:
        other = found.get(sample.resource, sample._replace(members=0))
        members = sample.members + other.members
        mean = (sample.mean * sample.members + other.mean * other.members) / members
        busiest = max(sample.busiest, other.busiest)
        found[sample.resource] = sample._replace(mean=mean, busiest=busiest, members=members)
    return found


class Metered(Event):
    """A resource whose `load`, from 0 to 1, has been constant since `updated_s`."""

    def __init__(self) -> None:
        super().__init__()
        self.load = 0.0
        self.updated_s = 0.0
        self._load_area_s = 0.0

    @final
    def load_area_s(self, time_s: float) -> float:
        """The integral of `load` from the start of the run."""
        return self._load_area_s + self.load * (time_s - self.updated_s)

    @final
    def meter_until(self, time_s: float) -> None:
        """Call this before changing `load`."""
        self._load_area_s = self.load_area_s(time_s)
        self.updated_s = time_s


@final
class _Group:
    def __init__(self) -> None:
        self.members: Final[list[Metered]] = []
        self.areas_s = vec[float]()


@final
class Meter:
    def __init__(self) -> None:
        self._groups: Final[dict[str, _Group]] = {}
        self._read_s = 0.0

    def watch(self, resource: str, member: Metered) -> None:
        if resource not in self._groups:
            self._groups[resource] = _Group()
        group = self._groups[resource]
        group.members.append(member)
        group.areas_s = append(group.areas_s, 0.0)

    def read(self, time_s: float) -> list[LoadSample]:
        """The loads since the last reading. No resource may have advanced past `time_s`."""
        start_s = self._read_s
        if time_s <= start_s:
            return []
        self._read_s = time_s
        samples = []
        for resource, group in self._groups.items():
            total = 0.0
            busiest = 0.0
            for index, member in enumerate(group.members):
                area_s = member.load_area_s(time_s)
                load = min(1.0, max(0.0, (area_s - group.areas_s[index]) / (time_s - start_s)))
                group.areas_s[index] = area_s
                total += load
                busiest = max(busiest, load)
            members = len(group.members)
            samples.append(LoadSample(resource, start_s, time_s, total / members, busiest, members))
        return samples
