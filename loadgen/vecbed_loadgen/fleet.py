"""A block of vehicles. Every task begins and ends here, so here it gets its one outcome."""

from __future__ import annotations

from math import inf, nan
from typing import Final, final

from librt.strings import BytesWriter

from vecbed_core.layout import FLEET_SIZE
from vecbed_core.messages import (
    ANY_VM,
    CELLULAR_UP,
    COMPUTE,
    WLAN_UP,
    Decision,
    Feedback,
    Job,
    Request,
)
from vecbed_core.road import UNCOVERED
from vecbed_core.rows import Flight, blank_job
from vecbed_core.runtime import Alarm, Message, Runtime
from vecbed_core.sharing import Shared
from vecbed_core.task import (
    CLOUD_CELLULAR,
    DECISION_TIMEOUT,
    LOCAL,
    MOBILITY,
    NO_ROUTE,
    ROUTE_CLOSED,
    SUCCESS,
    TESTBED_OVERLOAD,
    TIMEOUT,
)
from vecbed_core.task_map import TaskMap
from vecbed_loadgen.block import Block
from vecbed_loadgen.energy import Energy
from vecbed_loadgen.workload import Demand, Workload


@final
class Fleet(Block):
    def __init__(self, runtime: Runtime, demand: Demand, block: int, rows: BytesWriter) -> None:
        workload = Workload(demand, block)
        super().__init__(runtime, block, workload, demand.world.duration_s)
        self._world: Final = demand.world
        self._workload: Final = workload
        self._energy: Final = Energy(demand.world.scenario)
        self._rows: Final = rows
        self._expiry: Final = Alarm(self)
        self._flights: Final = TaskMap(self.layout.vehicles, FLEET_SIZE)
        # Time-outs fall in order of creation, so one alarm and a queue serve all tasks. Those
        # before `_decided` in the queue are past their decision.
        self._by_age: list[Flight] = []
        self._decided = 0
        self._processors: Final[dict[int, Shared]] = {}

    def in_flight(self) -> int:
        return self._flights.size

    def oldest_s(self) -> float:
        oldest = self._oldest()
        return inf if oldest is None else oldest.task.created_s

    def wake(self, alarm: Alarm) -> None:
        if alarm is self.arrival:
            self._ask()
        else:
            self._expire()

    def receive(self, message: Message) -> None:
        assert isinstance(message, (Job, Decision))
        flight = self._flights.get(message.task_id)
        if not isinstance(flight, Flight):
            self.runtime.discard(message)
            return
        flight.lateness_s = max(flight.lateness_s, message.lateness_s)
        if isinstance(message, Job):
            self._end(flight, message, message.outcome, self.now)
        elif flight.decision is None:
            self._dispatch(flight, message)

    def finished(self, job: Job) -> None:
        self.failed(job, SUCCESS)

    def failed(self, job: Job, cause: int) -> None:
        flight = self._flights.get(job.task_id)
        assert isinstance(flight, Flight)
        flight.lateness_s = max(flight.lateness_s, self.runtime.lateness_s(self.now))
        self._end(flight, job, cause, self.now)

    def _ask(self) -> None:
        task = self._workload.take()
        lateness_s = self.runtime.lateness_s(task.created_s)
        flight = Flight(task, lateness_s)
        self._flights.add(task.id, flight)
        self._by_age.append(flight)
        expires_s = task.created_s + self._world.decision_timeout_s
        if self._expiry.slot < 0 or expires_s < self._expiry.due:
            self.runtime.agenda.push(self._expiry, expires_s)
        self.runtime.send(Request(task, lateness_s), self.now + self._world.control_latency_s)
        self.plan_arrival()

    def _dispatch(self, flight: Flight, decision: Decision) -> None:
        world: Final = self._world
        task: Final = flight.task
        flight.decision = decision
        flight.control_s = 2.0 * world.control_latency_s
        flight.decision_s = decision.decision_s
        job = Job(self.address, task.id, decision.slip_s, decision.lateness_s)
        job.app = task.profile.index
        job.route = decision.route
        job.input_kb = task.input_kb
        job.output_kb = task.output_kb
        job.length_mi = task.length_mi
        if decision.route == LOCAL:
            self._run_on_board(flight, job)
            return
        job.vm = decision.vm
        if decision.route == CLOUD_CELLULAR:
            cloud = self.layout.cloud_address(self.layout.home_of(task.vehicle))
            world.cellular.carry(self, job, cloud, CELLULAR_UP)
            return
        job.origin = world.road.locate(task.vehicle, self.now)[0]
        if job.origin == UNCOVERED or task.rsu == UNCOVERED:
            self._end(flight, job, ROUTE_CLOSED if task.rsu == UNCOVERED else MOBILITY, self.now)
            return
        # After a handover the fallback may be the new RSU itself; the old one is adjacent.
        stays = job.origin == task.rsu or job.vm == ANY_VM
        job.fallback = decision.fallback if stays else task.rsu
        world.wlan.carry(self, job, self.layout.rsu_address(job.origin), WLAN_UP)

    def _run_on_board(self, flight: Flight, job: Job) -> None:
        onboard = self._world.scenario.onboard
        if not onboard.open:
            job.left = job.length_mi
            self._end(flight, job, ROUTE_CLOSED, self.now)
            return
        processor = self._processors.get(flight.task.vehicle)
        if processor is None:
            processor = Shared(self, onboard.speed_mips, onboard.cores, TIMEOUT)
            self._processors[flight.task.vehicle] = processor
        job.step = COMPUTE
        processor.catch_up()
        processor.enter(job, job.length_mi, flight.task.created_s + self._world.task_timeout_s)

    def _expire(self) -> None:
        world: Final = self._world
        queue: Final = self._by_age
        next_s = inf
        while self._decided < len(queue):
            flight = queue[self._decided]
            if flight.decision is None and not flight.ended:
                expires_s = flight.task.created_s + world.decision_timeout_s
                if expires_s > self.now:
                    next_s = expires_s
                    break
                flight.control_s = 2.0 * world.control_latency_s
                flight.decision_s = world.decision_timeout_s - flight.control_s
                self._end(flight, None, DECISION_TIMEOUT, expires_s)
            self._decided += 1
        while (oldest := self._oldest()) is not None and (decision := oldest.decision) is not None:
            expires_s = oldest.task.created_s + world.task_timeout_s
            if expires_s > self.now or decision.route == LOCAL:
                # On board, its own processor ends it first, as that knows the work done.
                next_s = min(next_s, max(expires_s, self.now))
                break
            self._end(oldest, None, TIMEOUT, expires_s)
        if next_s < inf:
            self.runtime.agenda.push(self._expiry, next_s)

    def _oldest(self) -> Flight | None:
        """Of the tasks in flight. Those that ended before it are forgotten."""
        queue, past = self._by_age, 0
        while past < len(queue) and queue[past].ended:
            past += 1
        if past:
            del queue[:past]
            self._decided = max(0, self._decided - past)
        return queue[0] if queue else None

    def _end(self, flight: Flight, job: Job | None, outcome: int, time_s: float) -> None:
        """`job` is None on a time-out, when the vehicle cannot know how far the task got."""
        task: Final = flight.task
        decision: Final = flight.decision
        self._flights.pop(task.id)
        flight.ended = True
        flight.outcome = outcome
        flight.service_time_s = time_s - task.created_s
        late_s = self.runtime.lateness_s(time_s)
        flight.wall_service_time_s = flight.service_time_s + late_s - flight.created_late_s
        if job is None:
            flight.lateness_s = max(flight.lateness_s, late_s)
            flight.energy_j = 0.0 if decision is None else nan
            job = blank_job(task.id, 0.0 if decision is None else decision.slip_s)
        elif outcome < TESTBED_OVERLOAD:
            route = NO_ROUTE if decision is None else decision.route
            flight.energy_j = self._energy.spent_j(route, job)
        flight.write(self._rows, job)
        feedback = Feedback(task.id, outcome, flight.service_time_s)
        self.runtime.send(feedback, self.now + self._world.control_latency_s)
