"""vecbed: a testbed for vehicular edge computing. These names are its whole public surface."""

import ast
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from vecbed.inputs.edgecloudsim import import_edgecloudsim
    from vecbed.results.result import Result
    from vecbed.running.injection import inject
    from vecbed.running.runner import run
    from vecbed.studies.calibration.calibrate import Calibration, calibrate
    from vecbed.studies.compare import compare
    from vecbed.studies.conformance import check
    from vecbed.studies.stress.trial import Stress, stress
    from vecbed.studies.sweep import Sweep, sweep
    from vecbed.studies.training import train
    from vecbed_core.errors import InputError, PolicyError, RunError, VecbedError
    from vecbed_core.market.terms import Arrival, MarketApp, Offer
    from vecbed_core.offloading.task import App, Route, Task
    from vecbed_core.physical.topology import RsuSite, Topology
    from vecbed_orchestrator.market.policy import MarketSetup, MarketView, Reply
    from vecbed_orchestrator.market.user_policy import PricingPolicy
    from vecbed_orchestrator.offloading.policy import (
        Candidate,
        Hardware,
        Outcome,
        Placement,
        Setup,
        View,
    )
    from vecbed_orchestrator.offloading.user_policy import Policy

__all__ = [
    "App",
    "Arrival",
    "Calibration",
    "Candidate",
    "Hardware",
    "InputError",
    "MarketApp",
    "MarketSetup",
    "MarketView",
    "Offer",
    "Outcome",
    "Placement",
    "Policy",
    "PolicyError",
    "PricingPolicy",
    "Reply",
    "Result",
    "Route",
    "RsuSite",
    "RunError",
    "Setup",
    "Stress",
    "Sweep",
    "Task",
    "Topology",
    "VecbedError",
    "View",
    "calibrate",
    "check",
    "compare",
    "import_edgecloudsim",
    "inject",
    "run",
    "stress",
    "sweep",
    "train",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        """Makes one of the imports above, on first use: `vecbed --help` needs none of them."""
        if name in ("gym", "streams"):
            return import_module(f"vecbed.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'vecbed' has no attribute '{name}'")
        for node in ast.walk(ast.parse(Path(__file__).read_bytes())):
            if isinstance(node, ast.ImportFrom) and name in [each.name for each in node.names]:
                globals()[name] = getattr(import_module(node.module), name)
        return globals()[name]

    def __dir__():
        return __all__
