"""The tasks of a block of vehicles, in order of creation.

Task n of vehicle v depends on the seed, v and n alone, so anyone can create it again.
"""

from math import floor, inf, log, nan
from typing import Any, Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from vecbed_core.config.distributions import Mean, of_samples
from vecbed_core.engine.draws import Draws, pick
from vecbed_core.engine.layout import FLEET_SIZE
from vecbed_core.engine.rows import RowWriter
from vecbed_core.engine.sampler import Sampler
from vecbed_core.engine.tournament import Tournament
from vecbed_core.offloading.rows import TaskRecord, blank_job
from vecbed_core.offloading.task import App, Task
from vecbed_core.offloading.world import OffloadingWorld
from vecbed_core.physical.outcomes import TESTBED_LOST
from vecbed_loadgen.arrival_modulation import ArrivalModulation
from vecbed_loadgen.fleet import TaskSource
from vecbed_loadgen.offloading.task_replay import TaskReplay

# Among hundreds of blocks, drawing one task at a time would miss the cache throughout.
_BATCH: Final = 64


@final
class _Size:
    """By its own distribution, or else uniform around its mean.

    Then it is a whole number, if the mean is one and the spread reaches the next.
    """

    def __init__(self, given: Any, spread: float, seed: int, purpose: str) -> None:
        mean: float = float(given)
        whole_reach = float(floor(mean * spread + 1e-9))
        whole = mean == float(floor(mean)) and whole_reach >= 1.0
        self._whole: Final = whole
        self._low: Final = mean - (whole_reach if whole else mean * spread)
        self._width: Final = 2.0 * whole_reach + 1.0 if whole else 2.0 * mean * spread
        self._sampler: Final = (
            None if given.distribution is None else Sampler(given.distribution, seed, purpose)
        )

    def value(self, task_id: i64, draw: float) -> float:
        if self._sampler is not None:
            return self._sampler.value(task_id)
        offset = self._width * draw
        return self._low + (float(i64(offset)) if self._whole else offset)


@final
class _AppModel:
    """The distributions of one app's tasks."""

    def __init__(self, app: App, world: OffloadingWorld) -> None:
        settings: Any = world.scenario.apps[app.name].as_told()
        spread, seed = world.scenario.workload.spread, world.scenario.seed
        self.app: Final = app
        input_kb = settings.input_kb
        if settings.payloads is not None:
            input_kb = Mean.of(of_samples(world.arrays[f"payload_kb/{app.name}"].tolist()), False)
        self.input_kb: Final = _Size(input_kb, spread, seed, "inputs")
        self.output_kb: Final = _Size(settings.output_kb, spread, seed, "outputs")
        self.length_mi: Final = _Size(settings.length_mi, spread, seed, "lengths")
        distribution = settings.gap_s.distribution
        is_usual = distribution is None or distribution.kind == "exponential"
        self.gap_s: Final = None if is_usual else Sampler(distribution, seed, "gaps")
        self.active_s: Final[float] = settings.active_s or inf
        self.idle_s: Final[float] = settings.idle_s


@final
class WorkloadModel:
    """The part of the workload that all blocks share."""

    def __init__(self, world: OffloadingWorld) -> None:
        scenario = world.scenario
        self.world: Final = world
        self.shares: Final[list[float]] = [app.share for app in scenario.apps.values()]
        self.app_model: Final = [_AppModel(app, world) for app in world.apps]
        self.replay: Final = TaskReplay(world.arrays) if scenario.workload.tasks else None
        self.modulation: Final = ArrivalModulation(
            scenario, self.shares, [app.gap_s for app in world.apps]
        )
        self.start_s: Final[float] = scenario.workload.start_from_s
        self.start_span_s: Final[float] = scenario.workload.start_until_s - self.start_s
        self.app_draws: Final = Draws(scenario.seed, "apps")
        self.arrival_draws: Final = Draws(scenario.seed, "arrivals")
        self.size_draws: Final = Draws(scenario.seed, "sizes")


@final
@mypyc_attr(acyclic=True)
class _Vehicle:
    def __init__(self, number: i64, app_model: _AppModel, start_s: float) -> None:
        self.number: Final = number
        self.app_model = app_model
        self.start_s: Final = start_s
        self.tasks: i64 = 0
        # When its latest task was created, and with which app; its next follows from these.
        self.latest_s = start_s
        self.latest_app = app_model.app.index


