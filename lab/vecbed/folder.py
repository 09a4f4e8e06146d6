"""A run's folder: claimed so that no two runs can share one, and written a whole file at a time."""

import contextlib
import csv
import io
import itertools
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from vecbed_core import scenario_file
from vecbed_core.errors import InputError
from vecbed_core.scenario import Scenario


def check(out: Path | None) -> None:
    """Refuse now what `claim` would refuse later. It creates nothing."""
    with _explained(out):
        folder = Path("runs") if out is None else out.expanduser()
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        if not nearest.is_dir() or (out is not None and nearest == folder and os.listdir(folder)):
            raise FileExistsError if nearest == folder else OSError(0, f"{nearest} is a file")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise OSError(0, "Permission denied")


def check_file(out: Path) -> None:
    """The same for a file that is to be new."""
    if out.exists():
        raise InputError(f"out: {out} exists. vecbed never overwrites results: choose another.")
    check(out)


def claim(out: Path | None, scenario: Scenario) -> Path:
    """Make `out`, or a new folder under `runs/`, and write the scenario there."""
    check(out)
    with _explained(out):
        label = "grpc" if "://" in scenario.policy else scenario.policy.rpartition(":")[2]
        folder = fresh(label) if out is None else out.expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "scenario.yaml").open("x", encoding="utf-8") as file:
            file.write(scenario_file.dump(scenario))
    return folder.resolve()


@contextlib.contextmanager
def _explained(out: Path | None) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise InputError(
            f"out: {out or 'runs'} exists and is not an empty folder. vecbed never overwrites "
            "results: choose another."
        ) from None
    except OSError as error:
        raise InputError(f"out: cannot write to {out or 'runs'}: {error.strerror}.") from None


def replace(path: Path, text: str) -> None:
    """Write `path` so that a reader sees the old text or the new, never a part."""
    draft = path.with_name(f".{path.name}.part")
    draft.write_text(text, encoding="utf-8")
    os.replace(draft, path)


def fresh(label: str) -> Path:
    """Make a new folder under `runs/`."""
    label = re.sub(r"[^\w-]", "", label)[:40]
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{label}"
    Path("runs").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        folder = Path("runs", name if attempt == 1 else f"{name}-{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder
    raise AssertionError


def as_csv(table: list[dict[str, Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets a quote in front."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for line in [*map(list, table[:1]), *(row.values() for row in table)]:
        writer.writerow(f"'{v}" if isinstance(v, str) and v[:1] in "=+-@\t\r" else v for v in line)
    return text.getvalue()
