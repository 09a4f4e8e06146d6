"""A block of vehicles. Every task begins and ends here, so here it gets its one outcome."""

from typing import Final, final

from mypy_extensions import i64

from vecbed_core.heap import Entry
from vecbed_core.links.link import KB_PER_MEGABIT
from vecbed_core.messages import (
    ANY_VM,
    CELLULAR_UP,
    COMPUTE,
    ENDED,
    WLAN_UP,
    Decision,
    Feedback,
    Job,
    Request,
)
from vecbed_core.register import Register
from vecbed_core.road import UNCOVERED
from vecbed_core.rows import Flight, blank_job
from vecbed_core.runtime import Alarm, Message, Runtime
from vecbed_core.sharing import Shared
from vecbed_core.task import (
    AT_ORCHESTRATOR,
    AT_WLAN,
    CLOUD_CELLULAR,
    DECISION_TIMEOUT,
    LOCAL,
    MOBILITY,
    NO_ROUTE,
    ON_BOARD,
    ROUTE_CLOSED,
    SUCCESS,
    TESTBED_OVERLOAD,
    TIMEOUT,
)
from vecbed_core.world import World
from vecbed_loadgen.block import Block
from vecbed_loadgen.energy import Energy
from vecbed_loadgen.workload import Demand, Workload


@final
class Timeout(Entry):
    """One of the vehicles' two time-outs. They fall in order of creation, so one timer serves."""

    def __init__(self, register: Register, after_s: float, cause: i64) -> None:
        super().__init__()
        self._register: Final = register
        self._after_s: Final = after_s
        self._cause: Final = cause
        self._next: i64 = 0  # the number of the first task that has not had its turn

    def watch(self, flight: Flight, runtime: Runtime) -> None:
        if self.slot < 0:
            self._next = flight.number
            runtime.agenda.push(self, flight.created_s + self._after_s)

    def happen(self, runtime: Runtime) -> None:
        while isinstance(flight := self._register.first_from(self._next), Flight):
            self._next, expires_s = flight.number, flight.created_s + self._after_s
            if expires_s > self.due:
                runtime.agenda.push(self, expires_s)
                return
            self._next += 1
            fleet = runtime.nodes[runtime.layout.fleet_of(flight.task_id)]
            assert isinstance(fleet, Fleet)
            fleet.time_out(flight, self._cause, expires_s)


@final
class Garage:
    """What the fleets of one host share."""

    def __init__(self, world: World, register: Register) -> None:
        self.register: Final = register
        self.demand: Final = Demand(world)
        self.energy: Final = Energy(world.scenario)
        self.decision_timeout: Final = Timeout(register, world.decision_timeout_s, DECISION_TIMEOUT)
        self.task_timeout: Final = Timeout(register, world.task_timeout_s, TIMEOUT)
        # A service that is killed never gives back the tasks that it held.
        self.jobs_return: Final[bool] = not any(event.service for event in world.scenario.events)


