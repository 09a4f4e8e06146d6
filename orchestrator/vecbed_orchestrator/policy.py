"""Pickles from release 0.1.0 that hold what a policy was given look for these here."""

from vecbed_orchestrator.offloading.policy import (
    Candidate,
    Hardware,
    Outcome,
    Placement,
    Reach,
    Setup,
    View,
)

__all__ = ["Candidate", "Hardware", "Outcome", "Placement", "Reach", "Setup", "View"]
