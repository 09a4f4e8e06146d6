"""What every block of vehicles has, whatever kind of run it is in."""

from typing import Final, final

from vecbed_core.config.events import ScenarioEvent
from vecbed_core.engine.heap import Event
from vecbed_core.engine.in_flight import InFlightTable
from vecbed_core.engine.rows import RowWriter
from vecbed_core.engine.runtime import Runtime, Timer
from vecbed_core.errors import RunError
from vecbed_core.physical.processor_sharing import ResourceOwner

MAX_IN_FLIGHT: Final = 2_000_000  # on one host; they take about 3 GB


class TaskSource:
    """A block's tasks in order of creation. They depend on the seed alone, so anyone can create
    them again."""

    def next_s(self) -> float:
        """When the next task is created."""
        raise NotImplementedError

    def next_id(self) -> int:
        raise NotImplementedError

    def skip(self) -> None:
        raise NotImplementedError

    def write_lost(self, row: RowWriter, until_s: float) -> None:
        """Write the row that the next task has if the run breaks while it is in flight."""
        raise NotImplementedError

    def replan(self) -> None:
        """The scenario has a new event: work out afresh when the tasks to come are created."""
        raise NotImplementedError


@final
class _Replanning(Event):
    def __init__(self, fleet: Fleet) -> None:
        super().__init__()
        self._fleet: Final = fleet

    def fire(self, runtime: Runtime) -> None:
        self._fleet.replan()


class Fleet(ResourceOwner):
    """Load is open-loop: arrivals follow the source whatever becomes of earlier tasks."""

    def __init__(
        self,
        runtime: Runtime,
        number: int,
        in_flight: InFlightTable,
        source: TaskSource,
        end_s: float,
    ) -> None:
        super().__init__(runtime, runtime.layout.first_fleet + number)
        self.in_flight: Final = in_flight
        self.arrival: Final = Timer(self)
        self._source: Final = source
        self._end_s = end_s
        self._started = False

    def start(self) -> None:
        """A fleet that was killed takes up its tasks from when it is back."""
        back_s = min(self.runtime.time_s, self._end_s)
        while back_s > 0.0 and self._source.next_s() <= back_s:
            self._source.skip()
        self._started = True
        self.plan_arrival()

    def on_event(self, event: ScenarioEvent) -> None:
        """Blocks take turns before the event begins, as all at once would stall a large host."""
        if event.kind.modulates_arrivals and not self._started:
            self._source.replan()
        elif event.kind.modulates_arrivals:
            now_s, turn = self.runtime.time_s, float(self.address % 64) / 64
            due_s: float = now_s + 0.8 * turn * max(0.0, event.at_s - now_s)
            self.runtime.event_queue.push(_Replanning(self), due_s)

    def replan(self) -> None:
        self._source.replan()
        self.runtime.event_queue.remove(self.arrival)
        self.plan_arrival()

    def plan_arrival(self) -> None:
        # A sale that is being served is not in the table, but has an event pending.
        tasks = self.in_flight.by_id.size + self.in_flight.abandoned
        if max(tasks, self.runtime.event_queue.size) > MAX_IN_FLIGHT:
            raise RunError(
                f"at {self.now:.4g} s the tasks in flight passed the limit of {MAX_IN_FLIGHT:,}, "
                "as they arrive faster than they end. Lower vehicles or scale, lengthen the "
                "apps' gaps, or shorten their work or timeouts.task."
            )
        next_s = self._source.next_s()
        if next_s < self._end_s:
            self.runtime.event_queue.push(self.arrival, next_s)

    def stop_arrivals(self) -> None:
        self._end_s = 0.0
        self.runtime.event_queue.remove(self.arrival)

    def arriving(self) -> bool:
        return self.arrival.slot >= 0
