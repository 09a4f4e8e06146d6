"""What a market's nodes say to each other. None of it is a device's private value.

A sale: the device asks, the orchestrator quotes, the device accepts, the orchestrator passes the
quote to the RSU, which grants it. The device uploads; the RSU serves the task and releases.
Only the orchestrator turns an offer into a sale, so an answer cannot race an expiry.
"""

from math import nan
from typing import Final, final

from mypy_extensions import mypyc_attr

from vecbed_core.engine.runtime import PolicyRequest, TaskMessage
from vecbed_core.market.terms import Arrival, Offer

# The statuses of a notice.
ACCEPTED: Final = 0
REFUSED: Final = 1
GRANTED: Final = 2
TOO_LATE: Final = 3
UPLOADED: Final = 4
RELEASED: Final = 5
TIME_UP: Final = 6  # from a node to itself


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Ask(PolicyRequest):
    def __init__(self, arrival: Arrival, lateness_s: float) -> None:
        super().__init__(arrival.id, lateness_s)
        self.arrival: Final = arrival


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Quote(TaskMessage):
    """An offer, if `verdict` is `SOLD`. Otherwise `verdict` says why there is none."""

    def __init__(
        self, to: int, task_id: int, lateness_s: float, verdict: int, offer: Offer, work_gi: float
    ) -> None:
        super().__init__(to, task_id, 0.0, lateness_s)
        self.verdict: Final = verdict
        self.offer: Final = offer
        self.work_gi: Final = work_gi
        self.decision_s = 0.0
        self.seen_compute_utilisation = nan
        self.seen_bandwidth_utilisation = nan


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Notice(TaskMessage):
    def __init__(self, to: int, task_id: int, lateness_s: float, status: int) -> None:
        super().__init__(to, task_id, 0.0, lateness_s)
        self.status: Final = status
