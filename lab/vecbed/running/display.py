"""What a run shows while it goes and when it ends: a live panel, or plain lines when piped."""

import contextlib
import errno
import threading
from collections import deque
from collections.abc import Iterator
from time import monotonic
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from vecbed.kinds import KINDS
from vecbed.report import formatting
from vecbed.results.result import Result
from vecbed.running.console import LINE_PERIOD_S, PlainConsole, rich_table
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.progress import Progress

if TYPE_CHECKING:
    from vecbed.running.recorder import Recorder

_PANEL_PERIOD_S = 0.5
_RATE_WINDOW_S = 3.0
_QUIET_START_S = 1.2  # with the imports before it, under two seconds


class Display:
    """Shows nothing but what the policy prints."""

    @contextlib.contextmanager
    def preparing(self, what: str) -> Iterator[None]:
        """A step of the start-up, which is shown if that takes long."""
        yield

    def starting(self, scenario: Scenario) -> None:
        pass

    @contextlib.contextmanager
    def running(self, recorder: Recorder, metrics_url: str | None) -> Iterator[None]:
        yield

    def update(self, progress: Progress, draining: bool) -> None:
        if progress.output:
            print(progress.output, end="", flush=True)

    def training(self, stage: str, done: float) -> None:
        pass

    def finished(self, result: Result) -> None:
        pass

    def lingering(self) -> None:
        pass


