"""The tasks of a block of vehicles, in order of creation.

Task n of vehicle v depends on the seed, v and n alone, so anyone can create it again.
"""

from math import floor, inf, log, nan
from typing import Any, Final, final

from librt.strings import BytesWriter
from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from vecbed_core.draws import Draws, pick
from vecbed_core.layout import FLEET_SIZE
from vecbed_core.rows import Flight, blank_job
from vecbed_core.task import TESTBED_LOST, App, Task
from vecbed_core.tournament import Tournament
from vecbed_core.world import World
from vecbed_loadgen.block import Source
from vecbed_loadgen.sampler import Sampler
from vecbed_loadgen.script import Script
from vecbed_loadgen.tide import Tide

# Among hundreds of blocks, drawing one task at a time would miss the cache throughout.
_BATCH: Final = 64


@final
class _Size:
    """By its own law, or else uniform around its mean.

    Then it is a whole number, if the mean is one and the spread reaches the next.
    """

    def __init__(self, given: Any, spread: float, seed: int, purpose: str) -> None:
        mean: float = float(given)
        whole_reach = float(floor(mean * spread + 1e-9))
        whole = mean == float(floor(mean)) and whole_reach >= 1.0
        self._whole: Final = whole
        self._low: Final = mean - (whole_reach if whole else mean * spread)
        self._width: Final = 2.0 * whole_reach + 1.0 if whole else 2.0 * mean * spread
        self._sampler: Final = None if given.law is None else Sampler(given.law, seed, purpose)

    def value(self, task_id: i64, draw: float) -> float:
        if self._sampler is not None:
            return self._sampler.value(task_id)
        offset = self._width * draw
        return self._low + (float(i64(offset)) if self._whole else offset)


@final
class _Habits:
    """How the vehicles of one app behave."""

    def __init__(self, app: App, world: World) -> None:
        settings: Any = world.scenario.apps[app.name]
        spread, seed = world.scenario.workload.spread, world.scenario.seed
        self.app: Final = app
        self.input_kb: Final = _Size(settings.input_kb, spread, seed, "inputs")
        self.output_kb: Final = _Size(settings.output_kb, spread, seed, "outputs")
        self.length_mi: Final = _Size(settings.length_mi, spread, seed, "lengths")
        law = settings.gap_s.law
        is_usual = law is None or law.kind == "exponential"
        self.gap_s: Final = None if is_usual else Sampler(law, seed, "gaps")
        self.active_s: Final[float] = settings.active_s or inf
        self.idle_s: Final[float] = settings.idle_s


@final
class Demand:
    """The part of the workload that all blocks share."""

    def __init__(self, world: World) -> None:
        scenario = world.scenario
        self.world: Final = world
        self.shares: Final[list[float]] = [app.share for app in scenario.apps.values()]
        self.habits: Final = [_Habits(app, world) for app in world.apps]
        self.script: Final = Script(world.arrays) if scenario.workload.tasks else None
        self.tide: Final = Tide(scenario, self.shares, [app.gap_s for app in world.apps])
        self.start_s: Final[float] = scenario.workload.start_from_s
        self.start_span_s: Final[float] = scenario.workload.start_until_s - self.start_s
        self.app_draws: Final = Draws(scenario.seed, "apps")
        self.arrival_draws: Final = Draws(scenario.seed, "arrivals")
        self.size_draws: Final = Draws(scenario.seed, "sizes")


@final
@mypyc_attr(acyclic=True)
class _Vehicle:
    def __init__(self, number: i64, habits: _Habits, start_s: float) -> None:
        self.number: Final = number
        self.habits = habits
        self.start_s: Final = start_s
        self.tasks: i64 = 0


