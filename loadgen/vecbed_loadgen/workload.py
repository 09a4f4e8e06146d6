"""The tasks of a block of vehicles, in order of creation.

Task n of vehicle v depends on the seed, v and n alone, so anyone can create it again.
"""

from __future__ import annotations

from math import floor, log, nan
from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import mypyc_attr

from vecbed_core.draws import Draws, pick
from vecbed_core.heap import Entry, Heap
from vecbed_core.layout import FLEET_SIZE
from vecbed_core.rows import Flight, blank_job
from vecbed_core.task import TESTBED_LOST, App, Task
from vecbed_core.world import World
from vecbed_loadgen.block import Source
from vecbed_loadgen.tide import Tide

_BATCH: Final = 64


@final
class _Spread:
    """Uniform around a mean: whole numbers if the mean is one and the spread reaches the next."""

    def __init__(self, mean: float, spread: float) -> None:
        whole_reach = float(floor(mean * spread + 1e-9))
        whole = mean == float(floor(mean)) and whole_reach >= 1.0
        self._whole: Final = whole
        self._low: Final = mean - (whole_reach if whole else mean * spread)
        self._width: Final = 2.0 * whole_reach + 1.0 if whole else 2.0 * mean * spread

    def value(self, draw: float) -> float:
        offset = self._width * draw
        return self._low + (float(floor(offset)) if self._whole else offset)


@final
class _Habits:
    """How the vehicles of one app behave."""

    def __init__(self, app: App, spread: float) -> None:
        self.app: Final = app
        self.input_kb: Final = _Spread(app.input_kb, spread)
        self.output_kb: Final = _Spread(app.output_kb, spread)
        self.length_mi: Final = _Spread(app.length_mi, spread)


@final
class Demand:
    """The part of the workload that all blocks share."""

    def __init__(self, world: World) -> None:
        scenario = world.scenario
        self.world: Final = world
        self.shares: Final[list[float]] = [app.share for app in scenario.apps.values()]
        self.habits: Final = [_Habits(app, scenario.workload.spread) for app in world.apps]
        self.tide: Final = Tide(scenario, self.shares, [app.gap_s for app in world.apps])
        self.start_s: Final[float] = scenario.workload.start_from_s
        self.start_span_s: Final[float] = scenario.workload.start_until_s - self.start_s
        self.app_draws: Final = Draws(scenario.seed, "apps")
        self.arrival_draws: Final = Draws(scenario.seed, "arrivals")
        self.size_draws: Final = Draws(scenario.seed, "sizes")


@final
@mypyc_attr(acyclic=True)
class _Vehicle(Entry):
    def __init__(self, number: int, habits: _Habits) -> None:
        super().__init__()
        self.number: Final = number
        self.habits = habits
        self.tasks = 0


@final
class Workload(Source):
    def __init__(self, demand: Demand, block: int) -> None:
        self._demand: Final = demand
        self._vehicles: Final = Heap()
        first = block * FLEET_SIZE
        for number in range(first, min(first + FLEET_SIZE, demand.world.layout.vehicles)):
            app = pick(demand.shares, demand.app_draws.uniform(number, 0))
            start_s = demand.start_s + demand.start_span_s * demand.app_draws.uniform(number, 1)
            self._plan(_Vehicle(number, demand.habits[app]), start_s)
        self._ahead = self._batch()

    def next_s(self) -> float:
        return self._ahead[-1].created_s

    def next_id(self) -> int:
        return self._ahead[-1].id

    def skip(self) -> None:
        self.take()

    def write_lost(self, out: BytesWriter, until_s: float) -> None:
        flight = Flight(self._ahead[-1], nan)
        flight.outcome = TESTBED_LOST
        flight.service_time_s = until_s - flight.task.created_s
        flight.wall_service_time_s = nan
        flight.write(out, blank_job(flight.task.id, 0.0))

    def take(self) -> Task:
        task = self._ahead.pop()
        if not self._ahead:
            self._ahead = self._batch()
        return task

    def _batch(self) -> list[Task]:
        """Among hundreds of blocks, drawing one task at a time would miss the cache throughout."""
        tasks = [self._create() for _ in range(_BATCH)]
        tasks.reverse()
        return tasks

    def _create(self) -> Task:
        vehicle = self._vehicles.first
        assert isinstance(vehicle, _Vehicle)
        world: Final = self._demand.world
        draws: Final = self._demand.size_draws
        habits: Final = vehicle.habits
        number, count = vehicle.number, vehicle.tasks
        task = Task(
            world.layout.task_id(number, count),
            number,
            habits.app,
            vehicle.due,
            world.road.locate(number, vehicle.due)[0],
            habits.input_kb.value(draws.uniform(number, 3 * count)),
            habits.output_kb.value(draws.uniform(number, 3 * count + 1)),
            habits.length_mi.value(draws.uniform(number, 3 * count + 2)),
        )
        vehicle.tasks += 1
        self._plan(vehicle, vehicle.due)
        return task

    def _plan(self, vehicle: _Vehicle, after_s: float) -> None:
        demand: Final = self._demand
        gaps = -log(1.0 - demand.arrival_draws.uniform(vehicle.number, vehicle.tasks))
        due_s = after_s + vehicle.habits.app.gap_s * gaps
        if not demand.tide.calm:
            draw = demand.app_draws.uniform(vehicle.number, 0)
            due_s, app = demand.tide.of_vehicle(vehicle.number, draw, after_s, gaps)
            vehicle.habits = demand.habits[app]
        self._vehicles.push(vehicle, due_s)
