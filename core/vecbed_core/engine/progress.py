"""What a running host tells the driver, on either clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from vecbed_core.config.events import ScenarioEvent
from vecbed_core.engine.meter import LoadSample


@dataclass
class Progress:
    """What has happened on a host since it last told. `Status` in the contract has the details."""

    host: int
    time_s: float
    rows: bytes
    in_flight: int
    created_until_s: float
    settled_s: float
    drained: bool
    loads: list[LoadSample]
    revenue: float = 0.0
    dropped: int = 0
    output: str = ""
    cpu_s: float = 0.0
    log: Sequence[str] = ()
    lost_outcomes: int = 0
    waiting_outcomes: int = 0
    discarded_late_s: float = 0.0
    calls: bytes = b""


@dataclass(frozen=True)
class Restart:
    """A service that the scenario killed has rejoined the run."""

    host: int
    name: str
    killed_s: float
    back_s: float


class Hosted(Protocol):
    """The nodes of one host, as a whole."""

    def progress(self, read_loads: bool) -> Progress: ...

    def inject(self, event: ScenarioEvent) -> None:
        """Add an event to the scenario."""

    def drain(self) -> None:
        """Create no more tasks."""

    def drained(self) -> bool: ...

    def close(self) -> bool:
        """Finish the policy, if it is here. False while that is under way."""
