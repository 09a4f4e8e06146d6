"""vecbed: a testbed for vehicular edge computing. These names are its whole public surface."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from vecbed.inputs.edgecloudsim import import_edgecloudsim
    from vecbed.results.result import Result
    from vecbed.running.runner import run
    from vecbed.studies.comparison.tables import compare
    from vecbed.studies.conformance import check
    from vecbed.studies.stress.trial import Stress, stress
    from vecbed.studies.sweep import Sweep, sweep
    from vecbed.studies.training import train
    from vecbed_core.errors import InputError, PolicyError, RunError, VecbedError
    from vecbed_core.market.terms import Arrival, MarketApp, Offer
    from vecbed_core.offloading.task import App, Route, Task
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
    "RunError",
    "Setup",
    "Stress",
    "Sweep",
    "Task",
    "VecbedError",
    "View",
    "check",
    "compare",
    "import_edgecloudsim",
    "run",
    "stress",
    "sweep",
    "train",
]

# Imported on first use: `vecbed --help` and a policy file need little of this.
_HOMES = {
    "vecbed_core.errors": ["InputError", "PolicyError", "RunError", "VecbedError"],
    "vecbed_core.offloading.task": ["App", "Route", "Task"],
    "vecbed_orchestrator.offloading.policy": [
        "Candidate",
        "Hardware",
        "Outcome",
        "Placement",
        "Setup",
        "View",
    ],
    "vecbed_orchestrator.offloading.user_policy": ["Policy"],
    "vecbed_orchestrator.market.user_policy": ["PricingPolicy"],
    "vecbed_core.market.terms": ["Arrival", "MarketApp", "Offer"],
    "vecbed_orchestrator.market.policy": ["MarketSetup", "MarketView", "Reply"],
    "vecbed.studies.comparison.tables": ["compare"],
    "vecbed.studies.conformance": ["check"],
    "vecbed.studies.stress.trial": ["Stress", "stress"],
    "vecbed.inputs.edgecloudsim": ["import_edgecloudsim"],
    "vecbed.studies.training": ["train"],
    "vecbed.results.result": ["Result"],
    "vecbed.running.runner": ["run"],
    "vecbed.studies.sweep": ["Sweep", "sweep"],
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(module), name)
        if name in ("gym", "streams"):
            return import_module(f"vecbed.{name}")
        raise AttributeError(f"module 'vecbed' has no attribute '{name}'")

    def __dir__():
        return __all__
