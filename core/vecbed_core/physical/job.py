"""A job: a task as links and processors carry it, with the time that it has spent in each."""

from math import inf
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from vecbed_core.engine.runtime import TaskMessage
from vecbed_core.physical.outcomes import NOWHERE, SUCCESS

UNSET: Final = -1
ANY_VM: Final = -2  # in place of a VM: whichever is least loaded at the fallback, and there only


# The steps of a job: the link or processor that it is on, or is travelling towards.
WLAN_UP: Final = 0
MAN_UP: Final = 1
WAN_UP: Final = 2
CELLULAR_UP: Final = 3
COMPUTE: Final = 4
CELLULAR_DOWN: Final = 5
WAN_DOWN: Final = 6
MAN_DOWN: Final = 7
WLAN_DOWN: Final = 8
ENDED: Final = 9
HANDED_OVER: Final = 10  # WLAN down at the origin, after paying for a handover


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Job(TaskMessage):
    """A task on its way to a server, running there, or on its way back as a result or failure.

    One that reaches its vehicle with a step other than `ENDED` is only a report of its progress.
    """

    def __init__(self, to: i64, task_id: i64, slip_s: float, lateness_s: float) -> None:
        super().__init__(to, task_id, slip_s, lateness_s)
        self.step: i64 = ENDED
        self.app: i64 = 0
        self.route: i64 = 0
        self.input_kb = 0.0
        self.output_kb = 0.0
        self.length_mi = 0.0
        self.origin: i64 = UNSET  # the RSU that took the upload
        self.vm: i64 = UNSET
        self.fallback: i64 = UNSET
        self.server: i64 = UNSET  # the RSU that ran it
        self.outcome: i64 = SUCCESS
        self.place: i64 = NOWHERE
        self.slow_s = inf  # from then on its progress is reported, as it may time out
        self.upload_s = 0.0
        self.backhaul_s = 0.0
        self.propagation_s = 0.0
        self.compute_s = 0.0
        self.download_s = 0.0
        self.entered_s = 0.0  # not sent: when it reached the link or processor that holds it
        self.cutoff_s = 0.0  # not sent: it fails if it is still there then
        self.left = 0.0  # not sent: the work that remained when it left

    def forward_to(self, vms_per_rsu: i64) -> i64:
        """The RSU that a job which is not run where it is should go to."""
        return self.fallback if self.vm < 0 else self.vm // vms_per_rsu

    def charge(self, elapsed_s: float) -> None:
        """Add time on a link or processor to the stage that the current step belongs to."""
        step = self.step
        if step == COMPUTE:
            self.compute_s += elapsed_s
        elif step in (WLAN_UP, CELLULAR_UP):
            self.upload_s += elapsed_s
        elif step in (WLAN_DOWN, CELLULAR_DOWN):
            self.download_s += elapsed_s
        else:
            self.backhaul_s += elapsed_s