@final
class Fleet(Block):
    """A task's life here is `wake`, which asks, then `_dispatch`, and then `_end`."""

    def __init__(self, runtime: Runtime, garage: Garage, block: i64) -> None:
        world, workload = garage.demand.world, Workload(garage.demand, block)
        super().__init__(runtime, block, garage.register, workload, world.duration_s)
        self._world: Final = world
        self._garage: Final = garage
        self._workload: Final = workload
        self._processors: Final[dict[int, Shared]] = {}

    def wake(self, alarm: Alarm) -> None:
        task = self._workload.take()
        flight = Flight(task, self.runtime.lateness_s(task.created_s))
        self.register.add(flight)
        self._garage.decision_timeout.watch(flight, self.runtime)
        self._garage.task_timeout.watch(flight, self.runtime)
        request = Request(task, flight.lateness_s)
        self.runtime.send(request, self.now + self._world.control_latency_s)
        self.plan_arrival()

    def receive(self, message: Message) -> None:
        assert isinstance(message, (Job, Decision))
        flight = self.register.by_id.get(message.task_id)
        if isinstance(message, Job) and message.step != ENDED:
            if isinstance(flight, Flight):
                _note_progress(flight, message)
            return
        if not isinstance(flight, Flight):
            self.register.abandoned -= i64(isinstance(message, Job))
            self.runtime.discard(message)
            return
        flight.lateness_s = max(flight.lateness_s, message.lateness_s)
        if isinstance(message, Job):
            self._end(flight, message, message.outcome, self.now)
        elif flight.route == NO_ROUTE:
            self._dispatch(flight, message)

    def finished(self, job: Job) -> None:
        self.failed(job, SUCCESS)

    def failed(self, job: Job, cause: i64) -> None:
        flight = self.register.by_id.get(job.task_id)
        assert isinstance(flight, Flight)
        flight.lateness_s = max(flight.lateness_s, self.runtime.lateness_s(self.now))
        self._end(flight, job, cause, self.now)

    def time_out(self, flight: Flight, cause: i64, time_s: float) -> None:
        """A task on board is left to its processor, which knows the work done."""
        if flight.route == NO_ROUTE:
            self.reach(time_s)
            flight.control_s = 2.0 * self._world.control_latency_s
            flight.decision_s = self._world.decision_timeout_s - flight.control_s
            self._end_unanswered(flight, DECISION_TIMEOUT, time_s)
        elif cause == TIMEOUT and flight.route != LOCAL:
            self.reach(time_s)
            self.register.abandoned += i64(self._garage.jobs_return)
            self._end_unanswered(flight, TIMEOUT, time_s)

    def _end_unanswered(self, flight: Flight, cause: i64, time_s: float) -> None:
        """Of the task's stages, the vehicle knows only how long its own radio has been on."""
        job, progress = blank_job(flight.task_id, flight.slip_s), flight.progress
        if progress is not None:
            progress.charge(time_s - progress.due)
            job.place = progress.place
            job.upload_s, job.download_s = progress.upload_s, progress.download_s
        elif cause == TIMEOUT:
            left_s = self._world.task_timeout_s - flight.control_s - flight.decision_s - job.slip_s
            job.upload_s = max(0.0, min(left_s, self._lone_upload_s(flight)))
        flight.lateness_s = max(flight.lateness_s, self.runtime.lateness_s(time_s))
        self._end(flight, job, cause, time_s)

    def _lone_upload_s(self, flight: Flight) -> float:
        """Stands in for the upload of a task that was lost with a service's process."""
        world, task = self._world, flight.task
        mbps: float = world.cellular.settings.bandwidth_mbps
        if flight.route != CLOUD_CELLULAR:
            mbps = world.sites[task.rsu % self.layout.region_rsus].wlan_mbps
        return task.input_kb / (KB_PER_MEGABIT * mbps)

    def _dispatch(self, flight: Flight, decision: Decision) -> None:
        world: Final = self._world
        task: Final = flight.task
        flight.decided(decision)
        flight.control_s = 2.0 * world.control_latency_s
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
        job.slow_s = task.created_s + 0.5 * world.task_timeout_s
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
        job.step, job.place = COMPUTE, ON_BOARD
        processor.catch_up()
        processor.enter(job, job.length_mi, flight.task.created_s + self._world.task_timeout_s)

    def _end(self, flight: Flight, job: Job, outcome: i64, time_s: float) -> None:
        task: Final = flight.task
        self.register.remove(flight)
        flight.outcome = outcome
        flight.service_time_s = time_s - task.created_s
        late_s = self.runtime.lateness_s(time_s)
        flight.wall_service_time_s = flight.service_time_s + late_s - flight.created_late_s
        if outcome == MOBILITY:
            job.place = AT_WLAN
        elif outcome in (ROUTE_CLOSED, DECISION_TIMEOUT):
            job.place = AT_ORCHESTRATOR
        if outcome < TESTBED_OVERLOAD:
            flight.energy_j = self._garage.energy.spent_j(flight.route, job)
        flight.write(self.register.rows, job)
        feedback = Feedback(task.id, outcome, flight.service_time_s)
        self.runtime.send(feedback, self.now + self._world.control_latency_s)


def _note_progress(flight: Flight, report: Job) -> None:
    """Live, reports from different hosts can overtake each other."""
    if flight.progress is None or flight.progress.due <= report.due:
        flight.progress = report
