"""What nodes say to each other. `proto/vecbed_proto/testbed.proto` is their form on the wire."""

from math import inf
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from vecbed_core.layout import ORCHESTRATOR
from vecbed_core.runtime import Message, Question, TaskMessage
from vecbed_core.task import NOWHERE, SUCCESS, Task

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
@mypyc_attr(acyclic=True)
class Request(Question):
    """Vehicle to orchestrator: where should this task run?"""

    def __init__(self, task: Task, lateness_s: float) -> None:
        super().__init__(task.id, lateness_s)
        self.task: Final = task


@final
@mypyc_attr(acyclic=True)
class Decision(TaskMessage):
    """Orchestrator to vehicle: the route, any placement, and what the policy saw of the route."""

    def __init__(self, to: i64, task_id: i64, slip_s: float, lateness_s: float, route: i64) -> None:
        super().__init__(to, task_id, slip_s, lateness_s)
        self.route: Final = route
        self.vm: i64 = (
            UNSET  # numbered across the RSUs, or within the cloud; unset: the server picks
        )
        self.fallback: i64 = UNSET  # the RSU to try if the vehicle's own has no room
        self.decision_s = 0.0
        self.seen_up_s = 0.0
        self.seen_down_s = 0.0
        self.seen_edge_utilisation = 0.0


@final
@mypyc_attr(acyclic=True)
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
        # Known only to the link or processor that holds the job.
        self.entered_s = 0.0
        self.cutoff_s = 0.0
        self.left = 0.0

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


@final
@mypyc_attr(acyclic=True)
class Feedback(Message):
    """Vehicle to orchestrator: how a task ended."""

    def __init__(self, task_id: i64, outcome: i64, service_time_s: float) -> None:
        super().__init__(ORCHESTRATOR)
        self.task_id: Final = task_id
        self.outcome: Final = outcome
        self.service_time_s: Final = service_time_s


@final
@mypyc_attr(acyclic=True)
class LoadReport(Message):
    """RSU or cloud to orchestrator. An RSU has no WAN, and reports 0 for it."""

    def __init__(
        self,
        sender: i64,
        utilisation: float,
        radio_up_s: float,
        radio_down_s: float,
        wan_up_s: float,
        wan_down_s: float,
    ) -> None:
        super().__init__(ORCHESTRATOR)
        self.sender: Final = sender
        self.utilisation: Final = utilisation
        self.radio_up_s: Final = radio_up_s  # an RSU's WLAN, or the cloud's cellular link
        self.radio_down_s: Final = radio_down_s
        self.wan_up_s: Final = wan_up_s
        self.wan_down_s: Final = wan_down_s

    def repeats(self, other: LoadReport) -> bool:
        return (
            self.utilisation == other.utilisation
            and self.radio_up_s == other.radio_up_s
            and self.radio_down_s == other.radio_down_s
            and self.wan_up_s == other.wan_up_s
            and self.wan_down_s == other.wan_down_s
        )
