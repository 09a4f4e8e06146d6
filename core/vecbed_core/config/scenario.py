"""The settings that every kind of run has, checked. The presets hold their values."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import prod
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, PlainSerializer, model_validator

from vecbed_core.config import units
from vecbed_core.config.events import MAX_EVENTS, ScenarioEvent
from vecbed_core.config.settings import (
    YEAR_S,
    AnyCase,
    Delay,
    Distance,
    Fraction,
    Number,
    Settings,
    Span,
    Velocity,
    Whole,
    quantity,
)
from vecbed_core.errors import choices

FORMAT_VERSION = 1
MAX_ACTORS = 64  # in each role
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
    trace: str | None
    coordinates: Annotated[Literal["auto", "metres", "degrees"], AnyCase]
    skip_s: Delay
    max_gap_s: Span | None = None
    sites: str | None
    range_m: Distance
    cover: Fraction
    hysteresis_m: Annotated[float, *quantity(units.DISTANCE, 0, 1e6)]


class Inputs(Settings):
    """What follows from the scenario's files. Loading it works this out afresh."""

    digest: str
    files: dict[str, str] = Field(default_factory=dict)  # each one's SHA-256, by its path
    present: float  # the mean share of the vehicles that are on the road
    task_rate: float | None  # of replayed tasks, a second for each vehicle


@dataclass(frozen=True)
class _Loaded:
    notes: tuple[str, ...] = ()
    arrays: dict[str, Any] = field(default_factory=dict, compare=False)


class ControlSettings(Settings):
    latency_s: Delay


class Timeouts(Settings):
    decision_s: Span


Actors = Annotated[Whole, Field(ge=1, le=MAX_ACTORS)]


class Pins(Settings):
    orchestrators: str | None
    rsus: str | None
    clouds: str | None
    fleets: str | None


class LiveSettings(Settings):
    orchestrators: Actors
    rsus: Actors | None
    clouds: Actors | None
    fleets: Actors | None
    resources: Pins
    files: list[str] = Field(max_length=1000)
    first_port: Annotated[Whole, Field(ge=1024, le=65_000)] | None


def _read_duration(value: object) -> float:
    if str(value).lower() == "forever":
        return MAX_DURATION_S
    return units.TIME.read_between(value, 0.001, MAX_DURATION_S)


def _write_duration(value: float) -> str:
    return "forever" if value == MAX_DURATION_S else units.TIME.write(value)


