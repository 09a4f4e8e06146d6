"""How a task can end, and where it can fail. Rows hold both as small integers."""

from typing import Final

SUCCESS: Final = 0
CAPACITY: Final = 1
NETWORK: Final = 2
LOSS: Final = 3
MOBILITY: Final = 4
ROUTE_CLOSED: Final = 5
DECISION_TIMEOUT: Final = 6
TIMEOUT: Final = 7
OUTAGE: Final = 8
DECISION_SHED: Final = 9
DECISION_ERROR: Final = 10
SERVICE_ERROR: Final = 11
TESTBED_OVERLOAD: Final = 12  # from here on the fault is ours, and no policy is told
TESTBED_LOST: Final = 13
OUTCOME_NAMES: Final = [
    "success",
    "capacity",
    "network",
    "loss",
    "mobility",
    "route_closed",
    "decision_timeout",
    "timeout",
    "outage",
    "decision_shed",
    "decision_error",
    "service_error",
    "testbed_overload",
    "testbed_lost",
]
# The gRPC status with which a user's server shed or failed a request, by its number.
STATUS_NAMES: Final = [
    "none",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
]


# Where a task is, and so where it failed: a kind of link, or a processor.
NOWHERE: Final = 0
AT_ORCHESTRATOR: Final = 1
AT_WLAN: Final = 2
AT_EDGE: Final = 6
IN_CLOUD: Final = 7
ON_BOARD: Final = 8
PLACE_NAMES: Final = [
    "none",
    "orchestrator",
    "wlan",
    "man",
    "wan",
    "cellular",
    "edge",
    "cloud",
    "onboard",
]
