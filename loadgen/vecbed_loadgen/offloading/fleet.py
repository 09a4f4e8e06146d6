"""A block of vehicles. Every task begins and ends here, so here it gets its one outcome."""

from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64

from vecbed_core.engine.heap import Event
from vecbed_core.engine.in_flight import InFlightTable
from vecbed_core.engine.rows import RowWriter
from vecbed_core.engine.runtime import Message, NoDecision, Runtime, Timer
from vecbed_core.offloading.clients import Requester
from vecbed_core.offloading.messages import Decision, Feedback, Request
from vecbed_core.offloading.rows import TaskRecord, blank_job
from vecbed_core.offloading.task import CLOUD_CELLULAR, EDGE, LOCAL, NO_ROUTE, Task
from vecbed_core.offloading.world import OffloadingWorld
from vecbed_core.physical.compute.processor import Executors, Processor
from vecbed_core.physical.job import ANY_VM, CELLULAR_UP, ENDED, WLAN_UP, Job
from vecbed_core.physical.links.link import KB_PER_MEGABIT
from vecbed_core.physical.outcomes import (
    AT_EDGE,
    AT_ORCHESTRATOR,
    AT_WLAN,
    DECISION_ERROR,
    DECISION_SHED,
    DECISION_TIMEOUT,
    IN_CLOUD,
    MOBILITY,
    ON_BOARD,
    ROUTE_CLOSED,
    SERVICE_ERROR,
    TESTBED_OVERLOAD,
    TIMEOUT,
)
from vecbed_core.physical.road import UNCOVERED
from vecbed_loadgen.fleet import Fleet
from vecbed_loadgen.offloading.energy import Energy
from vecbed_loadgen.offloading.workload import Workload, WorkloadModel


@final
class Timeout(Event):
    """One of the vehicles' two time-outs. They fall in order of creation, so one timer serves."""

    def __init__(self, in_flight: InFlightTable, after_s: float, cause: i64) -> None:
        super().__init__()
        self._in_flight: Final = in_flight
        self._after_s: Final = after_s
        self._cause: Final = cause
        self._next: i64 = 0  # the number of the first task that has not had its turn

    def watch(self, record: TaskRecord, runtime: Runtime) -> None:
        if self.slot < 0:
            self._next = record.number
            runtime.event_queue.push(self, record.created_s + self._after_s)

    def fire(self, runtime: Runtime) -> None:
        while isinstance(record := self._in_flight.first_from(self._next), TaskRecord):
            self._next, expires_s = record.number, record.created_s + self._after_s
            if expires_s > self.due:
                runtime.event_queue.push(self, expires_s)
                return
            self._next += 1
            fleet = runtime.nodes[runtime.layout.fleet_of(record.task_id)]
            assert isinstance(fleet, OffloadingFleet)
            fleet.time_out(record, self._cause, expires_s)


@final
class FleetContext:
    """What the fleets of one host share."""

    def __init__(
        self, world: OffloadingWorld, in_flight: InFlightTable, on_board: Callable[[], Executors]
    ) -> None:
        self.in_flight: Final = in_flight
        self.on_board: Final = on_board
        self.model: Final = WorkloadModel(world)
        self.energy: Final = Energy(world.scenario)
        self.decision_timeout: Final = Timeout(
            in_flight, world.decision_timeout_s, DECISION_TIMEOUT
        )
        self.task_timeout: Final = Timeout(in_flight, world.task_timeout_s, TIMEOUT)


@final
class ClientArrival(Event):
    """A real client's request, which is whole when this is due."""

    def __init__(self, task: Task, requester: Requester) -> None:
        super().__init__()
        self._task: Final = task
        self._requester: Final = requester

    def fire(self, runtime: Runtime) -> None:
        fleet = runtime.nodes[runtime.layout.fleet_address(self._task.vehicle)]
        assert isinstance(fleet, OffloadingFleet)
        fleet.advance_to(self.due)
        fleet.ask(self._task).requester = self._requester


