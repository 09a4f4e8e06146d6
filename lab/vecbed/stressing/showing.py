"""A stress test's lines in the terminal, and its report."""

from pathlib import Path
from typing import Any

from vecbed import report, wording
from vecbed.figures import COLOURS, Figure, plot
from vecbed.stressing.levels import Figures, Limits
from vecbed_core.runtime import FAITHFUL_LATENESS_S
from vecbed_core.scenario import Scenario

_VERDICTS = {"held": "held", "orchestrator": "OVER THE LIMIT", "testbed": "TESTBED SATURATED"}


def _headings(kind: str) -> list[str]:
    worth = "Revenue" if kind == "market" else "QoE"
    return ["From", "Requests/s", "p50", "p99", "Time-outs", worth, "Lateness", "Verdict"]


def _cells(level: Figures) -> list[str]:
    def time(name: str, percentile: str) -> str:
        return wording.number(_percentile(level, name, percentile), ",.2f", " ms")

    worth = wording.number(level.get("qoe_pct"), ".1f", "%")
    return [
        wording.span(level["from_s"]),
        f"{level['rate']:,.0f}",
        time("decision", "p50"),
        time("decision", "p99"),
        f"{level['timeouts_pct']:.2f}%",
        worth if "qoe_pct" in level else wording.dollars(level["revenue_per_arrival"]),
        time("lateness", "p99"),
        _VERDICTS[level["verdict"]],
    ]


def _percentile(level: Figures, name: str, percentile: str) -> float | None:
    found: float | None = (level[f"{name}_ms"] or {}).get(percentile)
    return found


def conclusion(summary: dict[str, Any]) -> str:
    highest, saturated = summary["highest_rate"], summary["saturated"]
    if summary["shape"] != "ramp":
        return {
            None: "The orchestrator kept its limits throughout.",
            "orchestrator": "The orchestrator did not keep its limits.",
            "testbed": "The testbed could not keep up, so this says nothing of the orchestrator.",
        }[saturated]
    if highest is None:
        return f"The {saturated} did not bear even the lowest rate."
    text = {
        None: "The orchestrator kept its limits up to the top of the ramp, {:,.0f} requests/s.",
        "orchestrator": "The orchestrator keeps its limits up to {:,.0f} requests/s.",
        "testbed": "The testbed saturated first. The orchestrator bore {:,.0f} requests/s.",
    }[saturated].format(highest)
    if summary["min_rate"]:
        text += f" That {'meets' if summary['passed'] else 'is under'} the {summary['min_rate']:,g}"
        text += " required."
    return text


class Lines:
    def __init__(self, scenario: Scenario, limits: Limits, quiet: bool) -> None:
        self._quiet, self._kind = quiet, scenario.kind
        self._say(
            f"Stressing {wording.policy_label(scenario.policy)}. Limits: p99 decision time "
            f"{1000 * limits.p99_s:g} ms, time-outs {100 * limits.timeouts:g}%."
        )

    def run(self, number: int) -> None:
        self._say(f"\nRun {number}. p50 and p99 are of decision time; lateness is the testbed's.")
        self._row(_headings(self._kind))

    def level(self, level: Figures) -> None:
        self._row(_cells(level))

    def end(self, summary: dict[str, Any], path: Path) -> None:
        self._say(f"\n{conclusion(summary)}\nReport: {path / 'report.html'}")

    def _row(self, cells: list[str]) -> None:
        self._say(f"{cells[0]:>7}{''.join(f'{cell:>11}' for cell in cells[1:-1])}  {cells[-1]}")

    def _say(self, text: str) -> None:
        if not self._quiet:
            print(text, flush=True)


def page(summary: dict[str, Any]) -> str:
    return report.page(
        "stress.html",
        s=summary,
        conclusion=conclusion(summary),
        figures=_plots(summary),
        headings=_headings(summary["kind"]),
        tables=[[_cells(level) for level in run] for run in summary["runs"]],
    )


def _plots(summary: dict[str, Any]) -> list[Figure]:
    ramp, levels = summary["shape"] == "ramp", [each for run in summary["runs"] for each in run]
    levels.sort(key=lambda level: level["rate" if ramp else "from_s"])
    x = [each["rate"] if ramp else (each["from_s"] + each["until_s"]) / 2 for each in levels]

    def figure(title: str, note: str, y: str, lines: dict[str, Any], limit: float | None) -> Figure:
        traces: list[Figure] = [
            {"x": x, "y": values, "mode": "lines+markers", "line": {"width": 1.4}}
            | ({"name": name} if name else {})
            for name, values in lines.items()
        ]
        if limit is not None:
            style = {"color": COLOURS[5], "dash": "dash", "width": 1.4}
            bound = {"x": [x[0], x[-1]], "y": [limit] * 2, "mode": "lines", "line": style}
            traces.append(bound | {"name": "Limit"})
        scales = [
            {"type": "log", "dtick": "D2", "minorloglabels": "complete"} if wide else {}
            for wide in (ramp, y == "Time (ms)")
        ]
        across = "Requests a second" if ramp else "Time (s)"
        return plot(title, note, traces, across, y, xaxis=scales[0], yaxis=scales[1])

    def times(name: str, percentile: str) -> list[float | None]:
        return [_percentile(level, name, percentile) for level in levels]

    def column(name: str) -> list[float | None]:
        return [level[name] for level in levels]

    decision = {"p50": times("decision", "p50"), "p99": times("decision", "p99")}
    decision["p99 with the testbed's lateness"] = times("latency", "p99")
    worth = ("Quality of experience", "Failures count as 0.", "QoE (%)"), "qoe_pct"
    if summary["kind"] == "market":
        worth = ("Revenue", "For each arrival.", "Revenue ($)"), "revenue_per_arrival"
    timeouts, lateness = {"Time-outs": column("timeouts_pct")}, {"p99": times("lateness", "p99")}
    faithful_ms = 1000 * FAITHFUL_LATENESS_S
    return [
        figure("Decision time", "Load is open-loop.", "Time (ms)", decision, summary["limit_ms"]),
        figure(*worth[0], {"": column(worth[1])}, None),
        figure("Time-outs", "With no decision.", "Requests (%)", timeouts, summary["timeouts_pct"]),
        figure("Testbed lateness", "Not the policy's doing.", "Late (ms)", lateness, faithful_ms),
        *([] if ramp else [figure("Load", "Measured.", "Requests/s", {"": column("rate")}, None)]),
    ]
