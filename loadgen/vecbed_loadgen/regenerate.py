"""What the driver learns by creating a run's tasks again, without running them."""

from math import inf

from vecbed_core.engine.rows import RowWriter
from vecbed_core.engine.tournament import Tournament
from vecbed_core.errors import InputError
from vecbed_loadgen.fleet import TaskSource


def lost_rows(
    sources: list[TaskSource], from_s: float, until_s: float, end_s: float, recorded: set[int]
) -> bytes:
    """End the tasks that are not in `recorded` as `testbed_lost`. None is created at `end_s`."""
    row = RowWriter()
    for source in sources:
        while source.next_s() <= until_s and source.next_s() < end_s:
            if source.next_s() >= from_s and source.next_id() not in recorded:
                source.write_lost(row, until_s)
            source.skip()
    return row.packed.getvalue()


def time_of_s(blocks: list[TaskSource], from_s: float, count: int) -> float:
    """A time by which exactly `count` tasks have been created since `from_s`."""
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
