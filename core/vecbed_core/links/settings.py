"""A link's settings, and the model that they choose."""

from typing import Annotated, Literal

from pydantic import Field

from vecbed_core import units
from vecbed_core.links.formula import FormulaLink
from vecbed_core.links.link import Link
from vecbed_core.settings import (
    AnyCase,
    Bandwidth,
    Delay,
    Fraction,
    Number,
    Settings,
    Span,
    quantity,
)

# A link that has settings under one of these keys takes that model, in place of equal sharing.
MODELS: dict[str, type[Link]] = {"formula": FormulaLink}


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
    formula: FormulaSettings | None = None

    @property
    def model(self) -> type[Link]:
        return next((model for key, model in MODELS.items() if getattr(self, key)), Link)


class ManSettings(LinkSettings):
    scope: Annotated[Literal["rsu", "region"], AnyCase]


class Links(Settings):
    wlan: LinkSettings
    man: ManSettings
    wan: LinkSettings
    cellular: LinkSettings
