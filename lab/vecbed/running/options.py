"""How a run is hosted and watched. None of this is in its scenario, as none changes its results."""

from typing import NamedTuple

from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import InputError


class RunOptions(NamedTuple):
    ray_address: str | None = None
    metrics_port: int | None = None
    metrics_host: str | None = None
    otlp: str | None = None
    otlp_sample: str | float | None = None

    def check(self, scenario: Scenario) -> None:
        if self.metrics_port is not None and not 0 <= self.metrics_port <= 65535:
            raise InputError(f"metrics-port: must be from 0 to 65535, got {self.metrics_port}.")
        if self.metrics_host is not None and not self.metrics_host.strip("[] "):
            raise InputError("metrics-host: it is empty. 0.0.0.0 is every address of this machine.")
        if self.ray_address is not None and scenario.clock != "live":
            raise InputError("ray-address: only a live run uses Ray. Add --clock live.")
        if self.otlp is not None and scenario.clock != "live":
            raise InputError("otlp: only a live run's tasks have real times. Add --clock live.")
        if self.otlp_sample is not None and self.otlp is None:
            raise InputError("otlp-sample: give --otlp as well.")
