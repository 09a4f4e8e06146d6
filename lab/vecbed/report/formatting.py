"""How figures and names read, the same in the terminal and in the report."""

from pathlib import PurePath
from typing import Any

from vecbed.kind import Kind
from vecbed_core.config.scenario import Scenario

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
    "decision_shed": "the policy's server shed the request",
    "decision_error": "the policy's server failed the request, or was down",
    "service_error": "the app's real service failed the call",
    "timeout": "no result came in time",
    "outage": "a server or a link was down",
    "uncovered": "no RSU had the vehicle in range",
    "refused_price": "the price was above the device's own cost",
    "refused_power": "the upload needed more power than the device has",
    "refused_speed": "the compute offered was no faster than the device",
    "blocked": "less than the least offer was free",
    "declined": "the policy made no offer",
    "uncached": "the app is not cached",
    "expired": "the offer had expired when the answer came",
    "testbed_overload": "the testbed shed it",
    "testbed_lost": "the run broke while it was in flight",
}


def policy_label(policy: str) -> str:
    """Without the folders of its file, which say nothing to a colleague."""
    return policy if "://" in policy else PurePath(policy).name


def number(value: float | None, form: str, unit: str = "", scale: float = 1) -> str:
    return "-" if value is None else f"{value * scale:{form}}{unit}"


def capped(summary: dict[str, Any]) -> str | None:
    if (summary.get("top_price_pct") or 0) < 10:
        return None
    return (
        f"{summary['top_price_pct']:.0f}% of the offers were at the top of offers.price. A higher "
        "price is cut to that; prices are for each GI, and come last in an Offer."
    )


def requirement(checked: dict[str, Any]) -> str:
    value = checked["value"]
    shown = str(value).lower() if isinstance(value, bool) else number(value, ",.6g")
    found = "it has no value" if value is None else f"it is {shown}"
    return f"{'Met' if checked['met'] else 'NOT MET'}: {checked['requirement']} ({found})"


def server_faults(summary: dict[str, Any]) -> list[str]:
    """A line on each way in which a user's server let the run down."""
    codes = ", ".join(f"{code} {n:,}" for code, n in summary["decision_errors"].items())
    lines = [f"The server's errors, by status: {codes}."] if codes else []
    if lost := summary["lost_outcomes"]:
        lines.append(f"The server did not take {plural(lost, 'outcome')}.")
    return lines


def real_tables(summary: dict[str, Any], kind: Kind) -> list[tuple[list[str], list[list[str]]]]:
    """The headings and lines of a table of the real clients, and of one of the real services."""

    def beside(each: dict[str, Any], key: str, unit: str, scale: float = 1) -> str:
        measured, modelled = (number(of[key], ",.1f", "", scale) for of in (each, each["modelled"]))
        return f"{measured} ({modelled}) {unit}"

    clients = [
        [f"{port}: vehicle {each['vehicle']}, {each['app']}", *kind.cells(each)]
        for port, each in summary.get("clients", {}).items()
    ]
    services = [
        [
            f"{app} at {tier}",
            f"{each['calls']:,}",
            f"{sum(each['failed'].values()):,}",
            beside(each, "compute_s", "ms", 1000),
            beside(each, "input_kb", "KB"),
            beside(each, "output_kb", "KB"),
            number(each["compute_percentiles_s"]["p95"], ",.1f", " ms", 1000),
        ]
        for app, tiers in summary.get("real_services", {}).items()
        for tier, each in tiers.items()
    ]
    measured = ["Compute (modelled)", "Input (modelled)", "Output (modelled)", "p95 compute"]
    tables = [
        (["Real client's port", *kind.headings], clients),
        (["Real service", "Calls", "Failed", *measured], services),
    ]
    return [table for table in tables if table[1]]


def event_headings(kind: Kind) -> list[str]:
    what = kind.objective.name
    return ["Event", "From", "Until", f"{what} before", "During", "Loss", "Start to recovery"]


def event_cells(summary: dict[str, Any], kind: Kind) -> list[list[str]]:

    def recovery(event: dict[str, Any]) -> str:
        if event["recovery_s"] is None:
            return "-" if event["loss"] is None else "not recovered"
        return span(max(0.01, event["recovery_s"])) if event["recovery_s"] else "never fell"

    def overlaps(event: dict[str, Any]) -> str:
        numbers = ", ".join(map(str, event["overlaps"][:5]))
        return f" (overlaps {numbers})" if numbers else ""

    return [
        [
            f"{index}. {event['label']}{overlaps(event)}",
            span(event["at_s"]),
            span(event["until_s"]) if event["until_s"] else "the end",
            *(kind.objective.shown(event[key]) for key in ("before", "during", "loss")),
            recovery(event),
        ]
        for index, event in enumerate(summary["events"], 1)
    ]


def milliseconds(percentiles: dict[str, float] | None) -> str:
    if percentiles is None:
        return "-"
    return ", ".join(
        f"{name} {value:{',.0f' if value >= 100 else '.3g'}} ms"
        for name, value in percentiles.items()
    )


def dollars(value: float | None) -> str:
    return "-" if value is None else f"${value:{',.2f' if abs(value) >= 10 else '.4g'}}"


def time_unit(seconds: float) -> tuple[str, float]:
    """The unit in which a time this long reads best, and its size."""
    return ("d", 86_400) if seconds > 259_200 else ("h", 3600) if seconds > 10_800 else ("s", 1)


def span(seconds: float) -> str:
    unit, size = time_unit(seconds)
    return (
        f"{seconds / size:,.{2 if seconds < 10 * size else 1}f}".rstrip("0").rstrip(".")
        + f" {unit}"
    )


def headline(scenario: Scenario, kind: Kind) -> str:
    return (
        f"{policy_label(scenario.policy)} on {kind.subject(scenario)}, {length(scenario)}, "
        f"seed {scenario.seed}, {scenario.clock} clock"
    )


def length(scenario: Scenario) -> str:
    return "until stopped" if scenario.endless else span(scenario.duration_s)


def vehicles(scenario: Scenario) -> str:
    count = scenario.vehicles * scenario.scale
    if scenario.road.trace:
        return f"{plural(count, 'traced vehicle')} ({scenario.on_road:,.0f} at a time)"
    return plural(count, "vehicle")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