class Scenario(Settings):
    DEFAULT_PRESET: ClassVar[str]  # fills in what a file of this kind leaves out
    ROLES: ClassVar[list[str]]  # of a live run's processes
    SITES_DIFFER: ClassVar[bool]  # whether a table of sites may give each its own hardware

    format_version: Literal[1]
    kind: str
    policy: str = Field(min_length=1)
    clock: Annotated[Literal["live", "virtual"], AnyCase]
    seed: Whole = Field(ge=0, lt=2**63)
    vehicles: Whole = Field(ge=1, le=MAX_VEHICLES)
    scale: Whole = Field(ge=1, le=10_000)
    duration_s: Annotated[float, BeforeValidator(_read_duration), PlainSerializer(_write_duration)]
    warmup_s: Delay
    arrivals: Whole | None = Field(ge=1, le=MAX_ARRIVALS)
    speed: Number = Field(ge=0.001, le=10_000)
    road: RoadSettings
    control: ControlSettings
    timeouts: Timeouts
    live: LiveSettings
    events: list[ScenarioEvent] = Field(max_length=MAX_EVENTS)
    policy_options: dict[str, dict[str, JsonValue]]
    inputs: Inputs | None = None
    _loaded: _Loaded = _Loaded()

    @property
    def notes(self) -> list[str]:
        """What loading it found that a reader of its results should know."""
        return list(self._loaded.notes)

    @property
    def arrays(self) -> dict[str, Any]:
        """Its trace, sites and replayed tasks, as whoever read the files handed them over."""
        return self._loaded.arrays

    def with_loaded(self, notes: Iterable[str] = (), arrays: dict[str, Any] | None = None) -> Self:
        """A copy with more notes, or with its arrays."""
        changed = self.model_copy()
        changed._loaded = _Loaded((*self.notes, *notes), arrays or self.arrays)
        return changed

    @property
    def replayed_file(self) -> str | None:
        return None

    def without_real_software(self) -> Self:
        """With each app modelled as its policy is told that it is."""
        return self

    def without_replay(self) -> Self:
        return self

    @property
    def all_started_s(self) -> float:
        """When the last vehicle begins to create tasks."""
        return 0.0

    @property
    def useful_life_s(self) -> float:
        """How long after its creation a task's result can still be worth anything."""
        return self.timeouts.decision_s

    @property
    def app_names(self) -> list[str]:
        raise NotImplementedError

    @property
    def tasks_per_s(self) -> float:
        """The mean rate at which all vehicles together create tasks."""
        raise NotImplementedError

    @property
    def on_road(self) -> float:
        """The mean number of vehicles, over all regions."""
        return self.vehicles * self.scale * (self.inputs.present if self.inputs else 1)

    @property
    def endless(self) -> bool:
        return self.duration_s == MAX_DURATION_S

    @property
    def roles(self) -> list[str]:
        """The role of each process of a live run. A number that is not yet set counts as 1."""
        return [role for role in self.ROLES for _ in range(getattr(self.live, role) or 1)]

    @property
    def services(self) -> list[str]:
        """The name of each process of a live run."""
        roles = self.roles
        numbers = [index - roles.index(role) for index, role in enumerate(roles)]
        stems = [role if role == "rsus" else role[:-1] for role in roles]
        return [
            f"{stem}-{number}" if number or stem == "fleet" else stem
            for stem, number in zip(stems, numbers, strict=True)
        ]

    @property
    def step_s(self) -> float:
        """A round interval that cuts the run into at most 100, for readings and plots."""
        steps = (digit * 10.0**power for power in itertools.count(-1) for digit in (1, 2, 5))
        return 0.25 if self.endless else next(s for s in steps if self.duration_s / s <= 100)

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
        if self.road.sites is not None and self.road.trace is None:
            raise ValueError("road.sites: sites need a road.trace. The ring has its own RSUs.")
        if self.live.orchestrators > self.scale:
            raise ValueError("live.orchestrators: each needs a region, so it cannot exceed scale.")
        check_limit("vehicles x scale", self.vehicles * self.scale, MAX_VEHICLES)
        check_limit("road.rsus x scale", self.road.rsus * self.scale, MAX_RSUS)
        surges = [event for event in self.events if event.rate and event.rate > 1]
        peaks = [
            prod(other.rate or 1 for other in surges if other.at_s <= event.at_s < other.until_s)
            for event in surges
        ]
        peak_per_s = self.tasks_per_s * max(peaks, default=1)
        check_limit("the number of tasks a second", peak_per_s, MAX_TASKS_PER_S)
        years = (self.arrivals or 0) / self.tasks_per_s / YEAR_S if self.tasks_per_s else 0
        check_limit("the number of years that those arrivals take", years, 50)
        for index, event in enumerate(self.events):
            if problem := self.problem_with(event):
                raise ValueError(f"events.{index}: {problem}")
        return self

    def adjustments(self, given: set[str]) -> tuple[dict[str, object], list[str]]:
        """Changes to the preset's settings that the `given` keys call for, and notes on them."""
        return {}, []

    def problem_with(self, event: ScenarioEvent) -> str | None:
        if self.arrivals is None and event.at_s >= self.duration_s:
            at, end = map(units.TIME.write, (event.at_s, self.duration_s))
            return f"it is at {at}, and the run ends at {end}. Lengthen duration, or move it."
        counted = self.road.trace is None or self.inputs is not None
        if counted and max(event.rsus or [0]) >= self.road.rsus:
            return f"RSUs are numbered from 0 to {self.road.rsus - 1}."
        for name in [*(event.apps or []), *(event.shares or [])]:
            if name not in self.app_names:
                return f"no app is '{name:.40}'. {choices(name, self.app_names)}"
        if event.service is not None and event.service not in self.services:
            return f"no service is '{event.service:.40}'. {choices(event.service, self.services)}"
        if event.service is not None and self.clock != "live":
            return "only a live run has processes to kill. Use rsu-down, cloud-down or pause."
        return None
