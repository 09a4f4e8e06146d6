"""A row for each call to a real service. `write_call` declares the columns."""

from typing import Final

from vecbed_core.engine.rows import Column, RowWriter
from vecbed_core.offloading.services import TIERS
from vecbed_core.physical.job import Job

OK: Final = 0
ERROR_STATUS: Final = 1
NO_ANSWER: Final = 2
CUT_OFF: Final = 3  # by the task's time-out, or an outage
ENDINGS: Final = ["ok", "error_status", "no_answer", "cut_off"]


def write_call(
    row: RowWriter,
    job: Job,
    tier: int,
    rsu: int,
    ending: int,
    status: int,
    started_s: float,
    call_s: float,
) -> None:
    """`status` is HTTP's or gRPC's, or -1. Times are real, whatever the speed and slowdown."""
    row.id("task_id", job.task_id)
    row.integer("app", job.app)
    row.integer("tier", tier, TIERS)
    row.integer("server_rsu", rsu)
    row.integer("ending", ending, ENDINGS)
    row.integer("status", status)
    row.real("started_s", started_s)
    row.real("call_s", call_s)
    row.real("input_kb", job.input_kb)
    row.real("output_kb", job.output_kb)


def _columns() -> list[Column]:
    row = RowWriter(describing=True)
    write_call(row, Job(0, 0, 0.0, 0.0), 0, 0, OK, 0, 0.0, 0.0)
    return row.columns


CALL_COLUMNS: Final = _columns()
