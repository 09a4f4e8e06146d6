"""A task's row: what its vehicle knows of it. `TaskRecord.write` declares the columns."""

from math import nan
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from vecbed_core.engine.in_flight import InFlightRecord
from vecbed_core.engine.rows import Column, RowWriter
from vecbed_core.offloading.clients import Requester
from vecbed_core.offloading.messages import Decision
from vecbed_core.offloading.task import NO_ROUTE, ROUTE_NAMES, App, Task
from vecbed_core.physical.job import UNSET, Job
from vecbed_core.physical.outcomes import NOWHERE, OUTCOME_NAMES, PLACE_NAMES, STATUS_NAMES, SUCCESS


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class TaskRecord(InFlightRecord):
    """A vehicle's own record of a task."""

    def __init__(self, task: Task, lateness_s: float) -> None:
        super().__init__(task.id, task.created_s)
        self.task: Final = task
        self.created_late_s: Final = lateness_s
        self.route: i64 = NO_ROUTE  # until the decision comes
        self.progress: Job | None = None  # the latest report of it, if it is slow
        self.requester: Requester | None = None  # if it is a real client's
        self.slip_s = 0.0
        self.seen_up_s = self.seen_down_s = self.seen_edge_utilisation = nan
        self.outcome: i64 = SUCCESS
        self.error_code: i64 = 0
        self.service_time_s = 0.0
        self.control_s = 0.0
        self.decision_s = 0.0
        self.energy_j = nan
        self.lateness_s = lateness_s
        self.wall_service_time_s = 0.0

    def decided(self, decision: Decision) -> None:
        self.route = decision.route
        self.decision_s = decision.decision_s
        self.slip_s = decision.slip_s
        self.seen_up_s = decision.seen_up_s
        self.seen_down_s = decision.seen_down_s
        self.seen_edge_utilisation = decision.seen_edge_utilisation

    def write(self, row: RowWriter, job: Job) -> None:
        """`job` is the one that came back, or a blank one."""
        task: Final = self.task
        succeeded: Final = self.outcome == SUCCESS
        row.id("task_id", task.id)
        row.integer("vehicle", task.vehicle)
        row.integer("app", task.profile.index)
        row.integer("rsu", task.rsu)
        row.integer("server_rsu", job.server)
        row.integer("route", self.route, ROUTE_NAMES)
        row.integer("outcome", self.outcome, OUTCOME_NAMES)
        row.integer("failed_at", NOWHERE if succeeded else job.place, PLACE_NAMES)
        row.integer("error_code", self.error_code, STATUS_NAMES)
        row.real("created_s", task.created_s)
        row.real("input_kb", task.input_kb)
        row.real("output_kb", job.output_kb if job.compute_s > 0.0 else task.output_kb)
        row.real("length_mi", task.length_mi)
        row.real("service_time_s", self.service_time_s)
        row.stage("control_s", "Asking", self.control_s)
        row.stage("decision_s", "Deciding", self.decision_s)
        row.stage("upload_s", "Upload", job.upload_s)
        row.stage("backhaul_s", "MAN and WAN", job.backhaul_s)
        row.stage("propagation_s", "Propagation", job.propagation_s)
        row.stage("compute_s", "Compute", job.compute_s)
        row.stage("download_s", "Download", job.download_s)
        row.stage("slip_s", "Testbed slip", job.slip_s)
        row.stage("wait_s", "Waiting for a failure", 0.0 if succeeded else _wait_s(self, job))
        row.real("qoe_pct", task.profile.qoe_pct(self.service_time_s) if succeeded else 0.0)
        row.nullable("energy_j", self.energy_j)
        row.nullable("lateness_s", self.lateness_s)
        row.nullable("wall_service_time_s", self.wall_service_time_s)
        row.nullable("seen_up_s", self.seen_up_s)
        row.nullable("seen_down_s", self.seen_down_s)
        row.nullable("seen_edge_utilisation", self.seen_edge_utilisation)


def blank_job(task_id: i64, slip_s: float) -> Job:
    """Stands in for a job that never left the vehicle, or never came back."""
    return Job(UNSET, task_id, slip_s, 0.0)


def _wait_s(record: TaskRecord, job: Job) -> float:
    """The time that a failed task spent waiting for the notice, or for its time-out."""
    known_s = record.control_s + record.decision_s + job.slip_s + job.compute_s
    known_s += job.upload_s + job.backhaul_s + job.propagation_s + job.download_s
    return max(0.0, record.service_time_s - known_s)


def _columns() -> list[Column]:
    row, app = RowWriter(describing=True), App(0, "", 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0)
    TaskRecord(Task(0, 0, app, 0.0, 0, 0.0, 0.0, 0.0), 0.0).write(row, blank_job(0, 0.0))
    return row.columns


TASK_COLUMNS: Final = _columns()
STAGES: Final = {column.name: column.stage for column in TASK_COLUMNS if column.stage}
