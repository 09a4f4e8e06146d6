"""The load of links and VMs, as exact time averages over consecutive windows."""

from collections.abc import Iterable
from operator import add
from typing import Final, NamedTuple, final

from librt.vecs import append, vec
from mypy_extensions import i64

from vecbed_core.engine.heap import Event


class LoadSample(NamedTuple):
    """One kind of resource, such as `wan_up`, over one window. Loads are 0 to 1."""

    resource: str
    start_s: float
    end_s: float
    mean: float
    busiest: float
    members: int
    by_rsu: list[float]  # for each group of RSUs, the sum of its members' loads
    rsu_members: list[int]


def merged(samples: Iterable[LoadSample]) -> dict[str, LoadSample]:
    """One for each resource, from those of the hosts that share it."""
    found: dict[str, LoadSample] = {}
    for sample in samples:
        other = found.setdefault(sample.resource, sample)
        if other is not sample:
            members = sample.members + other.members
            found[sample.resource] = sample._replace(
                mean=(sample.mean * sample.members + other.mean * other.members) / members,
                busiest=max(sample.busiest, other.busiest),
                members=members,
                by_rsu=list(map(add, sample.by_rsu, other.by_rsu, strict=True)),
                rsu_members=list(map(add, sample.rsu_members, other.rsu_members, strict=True)),
            )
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
    def __init__(self, rsu_groups: int) -> None:
        self.rsu_groups = vec[i64]()  # each member's, if they are at RSUs
        self.rsu_members: Final = [0] * rsu_groups
        self.members: Final[list[Metered]] = []
        self.areas_s = vec[float]()


@final
class Meter:
    def __init__(self, rsu_groups: int) -> None:
        self._rsu_groups: Final = rsu_groups
        self._groups: Final[dict[str, _Group]] = {}
        self._read_s = 0.0

    def watch(self, resource: str, member: Metered, rsu_group: i64) -> None:
        if resource not in self._groups:
            self._groups[resource] = _Group(self._rsu_groups if rsu_group >= 0 else 0)
        group = self._groups[resource]
        group.members.append(member)
        group.areas_s = append(group.areas_s, 0.0)
        if rsu_group >= 0:
            group.rsu_groups = append(group.rsu_groups, rsu_group)
            group.rsu_members[rsu_group] += 1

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
            by_rsu = vec[float]([0.0] * len(group.rsu_members))
            for index, member in enumerate(group.members):
                area_s = member.load_area_s(time_s)
                load = min(1.0, max(0.0, (area_s - group.areas_s[index]) / (time_s - start_s)))
                group.areas_s[index] = area_s
                total += load
                busiest = max(busiest, load)
                if len(by_rsu):
                    by_rsu[group.rsu_groups[index]] += load
            members = len(group.members)
            mean, sums = total / members, [each for each in by_rsu]  # noqa: C416 - a vec has no list()
            samples.append(
                LoadSample(
                    resource, start_s, time_s, mean, busiest, members, sums, group.rsu_members
                )
            )
        return samples
