"""How figures and names read, the same in the terminal and in the report."""

from pathlib import PurePath
from typing import Any

ROUTE_LABELS = {
    "edge": "Edge",
    "cloud_rsu": "Cloud via RSU",
    "cloud_cellular": "Cloud via cellular",
    "local": "On board",
    "none": "No decision",
}
CAUSE_LABELS = {
    "capacity": "no VM had room",
    "network": "a link's buffer was full",
    "loss": "a transfer was lost",
    "mobility": "the vehicle left the cell mid-transfer",
    "route_closed": "the policy chose a closed route",
    "decision_timeout": "no decision came in time",
    "timeout": "no result came in time",
    "testbed_overload": "the testbed shed it",
    "testbed_lost": "the run broke while it was in flight",
}
COLUMNS = ["Tasks", "Failed", "Service time", "QoE", "Energy"]


def policy_label(policy: str) -> str:
    """Without the folders of its file, which say nothing to a colleague."""
    return PurePath(policy).name


def number(value: float | None, form: str, unit: str = "", scale: float = 1) -> str:
    return "-" if value is None else f"{value * scale:{form}}{unit}"


def cells(figures: dict[str, Any]) -> list[str]:
    """One app's, one route's or the whole run's figures, under `COLUMNS`."""
    return [
        f"{figures['tasks']:,}",
        number(figures["failure_pct"], ".2f", "%"),
        number(figures["service_time_s"], ",.0f", " ms", 1000),
        number(figures["qoe_pct"], ".1f", "%"),
        number(figures["energy_j"], ",.1f", " mJ", 1000),
    ]


def milliseconds(percentiles: dict[str, float] | None) -> str:
    if percentiles is None:
        return "-"
    return ", ".join(
        f"{name} {value:{',.0f' if value >= 100 else '.3g'}} ms"
        for name, value in percentiles.items()
    )


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
