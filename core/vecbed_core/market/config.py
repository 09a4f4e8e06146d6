"""The settings of a run in which a policy sells each arrival compute and bandwidth."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from vecbed_core.config import units
from vecbed_core.config.distributions import Distribution, distribution
from vecbed_core.config.events import EVENT_KINDS, ScenarioEvent
from vecbed_core.config.scenario import MAX_APPS, MAX_DURATION_S, Scenario, Timeouts, check_limit
from vecbed_core.config.settings import AppName, Number, Settings, Span, quantity
from vecbed_core.errors import choices

MAX_STREAMS = 15_000_000
_LEAST, _MOST = 1e-6, 5e6  # of compute or bandwidth, which is counted in exact billionths

Storage = Annotated[float, *quantity(units.SIZE)]


class MarketAppSettings(Settings):
    gap_s: Span
    gap_shape: Number = Field(ge=1, le=1e6)
    input_kb: Annotated[Distribution, *distribution(units.SIZE, 1e-3, 1e9)]
    complexity: Annotated[float, *quantity(units.COMPLEXITY, 1e-6, 1e6)]
    image_kb: Storage


class CellSettings(Settings):
    compute_gips: Annotated[float, *quantity(units.GIPS, _LEAST, _MOST)]
    bandwidth_mhz: Annotated[float, *quantity(units.SPECTRUM, _LEAST, _MOST)]
    storage_kb: Storage
    cached: list[str] | None


class OfferSettings(Settings):
    compute_gips: Annotated[Distribution, *distribution(units.GIPS, _LEAST, _MOST, named=False)]
    bandwidth_mhz: Annotated[
        Distribution, *distribution(units.SPECTRUM, _LEAST, _MOST, named=False)
    ]
    price: Annotated[Distribution, *distribution(units.PRICE, 1e-15, 1e6, named=False)]


class Shift(Settings):
    at_s: Annotated[float, *quantity(units.TIME, 0, MAX_DURATION_S)]
    valuations: Number = Field(ge=0, le=1e6)


class DeviceSettings(Settings):
    speed_gips: Annotated[Distribution, *distribution(units.GIPS, 1e-3, _MOST)]
    power_cap_w: Annotated[Distribution, *distribution(units.POWER, 0, 1e6)]
    gain: Annotated[Distribution, *distribution(units.NUMBER, 1e-30, 1e6)]
    noise_w: Annotated[Distribution, *distribution(units.POWER, 1e-30, 1e6)]
    kappa: Annotated[Distribution, *distribution(units.NUMBER, 0, 1e6)]
    beta: Annotated[Distribution, *distribution(units.NUMBER, 0, 1e6)]
    energy_price: Annotated[Distribution, *distribution(units.ENERGY_PRICE, 0, 1e6)]
    shifts: list[Shift] = Field(max_length=1000)


class OfferTimeouts(Timeouts):
    offer_s: Span


class MarketScenario(Scenario):
    DEFAULT_PRESET = "cell-1"
    SITES_DIFFER = False
    ROLES: ClassVar[list[str]] = ["orchestrators", "rsus", "fleets"]

    kind: Literal["market"]
    timeouts: OfferTimeouts
    apps: dict[AppName, MarketAppSettings] = Field(min_length=1, max_length=MAX_APPS)
    cell: CellSettings
    offers: OfferSettings
    devices: DeviceSettings

    @property
    def app_names(self) -> list[str]:
        return list(self.apps)

    @property
    def tasks_per_s(self) -> float:
        return self.on_road * sum(1 / app.gap_s for app in self.apps.values())

    @property
    def cached(self) -> list[str]:
        """The apps in `cell.cached`; or else as many as fit, by offered work per stored byte."""
        if self.cell.cached is not None:
            return self.cell.cached

        def bulk(name: str) -> float:
            app = self.apps[name]
            return app.image_kb * app.gap_s / (app.complexity * app.input_kb.mean)

        chosen, room_kb = [], self.cell.storage_kb
        for name in sorted(self.apps, key=bulk):
            if self.apps[name].image_kb <= room_kb:
                chosen.append(name)
                room_kb -= self.apps[name].image_kb
        return chosen

    def problem_with(self, event: ScenarioEvent) -> str | None:
        if not event.kind.in_markets:
            valid = [name for name, kind in EVENT_KINDS.items() if kind.in_markets]
            return f"{event.what} is not for markets. {choices('', valid)}"
        return super().problem_with(event)

    @model_validator(mode="after")
    def _workable(self) -> Self:
        for name in self.cached:
            if name not in self.apps:
                raise ValueError(f"cell.cached: no app is '{name}'. {choices(name, self.apps)}")
        if (needed_kb := sum(self.apps[n].image_kb for n in {*self.cached})) > self.cell.storage_kb:
            raise ValueError(
                f"cell.cached: these apps' images take {needed_kb / 1e6:g} GB, and cell.storage "
                f"is {self.cell.storage_kb / 1e6:g} GB."
            )
        for key, least, whole in (
            ("compute", self.offers.compute_gips.low, self.cell.compute_gips),
            ("bandwidth", self.offers.bandwidth_mhz.low, self.cell.bandwidth_mhz),
        ):
            if least > whole:
                raise ValueError(f"offers.{key}: even the least offer exceeds cell.{key}.")
        if 2 * self.control.latency_s >= self.timeouts.offer_s:
            raise ValueError("timeouts.offer must exceed twice control.latency.")
        times_s = [shift.at_s for shift in self.devices.shifts]
        if times_s != sorted(set(times_s)):
            raise ValueError("devices.shifts: each must come later than the one before.")
        streams = self.vehicles * self.scale * len(self.apps)
        check_limit("vehicles x scale x apps", streams, MAX_STREAMS)
        return self
