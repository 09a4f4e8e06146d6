"""The settings of a run in which a policy chooses each task's route."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from vecbed_core.config import units
from vecbed_core.config.distributions import Mean, mean
from vecbed_core.config.events import ScenarioEvent, check_shares
from vecbed_core.config.hardware import Links, ServerSettings
from vecbed_core.config.scenario import (
    MAX_APPS,
    ControlSettings,
    LiveSettings,
    RoadSettings,
    Scenario,
    Timeouts,
    check_limit,
)
from vecbed_core.config.settings import (
    YEAR_S,
    AnyCase,
    AppName,
    Compute,
    Delay,
    Fraction,
    Number,
    Power,
    Settings,
    Span,
    Whole,
)

MAX_VMS = 1_000_000


class AppSettings(Settings):
    share: Fraction
    gap_s: Annotated[Mean, *mean(units.TIME, 0.001, YEAR_S)]
    input_kb: Annotated[Mean, *mean(units.SIZE, 0, 1e9)]
    output_kb: Annotated[Mean, *mean(units.SIZE, 0, 1e9)]
    length_mi: Annotated[Mean, *mean(units.WORK, 0, 1e12)]
    edge_share: Fraction
    cloud_share: Fraction
    deadline_s: Span
    sensitivity: Number = Field(ge=0, le=1)
    active_s: Span | None = None
    idle_s: Delay = 0.0


class WorkloadSettings(Settings):
    spread: Fraction
    start_from_s: Delay
    start_until_s: Delay
    tasks: str | None


class HandoverRoad(RoadSettings):
    handover: Annotated[Literal["follow", "origin"], AnyCase]


class EdgeSettings(ServerSettings):
    placement: Annotated[Literal["nearest", "round-robin"], AnyCase]
    each: list[ServerSettings]


class CloudSettings(ServerSettings):
    placement: Annotated[Literal["round-robin", "least-loaded"], AnyCase]


class OnboardSettings(Settings):
    open: bool
    cores: Whole = Field(ge=1, le=10_000)
    speed_mips: Compute


class ReportingControl(ControlSettings):
    report_period_s: Delay
    teach_mobility: bool


class TaskTimeouts(Timeouts):
    task_s: Span


class EnergySettings(Settings):
    wlan_send_w: Power
    wlan_receive_w: Power
    cellular_send_w: Power
    cellular_receive_w: Power
    compute_w: Power


class PayloadLive(LiveSettings):
    payloads: bool


class OffloadingScenario(Scenario):
    DEFAULT_PRESET = "highway"
    SITES_DIFFER = True
    ROLES: ClassVar[list[str]] = ["orchestrators", "rsus", "clouds", "fleets"]

    kind: Literal["offloading"]
    road: HandoverRoad
    control: ReportingControl
    timeouts: TaskTimeouts
    live: PayloadLive
    apps: dict[AppName, AppSettings] = Field(min_length=1, max_length=MAX_APPS)
    workload: WorkloadSettings
    links: Links
    edge: EdgeSettings
    cloud: CloudSettings
    onboard: OnboardSettings
    energy: EnergySettings

    @property
    def app_names(self) -> list[str]:
        return list(self.apps)

    @property
    def tasks_per_s(self) -> float:
        if self.inputs and self.inputs.task_rate:
            return self.vehicles * self.scale * self.inputs.task_rate
        return self.on_road * sum(a.share / a.gap_s for a in self.apps.values())

    @property
    def replayed_file(self) -> str | None:
        return self.workload.tasks

    def without_replay(self) -> Self:
        return self.model_copy(
            update={"workload": self.workload.model_copy(update={"tasks": None})}
        )

    @property
    def all_started_s(self) -> float:
        return self.workload.start_until_s

    @property
    def useful_life_s(self) -> float:
        return 2 * max(app.deadline_s for app in self.apps.values())

    def adjustments(self, given: set[str]) -> tuple[dict[str, object], list[str]]:
        """A result is worth something up to twice its deadline, so a vehicle waits that long."""
        name, app = max(self.apps.items(), key=lambda each: each[1].deadline_s)
        time, worth_s = units.TIME.write, min(2 * app.deadline_s, YEAR_S)
        if "timeouts.task" not in given and worth_s > self.timeouts.task_s:
            note = f"timeouts.task is {time(worth_s)}, twice the deadline of {name}."
            return {"timeouts.task": time(worth_s)}, [note]
        if app.deadline_s > self.timeouts.task_s:
            return {}, [
                f"apps.{name}.deadline ({time(app.deadline_s)}) is longer than timeouts.task "
                f"({time(self.timeouts.task_s)}), so a task that could still meet its deadline "
                "fails as timeout. Raise timeouts.task, or leave it out."
            ]
        return {}, []

    def problem_with(self, event: ScenarioEvent) -> str | None:
        if event.link == "man" and event.rsus and self.links.man.scope == "region":
            return "this region has one man link (links.man.scope), so it takes no rsus."
        if self.workload.tasks and event.kind.modulates_arrivals:
            return f"tasks that are replayed (workload.tasks) cannot take a {event.what}."
        return super().problem_with(event)

    @model_validator(mode="after")
    def _workable(self) -> Self:
        shares = {name: app.share for name, app in self.apps.items()}
        check_shares(
            "apps: the shares", shares, " A file's apps take the place of all the preset's."
        )
        if self.workload.start_from_s > self.workload.start_until_s:
            raise ValueError("workload.start_from cannot be later than workload.start_until.")
        if self.timeouts.decision_s > self.timeouts.task_s:
            raise ValueError("timeouts.decision cannot exceed timeouts.task, which includes it.")
        vms = (
            self.road.rsus * max(each.vms for each in self.edge.each or [self.edge])
            + self.cloud.vms
        )
        check_limit("the number of VMs", vms * self.scale, MAX_VMS)
        return self
