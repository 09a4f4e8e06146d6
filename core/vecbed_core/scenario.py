"""The settings that every kind of run has, checked. The values themselves live in `presets/`."""

import itertools
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from vecbed_core import units
from vecbed_core.settings import (
    YEAR_S,
    AnyCase,
    Delay,
    Distance,
    Number,
    Settings,
    Span,
    Velocity,
    Whole,
    quantity,
)

FORMAT_VERSION = 1
MAX_APPS = 250
MAX_VEHICLES = 5_000_000
MAX_RSUS = 100_000
MAX_TASKS_PER_S = 10_000_000
MAX_ARRIVALS = 100_000_000
MAX_DURATION_S = 100 * YEAR_S


def check_limit(what: str, amount: float, limit: int) -> None:
    if amount > limit:
        raise ValueError(f"{what} is {amount:,.0f}; the limit is {limit:,}.")


class RoadSettings(Settings):
    rsus: Whole = Field(ge=1, le=MAX_RSUS)
    segment_m: Distance
    speeds_kmh: list[Velocity] = Field(min_length=1)
    start: Annotated[Literal["stationary", "uniform"], AnyCase]


class ControlSettings(Settings):
    latency_s: Delay


class Timeouts(Settings):
    decision_s: Span


class LiveSettings(Settings):
    fleets: Whole = Field(ge=1, le=64)


class Scenario(Settings):
    format_version: Literal[1]
    kind: str
    policy: str = Field(min_length=1)
    clock: Annotated[Literal["live", "virtual"], AnyCase]
    seed: Whole = Field(ge=0, lt=2**63)
    vehicles: Whole = Field(ge=1, le=MAX_VEHICLES)
    scale: Whole = Field(ge=1, le=10_000)
    duration_s: Annotated[float, *quantity(units.TIME, 0.001, MAX_DURATION_S)]
    warmup_s: Delay
    arrivals: Whole | None = Field(ge=1, le=MAX_ARRIVALS)
    speed: Number = Field(ge=0.001, le=10_000)
    road: RoadSettings
    control: ControlSettings
    timeouts: Timeouts
    live: LiveSettings
    policy_options: dict[str, dict[str, JsonValue]]

    @property
    def app_names(self) -> list[str]:
        raise NotImplementedError

    @property
    def tasks_per_s(self) -> float:
        """The mean rate at which all vehicles together create tasks."""
        raise NotImplementedError

    @property
    def step_s(self) -> float:
        """A round interval that cuts the run into at most 100, for readings and plots."""
        steps = (digit * 10.0**power for power in itertools.count(-1) for digit in (1, 2, 5))
        return next(step for step in steps if self.duration_s / step <= 100)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        time = units.TIME.write
        if self.arrivals is None and self.duration_s <= self.warmup_s:
            raise ValueError(
                f"duration ({time(self.duration_s)}) includes warmup ({time(self.warmup_s)}) "
                "and must exceed it. Lengthen duration or shorten warmup."
            )
        if 2 * self.control.latency_s >= self.timeouts.decision_s:
            raise ValueError(
                f"no decision could arrive in time: timeouts.decision "
                f"({time(self.timeouts.decision_s)}) must exceed twice control.latency "
                f"({time(self.control.latency_s)})."
            )
        check_limit("vehicles x scale", self.vehicles * self.scale, MAX_VEHICLES)
        check_limit("road.rsus x scale", self.road.rsus * self.scale, MAX_RSUS)
        check_limit("the number of tasks a second", self.tasks_per_s, MAX_TASKS_PER_S)
        years = (self.arrivals or 0) / self.tasks_per_s / YEAR_S if self.tasks_per_s else 0
        check_limit("the number of years that those arrivals take", years, 50)
        return self
