"""The levels of load in one run, and whether the orchestrator and the testbed kept up with each."""

from collections.abc import Callable
from itertools import accumulate
from math import ceil, exp, log
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from vecbed.aggregation.log_histogram import LogHistogram
from vecbed.kind import Figures
from vecbed.kinds import KINDS
from vecbed.results.task_table import labels_of
from vecbed_core.arrays import Columns
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.runtime import FAITHFUL_LATENESS_S

if TYPE_CHECKING:
    from vecbed.running.recorder import Recorder

LEAD_IN_S = 2.0  # at the first level's rate, and not counted


class Limits(NamedTuple):
    p99_s: float
    timeouts: float  # a share of the requests


class Level(NamedTuple):
    rate: float
    hold_s: float


def settings_for(levels: list[Level], region_rate: float) -> dict[str, object]:
    """Load comes from more regions, so each region's links and VMs carry no more than usual."""
    ends_s = list(accumulate((level.hold_s for level in levels), initial=LEAD_IN_S))
    starts_s = [0.0, *ends_s[1:-1]]
    events = [
        {"what": "regions", "at": f"{start} s", "for": f"{end - start} s"}
        | {"active": level.rate / region_rate}
        for level, start, end in zip(levels, starts_s, ends_s[1:], strict=True)
    ]
    scale = ceil(max(level.rate for level in levels) / region_rate)
    timing = {"duration": f"{ends_s[-1]} s", "warmup": f"{LEAD_IN_S} s"}
    return {"scale": scale, "events": events, **timing}


class LevelMonitor:
    """A run's probe. It stops the run once `most_failed` levels in a row have not held."""

    def __init__(
        self,
        scenario: Scenario,
        levels: list[Level],
        limits: Limits,
        most_failed: int,
        show: Callable[[Figures], None],
    ) -> None:
        self.figures: list[Figures] = []
        self._limits, self._most_failed, self._show = limits, most_failed, show
        self._edges_s = np.cumsum([LEAD_IN_S, *(level.hold_s for level in levels)])
        self._objective = KINDS[scenario.kind].objective
        outcomes = np.array(labels_of(scenario)["outcome"])
        self._not_decided = np.isin(outcomes, ["blocked", "uncached", "uncovered"])
        self._timeouts = outcomes == "decision_timeout"
        self._closed = outcomes == "route_closed"
        self._lost = np.char.startswith(outcomes, "testbed")
        self._counts = np.zeros((len(levels), len(outcomes)), np.int64)
        self._sums = np.zeros(len(levels))
        self._times = {n: LogHistogram(len(levels)) for n in ("decision", "latency", "lateness")}
        self._dropped = 0

    def add_rows(self, rows: Columns) -> None:
        level, outcome = np.searchsorted(self._edges_s, rows["created_s"]) - 1, rows["outcome"]
        counted = level >= 0
        np.add.at(self._counts, (level[counted], outcome[counted]), 1)
        np.add.at(self._sums, level[counted], rows[self._objective.column][counted])
        timed = counted & ~(self._not_decided | self._lost)[outcome]
        decision_s, lateness_s = rows["decision_s"][timed], rows["lateness_s"][timed]
        self._times["decision"].add(decision_s, level[timed])
        self._times["lateness"].add(lateness_s, level[timed])
        self._times["latency"].add(decision_s + lateness_s, level[timed])

    def stop_because(self, recorder: Recorder) -> str | None:
        for end_s in self._edges_s[len(self.figures) + 1 :]:
            if recorder.settled_s < end_s:
                break
            self._judge_next(recorder.aggregator.dropped)
            held = [each["verdict"] == "held" for each in self.figures[-self._most_failed :]]
            more = len(self.figures) < len(self._counts)
            if more and len(held) == self._most_failed and not any(held):
                return "the stress test had passed its limit"
        return None

    def finish(self, dropped: int) -> None:
        """After a complete run, whose last task may have ended before its last level did."""
        while len(self.figures) < len(self._counts):
            self._judge_next(dropped)

    def _judge_next(self, dropped: int) -> None:
        self.figures.append(self._judge(len(self.figures), dropped))
        self._show(self.figures[-1])

    def _judge(self, index: int, dropped: int) -> Figures:
        counts, (start_s, end_s) = self._counts[index], self._edges_s[index : index + 2]
        asked, limits = int(counts[~self._not_decided].sum()), self._limits
        times = {name: each.named([50, 99], 1000, index) for name, each in self._times.items()}
        p99_s, late_s = ((times[n] or {}).get("p99", 0) / 1000 for n in ("decision", "lateness"))
        timeouts = counts[self._timeouts].sum() / max(1, asked)
        theirs = max(p99_s / limits.p99_s, timeouts / max(limits.timeouts, 1e-9))
        closed = int(counts[self._closed].sum())
        lost, self._dropped = counts[self._lost].any() or dropped > self._dropped, dropped
        ours = max(late_s / FAITHFUL_LATENESS_S, 2.0 if lost else 0.0)
        # A busy testbed is also slow to read answers, which would pass for a slow server.
        doubtful = 2 * late_s > limits.p99_s and limits.p99_s < p99_s <= limits.p99_s + late_s
        verdict = "testbed" if ours > 1 or doubtful else "orchestrator" if theirs > 1 else "held"
        if closed:  # a quick answer that is not valid is no answer
            verdict, theirs = "orchestrator", max(theirs, 2.0)
        return {
            "from_s": float(start_s),
            "until_s": float(end_s),
            "rate": asked / float(end_s - start_s),
            **{f"{name}_ms": percentiles for name, percentiles in times.items()},
            "timeouts_pct": 100 * float(timeouts),
            "closed_routes": closed,
            self._objective.figure: float(self._sums[index] / counts.sum())
            if counts.any()
            else None,
            "strain": float(max(theirs, ours)),
            "verdict": verdict,
        }


def breaking_point(levels: list[Figures]) -> tuple[float | None, str | None]:
    """The highest rate that held, and what gave way above it. Either may be unknown.

    A percentile is noisy, so the strain is first fitted to rise with the rate. The answer lies
    between the two levels where that fit crosses the limit.
    """
    strains = np.log(np.clip([level["strain"] for level in levels], 1e-3, 4))
    fitted = isotonic_regression(strains).x
    over = int(np.searchsorted(fitted, 0, "right"))
    if over == len(levels):
        return levels[-1]["rate"], None
    gave_way = next(level["verdict"] for level in levels[over:] if level["verdict"] != "held")
    if over == 0:
        return None, gave_way
    rates = [log(max(level["rate"], 1e-3)) for level in levels[over - 1 : over + 1]]
    return exp(np.interp(0, fitted[over - 1 : over + 1], rates)), gave_way
