"""The interface between the orchestrator and a pricing policy: all that such a policy can know."""

from typing import Any, Final, final

from mypy_extensions import mypyc_attr

from vecbed_core.engine.draws import Draws
from vecbed_core.market.terms import Arrival, MarketApp, Offer
from vecbed_core.physical.topology import Topology
from vecbed_core.records import described, reduced
from vecbed_orchestrator.base_policy import CompiledPolicy


@final
class MarketSetup:
    """What a pricing policy is told before the first arrival. Capacities are each cell's."""

    def __init__(
        self,
        apps: list[MarketApp],
        cells: int,
        compute_gips: float,
        bandwidth_mhz: float,
        least: Offer,
        most: Offer,
        seed: int,
        draws: Draws | None = None,  # pickles from release 0.1.0 have none
        topology: Topology | None = None,
    ) -> None:
        self.apps: Final = apps
        self.cells: Final = cells
        self.compute_gips: Final = compute_gips
        self.bandwidth_mhz: Final = bandwidth_mhz
        self.least: Final = least
        self.most: Final = most
        self.seed: Final = seed
        self.topology: Final = Topology(1, 0, []) if topology is None else topology
        self.draws: Final = Draws(seed, "policy") if draws is None else draws

    def draw(self, arrival: Arrival, number: int = 0) -> float:
        """A uniform number in [0, 1), the same for this seed and arrival on either clock."""
        return self.draws.uniform(arrival.id, number)

    def between(self, compute: float, bandwidth: float, price: float) -> Offer:
        """The offer that lies these fractions of the way from `least` to `most`."""
        low, high = self.least, self.most
        return Offer(
            low.compute_gips + compute * (high.compute_gips - low.compute_gips),
            low.bandwidth_mhz + bandwidth * (high.bandwidth_mhz - low.bandwidth_mhz),
            low.price + price * (high.price - low.price),
        )

    def __reduce__(self) -> tuple[object, ...]:
        return reduced(self)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class MarketView:
    """The arrival's cell in the orchestrator's book, where open offers count as taken."""

    def __init__(
        self,
        time_s: float,
        free_gips: float,
        free_mhz: float,
        compute_utilisation: float,
        bandwidth_utilisation: float,
    ) -> None:
        self.time_s: Final = time_s
        self.free_gips: Final = free_gips
        self.free_mhz: Final = free_mhz
        self.compute_utilisation: Final = compute_utilisation
        self.bandwidth_utilisation: Final = bandwidth_utilisation
        self.note: object = None  # the policy's own: what `offer` puts here, `learn` finds

    def __reduce__(self) -> tuple[object, ...]:
        return reduced(self)

    def __repr__(self) -> str:
        return described(self)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Reply:
    """What came of an arrival. `offer` is as it was sent, or None if none was.

    `cause` is None for a sale, and otherwise `refused`, `blocked`, `declined` or `expired`.
    """

    def __init__(
        self, arrival: Arrival, view: MarketView, offer: Offer | None, cause: str | None
    ) -> None:
        self.arrival: Final = arrival
        self.view: Final = view
        self.offer: Final = offer
        self.cause: Final = cause

    @property
    def accepted(self) -> bool:
        return self.cause is None

    @property
    def answered(self) -> bool:
        """Whether the device said yes or no to the offer, so that this tells of its demand."""
        return self.cause is None or self.cause == "refused"

    @property
    def revenue(self) -> float:
        offer = self.offer
        return offer.price * self.arrival.work_gi if self.accepted and offer is not None else 0.0

    def __reduce__(self) -> tuple[object, ...]:
        return reduced(self)

    def __repr__(self) -> str:
        return f"Reply(arrival={self.arrival.id}, offer={self.offer!r}, cause={self.cause!r})"


class MarketPolicy(CompiledPolicy):
    """`vecbed.PricingPolicy` in compiled form: the base of the built-in pricing policies."""

    def prepare(self, setup: MarketSetup) -> None:
        pass

    def offer(self, arrival: Arrival, view: MarketView) -> Offer | None:
        raise NotImplementedError

    def learn(self, reply: Reply) -> None:
        pass

    def release(self, reply: Reply, held_s: float) -> None:
        pass

    def model(self) -> dict[str, Any]:
        """What a learner has learned, as plain JSON that its option `model` takes."""
        raise NotImplementedError
