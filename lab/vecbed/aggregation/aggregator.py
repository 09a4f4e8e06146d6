"""A run's totals. This has the testbed's own health; each kind of run adds its results."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from vecbed.aggregation.impact import Impact
from vecbed.aggregation.log_histogram import LogHistogram
from vecbed.aggregation.timeline import Timeline
from vecbed.kind import Figures, Kind
from vecbed_core.arrays import Array, Columns
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.progress import Progress
from vecbed_core.engine.runtime import FAITHFUL_LATENESS_S
from vecbed_core.physical.outcomes import STATUS_NAMES
from vecbed_services.metrics.totals import Totals


class Aggregator:
    """In every kind's list of outcomes, success comes first and the testbed's two faults last."""

    by_site: Totals  # by outcome, in each RSU's cell and last outside them all

    def __init__(self, scenario: Scenario, kind: Kind, keys: list[str], summed: list[str]) -> None:
        """`totals` has the sums of the `summed` columns by warm-up, app and then `keys`."""
        nullable = {column.name for column in kind.nodes.columns if column.nullable}
        shape = 2, len(scenario.app_names), *(len(kind.labels[key]) for key in keys)
        self.totals = Totals(shape, summed, nullable & {*summed})
        self._keys = ["warmup", "app", *keys]
        self.kind = kind
        self.outcomes = kind.labels["outcome"]
        self.timeline = Timeline(scenario)
        self.impact = Impact(scenario, kind.objective)
        self.lateness_s = LogHistogram()
        self.decision_s = LogHistogram()
        self.ended = 0
        self.dropped = 0
        self.lost_outcomes = 0
        self.errors = Totals((2, len(STATUS_NAMES)))  # by warm-up and gRPC status
        self.scenario = scenario
        self.lost_by_policy = False  # if so, tasks lost from now on are not the testbed's fault
        self._timed = 0
        self._late = 0
        self._lost = 0
        self._live = scenario.clock == "live"

    def add(self, progress: Progress) -> None:
        """All but its rows."""
        self.dropped += progress.dropped
        self.lost_outcomes += progress.lost_outcomes
        self.timeline.add_loads(progress.loads)

    def add_event(self, scenario: Scenario) -> None:
        """The scenario has gained its last event, which has yet to start."""
        self.scenario = scenario
        self.impact.add_event(scenario.events[-1])

    def add_rows(self, rows: Columns) -> None:
        self.ended += len(rows["outcome"])
        self.totals.add([rows[key] for key in self._keys], rows)
        if rows["error_code"].any():
            failed = rows["outcome"] == self.outcomes.index("decision_error")
            self.errors.add([rows["warmup"][failed], rows["error_code"][failed]], {})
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
                0 if self.lost_by_policy else int((rows["outcome"] >= len(self.outcomes) - 2).sum())
            )

    def over_time(self, keys: list[str], summed: list[str], nullable: Iterable[str] = ()) -> Totals:
        """Totals by the timeline's bin and then `keys`, for `follow` to add to."""
        sizes = [len(self.kind.labels[key]) for key in keys]
        totals = Totals((self.timeline.bins, *sizes), summed, nullable)
        for series in totals.arrays():
            self.timeline.follow(series)
        return totals

    def follow(self, rows: Columns, bins: Array) -> None:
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

    def advice(self) -> list[str]:
        """Notes on the scenario that follow from its results."""
        return []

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

    def outcome_figures(self, counts: Array) -> Figures:
        """The figures that every kind has, from the number of tasks with each outcome."""
        tasks, succeeded = int(counts.sum()), int(counts[0])
        return {
            "tasks": tasks,
            "succeeded": succeeded,
            "failed": named(self.outcomes[1:], counts[1:]),
            "failure_pct": mean(100 * (tasks - succeeded), tasks),
        }


def segments(rows: Columns, rsus: int) -> Array:
    """Each row's RSU within its region, or one past the last if it had none."""
    return np.where(rows["rsu"] < 0, rsus, rows["rsu"] % rsus)


def named(names: list[str], counts: Any) -> dict[str, int]:
    return {name: int(count) for name, count in zip(names, counts, strict=True) if count}


def mean(total: float, count: float | np.integer) -> float | None:
    """A mean of nothing is None, never 0."""
    return float(total / count) if count else None
