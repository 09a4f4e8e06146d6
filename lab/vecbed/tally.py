"""Running totals. This has the testbed's own health; each kind of run adds its results."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecbed.distribution import Distribution
from vecbed.impact import Impact
from vecbed.task_table import Columns, labels_of
from vecbed.timeline import Timeline
from vecbed_core.progress import Progress
from vecbed_core.runtime import FAITHFUL_LATENESS_S
from vecbed_core.scenario import Scenario

type Figures = dict[str, Any]


class Tally:
    """In every kind's list of outcomes, success comes first and the testbed's two faults last."""

    by_site: NDArray[Any]  # outcomes in each RSU's cell, and last outside them all

    def __init__(self, scenario: Scenario) -> None:
        self.outcomes = labels_of(scenario)["outcome"]
        self.timeline = Timeline(scenario)
        self.impact = Impact(scenario)
        self.lateness_s = Distribution()
        self.decision_s = Distribution()
        self.ended = 0
        self.dropped = 0
        self.excusing = False  # whether tasks that are lost from now on are not the testbed's fault
        self._timed = 0
        self._late = 0
        self._lost = 0
        self._live = scenario.clock == "live"

    def add(self, progress: Progress) -> None:
        """All but its rows."""
        self.dropped += progress.dropped
        self.timeline.add_loads(progress.loads)

    def add_rows(self, rows: Columns) -> None:
        self.ended += len(rows["outcome"])
        self.impact.add_rows(rows)
        self.follow(rows, self.timeline.add_rows(rows))
        if rows["warmup"].any():
            counted = ~rows["warmup"]
            rows = {name: column[counted] for name, column in rows.items()}
        self.count(rows)
        if self._live:
            timed = rows["outcome"] != len(self.outcomes) - 1
            self.lateness_s.add(rows["lateness_s"][timed])
            self.decision_s.add(rows["decision_s"][timed])
            self._timed += int(timed.sum())
            self._late += int((rows["lateness_s"] > FAITHFUL_LATENESS_S).sum())
            self._lost += (
                0 if self.excusing else int((rows["outcome"] >= len(self.outcomes) - 2).sum())
            )

    def follow(self, rows: Columns, bins: NDArray[Any]) -> None:
        """Add rows, those of the warm-up too, to the timeline's bins."""
        raise NotImplementedError

    def count(self, rows: Columns) -> None:
        """Add rows from after the warm-up."""
        raise NotImplementedError

    def figures(self) -> Figures:
        """This kind's part of the summary."""
        raise NotImplementedError

    def diagnosis(self) -> list[str]:
        """If over a fifth of the tasks failed, a line on each main cause."""
        raise NotImplementedError

    def site_columns(self) -> Columns:
        """More figures for each row of `by_site`."""
        return {}

    def facts(self, detailed: bool) -> dict[str, str]:
        """For the terminal: over the counted tasks so far; during the warm-up, over all."""
        raise NotImplementedError

    def unfaithful_because(self) -> str | None:
        reasons = []
        if 100 * self._late > self._timed:
            reasons.append(
                f"{100 * self._late / self._timed:.1f}% of tasks were handled more than "
                f"{1000 * FAITHFUL_LATENESS_S:.0f} ms late, where 1% is allowed"
            )
        if self.dropped:
            reasons.append(f"the testbed dropped {self.dropped:,} messages")
        if self._lost:
            reasons.append(f"the testbed lost {self._lost:,} tasks")
        return "; ".join(reasons) or None

    def endings(self, counts: NDArray[Any]) -> Figures:
        """The figures that every kind has, from the number of tasks with each outcome."""
        tasks, succeeded = int(counts.sum()), int(counts[0])
        return {
            "tasks": tasks,
            "succeeded": succeeded,
            "failed": named(self.outcomes[1:], counts[1:]),
            "failure_pct": mean(100 * (tasks - succeeded), tasks),
        }


def segments(rows: Columns, rsus: int) -> NDArray[Any]:
    """Each row's RSU within its region, or one past the last if it had none."""
    return np.where(rows["rsu"] < 0, rsus, rows["rsu"] % rsus)


def accumulate(
    sums: NDArray[Any], cells: NDArray[Any], weights: NDArray[Any] | None = None
) -> None:
    """`cells` index `sums` as if it were flat."""
    sums += np.bincount(cells, weights, sums.size).reshape(sums.shape)


def named(names: list[str], counts: Any) -> dict[str, int]:
    return {name: int(count) for name, count in zip(names, counts, strict=True) if count}


def mean(total: float, count: float | np.integer) -> float | None:
    """A mean of nothing is None, never 0."""
    return float(total / count) if count else None
