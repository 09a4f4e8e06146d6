"""A stress test's lines in the terminal, and its report."""

from pathlib import Path
from typing import Any

from vecbed.kind import Figures, Objective
from vecbed.kinds import KINDS
from vecbed.report import formatting, pages
from vecbed.report.plots import COLOURS, Figure, plot
from vecbed.studies.stress.levels import Limits
from vecbed.studies.stress.verdict import conclusion
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.runtime import FAITHFUL_LATENESS_S

UNDECIDED = {"timeouts_pct": "Time-outs", "shed_pct": "Shed", "errors_pct": "Errors"}
_VERDICTS = {"held": "held", "orchestrator": "OVER THE LIMIT", "testbed": "TESTBED LATE"}


def headings_of(objective: Objective) -> list[str]:
    return [
        "From",
        "Requests/s",
        "p50",
        "p99",
        "Time-outs",
        "Shed",
        "Errors",
        objective.name,
        "Lateness",
        "Verdict",
    ]


def cells_of(level: Figures, objective: Objective) -> list[str]:
    def time(name: str, percentile: str) -> str:
        if name == "decision" and level["timeouts_pct"] > 100 - int(percentile[1:]):
            return "timed out"
        return formatting.number(percentile_of(level, name, percentile), ",.2f", " ms")

    return [
        formatting.span(level["from_s"]),
        f"{level['rate']:,.0f}",
        time("decision", "p50"),
        time("decision", "p99"),
        *(formatting.number(level.get(key), ".2f", "%") for key in UNDECIDED),
        objective.shown(level[objective.figure]) + "%" * objective.figure.endswith("_pct"),
        time("lateness", "p99"),
        verdict_of(level),
    ]


def verdict_of(level: Figures) -> str:
    if level.get("over") == ["outcomes"]:
        return "BEHIND ON OUTCOMES"
    return "CLOSED ROUTE" if level["closed_routes"] else _VERDICTS[level["verdict"]]


def percentile_of(level: Figures, name: str, percentile: str) -> float | None:
    found: float | None = (level[f"{name}_ms"] or {}).get(percentile)
    return found


class Lines:
    def __init__(self, scenario: Scenario, limits: Limits, quiet: bool) -> None:
        self._quiet, self._objective = quiet, KINDS[scenario.kind].objective
        self._say(
            f"Stressing {formatting.policy_label(scenario.policy)}. Limits: p99 decision time "
            f"{1000 * limits.p99_s:g} ms, no decision for {100 * limits.undecided:g}%."
        )

    def run(self, number: int) -> None:
        self._say(f"\nRun {number}. p50 and p99 are of decision time; lateness is the testbed's.")
        self._row(headings_of(self._objective))

    def level(self, level: Figures) -> None:
        self._row(cells_of(level, self._objective))

    def end(self, summary: dict[str, Any], path: Path) -> None:
        checked = map(formatting.requirement, summary["requirements"])
        for line in ["", conclusion(summary), *summary["remarks"], *checked]:
            self._say(line)
        self._say(f"Report: {path / 'report.html'}")

    def _row(self, cells: list[str]) -> None:
        widths = 7, 11, 10, 10, 10, 8, 8, 10, 10
        self._say("".join(map(str.rjust, cells, widths, strict=False)) + f"  {cells[-1]}")

    def _say(self, text: str) -> None:
        if not self._quiet:
            print(text, flush=True)


def page(summary: dict[str, Any]) -> str:
    objective = KINDS[summary["kind"]].objective
    return pages.page(
        "stress.html",
        s=summary,
        conclusion=conclusion(summary),
        figures=_plots(summary) if any(summary["runs"]) else [],
        headings=headings_of(objective),
        tables=[[cells_of(level, objective) for level in run] for run in summary["runs"]],
    )


def across(level: Figures, is_ramp: bool) -> list[float]:
    """Over time a level is a step, drawn from its start to its end."""
    return [level["rate"]] if is_ramp else [level["from_s"], level["until_s"]]


def look(levels: list[Figures], is_ramp: bool) -> Figure:
    symbols = ["x-thin-open" if level["verdict"] == "testbed" else "circle" for level in levels]
    return (
        {"mode": "lines+markers", "marker": {"symbol": symbols}} if is_ramp else {"mode": "lines"}
    )


def figure(
    title: str, note: str, traces: list[Figure], y: str, is_ramp: bool, limit: float | None
) -> Figure:
    if limit is not None:
        x = [each for trace in traces for each in trace["x"]]
        style = {"color": COLOURS[5], "dash": "dash", "width": 1.4}
        bound = {"x": [min(x), max(x)], "y": [limit] * 2, "mode": "lines", "line": style}
        traces = [*traces, bound | {"name": "Limit"}]
    scales: list[Figure] = [
        {"type": "log", "dtick": "D2", "minorloglabels": "complete"} if wide else {}
        for wide in (is_ramp, y == "Time (ms)")
    ]
    scales[1] |= {"range": [0, 102]} if y == "QoE (%)" else {}
    title_x = "Requests a second" if is_ramp else "Time (s)"
    return plot(title, note, traces, title_x, y, xaxis=scales[0], yaxis=scales[1])


def _plots(summary: dict[str, Any]) -> list[Figure]:
    ramp, levels = summary["shape"] == "ramp", [each for run in summary["runs"] for each in run]
    levels.sort(key=lambda level: level["rate" if ramp else "from_s"])
    x = [each for level in levels for each in across(level, ramp)]

    def drawn(title: str, note: str, y: str, lines: dict[str, Any], limit: float | None) -> Figure:
        traces: list[Figure] = [
            {"x": x, "y": [each for each in values for _ in range(1 if ramp else 2)]}
            | {"line": {"width": 1.4}, **look(levels, ramp)}
            | ({"name": name} if name else {})
            for name, values in lines.items()
        ]
        return figure(title, note, traces, y, ramp, limit)

    def times(name: str, percentile: str) -> list[float | None]:
        return [percentile_of(level, name, percentile) for level in levels]

    def column(name: str) -> list[float | None]:
        return [level[name] for level in levels]

    decision = {"p50": times("decision", "p50"), "p99": times("decision", "p99")}
    decision["p99 with the testbed's lateness"] = times("latency", "p99")
    goal = KINDS[summary["kind"]].objective
    undecided = {name: column(key) for key, name in UNDECIDED.items()}
    lateness = {name: times("lateness", name) for name in ("p50", "p99")}
    crossed = ramp and any(level["verdict"] == "testbed" for level in levels)
    note = f"Load is open-loop.{' At a cross, the testbed was late.' * crossed}"
    faithful_ms = 1000 * FAITHFUL_LATENESS_S
    return [
        drawn("Decision time", note, "Time (ms)", decision, summary["limit_ms"]),
        drawn(goal.title, goal.note, goal.axis, {"": column(goal.figure)}, None),
        drawn(
            "No decision",
            "The limit is on their sum.",
            "Requests (%)",
            undecided,
            summary["timeouts_pct"],
        ),
        drawn(
            "Testbed lateness",
            "Not the policy's doing. The limit is on p50.",
            "Late (ms)",
            lateness,
            faithful_ms,
        ),
        *([] if ramp else [drawn("Load", "Measured.", "Requests/s", {"": column("rate")}, None)]),
    ]
