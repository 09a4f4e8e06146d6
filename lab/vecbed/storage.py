"""New folders and files for results. None is overwritten, and each is written whole."""

import contextlib
import csv
import io
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from vecbed_core.errors import InputError, RunError

type Out = str | os.PathLike[str] | None  # None is a new folder under `runs/`


def check(out: Out) -> None:
    """Refuse now what `made` would refuse later. It creates nothing."""
    with explained(out):
        folder = Path("runs" if out is None else out).expanduser()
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


def made(out: Out, label: str) -> Path:
    """An empty folder: `out`, or one named by the time and `label`."""
    check(out)
    with explained(out):
        folder = _fresh(label) if out is None else Path(out).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


@contextlib.contextmanager
def explained(out: Out) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise InputError(
            f"out: {out or 'runs'} exists and is not an empty folder. vecbed never overwrites "
            "results: choose another."
        ) from None
    except OSError as error:
        raise InputError(f"out: cannot write to {out or 'runs'}: {error.strerror}.") from None


def create(path: Path, text: str, mode: int = 0o666, durable: bool = False) -> None:
    """Write a new file whole, or leave none. Raises FileExistsError if there is one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            if durable:
                os.fsync(file)
    except BaseException:
        path.unlink()
        raise


def replace(path: Path, text: str, mode: int = 0o666, durable: bool = False) -> None:
    """Write `path` so that a reader sees the old text or the new, never a part.

    If `durable`, that also holds after a loss of power.
    """
    draft = path.with_name(f".{path.name}.part")
    try:
        draft.unlink(missing_ok=True)
        create(draft, text, mode, durable)
        os.replace(draft, path)
        if durable:
            descriptor = os.open(path.parent, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)


def _fresh(label: str) -> Path:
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


def as_csv(table: list[dict[str, Any]], if_empty: Sequence[str] = ()) -> str:
    """Text that a spreadsheet would run as a formula gets a quote in front.

    A table with no rows has the header `if_empty`.
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for line in [table[0] if table else if_empty, *(row.values() for row in table)]:
        writer.writerow(f"'{v}" if isinstance(v, str) and v[:1] in "=+-@\t\r" else v for v in line)
    return text.getvalue()
