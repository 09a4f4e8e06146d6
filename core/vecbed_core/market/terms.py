"""What is public in a market: an arrival, an offer, and how a sale can end."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from vecbed_core.records import described, reduced

SOLD: Final = 0
REFUSED_PRICE: Final = 1
REFUSED_POWER: Final = 2
REFUSED_SPEED: Final = 3
BLOCKED: Final = 4
DECLINED: Final = 5
UNCACHED: Final = 6
EXPIRED: Final = 7
UNANSWERED: Final = 8
NO_SERVICE: Final = 9
OUT_OF_RANGE: Final = 10
ASK_SHED: Final = 11
ASK_FAILED: Final = 12
SHED: Final = 13
LOST: Final = 14
SALE_OUTCOMES: Final = [
    "success",
    "refused_price",
    "refused_power",
    "refused_speed",
    "blocked",
    "declined",
    "uncached",
    "expired",
    "decision_timeout",
    "outage",
    "uncovered",
    "decision_shed",
    "decision_error",
    "testbed_overload",
    "testbed_lost",
]


@final
class MarketApp:
    """An app's public profile: thousands of instructions per byte, and its mean input."""

    def __init__(
        self, index: int, name: str, complexity: float, input_kb: float, cached: bool
    ) -> None:
        self.index: Final = index
        self.name: Final = name
        self.complexity: Final = complexity
        self.input_kb: Final = input_kb
        self.cached: Final = cached

    def __reduce__(self) -> tuple[object, ...]:
        return reduced(self)

    def __repr__(self) -> str:
        return f"MarketApp({self.name!r})"


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Arrival:
    """All that a device tells the orchestrator about its task."""

    def __init__(
        self, id: int, profile: MarketApp, created_s: float, rsu: int, input_kb: float
    ) -> None:
        self.id: Final = id
        self.profile: Final = profile
        self.created_s: Final = created_s
        self.rsu: Final = rsu
        self.input_kb: Final = input_kb
        self.work_gi: Final = 1e-3 * profile.complexity * input_kb

    @property
    def app(self) -> str:
        return self.profile.name

    def __reduce__(self) -> tuple[object, ...]:
        return reduced(self)

    def __repr__(self) -> str:
        return described(self)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Offer:
    """Compute and bandwidth for the whole of one task, at a price in $/GI."""

    def __init__(self, compute_gips: float, bandwidth_mhz: float, price: float) -> None:
        self.compute_gips: Final = compute_gips
        self.bandwidth_mhz: Final = bandwidth_mhz
        self.price: Final = price

    def __reduce__(self) -> tuple[object, ...]:
        return reduced(self)

    def __repr__(self) -> str:
        return described(self)