@final
class Workload(TaskSource):
    def __init__(self, model: WorkloadModel, block: int) -> None:
        self._model: Final = model
        first, vehicles = block * FLEET_SIZE, []
        for number in range(first, min(first + FLEET_SIZE, model.world.layout.vehicles)):
            app = pick(model.shares, model.app_draws.uniform(number, 0))
            start_s = model.start_s + model.start_span_s * model.app_draws.uniform(number, 1)
            vehicles.append(_Vehicle(number, model.app_model[app], start_s))
        self._vehicles: Final = vec[_Vehicle](vehicles)
        # For each task that is drawn ahead, its vehicle's `latest_s` and `latest_app` before it.
        self._undo_s: Final = vec[float]([0.0] * _BATCH)
        self._undo_apps: Final = vec[i64]([0] * _BATCH)
        self._draw_afresh()

    def replan(self) -> None:
        model: Final = self._model
        model.modulation.follow(model.world.faults.events)
        for index in range(_BATCH - 1, self._next - 1, -1):
            task = self._ahead[index]
            if task.created_s < inf:
                vehicle = self._vehicles[task.vehicle % FLEET_SIZE]
                vehicle.tasks -= 1
                vehicle.latest_s, vehicle.latest_app = self._undo_s[index], self._undo_apps[index]
        for vehicle in self._vehicles:
            vehicle.app_model = model.app_model[vehicle.latest_app]
        self._draw_afresh()

    def _draw_afresh(self) -> None:
        self._turns = Tournament([_next_s(self._model, each) for each in self._vehicles])
        self._ahead = vec[Task]([self._create(index) for index in range(_BATCH)])
        self._next: i64 = 0

    def next_s(self) -> float:
        return self._ahead[self._next].created_s

    def next_id(self) -> int:
        return self._ahead[self._next].id

    def skip(self) -> None:
        self.take()

    def write_lost(self, row: RowWriter, until_s: float) -> None:
        record = TaskRecord(self._ahead[self._next], nan)
        record.outcome = TESTBED_LOST
        record.service_time_s = until_s - record.task.created_s
        record.wall_service_time_s = nan
        record.write(row, blank_job(record.task.id, 0.0))

    def take(self) -> Task:
        task = self._ahead[self._next]
        self._next = (self._next + 1) % _BATCH
        if self._next == 0:
            for index in range(_BATCH):
                self._ahead[index] = self._create(index)
        return task

    def _create(self, index: i64) -> Task:
        vehicle, created_s = self._vehicles[self._turns.winner], self._turns.first_s
        world: Final = self._model.world
        draws: Final = self._model.size_draws
        app_model: Final = vehicle.app_model
        number, count = vehicle.number, vehicle.tasks
        task_id, replay = world.layout.task_id(number, count), self._model.replay
        if created_s == inf:
            return Task(task_id, number, app_model.app, inf, 0, 0.0, 0.0, 0.0)  # there are no more
        rsu = world.road.locate(number, created_s)[0]
        if replay is None:
            app = app_model.app
            input_kb = app_model.input_kb.value(task_id, draws.uniform(number, 3 * count))
            output_kb = app_model.output_kb.value(task_id, draws.uniform(number, 3 * count + 1))
            length_mi = app_model.length_mi.value(task_id, draws.uniform(number, 3 * count + 2))
        else:
            row, sizes = replay.row(number, count), replay.sizes
            app = world.apps[replay.apps[row]]
            input_kb, output_kb, length_mi = sizes[3 * row], sizes[3 * row + 1], sizes[3 * row + 2]
        task = Task(task_id, number, app, created_s, rsu, input_kb, output_kb, length_mi)
        vehicle.tasks += 1
        self._undo_s[index], self._undo_apps[index] = vehicle.latest_s, vehicle.latest_app
        vehicle.latest_s, vehicle.latest_app = created_s, app_model.app.index
        self._turns.postpone(_next_s(self._model, vehicle))
        return task


def _next_s(model: WorkloadModel, vehicle: _Vehicle) -> float:
    """When the vehicle creates its next task. A shift of the mix may change its app."""
    number, app_model, after_s = vehicle.number, vehicle.app_model, vehicle.latest_s
    if model.replay is not None:
        return model.replay.time_s(number, vehicle.tasks)
    draw = model.arrival_draws.uniform(number, vehicle.tasks)
    if app_model.gap_s is None:
        gaps = -log(1.0 - draw)
    else:
        gaps = app_model.gap_s.value(model.world.layout.task_id(number, vehicle.tasks))
        # Only part of the first gap is left, or regular vehicles would all be in step.
        gaps *= (1.0 if vehicle.tasks else 1.0 - draw) / app_model.app.gap_s
    due_s = after_s + app_model.app.gap_s * gaps
    if not model.modulation.is_constant:
        draw = model.app_draws.uniform(number, 0)
        due_s, app = model.modulation.of_vehicle(number, draw, after_s, gaps)
        vehicle.app_model = model.app_model[app]
    if app_model.active_s < inf:
        into_s = (after_s - vehicle.start_s) % (app_model.active_s + app_model.idle_s)
        due_s += app_model.idle_s * float(floor((into_s + due_s - after_s) / app_model.active_s))
    return model.world.road.after_driving(number, after_s, due_s)
