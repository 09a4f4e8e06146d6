"""The settings of a run, checked. The values themselves live in `presets/`.

A field's name carries its unit (`duration_s`); its key in a file does not (`duration`), because
there the value carries it.
"""

import itertools
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    model_validator,
)

from vecbed_core import units

FORMAT_VERSION = 1
MAX_VEHICLES = 5_000_000
MAX_RSUS = 100_000
MAX_VMS = 1_000_000
MAX_TASKS_PER_S = 10_000_000
YEAR_S = 365 * 86_400


def _quantity(dimension: units.Dimension, low: float = 0, high: float = 1e12) -> Any:
    def read(value: object) -> float:
        number = dimension.read(value)
        if not low <= number <= high:
            limits = f"{dimension.write(low)} and {dimension.write(high)}"
            raise ValueError(f"must be between {limits}, got {value}.")
        return number

    return BeforeValidator(read), PlainSerializer(dimension.write)


def _app_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w -]{0,39}", name):
        raise ValueError("an app's name is 1 to 40 letters, digits, spaces, '-' or '_'.")
    return name


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, got {str(value).lower()}.")
    return value


Delay = Annotated[float, *_quantity(units.TIME, 0, YEAR_S)]
Span = Annotated[float, *_quantity(units.TIME, 0.001, YEAR_S)]
Size = Annotated[float, *_quantity(units.SIZE, 0, 1e9)]
Bandwidth = Annotated[float, *_quantity(units.BANDWIDTH, 1e-6, 1e9)]
Work = Annotated[float, *_quantity(units.WORK)]
Compute = Annotated[float, *_quantity(units.COMPUTE, 0.001)]
Distance = Annotated[float, *_quantity(units.DISTANCE, 1, 1e6)]
Velocity = Annotated[float, *_quantity(units.VELOCITY, 0.001, 1000)]
Power = Annotated[float, *_quantity(units.POWER, 0, 1e6)]
Fraction = Annotated[float, *_quantity(units.FRACTION, 0, 1)]
Whole = Annotated[int, BeforeValidator(_no_boolean)]
Number = Annotated[float, BeforeValidator(_no_boolean)]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
        alias_generator=lambda name: re.sub(r"_(s|kb|mbps|mi|mips|m|kmh|w)$", "", name),
    )


class AppSettings(Settings):
    share: Fraction
    gap_s: Span
    input_kb: Size
    output_kb: Size
    length_mi: Work
    edge_share: Fraction
    cloud_share: Fraction
    deadline_s: Span
    sensitivity: Number = Field(ge=0, le=1)


class WorkloadSettings(Settings):
    spread: Fraction
    start_from_s: Delay
    start_until_s: Delay


class RoadSettings(Settings):
    rsus: Whole = Field(ge=1, le=MAX_RSUS)
    segment_m: Distance
    speeds_kmh: list[Velocity] = Field(min_length=1)
    start: Annotated[Literal["stationary", "uniform"], AnyCase]
    handover: Annotated[Literal["follow", "origin"], AnyCase]


class FormulaSettings(Settings):
    refresh_s: Span
    expected_share: Fraction
    overloaded_reads_s: Span
    background_per_s: Number = Field(ge=0, le=1e6, alias="background_messages")
    background_mbps: Annotated[float, *_quantity(units.BANDWIDTH)]


class LinkSettings(Settings):
    bandwidth_mbps: Bandwidth
    propagation_s: Delay
    jitter_s: Delay
    loss: Fraction
    buffer_s: Span
    formula: FormulaSettings | None = None


class ManSettings(LinkSettings):
    scope: Annotated[Literal["rsu", "region"], AnyCase]


class Links(Settings):
    wlan: LinkSettings
    man: ManSettings
    wan: LinkSettings
    cellular: LinkSettings


class ServerSettings(Settings):
    vms: Whole = Field(ge=1, le=10_000)
    cores: Whole = Field(ge=1, le=10_000)
    speed_mips: Compute


