"""What `thompson` knows of demand, and when it learns. `posterior.py` has the model."""

from importlib import import_module
from math import exp, expm1, log, sqrt
from typing import Any, Final, final

from librt.vecs import vec

from vecbed_core.engine.draws import Draws
from vecbed_core.market.terms import MarketApp, Offer
from vecbed_orchestrator.market.policy import MarketSetup

WEIGHTS: Final = 7
_WINDOW: Final = 4096  # answers
_RECENT: Final = 100  # the answers that are watched for a change in demand, and kept after one
_ALARM_SIGMAS: Final = 4.5


def _logistic(score: float) -> float:
    return 1.0 / (1.0 + exp(min(-score, 300.0)))


@final
class Demand:
    def __init__(self, setup: MarketSetup) -> None:
        self._posterior: Final[Any] = import_module(
            "vecbed_orchestrator.market.policies.thompson.posterior"
        )
        mean, root = self._posterior.prior()
        self.mean = vec[float](mean)
        self._root = vec[float](root)
        self._weights: Final = vec[float](mean)
        self._noise: Final = vec[float]([0.0] * WEIGHTS)
        self.centre = log(setup.between(0.5, 0.5, 0.5).price)
        # The scales of y and z: the middle offer to the mean app, and the least compute.
        self.log_link = log(setup.between(0.5, 0.5, 0.5).bandwidth_mhz)
        self.log_link += sum([log(app.complexity) for app in setup.apps]) / len(setup.apps)
        self.least_gips = setup.least.compute_gips
        self._answers: Final[list[bytes]] = []
        self._unfitted = 0
        self._error = 0.0
        self._variance = 0.0

    def sample_weights(self, draws: Draws, subject: int, exploration: float) -> None:
        """Draw the weights that `chance` uses. With no exploration they are the likeliest."""
        for i in range(WEIGHTS):
            weight = self.mean[i]
            if exploration > 0.0:
                self._noise[i] = exploration * draws.normal(subject, i)
                for j in range(i + 1):
                    weight += self._root[i * WEIGHTS + j] * self._noise[j]
            self._weights[i] = weight

    def chance(self, log_price: float, log_link: float, compute_gips: float) -> float:
        """Of acceptance. `log_link` is the logarithm of bandwidth times complexity."""
        return self._chance(self._weights, log_price, log_link, compute_gips)

    def observe(self, app: MarketApp, offer: Offer, accepted: bool) -> None:
        log_price, log_link = log(offer.price), log(offer.bandwidth_mhz * app.complexity)
        y, z = log_link - self.log_link, self.least_gips / offer.compute_gips
        self._answers.append(bytes(vec[float]([log_price, y, z, 1.0 if accepted else 0.0])))
        chance = self._chance(self.mean, log_price, log_link, offer.compute_gips)
        kept = 1.0 - 1.0 / _RECENT
        self._error = kept * self._error + (1.0 if accepted else 0.0) - chance
        self._variance = kept * kept * self._variance + chance * (1.0 - chance)
        self._unfitted += 1
        changed = abs(self._error) > _ALARM_SIGMAS * sqrt(self._variance + 1.0)
        if changed:
            self._error = 0.0
        if changed or 16 * self._unfitted > len(self._answers):
            del self._answers[: -(_RECENT // 2 if changed else _WINDOW)]
            start = [weight for weight in self.mean]  # noqa: C416 - a vec has no list()
            mean, root, centre = self._posterior.fit(b"".join(self._answers), start, self.centre)
            self.mean, self._root, self.centre = vec[float](mean), vec[float](root), centre
            self._unfitted = 0

    def _chance(self, w: vec[float], log_price: float, log_link: float, gips: float) -> float:
        x = log_price - self.centre
        # Whatever the draw, a higher price is never more welcome.
        price = w[0] + min(w[1], -0.1) * x + min(w[2], 0.0) * max(0.0, expm1(x) - x)
        upload = w[3] + w[4] * (log_link - self.log_link) + w[5] * self.least_gips / gips + w[6] * x
        return _logistic(price) * _logistic(upload)
