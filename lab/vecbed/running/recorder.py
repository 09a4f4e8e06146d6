"""Takes the hosts' progress as it comes, and leaves a finished run folder."""

import contextlib
import json
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol

from vecbed import __version__, storage
from vecbed.report import city_map, formatting, pages
from vecbed.results.requirements import Requirement
from vecbed.results.result import Result
from vecbed.results.summary import new_aggregator, summarise
from vecbed.results.task_table import TaskTable, unpack
from vecbed.running.run_log import RunLog
from vecbed_core.arrays import Array, Columns
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.layout import Layout
from vecbed_core.engine.progress import Progress, Restart
from vecbed_core.errors import RunError
from vecbed_deploy.node_kinds import task_sources
from vecbed_deploy.placement import host_of_each_node
from vecbed_loadgen.regenerate import lost_rows

if TYPE_CHECKING:
    from vecbed_services.metrics.exporter import Metrics


_UNDER_WAY = "the run is still going, or its driver was killed"


class Reader(Protocol):
    def add_rows(self, rows: Columns) -> None: ...


class _FleetHost:
    """Enough of one host's past to tell, if the run breaks, which of its tasks have no row."""

    def __init__(self) -> None:
        self.blocks: list[int] = []
        self.time_s = 0.0
        self.created_until_s = 0.0
        self.settled_s = 0.0
        self.in_flight = 0
        self.drained = False
        self.recent_ids: deque[tuple[float, Array]] = deque()  # with when they were sent