@final
class OffloadingFleet(Fleet):
    """A task's life here is `ask`, then `_dispatch`, and then `_end`."""

    def __init__(self, runtime: Runtime, context: FleetContext, block: i64) -> None:
        world, workload = context.model.world, Workload(context.model, block)
        super().__init__(runtime, block, context.in_flight, workload, world.duration_s)
        self._world: Final = world
        self._context: Final = context
        self._workload: Final = workload
        self._processors: Final[dict[int, Processor]] = {}

    def on_timer(self, timer: Timer) -> None:
        self.ask(self._workload.take())
        self.plan_arrival()

    def ask(self, task: Task) -> TaskRecord:
        record = TaskRecord(task, self.runtime.lateness_s(task.created_s))
        self.in_flight.add(record)
        self._context.decision_timeout.watch(record, self.runtime)
        self._context.task_timeout.watch(record, self.runtime)
        request = Request(task, record.lateness_s)
        self.runtime.send(request, self.now + self._world.control_latency_s)
        return record

    def receive(self, message: Message) -> None:
        assert isinstance(message, (Job, Decision, NoDecision))
        record = self.in_flight.by_id.get(message.task_id)
        if isinstance(message, Job) and message.step != ENDED:
            if isinstance(record, TaskRecord):
                _note_progress(record, message)
            return
        if not isinstance(record, TaskRecord):
            self.in_flight.abandoned -= i64(isinstance(message, Job))
            self.runtime.discard(message)
            return
        record.lateness_s = max(record.lateness_s, message.lateness_s)
        if isinstance(message, Job):
            if record.requester is None or not record.requester.awaits_answer(message):
                self._end(record, message, message.outcome, self.now)
        elif isinstance(message, NoDecision):
            record.control_s = 2.0 * self._world.control_latency_s
            record.decision_s, record.error_code = message.decision_s, message.code
            cause = DECISION_SHED if message.is_shed() else DECISION_ERROR
            self._end(record, blank_job(record.task_id, message.slip_s), cause, self.now)
        elif record.route == NO_ROUTE:
            self._dispatch(record, message)

    def finished(self, job: Job) -> None:
        self.failed(job, job.outcome)

    def failed(self, job: Job, cause: i64) -> None:
        record = self.in_flight.by_id.get(job.task_id)
        assert isinstance(record, TaskRecord)
        record.lateness_s = max(record.lateness_s, self.runtime.lateness_s(self.now))
        self._end(record, job, cause, self.now)

    def time_out(self, record: TaskRecord, cause: i64, time_s: float) -> None:
        """A task on board is left to its processor, which knows the work done."""
        if record.route == NO_ROUTE:
            self.advance_to(time_s)
            record.control_s = 2.0 * self._world.control_latency_s
            record.decision_s = self._world.decision_timeout_s - record.control_s
            self._end_unanswered(record, DECISION_TIMEOUT, time_s)
        elif cause == TIMEOUT and record.route != LOCAL:
            self.advance_to(time_s)
            # A service that is killed never gives back the tasks that it held.
            self.in_flight.abandoned += i64(not self._world.faults.kills)
            self._end_unanswered(record, TIMEOUT, time_s)

    def _end_unanswered(self, record: TaskRecord, cause: i64, time_s: float) -> None:
        """Of the task's stages, the vehicle knows only how long its own radio has been on."""
        job, progress = blank_job(record.task_id, record.slip_s), record.progress
        if progress is not None:
            progress.charge(time_s - progress.due)
            job.place = progress.place
            job.upload_s, job.download_s = progress.upload_s, progress.download_s
        elif cause == TIMEOUT:
            left_s = self._world.task_timeout_s - record.control_s - record.decision_s - job.slip_s
            job.upload_s = max(0.0, min(left_s, self._lone_upload_s(record)))
        record.lateness_s = max(record.lateness_s, self.runtime.lateness_s(time_s))
        self._end(record, job, cause, time_s)

    def _lone_upload_s(self, record: TaskRecord) -> float:
        """Stands in for the upload of a task that was lost with a service's process."""
        world, task = self._world, record.task
        mbps: float = world.cellular.settings.bandwidth_mbps
        if record.route != CLOUD_CELLULAR:
            mbps = world.sites[task.rsu % self.layout.region_rsus].wlan_mbps
        return task.input_kb / (KB_PER_MEGABIT * mbps)

    def _dispatch(self, record: TaskRecord, decision: Decision) -> None:
        world: Final = self._world
        task: Final = record.task
        record.decided(decision)
        record.control_s = 2.0 * world.control_latency_s
        job = Job(self.address, task.id, decision.slip_s, decision.lateness_s)
        job.app = task.profile.index
        job.route = decision.route
        job.input_kb = task.input_kb
        job.output_kb = task.output_kb
        job.length_mi = task.length_mi
        if decision.route == LOCAL:
            self._run_on_board(record, job)
            return
        job.vm = decision.vm
        job.slow_s = task.created_s + 0.5 * world.task_timeout_s
        if decision.route == CLOUD_CELLULAR:
            cloud = self.layout.cloud_address(self.layout.home_of(task.vehicle))
            if self._may_leave(record, job):
                world.cellular.carry(self, job, cloud, CELLULAR_UP)
            return
        job.origin = world.road.locate(task.vehicle, self.now)[0]
        if job.origin == UNCOVERED or task.rsu == UNCOVERED:
            self._end(record, job, ROUTE_CLOSED if task.rsu == UNCOVERED else MOBILITY, self.now)
            return
        # After a handover the fallback may be the new RSU itself; the old one is adjacent.
        stays = job.origin == task.rsu or job.vm == ANY_VM
        job.fallback = decision.fallback if stays else task.rsu
        if self._may_leave(record, job):
            world.wlan.carry(self, job, self.layout.rsu_address(job.origin), WLAN_UP)

    def _may_leave(self, record: TaskRecord, job: Job) -> bool:
        if record.requester is None or record.requester.send(job):
            return True
        job.left = job.length_mi
        self._end(record, job, ROUTE_CLOSED, self.now)
        return False

    def _run_on_board(self, record: TaskRecord, job: Job) -> None:
        onboard = self._world.scenario.onboard
        if not onboard.open:
            job.left = job.length_mi
            self._end(record, job, ROUTE_CLOSED, self.now)
            return
        if not self._may_leave(record, job):
            return
        processor = self._processors.get(record.task.vehicle)
        if processor is None:
            processor = Processor(self, onboard.speed_mips, onboard.cores, self._context.on_board())
            self._processors[record.task.vehicle] = processor
        job.place = ON_BOARD
        processor.catch_up()
        processor.run(job, record.task.created_s + self._world.task_timeout_s)

    def _end(self, record: TaskRecord, job: Job, outcome: i64, time_s: float) -> None:
        task: Final = record.task
        self.in_flight.remove(record)
        record.outcome = outcome
        record.service_time_s = time_s - task.created_s
        late_s = self.runtime.lateness_s(time_s)
        record.wall_service_time_s = record.service_time_s + late_s - record.created_late_s
        if outcome == MOBILITY:
            job.place = AT_WLAN
        elif outcome in (ROUTE_CLOSED, DECISION_TIMEOUT, DECISION_SHED, DECISION_ERROR):
            job.place = AT_ORCHESTRATOR
        elif outcome == SERVICE_ERROR and record.route != LOCAL:
            job.place = AT_EDGE if record.route == EDGE else IN_CLOUD
        if outcome < TESTBED_OVERLOAD:
            record.energy_j = self._context.energy.spent_j(record.route, job)
        record.write(self.in_flight.rows, job)
        if record.requester is not None:
            record.write(row := RowWriter(), job)
            record.requester.ended(row.packed.getvalue())
        feedback = Feedback(task.id, outcome, record.service_time_s)
        self.runtime.send(feedback, self.now + self._world.control_latency_s)


def _note_progress(record: TaskRecord, report: Job) -> None:
    """Live, reports from different hosts can overtake each other."""
    if record.progress is None or record.progress.due <= report.due:
        record.progress = report
