"""A block's arrivals. Each of its vehicles has one stream for each app, with gamma gaps."""

from math import nan
from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import mypyc_attr

from vecbed_core.laws import Law
from vecbed_core.layout import FLEET_SIZE
from vecbed_core.market.rows import Purchase
from vecbed_core.market.terms import LOST, Arrival, MarketApp
from vecbed_core.market.world import MarketWorld
from vecbed_core.tournament import Tournament
from vecbed_loadgen.block import Source
from vecbed_loadgen.market.device import Population
from vecbed_loadgen.sampler import Sampler
from vecbed_loadgen.tide import Tide


@final
class _Habits:
    def __init__(self, world: MarketWorld, app: MarketApp) -> None:
        settings, seed = world.scenario.apps[app.name], world.scenario.seed
        self.app: Final = app
        self.input_kb: Final = Sampler(settings.input_kb, seed, "sizes")
        law = Law(settings.gap_s, settings.gap_s, settings.gap_shape, "gamma")
        self.gap_s: Final = Sampler(law, seed, "arrivals")


@final
class Traffic:
    """The part of the arrivals that all blocks share."""

    def __init__(self, world: MarketWorld) -> None:
        self.world: Final = world
        self.habits: Final = [_Habits(world, app) for app in world.apps]
        self.population: Final = Population(world.scenario)
        gaps_s: list[float] = [app.gap_s for app in world.scenario.apps.values()]
        rate = sum([1.0 / gap_s for gap_s in gaps_s])
        self.tide: Final = Tide(world.scenario, [1.0 / gap_s / rate for gap_s in gaps_s], gaps_s)


@final
@mypyc_attr(acyclic=True)
class _Stream:
    def __init__(self, vehicle: int, habits: _Habits, task_id: int) -> None:
        self.vehicle: Final = vehicle
        self.habits: Final = habits
        self.task_id = task_id  # of its next arrival


@final
class Arrivals(Source):
    def __init__(self, traffic: Traffic, block: int) -> None:
        layout = traffic.world.layout
        self._road: Final = traffic.world.road
        self._tide: Final = traffic.tide
        self._id_step: Final = layout.task_id(0, len(traffic.habits))
        first = block * FLEET_SIZE
        self._streams: Final = [
            _Stream(vehicle, habits, layout.task_id(vehicle, habits.app.index))
            for vehicle in range(first, min(first + FLEET_SIZE, layout.vehicles))
            for habits in traffic.habits
        ]
        self._turns: Final = Tournament([self._after_s(each, 0.0) for each in self._streams])

    def next_s(self) -> float:
        return self._turns.first_s

    def next_id(self) -> int:
        return self._streams[self._turns.winner].task_id

    def peek(self, lateness_s: float) -> Purchase:
        stream, created_s = self._streams[self._turns.winner], self._turns.first_s
        rsu = self._road.locate(stream.vehicle, created_s)[0]
        input_kb = stream.habits.input_kb.value(stream.task_id)
        arrival = Arrival(stream.task_id, stream.habits.app, created_s, rsu, input_kb)
        return Purchase(arrival, stream.vehicle, lateness_s)

    def skip(self) -> None:
        stream = self._streams[self._turns.winner]
        stream.task_id += self._id_step
        self._turns.postpone(self._after_s(stream, self._turns.first_s))

    def write_lost(self, out: BytesWriter, until_s: float) -> None:
        self.peek(nan).write(out, LOST, until_s, 0.0)

    def _after_s(self, stream: _Stream, after_s: float) -> float:
        gap_s = stream.habits.gap_s.value(stream.task_id)
        due_s = after_s + gap_s
        if not self._tide.calm:
            due_s = self._tide.of_stream(stream.vehicle, stream.habits.app.index, after_s, gap_s)
        return self._road.after_driving(stream.vehicle, after_s, due_s)
