"""What the driver learns by creating a run's tasks again, without running them."""

from collections.abc import Iterable
from math import inf

from librt.strings import BytesWriter

from vecbed_core.errors import InputError
from vecbed_core.market.world import MarketWorld
from vecbed_core.tournament import Tournament
from vecbed_core.world import Ground, World
from vecbed_loadgen.block import Source
from vecbed_loadgen.market.arrivals import Arrivals, Traffic
from vecbed_loadgen.workload import Demand, Workload


def sources(world: Ground, blocks: Iterable[int]) -> list[Source]:
    if isinstance(world, MarketWorld):
        traffic = Traffic(world)
        return [Arrivals(traffic, block) for block in blocks]
    assert isinstance(world, World)
    demand = Demand(world)
    return [Workload(demand, block) for block in blocks]


def lost_rows(
    world: Ground, blocks: list[int], from_s: float, until_s: float, recorded: set[int]
) -> bytes:
    """End the blocks' tasks that are not in `recorded` as `testbed_lost`."""
    out = BytesWriter()
    for source in sources(world, blocks):
        while source.next_s() <= until_s and source.next_s() < world.duration_s:
            if source.next_s() >= from_s and source.next_id() not in recorded:
                source.write_lost(out, until_s)
            source.skip()
    return out.getvalue()


def time_of_s(world: Ground, from_s: float, count: int) -> float:
    """A time by which exactly `count` tasks have been created since `from_s`."""
    blocks = sources(world, range(world.layout.fleets))
    turns, last_s = Tournament([source.next_s() for source in blocks]), from_s
    while count:
        last_s, source = turns.first_s, blocks[turns.winner]
        if last_s == inf:
            raise InputError(
                f"arrivals: the trace or the replayed tasks end {count:,} short of it."
            )
        count -= int(last_s >= from_s)
        source.skip()
        turns.postpone(source.next_s())
    return (last_s + turns.first_s) / 2 if turns.first_s < inf else last_s + 0.001
