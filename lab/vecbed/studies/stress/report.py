"""A stress test's lines in the terminal, and its report."""

from pathlib import Path
from typing import Any

from vecbed.kind import Figures, Objective
from vecbed.kinds import KINDS
from vecbed.report import formatting, pages
from vecbed.report.plots import COLOURS, Figure, plot
from vecbed.studies.stress.levels import Limits
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.runtime import FAITHFUL_LATENESS_S

_VERDICTS = {"held": "held", "orchestrator": "OVER THE LIMIT", "testbed": "TESTBED LATE"}


def _headings(objective: Objective) -> list[str]:
    return ["From", "Requests/s", "p50", "p99", "Time-outs", objective.name, "Lateness", "Verdict"]


def _cells(level: Figures, objective: Objective) -> list[str]:
    def time(name: str, percentile: str) -> str:
        if name == "decision" and level["timeouts_pct"] > 100 - int(percentile[1:]):
            return "timed out"
        return formatting.number(_percentile(level, name, percentile), ",.2f", " ms")

    return [
        formatting.span(level["from_s"]),
        f"{level['rate']:,.0f}",
        time("decision", "p50"),
        time("decision", "p99"),
        f"{level['timeouts_pct']:.2f}%",
        objective.shown(level[objective.figure]) + "%" * objective.figure.endswith("_pct"),
        time("lateness", "p99"),
        "CLOSED ROUTE" if level["closed_routes"] else _VERDICTS[level["verdict"]],
    ]


def _percentile(level: Figures, name: str, percentile: str) -> float | None:
    found: float | None = (level[f"{name}_ms"] or {}).get(percentile)
    return found


def conclusion(summary: dict[str, Any]) -> str:
    highest, saturated = summary["highest_rate"], summary["saturated"]
    levels = [level for run in summary["runs"] for level in run]
    if why := summary["incomplete_because"]:
        return f"Incomplete, after {formatting.plural(len(levels), 'level')}: {why.splitlines()[0]}"
    if closed := sum(level["closed_routes"] for level in levels):
        return f"The orchestrator chose a closed route for {formatting.plural(closed, 'request')}."
    again = "Free the machine, or try again."
    if summary["shape"] != "ramp":
        if saturated is None:
            return "The orchestrator kept its limits throughout."
        first = next(level for level in levels if level["verdict"] == saturated)
        when = f"first from {formatting.span(first['from_s'])}, at {first['rate']:,.0f} requests/s"
        if saturated == "testbed":
            return f"Inconclusive: the testbed itself was late, {when}. {again}"
        slow = (_percentile(first, "decision", "p99") or 0) > summary["limit_ms"]
        return f"The orchestrator passed its limit on {'p99' if slow else 'time-outs'}, {when}."
    if saturated == "testbed":
        least = f"The orchestrator sustains at least {highest:,.0f} requests/s. " if highest else ""
        return f"{least}The testbed itself was then late, so its limit is not known. {again}"
    if highest is None:
        return "The orchestrator did not sustain even the lowest rate."
    reach = "keeps its limits up to" if saturated else "kept its limits up to the top of the ramp,"
    text = f"The orchestrator {reach} {highest:,.0f} requests/s."
    if summary["min_rate"]:
        text += f" That {'meets' if summary['passed'] else 'is under'} the {summary['min_rate']:,g}"
        text += " required."
    return text


class Lines:
    def __init__(self, scenario: Scenario, limits: Limits, quiet: bool) -> None:
        self._quiet, self._objective = quiet, KINDS[scenario.kind].objective
        self._say(
            f"Stressing {formatting.policy_label(scenario.policy)}. Limits: p99 decision time "
            f"{1000 * limits.p99_s:g} ms, time-outs {100 * limits.timeouts:g}%."
        )

    def run(self, number: int) -> None:
        self._say(f"\nRun {number}. p50 and p99 are of decision time; lateness is the testbed's.")
        self._row(_headings(self._objective))

    def level(self, level: Figures) -> None:
        self._row(_cells(level, self._objective))

    def end(self, summary: dict[str, Any], path: Path) -> None:
        self._say(f"\n{conclusion(summary)}\nReport: {path / 'report.html'}")

    def _row(self, cells: list[str]) -> None:
        self._say(f"{cells[0]:>7}{''.join(f'{cell:>11}' for cell in cells[1:-1])}  {cells[-1]}")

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
        headings=_headings(objective),
        tables=[[_cells(level, objective) for level in run] for run in summary["runs"]],
    )


def _plots(summary: dict[str, Any]) -> list[Figure]:
    ramp, levels = summary["shape"] == "ramp", [each for run in summary["runs"] for each in run]
    levels.sort(key=lambda level: level["rate" if ramp else "from_s"])
    # Over time a level is a step, drawn from its start to its end.
    ends = ["rate"] if ramp else ["from_s", "until_s"]
    x = [level[end] for level in levels for end in ends]
    symbols = ["x-thin-open" if level["verdict"] == "testbed" else "circle" for level in levels]
    look = {"mode": "lines+markers", "marker": {"symbol": symbols}} if ramp else {"mode": "lines"}

    def figure(title: str, note: str, y: str, lines: dict[str, Any], limit: float | None) -> Figure:
        traces: list[Figure] = [
            {"x": x, "y": [value for value in values for _ in ends], "line": {"width": 1.4}, **look}
            | ({"name": name} if name else {})
            for name, values in lines.items()
        ]
        if limit is not None:
            style = {"color": COLOURS[5], "dash": "dash", "width": 1.4}
            bound = {"x": [x[0], x[-1]], "y": [limit] * 2, "mode": "lines", "line": style}
            traces.append(bound | {"name": "Limit"})
        scales: list[Figure] = [
            {"type": "log", "dtick": "D2", "minorloglabels": "complete"} if wide else {}
            for wide in (ramp, y == "Time (ms)")
        ]
        scales[1] |= {"range": [0, 102]} if y == "QoE (%)" else {}
        across = "Requests a second" if ramp else "Time (s)"
        return plot(title, note, traces, across, y, xaxis=scales[0], yaxis=scales[1])

    def times(name: str, percentile: str) -> list[float | None]:
        return [_percentile(level, name, percentile) for level in levels]

    def column(name: str) -> list[float | None]:
        return [level[name] for level in levels]

    decision = {"p50": times("decision", "p50"), "p99": times("decision", "p99")}
    decision["p99 with the testbed's lateness"] = times("latency", "p99")
    goal = KINDS[summary["kind"]].objective
    timeouts, lateness = {"Time-outs": column("timeouts_pct")}, {"p99": times("lateness", "p99")}
    crossed = ramp and "x-thin-open" in symbols
    note = f"Load is open-loop.{' At a cross, the testbed was late.' * crossed}"
    faithful_ms = 1000 * FAITHFUL_LATENESS_S
    return [
        figure("Decision time", note, "Time (ms)", decision, summary["limit_ms"]),
        figure(goal.title, goal.note, goal.axis, {"": column(goal.figure)}, None),
        figure("Time-outs", "With no decision.", "Requests (%)", timeouts, summary["timeouts_pct"]),
        figure("Testbed lateness", "Not the policy's doing.", "Late (ms)", lateness, faithful_ms),
        *([] if ramp else [figure("Load", "Measured.", "Requests/s", {"": column("rate")}, None)]),
    ]
