"""A device's private values, and its best response to an offer: the pricing paper's Lemma 1.

Its deadline is the time that its own processor would take. If it offloads, it sends with the least
power that still meets that deadline.
"""

from math import expm1, inf, log
from typing import Final, final

from mypy_extensions import mypyc_attr

from vecbed_core.engine.sampler import Sampler
from vecbed_core.market.config import MarketScenario
from vecbed_core.market.terms import (
    REFUSED_POWER,
    REFUSED_PRICE,
    REFUSED_SPEED,
    SOLD,
    Arrival,
    Offer,
)

_LN_2: Final = log(2.0)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Device:
    def __init__(
        self,
        speed_gips: float,
        power_cap_w: float,
        gain: float,
        noise_w: float,
        kappa: float,
        beta: float,
        energy_price: float,
    ) -> None:
        self.speed_gips: Final = speed_gips
        self._power_cap_w: Final = power_cap_w
        self._gain: Final = gain
        self._noise_w: Final = noise_w
        self._kappa: Final = kappa
        self._beta: Final = beta
        self._energy_price: Final = energy_price

    def slack_s(self, offer: Offer) -> float:
        """The time left for the upload, for each GI of work."""
        return 1.0 / self.speed_gips - 1.0 / offer.compute_gips

    def power_w(self, complexity: float, offer: Offer) -> float:
        """What fills the slack with the upload, by Shannon's formula. The slack must be above 0."""
        nats = _LN_2 * 8.0 / (offer.bandwidth_mhz * complexity * self.slack_s(offer))
        return self._noise_w / self._gain * expm1(nats) if nats < 500.0 else inf

    def reservation_price(self, complexity: float, offer: Offer) -> float:
        sending = self._beta * self.power_w(complexity, offer) * self.slack_s(offer)
        return self._energy_price * (self._kappa * self.speed_gips - sending)

    def respond(self, complexity: float, offer: Offer) -> int:
        if self.slack_s(offer) <= 0.0:
            return REFUSED_SPEED
        if self.power_w(complexity, offer) > self._power_cap_w:
            return REFUSED_POWER
        return SOLD if offer.price <= self.reservation_price(complexity, offer) else REFUSED_PRICE


@final
class Population:
    def __init__(self, scenario: MarketScenario) -> None:
        devices, seed = scenario.devices, scenario.seed
        self._speed: Final = Sampler(devices.speed_gips, seed, "devices/speed")
        self._power_cap: Final = Sampler(devices.power_cap_w, seed, "devices/power_cap")
        self._gain: Final = Sampler(devices.gain, seed, "devices/gain")
        self._noise: Final = Sampler(devices.noise_w, seed, "devices/noise")
        self._kappa: Final = Sampler(devices.kappa, seed, "devices/kappa")
        self._beta: Final = Sampler(devices.beta, seed, "devices/beta")
        self._energy_price: Final = Sampler(devices.energy_price, seed, "devices/energy_price")
        self._shifts: Final[list[tuple[float, float]]] = [
            (shift.at_s, shift.valuations) for shift in devices.shifts
        ]

    def device_of(self, arrival: Arrival) -> Device:
        factor = 1.0
        for at_s, valuations in self._shifts:
            if at_s > arrival.created_s:
                break
            factor = valuations
        return Device(
            self._speed.value(arrival.id),
            self._power_cap.value(arrival.id),
            self._gain.value(arrival.id),
            self._noise.value(arrival.id),
            self._kappa.value(arrival.id),
            self._beta.value(arrival.id),
            factor * self._energy_price.value(arrival.id),
        )
