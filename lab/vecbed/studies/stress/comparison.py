"""Stress tests side by side, level by level."""

import json
from collections import Counter
from math import isclose
from pathlib import Path
from typing import Any, NamedTuple

from vecbed import storage
from vecbed.inputs import scenario_file
from vecbed.kind import Figures
from vecbed.kinds import KINDS
from vecbed.report import formatting, pages
from vecbed.report.plots import COLOURS, Figure
from vecbed.running.console import show_table
from vecbed.studies.stress import report
from vecbed.studies.stress.report import UNDECIDED, percentile_of
from vecbed.studies.stress.verdict import conclusion
from vecbed_core.errors import InputError

_ALIKE = {"shape": "shapes", "limit_ms": "limits on p99", "timeouts_pct": "limits on time-outs"}


class _Test(NamedTuple):
    name: str
    summary: Figures
    levels: dict[tuple[float, float], Figures]  # by when it starts, or 0 in a ramp, and its rate


def compare_stress_tests(folders: list[Path], out: storage.Out, quiet: bool) -> Path:
    names = [path.resolve().name for path in folders]
    if len({*names}) < len(names):
        names = [f"{number}. {path}" for number, path in enumerate(folders, 1)]
    tests = list(map(_read, names, folders, strict=True))
    if len({(test.summary["kind"], test.summary["shape"] == "ramp") for test in tests}) > 1:
        raise InputError("give tests of one kind of scenario, of which all or none are ramps.")
    is_ramp, goal = tests[0].summary["shape"] == "ramp", KINDS[tests[0].summary["kind"]].objective
    notes = [
        f"These tests have different {what}: {', '.join(map(str, values))}."
        for key, what in _ALIKE.items()
        if len(values := Counter(test.summary[key] for test in tests)) > 1
    ]
    rows: list[dict[str, Any]] = []
    lines = []
    for key in sorted({key for test in tests for key in test.levels}):
        label = f"{key[1]:,.0f}/s" if is_ramp else f"{formatting.span(key[0])}, {key[1]:,.0f}/s"
        for test in tests:
            if level := test.levels.get(key):
                rows.append(_row(test, level, tests[0].levels.get(key), goal.figure))
                cells = report.cells_of(level, goal)
                change = formatting.number(rows[-1]["p99_change_ms"], "+z,.2f", " ms")
                # A time-out says only that the time was longer than that.
                if max(x["timeouts_pct"] for x in (level, tests[0].levels.get(key, level))) > 1:
                    change = "-"
                lines.append([label, test.name, *cells[1:4], change, *cells[4:]])
                label = ""
    headings = report.headings_of(goal)
    headings = ["Level", "Test", *headings[1:4], "Change", *headings[4:]]
    conclusions = [f"{test.name}: {conclusion(test.summary)}" for test in tests]
    made = storage.made(out, "comparison")
    storage.replace(made / "levels.csv", storage.as_csv(rows, ["test"]))
    content = {"tests": tests, "conclusions": conclusions, "notes": notes, "lines": lines}
    figures = _plots(tests, is_ramp) if rows else []
    page = pages.page("stress_comparison.html", headings=headings, figures=figures, **content)
    storage.replace(made / "report.html", page)
    if not quiet:
        where = [f"Results: {made / 'levels.csv'}", f"Report:  {made / 'report.html'}"]
        show_table(headings, lines, [*conclusions, *notes, *where])
    return made


def _read(name: str, folder: Path) -> _Test:
    """Where a ramp tried a rate more than once, the worst of its longest tries stands for it."""
    try:
        summary = json.loads((folder / "stress.json").read_bytes())
        conclusion(summary)
        for number, run in enumerate(summary["runs"], 1):
            _add_targets(run, folder / f"run-{number}")
        levels = [level for run in summary["runs"] for level in run]
        levels.sort(key=lambda x: (round(x["until_s"] - x["from_s"], 3), x["strain"]))
        is_ramp = summary["shape"] == "ramp"
        keys = [
            (0 if is_ramp else round(x["from_s"], 3), float(f"{x['target_rate']:.3g}"))
            for x in levels
        ]
    except OSError, ValueError, LookupError, TypeError, StopIteration:
        raise InputError(f"{folder} has no readable stress.json.") from None
    return _Test(name, summary, dict(zip(keys, levels, strict=True)))


def _add_targets(levels: list[Figures], folder: Path) -> None:
    """The first release kept them only in each run's scenario."""
    if not levels or "target_rate" in levels[0]:
        return
    events, region_rate = [], 0.0
    if (folder / "scenario.yaml").exists():
        scenario = scenario_file.load(folder / "scenario.yaml", read_inputs=False)
        events, region_rate = scenario.events, scenario.tasks_per_s / scenario.scale
    for level in levels:
        active = [x.active for x in events if x.active and isclose(x.until_s, level["until_s"])]
        level["target_rate"] = active[-1] * region_rate if active else level["rate"]


def _undecided_pct(level: Figures) -> float:
    return float(sum(level.get(key, 0) for key in UNDECIDED))


def _row(test: _Test, level: Figures, baseline: Figures | None, goal: str) -> dict[str, Any]:
    p99_ms = percentile_of(level, "decision", "p99")
    before_ms = baseline and baseline is not level and percentile_of(baseline, "decision", "p99")
    return {
        "test": test.name,
        **{key: level[key] for key in ("from_s", "target_rate", "rate")},
        "p50_ms": percentile_of(level, "decision", "p50"),
        "p99_ms": p99_ms,
        "p99_change_ms": round(p99_ms - before_ms, 6) if p99_ms and before_ms else None,
        **{key: level.get(key) for key in (*UNDECIDED, goal, "verdict")},
    }


def _plots(tests: list[_Test], is_ramp: bool) -> list[Figure]:
    goal = KINDS[tests[0].summary["kind"]].objective

    def figure(title: str, y: str, value: Any, limit: float | None = None) -> Figure:
        traces = []
        for index, test in enumerate(tests):
            levels = [level for _, level in sorted(test.levels.items())]
            points = [(x, each) for each in levels for x in report.across(each, is_ramp)]
            trace = {"x": [x for x, _ in points], "y": [value(each) for _, each in points]}
            style = {"color": COLOURS[index % len(COLOURS)], "width": 1.4}
            traces.append(trace | {"name": test.name, "line": style} | report.look(levels, is_ramp))
        return report.figure(title, "", traces, y, is_ramp, limit)

    first = tests[0].summary
    return [
        figure(
            "Decision time, p99",
            "Time (ms)",
            lambda x: percentile_of(x, "decision", "p99"),
            first["limit_ms"],
        ),
        figure("Decision time, median", "Time (ms)", lambda x: percentile_of(x, "decision", "p50")),
        figure("No decision", "Requests (%)", _undecided_pct, first["timeouts_pct"]),
        figure(goal.title, goal.axis, lambda x: x[goal.figure]),
    ]
