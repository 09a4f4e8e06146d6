"""A scenario's timeline of faults and changes, as it is written. Each applies in every region."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from vecbed_core.config import units
from vecbed_core.config.settings import AnyCase, Delay, Fraction, Number, Settings, Span, Whole
from vecbed_core.errors import choices

MAX_EVENTS = 1000


class EventKind(NamedTuple):
    """A kind of event. `label` may use the fields that `ScenarioEvent.label` fills in."""

    label: str
    needs: tuple[str, ...]  # keys
    takes: tuple[str, ...]
    # The resources that go down: a kind of link, `edge`, `cloud` or `orchestrator`, or with `link`
    # the one that it names.
    takes_down: tuple[str, ...] = ()
    modulates_arrivals: bool = False
    in_markets: bool = False


EVENT_KINDS = {
    "rsu-down": EventKind(
        "{rsus} down", (), ("for", "rsus"), ("wlan", "man", "edge"), in_markets=True
    ),
    "cloud-down": EventKind("cloud down", (), ("for",), ("cloud",)),
    "link-down": EventKind("{link} cut", ("link",), ("for", "rsus"), ("link",)),
    "link": EventKind(
        "{link}: {changes}", ("link",), ("for", "rsus", "bandwidth", "delay", "loss")
    ),
    "pause": EventKind("orchestrator paused", ("for",), (), ("orchestrator",), in_markets=True),
    "surge": EventKind(
        "{apps} x{rate:g}",
        ("rate",),
        ("for", "apps", "ramp"),
        modulates_arrivals=True,
        in_markets=True,
    ),
    "mix": EventKind(
        "app mix shifts", ("shares",), ("for",), modulates_arrivals=True, in_markets=True
    ),
    "regions": EventKind(
        "{active:.3g} regions active",
        ("active", "for"),
        (),
        modulates_arrivals=True,
        in_markets=True,
    ),
    "kill": EventKind("{service} killed", ("service",), ("for",)),
}


def _known(what: str) -> str:
    if what not in EVENT_KINDS:
        raise ValueError(f"there is no event '{what:.40}'. {choices(what, EVENT_KINDS)}")
    return what


class ScenarioEvent(Settings):
    at_s: Delay
    what: Annotated[str, AnyCase, AfterValidator(_known)]
    for_s: Span | None = None
    link: Annotated[Literal["wlan", "man", "wan", "cellular"], AnyCase] | None = None
    rsus: list[Annotated[Whole, Field(ge=0)]] | None = Field(None, min_length=1)
    bandwidth: Fraction | None = None
    delay_s: Delay | None = None
    loss: Fraction | None = None
    rate: Number | None = Field(None, ge=0.001, le=1000)
    apps: list[str] | None = Field(None, min_length=1)
    ramp_s: Span | None = None
    shares: dict[str, Fraction] | None = None
    active: Number | None = Field(None, ge=0)
    service: Annotated[str, AnyCase] | None = None

    @property
    def kind(self) -> EventKind:
        return EVENT_KINDS[self.what]

    @property
    def capacity(self) -> float:
        """The part that it leaves of the resources that it affects."""
        return 0.0 if self.kind.takes_down else 1.0 if self.bandwidth is None else self.bandwidth

    def affects(self, resource: str, rsu: int | None = None) -> bool:
        """Anywhere, or at that RSU of a region."""
        is_there = rsu is None or self.rsus is None or rsu in self.rsus
        return is_there and resource in (self.link, *self.kind.takes_down)

    @property
    def until_s(self) -> float:
        """With no `for`, a killed service is started again at once, and all else lasts."""
        return self.at_s + (self.for_s or (0.0 if self.what == "kill" else float("inf")))

    @property
    def label(self) -> str:
        given = self.model_dump()
        rsus = self.rsus or []
        where = f"RSU {', '.join(map(str, rsus))}" if len(rsus) < 4 else f"{len(rsus)} RSUs"
        changes = [f"{key} {given[key]}" for key in ("bandwidth", "delay", "loss") if key in given]
        fields = {
            "rsus": where if rsus else "every RSU",
            "link": f"{self.link}{f' of {where}' if rsus else ''}",
            "changes": ", ".join(changes),
            "apps": ", ".join(self.apps or ["load"]),
        }
        return self.kind.label.format_map(given | fields)

    @model_serializer(mode="wrap")
    def _without_blanks(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in write(self).items() if value is not None}

    @model_validator(mode="after")
    def _has_its_keys(self) -> Self:
        needed, optional = self.kind.needs, self.kind.takes
        given = [key for key in self.model_dump() if key not in ("at", "what")]
        if missing := [key for key in needed if key not in given]:
            raise ValueError(f"{self.what} needs {' and '.join(missing)}.")
        if extra := [key for key in given if key not in needed + optional]:
            valid = ", ".join(needed + optional)
            raise ValueError(f"{self.what} takes no {extra[0]}. Its keys are: at, {valid}.")
        if self.what == "link" and not {"bandwidth", "delay", "loss"} & {*given}:
            raise ValueError("link needs bandwidth, delay or loss.")
        if self.rsus and self.link in ("wan", "cellular"):
            raise ValueError(f"a region has one {self.link} link, so it takes no rsus.")
        if self.ramp_s and self.for_s and 2 * self.ramp_s > self.for_s:
            time = units.TIME.write(2 * self.ramp_s)
            raise ValueError(f"the ramps up and down take {time}, which is more than for.")
        if self.shares is not None:
            check_shares("the shares", self.shares, " An app that is left out has none.")
        return self


def check_shares(what: str, shares: dict[str, float], if_short: str) -> None:
    if abs((total := sum(shares.values())) - 1) > 1e-3 + 1e-9:
        each = ", ".join(f"{name} {100 * share:g}%" for name, share in shares.items())
        hint = if_short if total < 1 else ""
        raise ValueError(f"{what} add up to {100 * total:g}%, not 100%: {each:.300}.{hint}")
