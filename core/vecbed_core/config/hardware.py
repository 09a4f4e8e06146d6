"""The settings of links and servers."""

from typing import Annotated, Literal

from pydantic import Field

from vecbed_core.config import units
from vecbed_core.config.settings import (
    AnyCase,
    Bandwidth,
    Compute,
    Delay,
    Fraction,
    Number,
    Settings,
    Span,
    Whole,
    optional,
    quantity,
)

# What a real service's measured time is multiplied by, to stand for other hardware.
Slowdown = Annotated[Number, Field(ge=0.001, le=10_000)] | None


class FormulaSettings(Settings):
    refresh_s: Span
    expected_share: Fraction
    overloaded_reads_s: Span
    background_per_s: Number = Field(ge=0, le=1e6, alias="background_messages")
    background_mbps: Annotated[float, *quantity(units.BANDWIDTH)]


class LinkSettings(Settings):
    bandwidth_mbps: Bandwidth
    propagation_s: Delay
    jitter_s: Delay
    loss: Fraction
    buffer_s: Span
    # Each link model's settings, under the name of its file in `physical/links/`.
    formula: FormulaSettings | None = None

    @property
    def model_key(self) -> str | None:
        """The link model that has settings, and so is chosen. None is equal sharing."""
        return next((key for key in LINK_MODELS if getattr(self, key)), None)


LINK_MODELS = [key for key, field in LinkSettings.model_fields.items() if not field.is_required()]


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
    slowdown: Slowdown = optional()
