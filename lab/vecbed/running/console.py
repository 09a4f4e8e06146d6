"""Tables and progress bars on the terminal, or as plain lines when piped."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from time import monotonic

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Table

LINE_PERIOD_S = 5.0


class PlainConsole(Console):
    def __init__(self) -> None:
        # A notebook gets plain lines. Nothing is markup: names and paths are the user's text.
        super().__init__(markup=False, highlight=False, emoji=False, force_jupyter=False)
        if not self.is_terminal:
            self.width = 160

    def on_broken_pipe(self) -> None:
        """`vecbed run | head` stops the showing, not the run."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def rich_table(headings: list[str], lines: list[list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index else "left")
    for line in lines:
        table.add_row(*line)
    return table


def show_table(headings: list[str], lines: list[list[str]], after: list[str]) -> None:
    console = PlainConsole()
    if lines:
        console.print(rich_table(headings, lines))
    for line in after:
        console.print(line, soft_wrap=True)


@contextlib.contextmanager
def progress_bars(quiet: bool) -> Iterator[Callable[[str, float], None]]:
    """A bar for each stage, or a line now and then when piped. Yields what sets a stage's part."""
    console, shown_s = PlainConsole(), 0.0
    bar, tasks = bars.Progress(console=console), dict[str, bars.TaskID]()

    def watch(stage: str, done: float) -> None:
        nonlocal shown_s
        if stage not in tasks:
            tasks[stage] = bar.add_task(stage, completed=int(1e6 * done), total=1e6)
        bar.update(tasks[stage], completed=1e6 * done)
        if not (quiet or console.is_terminal) and monotonic() > shown_s + LINE_PERIOD_S:
            shown_s = monotonic()
            console.print(f"{stage}: {done:.0%}")

    with bar if console.is_terminal and not quiet else contextlib.nullcontext():
        yield watch