class Recorder:
    def __init__(
        self,
        path: Path,
        scenario: Scenario,
        origin: dict[str, Any],
        metrics: Metrics | None,
        readers: Sequence[Reader],
        requirements: Sequence[Requirement] = (),
    ) -> None:
        """`origin` is added to the summary, as it then is."""
        self._origin = origin
        self._readers = readers
        self._requirements = requirements
        self.aggregator = new_aggregator(scenario)
        self.log = RunLog(path)
        self.folder = path
        self.scenario = scenario
        self._metrics = metrics
        self._lock = contextlib.nullcontext() if metrics is None else metrics.lock
        self._table = TaskTable(path, scenario)
        self._fleets: dict[int, _FleetHost] = {}
        for block, host in enumerate(host_of_each_node(scenario)[Layout(scenario).first_fleet :]):
            self._fleets.setdefault(host, _FleetHost()).blocks.append(block)
        self._cpu_s = [0.0] * len(scenario.services)
        if metrics is not None:
            from vecbed_services.metrics.rsus import RsuMetrics

            kind, errors = self.aggregator.kind, self.aggregator.errors
            results = resolve_name(kind.metrics)(scenario, self.aggregator.totals)
            by_rsu = RsuMetrics(scenario, [column.name for column in kind.nodes.columns])
            metrics.begin(path.name, scenario, [results, by_rsu], errors, self._cpu_s)
        self.log.write(
            0, f"vecbed {__version__}: {formatting.headline(scenario, self.aggregator.kind)}"
        )
        for note in scenario.notes:
            self.log.write(0, note)
        self._write_summary(0.0, _UNDER_WAY, [])

    @property
    def time_s(self) -> float:
        return max(fleet.time_s for fleet in self._fleets.values())

    @property
    def in_flight(self) -> int:
        return sum(fleet.in_flight for fleet in self._fleets.values())

    @property
    def settled_s(self) -> float:
        """Every task created before this has its row."""
        return min(fleet.settled_s for fleet in self._fleets.values())

    def add_event(self, scenario: Scenario) -> None:
        """The scenario has gained its last event, which has yet to start."""
        self.scenario, event = scenario, scenario.events[-1]
        self.aggregator.add_event(scenario)
        self.log.write(self.time_s, f"Injected, to start at {event.at_s:g} s: {event.label}")

    def restarted(self, restart: Restart) -> None:
        """A fleet has lost its tasks in flight, and those that it would have created since."""
        self.aggregator.impact.restarts.append(restart)
        self.log.write(
            restart.back_s, f"{restart.name}, killed at {restart.killed_s:.2f} s, is back"
        )
        if fleet := self._fleets.get(restart.host):
            fleet.created_until_s = min(restart.back_s, self.scenario.duration_s)
            self._record_as_lost(fleet)

    def journal_ahead(self, packed: bytes) -> None:
        """The rows so far of the next progress, which is slow in coming."""
        rows = unpack(packed, self.scenario)
        self._table.journal_ahead({name: each[self._table.ahead :] for name, each in rows.items()})

    def add(self, progress: Progress) -> None:
        self.aggregator.add(progress)
        self._cpu_s[progress.host] += progress.cpu_s
        if progress.calls:
            from vecbed.results import call_table

            call_table.add(self.folder, progress.calls, self.scenario)
        for line in progress.log:
            self.log.write(progress.time_s, line)
        if fleet := self._fleets.get(progress.host):
            if progress.rows:
                fleet.recent_ids.append((progress.time_s, self._add_rows(progress.rows)))
            fleet.time_s, fleet.in_flight = progress.time_s, progress.in_flight
            fleet.drained = progress.drained
            fleet.created_until_s, fleet.settled_s = progress.created_until_s, progress.settled_s
            while fleet.recent_ids and fleet.recent_ids[0][0] < fleet.settled_s:
                fleet.recent_ids.popleft()
        if metrics := self._metrics:
            with self._lock:
                metrics.add(progress)
            metrics.time_s, metrics.in_flight = self.time_s, self.in_flight
            metrics.dropped = self.aggregator.dropped
            metrics.lost_outcomes = self.aggregator.lost_outcomes
            metrics.faithful = self.aggregator.unfaithful_because() is None

    def close(
        self, incomplete: str | None, by_policy: bool, clocks: list[dict[str, Any]]
    ) -> Result:
        """Any task that was due by the end, and has no row, ends as `testbed_lost`.

        If the run was broken `by_policy`, that is not held against the testbed.
        """
        self.aggregator.lost_by_policy = by_policy
        end_s = max(fleet.created_until_s for fleet in self._fleets.values())
        with contextlib.suppress(RunError):  # the table keeps it
            for fleet in self._fleets.values():
                unfinished = fleet.in_flight or (
                    not fleet.drained and fleet.created_until_s < end_s
                )
                if unfinished and self._table.error is None:
                    fleet.created_until_s = end_s
                    self._record_as_lost(fleet)
        self._table.close()
        if (error := self._table.error) is not None:
            with contextlib.suppress(RunError):
                self._write_summary(end_s, str(error), [])
            raise error
        cut_short = incomplete or self.scenario.endless
        services = [
            {"name": name, "cpu_s": cpu_s, **clock}
            for name, cpu_s, clock in zip(self.scenario.services, self._cpu_s, clocks, strict=False)
        ]
        end_s = end_s if cut_short else self.scenario.duration_s
        summary = self._write_summary(end_s, incomplete, services)
        self._table.drop_journal()
        self._log_end(summary)
        if metrics := self._metrics:
            metrics.in_flight, metrics.faithful = 0, summary["faithful"] is not False
        if self.scenario.road.trace:
            sites = city_map.table(self.scenario.arrays, self.aggregator)
            storage.replace(self.folder / "sites.csv", sites)
        page = pages.render(self.scenario, summary, self.aggregator)
        storage.replace(self.folder / "report.html", page)
        return Result(self.folder, summary)

    def _log_end(self, summary: dict[str, Any]) -> None:
        causes = "".join(f", {cause} {n:,}" for cause, n in summary["failed"].items())
        lines = [*summary["diagnosis"], *formatting.server_faults(summary)]
        lines += map(formatting.requirement, summary["requirements"])
        lines += [f"Unfaithful: {why}"] if (why := summary["unfaithful_because"]) else []
        lines += [f"Incomplete: {why}"] if (why := summary["incomplete_because"]) else []
        for line in [*lines, f"Ended. Tasks {summary['tasks']:,}{causes}"]:
            self.log.write(summary["duration_s"], line)

    def _record_as_lost(self, fleet: _FleetHost) -> None:
        ended = {task_id for _, ids in fleet.recent_ids for task_id in ids.tolist()}
        span_s = fleet.settled_s, fleet.created_until_s
        sources = task_sources(self.scenario, fleet.blocks)
        self._add_rows(lost_rows(sources, *span_s, self.scenario.duration_s, ended))
        fleet.settled_s, fleet.in_flight = fleet.created_until_s, 0

    def _add_rows(self, packed: bytes) -> Array:
        rows = unpack(packed, self.scenario)
        self._table.add(rows)
        with self._lock:
            self.aggregator.add_rows(rows)
            for reader in self._readers:
                reader.add_rows(rows)
        return rows["task_id"]

    def _write_summary(
        self, end_s: float, incomplete: str | None, services: list[dict[str, Any]]
    ) -> dict[str, Any]:
        summary = summarise(self.scenario, self.aggregator, end_s, incomplete)
        summary |= {**self._origin, "services": services}
        # The first summary, which is all that a killed run has, must not read as if it passed.
        is_final = incomplete != _UNDER_WAY
        summary["requirements"] = [
            each.checked([each.value_in(summary)] * is_final) for each in self._requirements
        ]
        text = json.dumps(summary, indent=2, allow_nan=False, ensure_ascii=False)
        storage.replace(self.folder / "summary.json", text + "\n")
        return summary