class EdgeSettings(ServerSettings):
    placement: Annotated[Literal["nearest", "round-robin"], AnyCase]


class CloudSettings(ServerSettings):
    placement: Annotated[Literal["round-robin", "least-loaded"], AnyCase]


class OnboardSettings(Settings):
    open: bool
    cores: Whole = Field(ge=1, le=10_000)
    speed_mips: Compute


class ControlSettings(Settings):
    latency_s: Delay
    report_period_s: Delay
    teach_mobility: bool


class Timeouts(Settings):
    decision_s: Span
    task_s: Span


class EnergySettings(Settings):
    wlan_send_w: Power
    wlan_receive_w: Power
    cellular_send_w: Power
    cellular_receive_w: Power
    compute_w: Power


class LiveSettings(Settings):
    fleets: Whole = Field(ge=1, le=64)
    payloads: bool


class Scenario(Settings):
    format_version: Literal[1]
    policy: str = Field(min_length=1)
    clock: Annotated[Literal["live", "virtual"], AnyCase]
    seed: Whole = Field(ge=0, lt=2**63)
    vehicles: Whole = Field(ge=1, le=MAX_VEHICLES)
    scale: Whole = Field(ge=1, le=10_000)
    duration_s: Span
    warmup_s: Delay
    speed: Number = Field(ge=0.001, le=10_000)
    apps: dict[Annotated[str, AfterValidator(_app_name)], AppSettings] = Field(
        min_length=1, max_length=250
    )
    workload: WorkloadSettings
    road: RoadSettings
    links: Links
    edge: EdgeSettings
    cloud: CloudSettings
    onboard: OnboardSettings
    control: ControlSettings
    timeouts: Timeouts
    energy: EnergySettings
    live: LiveSettings
    policy_options: dict[str, dict[str, JsonValue]]

    @property
    def tasks_per_s(self) -> float:
        """The mean rate at which all vehicles together create tasks."""
        return self.vehicles * self.scale * sum(a.share / a.gap_s for a in self.apps.values())

    @property
    def step_s(self) -> float:
        """A round interval that cuts the run into at most 100, for readings and plots."""
        steps = (digit * 10.0**power for power in itertools.count(-1) for digit in (1, 2, 5))
        return next(step for step in steps if self.duration_s / step <= 100)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        time = units.TIME.write
        if self.duration_s <= self.warmup_s:
            raise ValueError(
                f"duration ({time(self.duration_s)}) includes warmup ({time(self.warmup_s)}) "
                "and must exceed it. Lengthen duration or shorten warmup."
            )
        shares = sum(app.share for app in self.apps.values())
        if abs(shares - 1) > 1e-3 + 1e-9:
            raise ValueError(f"apps: the shares add up to {100 * shares:g}%, not 100%.")
        if self.workload.start_from_s > self.workload.start_until_s:
            raise ValueError("workload.start_from cannot be later than workload.start_until.")
        if self.timeouts.decision_s > self.timeouts.task_s:
            raise ValueError("timeouts.decision cannot exceed timeouts.task, which includes it.")
        if 2 * self.control.latency_s >= self.timeouts.decision_s:
            raise ValueError(
                f"no decision could arrive in time: timeouts.decision "
                f"({time(self.timeouts.decision_s)}) must exceed twice control.latency "
                f"({time(self.control.latency_s)})."
            )
        vms = self.road.rsus * self.edge.vms + self.cloud.vms
        for what, amount, limit in (
            ("vehicles x scale", self.vehicles * self.scale, MAX_VEHICLES),
            ("road.rsus x scale", self.road.rsus * self.scale, MAX_RSUS),
            ("the number of VMs", vms * self.scale, MAX_VMS),
            ("the number of tasks a second", self.tasks_per_s, MAX_TASKS_PER_S),
        ):
            if amount > limit:
                raise ValueError(f"{what} is {amount:,.0f}; the limit is {limit:,}.")
        return self
