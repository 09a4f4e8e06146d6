"""A block's arrivals. Each of its vehicles has one stream for each app, with gamma gaps."""

from math import nan
from typing import Final, final

from mypy_extensions import mypyc_attr

from vecbed_core.config.distributions import Distribution
from vecbed_core.engine.layout import FLEET_SIZE
from vecbed_core.engine.rows import RowWriter
from vecbed_core.engine.sampler import Sampler
from vecbed_core.engine.tournament import Tournament
from vecbed_core.market.rows import Purchase
from vecbed_core.market.terms import LOST, Arrival, MarketApp
from vecbed_core.market.world import MarketWorld
from vecbed_loadgen.arrival_modulation import ArrivalModulation
from vecbed_loadgen.fleet import TaskSource
from vecbed_loadgen.market.device import Population


@final
class _AppModel:
    def __init__(self, world: MarketWorld, app: MarketApp) -> None:
        settings, seed = world.scenario.apps[app.name], world.scenario.seed
        self.app: Final = app
        self.input_kb: Final = Sampler(settings.input_kb, seed, "sizes")
        distribution = Distribution(settings.gap_s, settings.gap_s, settings.gap_shape, "gamma")
        self.gap_s: Final = Sampler(distribution, seed, "arrivals")


@final
class ArrivalModel:
    """The part of the arrivals that all blocks share."""

    def __init__(self, world: MarketWorld) -> None:
        self.world: Final = world
        self.app_model: Final = [_AppModel(world, app) for app in world.apps]
        self.population: Final = Population(world.scenario)
        gaps_s: list[float] = [app.gap_s for app in world.scenario.apps.values()]
        rate = sum([1.0 / gap_s for gap_s in gaps_s])
        self.modulation: Final = ArrivalModulation(
            world.scenario, [1.0 / gap_s / rate for gap_s in gaps_s], gaps_s
        )


@final
@mypyc_attr(acyclic=True)
class _Stream:
    def __init__(self, vehicle: int, app_model: _AppModel, task_id: int) -> None:
        self.vehicle: Final = vehicle
        self.app_model: Final = app_model
        self.task_id = task_id  # of its next arrival
        self.latest_s = 0.0


@final
class Arrivals(TaskSource):
    def __init__(self, model: ArrivalModel, block: int) -> None:
        layout = model.world.layout
        self._road: Final = model.world.road
        self._faults: Final = model.world.faults
        self._modulation: Final = model.modulation
        self._id_step: Final = layout.task_id(0, len(model.app_model))
        first = block * FLEET_SIZE
        self._streams: Final = [
            _Stream(vehicle, app_model, layout.task_id(vehicle, app_model.app.index))
            for vehicle in range(first, min(first + FLEET_SIZE, layout.vehicles))
            for app_model in model.app_model
        ]
        self.replan()

    def replan(self) -> None:
        self._modulation.follow(self._faults.events)
        self._turns = Tournament([self._due_s(each) for each in self._streams])

    def next_s(self) -> float:
        return self._turns.first_s

    def next_id(self) -> int:
        return self._streams[self._turns.winner].task_id

    def peek(self, lateness_s: float) -> Purchase:
        stream, created_s = self._streams[self._turns.winner], self._turns.first_s
        rsu = self._road.locate(stream.vehicle, created_s)[0]
        input_kb = stream.app_model.input_kb.value(stream.task_id)
        arrival = Arrival(stream.task_id, stream.app_model.app, created_s, rsu, input_kb)
        return Purchase(arrival, stream.vehicle, lateness_s)

    def skip(self) -> None:
        stream = self._streams[self._turns.winner]
        stream.task_id += self._id_step
        stream.latest_s = self._turns.first_s
        self._turns.postpone(self._due_s(stream))

    def write_lost(self, row: RowWriter, until_s: float) -> None:
        self.peek(nan).write(row, LOST, until_s, 0.0)

    def _due_s(self, stream: _Stream) -> float:
        after_s, gap_s = stream.latest_s, stream.app_model.gap_s.value(stream.task_id)
        due_s = after_s + gap_s
        if not self._modulation.is_constant:
            due_s = self._modulation.of_stream(
                stream.vehicle, stream.app_model.app.index, after_s, gap_s
            )
        return self._road.after_driving(stream.vehicle, after_s, due_s)
