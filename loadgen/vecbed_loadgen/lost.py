"""Rows for the tasks that were in flight when a run broke."""

from __future__ import annotations

from math import nan

from vecbed_core.rows import Flight, RowWriter, blank_job
from vecbed_core.task import TESTBED_LOST
from vecbed_core.world import World
from vecbed_loadgen.workload import Demand, Workload


def lost_rows(
    world: World, blocks: list[int], from_s: float, until_s: float, recorded: set[int]
) -> bytes:
    """Create the blocks' tasks again, and end those not in `recorded` as `testbed_lost`."""
    demand = Demand(world)
    rows = RowWriter()
    for block in blocks:
        workload = Workload(demand, block)
        while workload.next_s() <= until_s:
            task = workload.take()
            if task.created_s >= from_s and task.id not in recorded:
                flight = Flight(task, nan)
                flight.outcome = TESTBED_LOST
                flight.service_time_s = until_s - task.created_s
                flight.wall_service_time_s = nan
                rows.write(flight, blank_job(task.id, 0.0))
    return rows.take()