class Terminal(Display):
    def __init__(self) -> None:
        self._console = PlainConsole()
        self._live: Live | None = None
        self._began_s = monotonic()
        self._show_s = self._began_s + _QUIET_START_S

    @contextlib.contextmanager
    def preparing(self, what: str) -> Iterator[None]:
        def tell() -> None:
            while not done.wait(max(0.2, self._show_s - monotonic())):
                elapsed_s = monotonic() - self._began_s
                self._show_s = monotonic() + min(LINE_PERIOD_S, 2 * elapsed_s)
                self._say(f"{what}... {elapsed_s:.0f} s", "dim")

        done, thread = threading.Event(), threading.Thread(target=tell, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def starting(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._say(formatting.headline(scenario, KINDS[scenario.kind]), "bold")

    @contextlib.contextmanager
    def running(self, recorder: Recorder, metrics_url: str | None) -> Iterator[None]:
        self._recorder = recorder
        self._ended = deque([(monotonic(), 0)])
        self._show_s = monotonic() + (_PANEL_PERIOD_S if self._panelled() else 1.0)
        if metrics_url:
            self._say(f"Metrics at {metrics_url}", "dim")
        if self._scenario.clock == "live":
            self._say(f"Writing to {recorder.folder}", "dim")
        if self._panelled():
            self._live = Live(console=self._console, auto_refresh=False, transient=True)
        try:
            with self._live or contextlib.nullcontext():
                yield
        except OSError as error:
            if error.errno != errno.EIO:  # the terminal has hung up
                raise

    def update(self, progress: Progress, draining: bool) -> None:
        super().update(progress, draining)
        if monotonic() < self._show_s:
            return
        self._show_s = monotonic() + (_PANEL_PERIOD_S if self._live else LINE_PERIOD_S)
        scenario, time_s = self._scenario, self._recorder.time_s
        phase = "warming up" if time_s < scenario.warmup_s else "running"
        if draining or time_s > scenario.duration_s:
            phase = "stopping (Ctrl-C again to stop now)" if draining else "draining"
        done = min(time_s, scenario.duration_s) / formatting.time_unit(scenario.duration_s)[1]
        clock = f"{done:,.0f}/{formatting.span(scenario.duration_s)} {phase}"
        clock = f"{formatting.span(time_s)} {phase}" if scenario.endless else clock
        facts = self._facts()
        if self._live is None:
            self._say(" | ".join([clock, *(f"{name} {value}" for name, value in facts.items())]))
            return
        head = Table.grid(padding=(0, 2))
        head.add_row(
            ProgressBar(None if scenario.endless else scenario.duration_s, time_s, width=36), clock
        )
        grid = Table.grid(padding=(0, 2))
        grid.add_column(style="dim")
        for name, value in facts.items():
            grid.add_row(name, Text(value, "red" if "UNFAITHFUL" in value else ""))
        self._live.update(Group(head, grid), refresh=True)

    def training(self, stage: str, done: float) -> None:
        if monotonic() >= self._show_s:
            self._show_s = monotonic() + LINE_PERIOD_S
            self._say(f"{stage}: {done:.0%}", "dim")

    def finished(self, result: Result) -> None:
        summary, kind = result.summary, KINDS[result.summary["kind"]]
        with contextlib.suppress(OSError):  # the terminal has hung up
            self._console.print(_table(summary))
            for table in formatting.real_tables(summary, kind):
                self._console.print(rich_table(*table))
            if summary["events"]:
                headings = formatting.event_headings(kind)
                self._console.print(rich_table(headings, formatting.event_cells(summary, kind)))
            if summary["failed"]:
                causes = ", ".join(f"{cause} {n:,}" for cause, n in summary["failed"].items())
                self._say(f"{kind.failed}: {causes}")
            if ledger := summary.get("ledger"):
                paid, booked = (
                    formatting.dollars(ledger["paid"]),
                    formatting.dollars(ledger["booked"]),
                )
                verdict = "balanced" if ledger["balanced"] else "NOT BALANCED"
                self._say(f"Ledger, warm-up included: {paid} paid, {booked} booked, {verdict}")
            for line in [
                *summary["diagnosis"],
                *formatting.server_faults(summary),
                *summary["notes"],
            ]:
                self._say(line, "yellow")
            if capped := formatting.capped(summary):
                self._say(capped, "yellow")
            if not summary["tasks"]:
                self._say("No task was created after the warm-up.", "yellow")
            if summary["clock"] == "live":
                self._say(f"Decision time: {formatting.milliseconds(summary['decision_ms'])}")
                self._say(f"Testbed lateness: {formatting.milliseconds(summary['lateness_ms'])}")
            if summary["faithful"] is False:
                self._say(f"UNFAITHFUL: {summary['unfaithful_because']}.", "bold red")
                if summary["complete"]:
                    self._say("Lower --scale or --speed, free the machine, or use --clock virtual.")
            elif summary["faithful"]:
                self._say("The run was faithful to the model.", "green")
            if not summary["complete"]:
                self._say(
                    f"INCOMPLETE: arrivals stopped at {formatting.span(summary['duration_s'])}.",
                    "bold red",
                )
            for each in summary["requirements"]:
                self._say(formatting.requirement(each), "green" if each["met"] else "bold red")
            self._say(f"Results: {result.folder}")
            self._say(f"Report:  {result.report}")

    def lingering(self) -> None:
        with contextlib.suppress(OSError):
            self._say("Waiting for the last scrape of /metrics. Ctrl-C skips it.", "dim")

    def _panelled(self) -> bool:
        return self._console.is_terminal and not self._console.is_dumb_terminal

    def _say(self, text: str, style: str = "") -> None:
        self._console.print(text, style=style, soft_wrap=True)

    def _facts(self) -> dict[str, str]:
        aggregator = self._recorder.aggregator
        now_s, ended = monotonic(), aggregator.ended
        while len(self._ended) > 1 and self._ended[1][0] < now_s - _RATE_WINDOW_S:
            self._ended.popleft()
        rate = (ended - self._ended[0][1]) / (now_s - self._ended[0][0])
        self._ended.append((now_s, ended))
        facts = {"tasks": f"{ended:,} ended, {rate:,.0f}/s, {self._recorder.in_flight:,} in flight"}
        time_s = self._recorder.time_s
        events = [x for x in self._recorder.scenario.events if x.at_s <= time_s < x.until_s]
        facts |= {"in force": "; ".join(each.label for each in events[:5])} if events else {}
        facts |= aggregator.facts(detailed=self._live is not None)
        if late_s := aggregator.lateness_s.percentiles([50, 99]):
            facts["lateness"] = formatting.milliseconds(
                {"p50": 1e3 * late_s[0], "p99": 1e3 * late_s[1]}
            )
            facts["lateness"] += " UNFAITHFUL" if aggregator.unfaithful_because() else ""
        return facts


def display_for(quiet: bool) -> Display:
    return Display() if quiet else Terminal()


def _table(summary: dict[str, Any]) -> Table:
    table, kind = Table("", box=box.SIMPLE_HEAD), KINDS[summary["kind"]]
    for column in kind.headings:
        table.add_column(column, justify="right")
    table.add_row("All", *kind.cells(summary), style="bold", end_section=True)
    for app, figures in summary["apps"].items():
        table.add_row(app, *kind.cells(figures))
    table.add_section()
    for route, figures in summary.get("routes", {}).items():
        table.add_row(formatting.ROUTE_LABELS[route], *kind.cells(figures))
    return table
