"""From a trace's coordinates to metres on a plane, and back."""

from typing import NamedTuple, Self

import numpy as np

from vecbed_core.arrays import Array

_EQUATOR_M, _FLATNESS = 6_378_137.0, 0.00669438  # WGS 84: the radius, and eccentricity squared


def could_be_degrees(x: Array, y: Array) -> bool:
    return bool(max(x.max(), -x.min()) <= 180 and max(y.max(), -y.min()) <= 90)


class Plane(NamedTuple):
    """A plane that touches the Earth at one point. Over a city it is right to about 0.1%."""

    degrees: bool = False
    x: float = 0.0
    y: float = 0.0
    x_m: float = 1.0  # to a unit
    y_m: float = 1.0

    @classmethod
    def around(cls, longitude: float, latitude: float) -> Self:
        bulge = 1 - _FLATNESS * np.sin(np.radians(latitude)) ** 2
        degree_m = np.radians(_EQUATOR_M) / np.sqrt(bulge)
        east_m, north_m = (
            degree_m * np.cos(np.radians(latitude)),
            degree_m * (1 - _FLATNESS) / bulge,
        )
        return cls(True, longitude, latitude, east_m, north_m)

    def metres(self, x: Array, y: Array) -> tuple[Array, Array]:
        if not self.degrees:
            return x, y
        return ((x - self.x + 180) % 360 - 180) * self.x_m, (y - self.y) * self.y_m

    def coordinates(self, x_m: Array, y_m: Array) -> tuple[Array, Array]:
        x = self.x + x_m / self.x_m
        return (x + 180) % 360 - 180 if self.degrees else x, self.y + y_m / self.y_m
