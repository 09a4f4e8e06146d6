"""The settings that name users' real services and clients, and the stand-ins of a twin."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, model_serializer, model_validator

from vecbed_core.config.settings import (
    AnyCase,
    AppName,
    Fraction,
    Number,
    Settings,
    Whole,
    optional,
)

TIERS = ["edge", "cloud", "onboard"]
MAX_BODY_BYTES = 100_000_000
MAX_CLIENTS = 100
MAX_WORKERS = 256
NEEDS_LIVE_CLOCK = (
    "real services and clients need the live clock, and this runs on the virtual one. Run the "
    "scenario live, and `vecbed calibrate RUN_FOLDER --out twin.yaml` makes a twin that runs here."
)
_FORMS = "http://host:port/path, grpc://host:port/package.Service/Method or file.py:function"
_RSU = re.compile(r"\{rsu(?::(0\d)d)?\}")
_SECRET = re.compile(r"(?i)(^|&)[^&=]*(key|token|secret|passw|auth|signature)[^&=]*=")
_PORTS = {"http": 80, "https": 443, "grpcs": 443}


class ByTier[T](Settings):
    """One value for every tier, or one for each. The edge's may be a list, which repeats."""

    edge: Annotated[
        list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v] * (v is not None))
    ] = Field([])
    cloud: T | None = None
    onboard: T | None = None

    def at(self, tier: str, site: int) -> T | None:
        """`site` is an RSU's number in its region."""
        if tier == "edge":
            return self.edge[site % len(self.edge)] if self.edge else None
        return self.cloud if tier == "cloud" else self.onboard

    @model_validator(mode="before")
    @classmethod
    def _for_each(cls, given: object) -> object:
        if isinstance(given, Mapping):
            return {str(tier).lower(): each for tier, each in given.items()}
        return dict.fromkeys(TIERS, given)

    @model_serializer(mode="wrap")
    def _as_written(self, dump: Any) -> Any:
        tiers = {tier: each for tier, each in dump(self).items() if each}
        tiers |= {"edge": tiers["edge"][0]} if len(self.edge) == 1 else {}
        values = [*map(tiers.get, TIERS)]
        return values[0] if isinstance(values[0], str) and values.count(values[0]) == 3 else tiers


class StandIn(Settings):
    """What a twin has in place of a real service. Like one, it takes none of a VM's cores."""

    factor: Number = Field(1.0, ge=0, le=1e9)  # its time alone, over length / speed
    errors: Fraction = optional(0.0)  # of its calls, which end as service_error
    at_once: Annotated[Whole, Field(ge=1, le=10_000)] | None = optional()  # at full speed
    order: Annotated[Literal["fcfs", "sharing"], AnyCase] | None = optional()  # beyond that many
    shared_as: str | None = optional()  # all with one name are one; otherwise each server's own


class Services(ByTier[str]):
    pass


class StandIns(ByTier[StandIn]):
    pass


class Client(Settings):
    port: Whole = Field(ge=1, le=65_535)
    app: AppName
    vehicle: Whole = Field(0, ge=0)
    protocol: Annotated[Literal["http", "grpc"], AnyCase] = "http"
    host: str = Field("127.0.0.1", min_length=1)


class Endpoint(NamedTuple):
    protocol: str  # "http" or "grpc"
    secure: bool
    host: str  # an IPv6 address is in brackets
    port: int
    target: str  # the path and the query

    @property
    def instance(self) -> str:
        """Calls with the same one are taken to compete."""
        return f"{self.host}:{self.port}"


class Function(NamedTuple):
    source: str  # a file, or a module's name
    name: str

    def __str__(self) -> str:
        return f"{self.source}:{self.name}"


def service_named(text: str, tier: str, rsu: int) -> Endpoint | Function:
    """Away from the edge, `{rsu}` is the tier's name. Raises ValueError."""
    text = _RSU.sub(lambda m: format(rsu, m[1] or "") if tier == "edge" else tier, text.strip())
    if "://" in text:
        return _endpoint(text)
    source, _, name = text.rpartition(":")
    is_source = source.endswith(".py") or all(map(str.isidentifier, source.split(".")))
    if not (is_source and name.isidentifier()):
        raise ValueError(f"expected {_FORMS}, got {_shown(text)}.")
    return Function(source, name)


def _endpoint(text: str) -> Endpoint:
    expected = f"expected {_FORMS}, got {_shown(text)}."
    try:
        url = urlsplit(text)
        port = _PORTS.get(url.scheme, 0) if url.port is None else url.port
    except ValueError:
        raise ValueError(expected) from None
    if "@" in url.netloc or _SECRET.search(url.query):
        raise ValueError(
            "a URL is stored with the results, so it may hold no credentials. For a bearer token, "
            "name its variable in the app's token_env."
        )
    protocol, host = url.scheme.removesuffix("s"), url.hostname or ""
    is_whole = protocol == "http" or (
        protocol == "grpc" and re.fullmatch(r"(/[\w.]+){2}", url.path)
    )
    if not (is_whole and host and port and re.fullmatch(r"[!-z|~]+", text)):
        raise ValueError(expected)
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    host = f"[{host}]" if ":" in host else host
    return Endpoint(protocol, url.scheme.endswith("s"), host, port, target)


def _shown(text: str) -> str:
    return "one with credentials in it" if "@" in text or _SECRET.search(text) else f"'{text:.100}'"
