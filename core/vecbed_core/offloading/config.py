"""The settings of a run in which a policy chooses each task's route."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from vecbed_core.config import units
from vecbed_core.config.distributions import Mean, mean, samples_of
from vecbed_core.config.events import ScenarioEvent, check_shares
from vecbed_core.config.hardware import Links, ServerSettings, Slowdown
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
    optional,
)
from vecbed_core.errors import choices
from vecbed_core.offloading.services import (
    MAX_BODY_BYTES,
    MAX_CLIENTS,
    MAX_WORKERS,
    NEEDS_LIVE_CLOCK,
    TIERS,
    Client,
    Endpoint,
    Function,
    Services,
    StandIns,
    service_named,
)

MAX_VMS = 1_000_000


Size = Annotated[Mean, *mean(units.SIZE, 0, 1e9)]
Work = Annotated[Mean, *mean(units.WORK, 0, 1e12)]


class Told(Settings):
    """What a twin's policies are told of a task, as no one knows a real call's own beforehand."""

    output_kb: Size
    length_mi: Work


class AppSettings(Settings):
    share: Fraction
    gap_s: Annotated[Mean, *mean(units.TIME, 0.001, YEAR_S)]
    input_kb: Size
    output_kb: Size
    length_mi: Work
    edge_share: Fraction
    cloud_share: Fraction
    deadline_s: Span
    sensitivity: Number = Field(ge=0, le=1)
    active_s: Span | None = None
    idle_s: Delay = 0.0
    service: Services | None = optional()
    payloads: str | None = optional()
    token_env: str | None = optional()
    workers: Annotated[Whole, Field(ge=1, le=MAX_WORKERS)] | None = optional()
    stand_in: StandIns | None = optional()
    told: Told | None = optional()
    # For lists of outputs and lengths, the input with which each was measured, in rising order.
    measured_inputs_kb: Size | None = optional()

    def as_told(self) -> Self:
        """As its vehicles and policies know it. Only a stand-in knows better."""
        return self.model_copy(update=dict(self.told)) if self.told else self

    @model_validator(mode="before")
    @classmethod
    def _with_guesses(cls, given: object) -> object:
        """What a real service decides need not be given. Policies are then told these."""
        service = given.get("service") if isinstance(given, dict) else None
        if not isinstance(given, dict) or not service:
            return given
        tiers = (
            {str(k).lower() for k in service if service[k]} if isinstance(service, dict) else TIERS
        )
        guesses = {"output": "1 KB", "length": "100 MI"} if {"edge", "cloud"} <= {*tiers} else {}
        is_sized = given.get("payloads") or str(given.get("share")).strip("0.% ") == ""
        return guesses | ({"input": "1 KB"} if is_sized else {}) | given

    @model_validator(mode="after")
    def _usable(self) -> Self:
        for key in ("payloads", "token_env", "workers"):
            if getattr(self, key) and self.service is None:
                raise ValueError(f"{key} is for a real service. Give service, or leave {key} out.")
        if self.told and not self.stand_in:
            raise ValueError("told is for an app with a stand_in. Leave it out.")
        if self.measured_inputs_kb is not None:
            inputs_kb = samples_of(self.measured_inputs_kb)
            if not (self.told and inputs_kb and [*inputs_kb] == sorted(inputs_kb)):
                raise ValueError("measured_inputs is a rising list, for an app that has told.")
        if self.service and self.stand_in:
            raise ValueError("give service or stand_in, which takes its place in a twin.")
        if self.service and not self.payloads and 1000 * self.input_kb > MAX_BODY_BYTES:
            raise ValueError(f"input is over the limit on a body, {MAX_BODY_BYTES // 10**6} MB.")
        return self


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
    slowdown: Slowdown = optional()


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
    clients: list[Client] = Field([], max_length=MAX_CLIENTS, exclude_if=lambda each: not each)

    @property
    def has_real_software(self) -> bool:
        return bool(self.clients) or any(app.service for app in self.apps.values())

    @property
    def open_tiers(self) -> list[str]:
        return TIERS if self.onboard.open else TIERS[:2]

    def without_real_software(self) -> Self:
        real = {"service": None, "payloads": None}
        apps = {name: app.model_copy(update=real) for name, app in self.apps.items()}
        return self.model_copy(update={"apps": apps, "clients": []})

    def servers(self) -> list[tuple[str, int]]:
        """Each place where a task can run: its tier, and its RSU's number or else -1."""
        rsus = range(self.road.rsus * self.scale)
        return [("edge", rsu) for rsu in rsus] + [(tier, -1) for tier in self.open_tiers[1:]]

    def service_at(self, app: str, tier: str, rsu: int) -> Endpoint | Function | None:
        """`rsu` is numbered across the regions, and matters only at the edge."""
        services = self.apps[app].service
        text = services and services.at(tier, rsu % self.road.rsus)
        return service_named(text, tier, rsu) if text and tier in self.open_tiers else None

    def slowdown_at(self, tier: str, rsu: int) -> float:
        sites = self.edge.each if tier == "edge" else []
        own = sites[rsu % self.road.rsus % len(sites)].slowdown if sites else None
        return float(own or getattr(self, tier).slowdown or 1)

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
        for name, app in self.apps.items():
            if app.service:
                self._check_service(name)
        self._check_clients()
        if self.has_real_software and self.clock != "live":
            raise ValueError(NEEDS_LIVE_CLOCK)
        return self

    def _check_service(self, name: str) -> None:
        if self.apps[name].payloads and self.workload.tasks:
            raise ValueError(f"apps.{name}.payloads: replayed tasks have sizes of their own.")
        for tier, rsu in self.servers():
            try:
                service = self.service_at(name, tier, rsu)
            except ValueError as error:
                raise ValueError(f"apps.{name}.service, for {tier}: {error}") from None
            if service and self.speed > self.slowdown_at(tier, rsu):
                raise ValueError(
                    f"{tier}.slowdown ({self.slowdown_at(tier, rsu):g}) is below speed "
                    f"({self.speed:g}), so a task of {name} would have to end before its real "
                    "call does. Lower speed, or raise the slowdown."
                )

    def _check_clients(self) -> None:
        vehicles, is_counted = self.vehicles * self.scale, self.inputs or not self.road.trace
        for index, client in enumerate(self.clients):
            if client.app not in self.apps:
                hint = choices(client.app, self.apps)
                raise ValueError(f"clients.{index}.app: no app is '{client.app}'. {hint}")
            if is_counted and client.vehicle >= vehicles:
                raise ValueError(f"clients.{index}.vehicle: they are numbered 0 to {vehicles - 1}.")
            if client.port in [each.port for each in self.clients[:index]]:
                raise ValueError(f"clients.{index}.port: two clients have port {client.port}.")
