"""The levels of load in one run, and whether the orchestrator and the testbed kept up with each."""

from collections.abc import Callable
from itertools import accumulate
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from vecbed.aggregation.aggregator import mean, named
from vecbed.aggregation.log_histogram import LogHistogram
from vecbed.kind import Figures
from vecbed.kinds import KINDS
from vecbed.results.task_table import labels_of
from vecbed.studies.stress.blame import Lateness
from vecbed_core.arrays import Columns
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.progress import Progress
from vecbed_core.engine.runtime import FAITHFUL_LATENESS_S
from vecbed_core.physical.outcomes import STATUS_NAMES

LEAD_IN_S = 2.0  # at the first level's rate, and not counted
MOST_BEHIND_S = 1.0  # of outcomes that wait for the server to take them
_STALL_S = 0.45  # between two statuses of a host, which come five times a second or more
_UNDECIDED = {
    "timeouts_pct": "decision_timeout",
    "shed_pct": "decision_shed",
    "errors_pct": "decision_error",
}


class Limits(NamedTuple):
    p99_s: float
    undecided: float  # the share of the requests that may time out, be shed or fail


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
        self._levels, self._limits, self._most_failed, self._show = (
            levels,
            limits,
            most_failed,
            show,
        )
        self._edges_s = np.cumsum([LEAD_IN_S, *(level.hold_s for level in levels)])
        self._objective = KINDS[scenario.kind].objective
        self._outcomes = outcomes = np.array(labels_of(scenario)["outcome"])
        self._not_asked = np.isin(outcomes, ["blocked", "uncached", "uncovered"])
        self._lost = np.char.startswith(outcomes, "testbed")
        self._counts = np.zeros((len(levels), len(outcomes)), np.int64)
        self._codes = np.zeros((len(levels), len(STATUS_NAMES)), np.int64)
        self._sums = np.zeros(len(levels))
        self._times = {n: LogHistogram(len(levels)) for n in ("decision", "latency", "lateness")}
        self._reach_s = scenario.timeouts.decision_s
        self._lateness = Lateness(self._reach_s)
        # Of requests over the limit that are yet to be judged: when, how long, and if it timed out.
        self._slow = [np.zeros((3, 0))]
        self._their_slow, self._their_timeouts, self._late = np.zeros((3, len(levels)), np.int64)
        self._waiting, self._dropped, self._lost_outcomes = np.zeros((3, len(levels)), np.int64)
        self._hosts_s: dict[int, float] = {}

    def add_rows(self, rows: Columns) -> None:
        created_s, outcome = rows["created_s"], rows["outcome"]
        level = np.searchsorted(self._edges_s, created_s) - 1
        counted = level >= 0
        np.add.at(self._counts, (level[counted], outcome[counted]), 1)
        np.add.at(self._sums, level[counted], rows[self._objective.column][counted])
        failed = counted & (self._outcomes == "decision_error")[outcome]
        np.add.at(self._codes, (level[failed], rows["error_code"][failed]), 1)
        self._lateness.add(created_s, rows["lateness_s"])
        timed = counted & ~(self._not_asked | self._lost)[outcome]
        level, decision_s, lateness_s = (
            level[timed],
            rows["decision_s"][timed],
            rows["lateness_s"][timed],
        )
        self._times["decision"].add(decision_s, level)
        self._times["lateness"].add(lateness_s, level)
        self._times["latency"].add(decision_s + lateness_s, level)
        np.add.at(self._late, level[lateness_s > FAITHFUL_LATENESS_S], 1)
        if (slow := decision_s > self._limits.p99_s).any():
            timed_out = (self._outcomes == "decision_timeout")[outcome[timed]]
            self._slow.append(np.array([created_s[timed], decision_s, timed_out])[:, slow])

    def stop_because(self, progress: Progress, settled_s: float) -> str | None:
        self._follow(progress)
        # By then, all that bears on a request is known.
        known_s = min(settled_s, *self._hosts_s.values()) - self._reach_s
        self._assign_blame(known_s)
        for end_s in self._edges_s[len(self.figures) + 1 :]:
            if known_s < end_s:
                break
            self._judge_next()
            held = [each["verdict"] == "held" for each in self.figures[-self._most_failed :]]
            more = len(self.figures) < len(self._counts)
            if more and len(held) == self._most_failed and not any(held):
                return "the stress test had passed its limit"
        return None

    def finish(self) -> None:
        """After a complete run, whose last task may have ended before its last level did."""
        self._assign_blame(inf)
        while len(self.figures) < len(self._counts):
            self._judge_next()

    def _follow(self, progress: Progress) -> None:
        now_s = progress.time_s
        silent_s, self._hosts_s[progress.host] = now_s - self._hosts_s.get(progress.host, 0), now_s
        if unseen_s := max(progress.discarded_late_s, silent_s * (silent_s > _STALL_S)):
            self._lateness.add_unseen(now_s, unseen_s)
        level = min(len(self._levels), int(np.searchsorted(self._edges_s, now_s))) - 1
        if level >= 0:
            self._dropped[level] += progress.dropped
            self._lost_outcomes[level] += progress.lost_outcomes
            self._waiting[level] = max(int(self._waiting[level]), progress.waiting_outcomes)

    def _assign_blame(self, until_s: float) -> None:
        slow = np.hstack(self._slow)
        is_due = slow[0] < until_s
        (created_s, decision_s, timed_out), self._slow = slow[:, is_due], [slow[:, ~is_due]]
        theirs = decision_s - self._lateness.around(created_s) > self._limits.p99_s
        level = np.searchsorted(self._edges_s, created_s) - 1
        np.add.at(self._their_slow, level[theirs], 1)
        np.add.at(self._their_timeouts, level[theirs & (timed_out > 0)], 1)
        self._lateness.forget_before(until_s)

    def _judge_next(self) -> None:
        figures = self.figures_of(len(self.figures))
        self.figures.append(figures | self._verdict(len(self.figures), figures))
        self._show(self.figures[-1])

    def figures_of(self, index: int) -> Figures:
        counts, (start_s, end_s) = self._counts[index], self._edges_s[index : index + 2].tolist()
        asked, tasks = self._asked(index), int(counts.sum())
        shares = {
            key: 100 * self._count(index, name) / max(1, asked) for key, name in _UNDECIDED.items()
        }
        return {
            "from_s": start_s,
            "until_s": end_s,
            "target_rate": self._levels[index].rate,
            "rate": asked / (end_s - start_s),
            **{f"{n}_ms": each.named([50, 95, 99], 1000, index) for n, each in self._times.items()},
            **shares,
            "undecided_pct": sum(shares.values()),
            "decision_errors": named(STATUS_NAMES, self._codes[index]),
            "closed_routes": self._count(index, "route_closed"),
            "lost_outcomes": int(self._lost_outcomes[index]),
            "outcomes_behind_s": float(self._waiting[index] / self._levels[index].rate),
            "failure_pct": mean(100 * (tasks - int(counts[0])), tasks),
            self._objective.figure: mean(self._sums[index], tasks),
        }

    def _verdict(self, index: int, figures: Figures) -> Figures:
        """`strain` is how near the level came to a limit, where 1 is at it."""
        limits, asked, dropped = self._limits, self._asked(index), int(self._dropped[index])
        strains = {
            "p99": (figures["decision_ms"] or {}).get("p99", 0) / 1000 / limits.p99_s,
            "undecided": figures["undecided_pct"] / 100 / max(limits.undecided, 1e-9),
            "outcomes": figures["outcomes_behind_s"] / MOST_BEHIND_S,
            "closed_routes": 2.0 * bool(figures["closed_routes"]),
        }
        their_undecided = int(self._their_timeouts[index])
        # A server may shed a burst of requests that the testbed has held back.
        their_undecided += max(0, self._count(index, "decision_shed") - int(self._late[index]))
        their_undecided += self._count(index, "decision_error")
        # If most requests are late, the testbed has not kept up the rate.
        ours = (figures["lateness_ms"] or {}).get("p50", 0) / 1000 / FAITHFUL_LATENESS_S
        ours = max(ours, 2.0 * bool(dropped or self._counts[index][self._lost].any()))
        broken = {
            "closed_routes": strains["closed_routes"] > 1,
            "undecided": their_undecided > limits.undecided * asked,
            "p99": self._their_slow[index] > 0.01 * asked,
            "outcomes": strains["outcomes"] > 1 >= ours,
        }
        over = [name for name, is_broken in broken.items() if is_broken]
        strain = max(ours, *strains.values(), 1.001 * bool(over))
        verdict = "orchestrator" if over else "testbed" if strain > 1.001 else "held"
        return {"strain": float(strain), "over": over, "verdict": verdict}

    def _asked(self, index: int) -> int:
        return int(self._counts[index][~self._not_asked].sum())

    def _count(self, index: int, outcome: str) -> int:
        return int(self._counts[index][self._outcomes == outcome].sum())
