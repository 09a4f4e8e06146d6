"""What the nodes say to each other, besides a `Job`. `make generate` derives their wire form."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from vecbed_core.engine.layout import ORCHESTRATOR
from vecbed_core.engine.runtime import Message, PolicyRequest, TaskMessage
from vecbed_core.offloading.task import Task
from vecbed_core.physical.job import UNSET


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Request(PolicyRequest):
    """Vehicle to orchestrator: where should this task run?"""

    def __init__(self, task: Task, lateness_s: float) -> None:
        super().__init__(task.id, lateness_s)
        self.task: Final = task


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Decision(TaskMessage):
    """Orchestrator to vehicle: the route, any placement, and what the policy saw of the route."""

    def __init__(self, to: i64, task_id: i64, slip_s: float, lateness_s: float, route: i64) -> None:
        super().__init__(to, task_id, slip_s, lateness_s)
        self.route: Final = route
        # Numbered across the RSUs, or within the cloud. If it is unset, the server picks.
        self.vm: i64 = UNSET
        self.fallback: i64 = UNSET  # the RSU to try if the vehicle's own has no room
        self.decision_s = 0.0
        self.seen_up_s = 0.0
        self.seen_down_s = 0.0
        self.seen_edge_utilisation = 0.0


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Feedback(Message):
    """Vehicle to orchestrator: how a task ended."""

    def __init__(self, task_id: i64, outcome: i64, service_time_s: float) -> None:
        super().__init__(ORCHESTRATOR)
        self.task_id: Final = task_id
        self.outcome: Final = outcome
        self.service_time_s: Final = service_time_s


@final
@mypyc_attr(acyclic=True, free_list_len=1)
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
        self.down: i64 = 0  # 1 if its VMs are

    def repeats(self, other: LoadReport) -> bool:
        return (
            self.utilisation == other.utilisation
            and self.down == other.down
            and self.radio_up_s == other.radio_up_s
            and self.radio_down_s == other.radio_down_s
            and self.wan_up_s == other.wan_up_s
            and self.wan_down_s == other.wan_down_s
        )
