"""What a stress test comes to: whether it passed, and why."""

from vecbed.kind import Figures
from vecbed.kinds import KINDS
from vecbed.report import formatting
from vecbed.results import junit, requirements
from vecbed.results.junit import Case
from vecbed.results.requirements import Requirement
from vecbed.studies.stress import ramp
from vecbed.studies.stress.levels import Level, LevelMonitor, Limits
from vecbed_core.config.scenario import Scenario

_LIMIT_NAMES = {
    "p99": "p99",
    "undecided": "requests with no decision",
    "outcomes": "outcomes left waiting",
    "closed_routes": "closed routes",
}


def figures_of_a_level(scenario: Scenario) -> list[str]:
    blank = LevelMonitor(scenario, [Level(1, 1)], Limits(1, 0), 1, print).figures_of(0)
    times = [name for name in blank if name.endswith("_ms")]
    blank |= {name: dict.fromkeys(["p50", "p95", "p99"], 0) for name in times}
    blank["decision_errors"] = dict.fromkeys(KINDS[scenario.kind].labels["error_code"][1:], 0)
    return [path for path, _ in requirements.paths(blank)]


def judged(
    summary: Figures, required: list[Requirement], of_levels: list[str], runs: list[Figures]
) -> Figures:
    """The rest of a test's summary. `runs` are the summaries of its runs."""
    levels = [level for run in summary["runs"] for level in run]
    highest, is_ramp = summary["highest_rate"], summary["shape"] == "ramp"
    stalls = [
        {"run": number, "from_s": level["from_s"], "rate": level["rate"]}
        for number, run in enumerate(summary["runs"], 1)
        for level in run
        if is_ramp and ramp.is_stall(level, levels)
    ]
    # A ramp goes past its limit on purpose, so those levels are not counted.
    counted = [
        x for x in levels if not is_ramp or (x["verdict"] == "held" and x["rate"] <= (highest or 0))
    ]
    checked = [
        each.checked([each.value_in(x) for x in sources])
        for each in required
        for sources in [
            [summary]
            if each.figure == "highest_rate"
            else counted
            if each.figure in of_levels
            else runs
        ]
    ]
    # A ramp that the testbed cut short still shows that the orchestrator reaches some rate.
    floors = [
        found["met"]
        for each, found in zip(required, checked, strict=True)
        if each.figure == "highest_rate" and ">" in each.comparison
    ]
    floors += [(highest or 0) >= summary["min_rate"]] if summary["min_rate"] else []
    is_open = summary["saturated"] == "testbed" and not (floors and all(floors))
    unmet = [
        x
        for x in checked
        if not x["met"] and not (is_open and (x["figure"] == "highest_rate" or not counted))
    ]
    fell_short = summary["saturated"] == "orchestrator" and (highest is None or not is_ramp)
    failed = bool(stalls or unmet or fell_short or not (is_open or all(floors)))
    failed |= any(level["closed_routes"] for level in levels)
    is_complete = summary["incomplete_because"] is None
    return {
        "passed": is_complete and not (failed or is_open),
        "inconclusive": is_complete and is_open and not failed,
        "stalls": stalls,
        "requirements": checked,
        "remarks": _remarks(summary["kind"], levels, stalls, runs),
    }


def _remarks(
    kind: str, levels: list[Figures], stalls: list[Figures], runs: list[Figures]
) -> list[str]:
    remarks = [
        f"It stalled in run {each['run']}, from {formatting.span(each['from_s'])}, at "
        f"{each['rate']:,.0f} requests/s: a rate that it otherwise holds."
        for each in stalls[:5]
    ]
    goal = KINDS[kind].objective
    held = [x[goal.figure] for x in levels if x["verdict"] == "held" and x[goal.figure] is not None]
    if held and (usual := sorted(held)[len(held) // 2]) <= goal.poor:
        causes = " ".join(runs[0]["diagnosis"]) if runs else ""
        remarks.append(
            f"It answers in time, but its decisions are poor: {goal.name} is {goal.shown(usual)}. "
            f"To fail on that, add --require '{goal.figure}>{goal.poor:g}'. {causes}".rstrip()
        )
    codes = dict.fromkeys(code for level in levels for code in level["decision_errors"])
    totals = {
        "decision_errors": {c: sum(x["decision_errors"].get(c, 0) for x in levels) for c in codes},
        "lost_outcomes": sum(level["lost_outcomes"] for level in levels),
    }
    return remarks + formatting.server_faults(totals)


def conclusion(summary: Figures) -> str:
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
        limits = " and on ".join(_LIMIT_NAMES[name] for name in first.get("over", []))
        return f"The orchestrator broke its {f'limit on {limits}' if limits else 'limits'}, {when}."
    if highest is None and saturated == "testbed":
        return f"Inconclusive: the testbed itself was late. {again}"
    if highest is None:
        return "The orchestrator did not keep its limits steadily at any rate."
    reach = {
        "orchestrator": "keeps its limits up to",
        "testbed": "sustains at least",
        None: "kept its limits up to the top of the ramp,",
    }
    but = "stalled, and otherwise " if summary.get("stalls") else ""
    text = f"The orchestrator {but}{reach[saturated]} {highest:,.0f} requests/s."
    if saturated == "testbed":
        text += " The testbed itself was then late, so its limit is not known."
    if summary.get("inconclusive"):
        return f"Inconclusive. {text} Free the machine, or say what is enough with --min-rate."
    if least := summary["min_rate"]:
        text += f" That {'meets' if highest >= least else 'is under'} the {least:,g} required."
    return text


def cases(summary: Figures) -> list[Case]:
    """For JUnit. An inconclusive test is an error there, so that no CI takes it for a pass."""
    checked = junit.of_requirements(summary["requirements"])
    message = "\n".join([conclusion(summary), *summary["remarks"]])
    name = f"It keeps its limits under a {summary['shape']}"
    if summary["inconclusive"]:
        return [Case(name, "error", message), *checked]
    is_kept = summary["passed"] or judged(summary, [], [], [])["passed"]
    return [Case(name, "passed" if is_kept else "failure", message), *checked]