@final
class Workload(Source):
    def __init__(self, demand: Demand, block: int) -> None:
        self._demand: Final = demand
        first, vehicles = block * FLEET_SIZE, []
        for number in range(first, min(first + FLEET_SIZE, demand.world.layout.vehicles)):
            app = pick(demand.shares, demand.app_draws.uniform(number, 0))
            start_s = demand.start_s + demand.start_span_s * demand.app_draws.uniform(number, 1)
            vehicles.append(_Vehicle(number, demand.habits[app], start_s))
        self._vehicles: Final = vec[_Vehicle](vehicles)
        self._turns: Final = Tournament([_next_s(demand, each, each.start_s) for each in vehicles])
        self._ahead: Final = vec[Task]([self._create() for _ in range(_BATCH)])
        self._next: i64 = 0

    def next_s(self) -> float:
        return self._ahead[self._next].created_s

    def next_id(self) -> int:
        return self._ahead[self._next].id

    def skip(self) -> None:
        self.take()

    def write_lost(self, out: BytesWriter, until_s: float) -> None:
        flight = Flight(self._ahead[self._next], nan)
        flight.outcome = TESTBED_LOST
        flight.service_time_s = until_s - flight.task.created_s
        flight.wall_service_time_s = nan
        flight.write(out, blank_job(flight.task.id, 0.0))

    def take(self) -> Task:
        task = self._ahead[self._next]
        self._next = (self._next + 1) % _BATCH
        if self._next == 0:
            for index in range(_BATCH):
                self._ahead[index] = self._create()
        return task

    def _create(self) -> Task:
        vehicle, created_s = self._vehicles[self._turns.winner], self._turns.first_s
        world: Final = self._demand.world
        draws: Final = self._demand.size_draws
        habits: Final = vehicle.habits
        number, count = vehicle.number, vehicle.tasks
        task_id, script = world.layout.task_id(number, count), self._demand.script
        if created_s == inf:
            return Task(task_id, number, habits.app, inf, 0, 0.0, 0.0, 0.0)  # there are no more
        rsu = world.road.locate(number, created_s)[0]
        if script is None:
            app = habits.app
            input_kb = habits.input_kb.value(task_id, draws.uniform(number, 3 * count))
            output_kb = habits.output_kb.value(task_id, draws.uniform(number, 3 * count + 1))
            length_mi = habits.length_mi.value(task_id, draws.uniform(number, 3 * count + 2))
        else:
            row, sizes = script.row(number, count), script.sizes
            app = world.apps[script.apps[row]]
            input_kb, output_kb, length_mi = sizes[3 * row], sizes[3 * row + 1], sizes[3 * row + 2]
        task = Task(task_id, number, app, created_s, rsu, input_kb, output_kb, length_mi)
        vehicle.tasks += 1
        self._turns.postpone(_next_s(self._demand, vehicle, created_s))
        return task


def _next_s(demand: Demand, vehicle: _Vehicle, after_s: float) -> float:
    """When the vehicle creates its next task. A shift of the mix may change its habits."""
    number, habits = vehicle.number, vehicle.habits
    if demand.script is not None:
        return demand.script.time_s(number, vehicle.tasks)
    draw = demand.arrival_draws.uniform(number, vehicle.tasks)
    if habits.gap_s is None:
        gaps = -log(1.0 - draw)
    else:
        gaps = habits.gap_s.value(demand.world.layout.task_id(number, vehicle.tasks))
        # Only part of the first gap is left, or regular vehicles would all be in step.
        gaps *= (1.0 if vehicle.tasks else 1.0 - draw) / habits.app.gap_s
    due_s = after_s + habits.app.gap_s * gaps
    if not demand.tide.calm:
        draw = demand.app_draws.uniform(number, 0)
        due_s, app = demand.tide.of_vehicle(number, draw, after_s, gaps)
        vehicle.habits = demand.habits[app]
    if habits.active_s < inf:
        into_s = (after_s - vehicle.start_s) % (habits.active_s + habits.idle_s)
        due_s += habits.idle_s * float(floor((into_s + due_s - after_s) / habits.active_s))
    return demand.world.road.after_driving(number, after_s, due_s)
