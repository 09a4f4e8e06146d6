"""`run.log`: what happened in a run, and when."""

import contextlib
from datetime import datetime
from pathlib import Path

from vecbed.report import formatting


class RunLog:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "run.log"

    def write(self, time_s: float, text: str) -> None:
        """One entry. Its later lines are indented, so that no text can pass for another."""
        stamp = datetime.now().astimezone().isoformat(timespec="milliseconds")
        lines = ("".join(c if c.isprintable() else " " for c in each) for each in text.split("\n"))
        entry = f"{stamp} [{formatting.span(time_s)}] " + "\n    ".join(lines) + "\n"
        # A full disk is reported by the table of tasks.
        with contextlib.suppress(OSError), self._path.open("a", encoding="utf-8") as file:
            file.write(entry)
