"""Quantities such as `150 ms`, read into plain floats when a scenario loads.

Units are a closed table and not a unit algebra, so that `50 mbps` (millibits, strictly read)
is refused with the valid spellings instead of being off by a factor of a billion. Decimal
arithmetic makes `150 ms` exactly 0.15, and lets a written scenario read back bit for bit.
"""

import contextlib
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from vecbed_core.errors import choices

_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*([^\d\s.,].*?)?\s*")


@dataclass(frozen=True)
class Dimension:
    """A kind of quantity. `units` gives each unit's size in the unit that the model uses."""

    name: str
    example: str
    units: dict[str, str]
    case_matters: bool = False  # as between bits and bytes

    def read(self, value: object) -> float:
        match = _QUANTITY.fullmatch(str(value)[:100])
        if match is None:
            raise ValueError(f"expected {self.name} such as '{self.example}', got {value!r:.60}.")
        number, unit = Decimal(match[1]), match[2]
        if unit is None:
            if number == 0 or "" in self.units:
                return float(number)
            raise ValueError(
                f"{match[1]} needs a unit, as in '{self.example}'. {choices('', self.units)}"
            )
        if not self.case_matters:
            unit = next((known for known in self.units if known.lower() == unit.lower()), unit)
        if "" in self.units:
            raise ValueError(f"takes no unit, got {value!r:.60}.")
        if unit not in self.units:
            raise ValueError(f"'{unit}' is not a unit of {self.name}. {self._hint(unit)}")
        return float(number * Decimal(self.units[unit]))

    def _hint(self, unit: str) -> str:
        """The unit that is spelt most alike may be 8 or 1,000 times off, so all are offered."""
        alike = [f"'{each}'" for each in self.units if each[0].lower() == unit[0].lower()]
        hint = f"Did you mean {' or '.join(alike)}? " if alike else ""
        if any("bit" in each for each in self.units):
            hint += "B is a byte, and b or bit is a bit. "
        return hint + choices("", self.units)

    def read_between(self, value: object, low: float, high: float) -> float:
        number = self.read(value)
        if not low <= number <= high:
            limits = f"{self.write(low)} and {self.write(high)}"
            raise ValueError(f"must be between {limits}, got {value}.")
        return number

    def write(self, value: float) -> str:
        """The value in the table's first unit."""
        unit, size = next(iter(self.units.items()))
        number = (Decimal(repr(value)) / Decimal(size)).normalize()
        return f"{number:f}{'' if unit in '%' else ' '}{unit}"


TIME = Dimension(
    "time", "150 ms", {"s": "1", "us": "1e-6", "ms": "1e-3", "min": "60", "h": "3600", "d": "86400"}
)
SIZE = Dimension(
    "size",
    "20 KB",
    {
        "KB": "1",
        "kB": "1",
        "B": "1e-3",
        "MB": "1e3",
        "GB": "1e6",
        "KiB": "1.024",
        "MiB": "1048.576",
        "bit": "1.25e-4",
        "kbit": "0.125",
        "Mbit": "125",
        "Gbit": "125e3",
    },
    case_matters=True,
)
BANDWIDTH = Dimension(
    "bandwidth",
    "50 Mbps",
    {
        "Mbps": "1",
        "bps": "1e-6",
        "kbps": "1e-3",
        "Kbps": "1e-3",
        "Gbps": "1e3",
        "Mbit/s": "1",
        "Gbit/s": "1e3",
        "KB/s": "8e-3",
        "MB/s": "8",
    },
    case_matters=True,
)
WORK = Dimension("work", "3000 MI", {"MI": "1", "GI": "1e3"})
COMPUTE = Dimension("processor speed", "20000 MIPS", {"MIPS": "1", "GIPS": "1e3"})
DISTANCE = Dimension("distance", "400 m", {"m": "1", "km": "1e3"})
VELOCITY = Dimension("speed", "60 km/h", {"km/h": "1", "m/s": "3.6", "mph": "1.609344"})
POWER = Dimension("power", "1.5 W", {"W": "1", "mW": "1e-3"}, case_matters=True)
FRACTION = Dimension("a percentage", "30%", {"%": "0.01"})
NUMBER = Dimension("a number", "0.5", {"": "1"})
# Markets keep the units of their paper.
GIPS = Dimension("processor speed", "200 GIPS", {"GIPS": "1", "MIPS": "1e-3"})
SPECTRUM = Dimension("spectrum", "20 MHz", {"MHz": "1", "kHz": "1e-3", "GHz": "1e3"}, True)
COMPLEXITY = Dimension("instructions per byte", "40 KI/B", {"KI/B": "1", "I/B": "1e-3"}, True)
PRICE = Dimension("price", "0.0005 $/GI", {"$/GI": "1"})
ENERGY_PRICE = Dimension("the price of energy", "0.01 $/J", {"$/J": "1"})


def on_one_scale(values: list[Any]) -> tuple[dict[Any, float], str]:
    """Each as a number in the first one's unit, and that unit. Empty if they are not of a kind."""
    match = _QUANTITY.fullmatch(str(values[0])) if values else None
    for dimension in globals().values():
        if match and isinstance(dimension, Dimension):
            with contextlib.suppress(ValueError):
                size = dimension.read(f"1{match[2] or ''}")
                return {value: dimension.read(value) / size for value in values}, match[2] or ""
    return {}, ""
