"""A task's row: what its vehicle knows of it, packed for the driver to read with numpy."""

from math import nan
from typing import Final, final

from librt.strings import BytesWriter, write_f64_le, write_i32_le, write_i64_le
from mypy_extensions import i32, i64, mypyc_attr

from vecbed_core.messages import UNSET, Decision, Job
from vecbed_core.register import Record
from vecbed_core.task import NO_ROUTE, NOWHERE, SUCCESS, Task

# These add up to a task's service time.
STAGES: Final = [
    "control_s",
    "decision_s",
    "upload_s",
    "backhaul_s",
    "propagation_s",
    "compute_s",
    "download_s",
    "slip_s",
    "wait_s",
]
_CODES: Final = ["vehicle", "app", "rsu", "server_rsu", "route", "outcome", "failed_at"]
_MEASURES: Final = ["created_s", "input_kb", "output_kb", "length_mi", "service_time_s"]
_EXTRAS: Final = [
    "qoe_pct",
    "energy_j",
    "lateness_s",
    "wall_service_time_s",
    "seen_up_s",
    "seen_down_s",
    "seen_edge_utilisation",
]
# A numpy dtype, in the order that `Flight.write` packs it.
ROW: Final[list[tuple[str, str]]] = (
    [("task_id", "<i8")]
    + [(name, "<i4") for name in _CODES]
    + [(name, "<f8") for name in _MEASURES + STAGES + _EXTRAS]
)


@final
@mypyc_attr(acyclic=True)
class Flight(Record):
    """A vehicle's own record of a task."""

    def __init__(self, task: Task, lateness_s: float) -> None:
        super().__init__(task.id, task.created_s)
        self.task: Final = task
        self.created_late_s: Final = lateness_s
        self.route: i64 = NO_ROUTE  # until the decision comes
        self.progress: Job | None = None  # the latest report of it, if it is slow
        self.slip_s = 0.0
        self.seen_up_s = self.seen_down_s = self.seen_edge_utilisation = nan
        self.outcome: i64 = SUCCESS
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

    def write(self, out: BytesWriter, job: Job) -> None:
        """`job` is the one that came back, or a blank one."""
        task: Final = self.task
        succeeded: Final = self.outcome == SUCCESS
        write_i64_le(out, task.id)
        write_i32_le(out, i32(task.vehicle))
        write_i32_le(out, i32(task.profile.index))
        write_i32_le(out, i32(task.rsu))
        write_i32_le(out, i32(job.server))
        write_i32_le(out, i32(self.route))
        write_i32_le(out, i32(self.outcome))
        write_i32_le(out, i32(NOWHERE if succeeded else job.place))
        write_f64_le(out, task.created_s)
        write_f64_le(out, task.input_kb)
        write_f64_le(out, task.output_kb)
        write_f64_le(out, task.length_mi)
        write_f64_le(out, self.service_time_s)
        write_f64_le(out, self.control_s)
        write_f64_le(out, self.decision_s)
        write_f64_le(out, job.upload_s)
        write_f64_le(out, job.backhaul_s)
        write_f64_le(out, job.propagation_s)
        write_f64_le(out, job.compute_s)
        write_f64_le(out, job.download_s)
        write_f64_le(out, job.slip_s)
        write_f64_le(out, 0.0 if succeeded else _wait_s(self, job))
        write_f64_le(out, task.profile.qoe_pct(self.service_time_s) if succeeded else 0.0)
        write_f64_le(out, self.energy_j)
        write_f64_le(out, self.lateness_s)
        write_f64_le(out, self.wall_service_time_s)
        write_f64_le(out, self.seen_up_s)
        write_f64_le(out, self.seen_down_s)
        write_f64_le(out, self.seen_edge_utilisation)


def blank_job(task_id: i64, slip_s: float) -> Job:
    """Stands in for a job that never left the vehicle, or never came back."""
    return Job(UNSET, task_id, slip_s, 0.0)


def _wait_s(flight: Flight, job: Job) -> float:
    """The time that a failed task spent waiting for the notice, or for its time-out."""
    known_s = flight.control_s + flight.decision_s + job.slip_s + job.compute_s
    known_s += job.upload_s + job.backhaul_s + job.propagation_s + job.download_s
    return max(0.0, flight.service_time_s - known_s)
