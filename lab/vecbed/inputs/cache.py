"""Traces that have been read, kept on disk by the digest of their content."""

import contextlib
import hashlib
import os
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from vecbed.inputs import xml_file
from vecbed_core.arrays import Columns

_VERSION = 2
_LEAST_BYTES = 1_000_000  # a smaller file is read again as quickly
_MOST_FILES = 8


def digest_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise xml_file.unreadable(path, error) from None


def cached(path: Path, digest: str, read: Callable[[Path], Columns]) -> Columns:
    """A cache that is damaged, or cannot be written, only costs the time to read again."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "vecbed").expanduser()
    kept = folder / f"{digest}-{_VERSION}.npz"
    with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
        os.utime(kept)
        with np.load(kept) as archive:
            return dict(archive)
    arrays = read(path)
    if path.stat().st_size >= _LEAST_BYTES:
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(
                dir=folder, suffix=".npz", delete_on_close=False
            ) as draft:
                np.savez(draft, allow_pickle=False, **arrays)
                draft.close()
                os.replace(draft.name, kept)
            for old in sorted(folder.glob("*.npz"), key=os.path.getmtime)[:-_MOST_FILES]:
                old.unlink()
    return arrays
