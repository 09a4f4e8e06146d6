"""A task's expected QoE on a route, learned as a correction to a simple estimate.

Tasks are grouped by app, route, estimated time over deadline, and pressure. Each group keeps its
mean surprise: QoE less the estimate, failures included. Old evidence fades, so a route that was
given up is tried again in time. That is all the exploring there is.
"""

from math import exp
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from vecbed_core.offloading.task import ROUTES

_TIME_BINS: Final = 21  # tenths of the deadline, and one for beyond twice it
_PRESSURE_BINS: Final = 9  # sixths
_PRIOR_TASKS: Final = 5.0  # the weight of the estimate itself


@final
@mypyc_attr(acyclic=True)
class ForecastBin:
    def __init__(self) -> None:
        self.count = 0.0
        self.surprise = 0.0
        self.updated_s = 0.0


@final
class QoeForecast:
    def __init__(self, apps: i64, memory_s: float) -> None:
        self._routes: Final[i64] = len(ROUTES)
        size = apps * len(ROUTES) * _TIME_BINS * _PRESSURE_BINS
        self._bins: Final = vec[ForecastBin]([ForecastBin() for _ in range(size)])
        self._memory_s: Final = memory_s

    def forecast_bin(self, app: i64, route: i64, deadlines: float, pressure: float) -> ForecastBin:
        row = (app * self._routes + route) * _TIME_BINS + i64(min(10.0 * deadlines, _TIME_BINS - 1))
        return self._bins[row * _PRESSURE_BINS + i64(min(6.0 * pressure, _PRESSURE_BINS - 1))]

    def expect(self, forecast_bin: ForecastBin, time_s: float, estimate_pct: float) -> float:
        self._fade(forecast_bin, time_s)
        return min(
            100.0,
            max(0.0, estimate_pct + forecast_bin.surprise / (forecast_bin.count + _PRIOR_TASKS)),
        )

    def observe(self, forecast_bin: ForecastBin, time_s: float, surprise_pct: float) -> None:
        self._fade(forecast_bin, time_s)
        forecast_bin.count += 1.0
        forecast_bin.surprise += surprise_pct

    def _fade(self, forecast_bin: ForecastBin, time_s: float) -> None:
        if time_s > forecast_bin.updated_s + 0.02 * self._memory_s:
            kept = exp((forecast_bin.updated_s - time_s) / self._memory_s)
            forecast_bin.count *= kept
            forecast_bin.surprise *= kept
            forecast_bin.updated_s = time_s
