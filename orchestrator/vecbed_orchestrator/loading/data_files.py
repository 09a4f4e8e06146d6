"""The files that a user's policy reads, so that its results are never taken for another version's.

Python's audit events show what Python code opens. A library in C opens files unseen, so a file
that the policy's options or source name counts too. A file that the policy writes does not.
"""

import ast
import contextlib
import hashlib
import os
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from importlib import metadata
from importlib.util import find_spec, source_from_cache
from pathlib import Path
from typing import Any

from vecbed_orchestrator.loading import user_code
from vecbed_orchestrator.loading.user_code import class_of

type Digests = dict[str, str | None]  # by path; None for a file that is not there
_SYSTEM = "/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share"
_WRITES = os.O_WRONLY | os.O_RDWR
_trackers: dict[int, FileTracker] = {}  # by thread


class FileTracker:
    def __init__(self) -> None:
        self._named: Digests = {}
        self._read: Digests = {}
        self._written: set[str] = set()

    def add_named(self, paths: Iterable[str]) -> None:
        self._named |= {path: digest(path) for path in paths}

    @contextlib.contextmanager
    def tracking(self) -> Iterator[None]:
        """What this thread opens meanwhile."""
        _install_hook()
        _trackers[threading.get_ident()] = self
        try:
            yield
        finally:
            del _trackers[threading.get_ident()]

    def digests(self) -> Digests:
        """As each file was when it was first read."""
        unwritten = {path: then for path, then in self._named.items() if digest(path) == then}
        return {k: v for k, v in (unwritten | self._read).items() if k not in self._written}

    def note(self, name: Any, writes: bool) -> None:
        path = os.path.abspath(os.fsdecode(name))
        if path.endswith(".pyc"):
            with contextlib.suppress(ValueError):
                path, writes = source_from_cache(path), False
        if writes:
            self._written.add(path)
        elif path not in self._read and path not in self._written and _is_the_users(path):
            self._read[path] = None  # first, as taking its digest opens it again
            self._read[path] = digest(path)


def named_by(found: object, options: object) -> list[str]:
    """The files whose names are among the options, or are literals in the policy's source."""
    cls = class_of(found)
    sources, texts = user_code.sources_of(cls), list(_texts_in(options))
    for source in sources.values():
        with contextlib.suppress(SyntaxError, ValueError):
            parts: list[ast.AST] = [ast.parse(source)]
            if cls.__module__ == "__main__":  # a script also names the files that it writes
                parts = [node for node in ast.walk(parts[0]) if isinstance(node, ast.ClassDef)]
            nodes = (node for part in parts for node in ast.walk(part))
            texts += _texts_in([node.value for node in nodes if isinstance(node, ast.Constant)])
    folders = {os.getcwd(), *(str(path.parent) for path in sources)}
    paths = {os.path.join(folder, os.path.expanduser(x)) for folder in folders for x in {*texts}}
    return sorted(os.path.abspath(x) for x in paths if os.path.isfile(x) and _is_the_users(x))


def digest(path: str) -> str | None:
    """Of a file's content, or of the names in a folder."""
    with contextlib.suppress(OSError, ValueError):
        if os.path.isdir(path):
            return hashlib.sha256(repr(sorted(os.listdir(path))).encode()).hexdigest()
        if os.path.isfile(path):
            facts = os.stat(path)
            return _content_digest(path, facts.st_ino, facts.st_size, facts.st_ctime_ns)
    return None


@lru_cache(10_000)
def _content_digest(path: str, *version: int) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts_in(each)
    elif isinstance(value, str) and "\0" not in value:
        yield value


def _is_the_users(path: str) -> bool:
    installed = "/site-packages/" in f"{path}/" or "/dist-packages/" in f"{path}/"
    return not (installed or f"{path}/".startswith(_other_folders()))


@cache
def _other_folders() -> tuple[str, ...]:
    ours = map(find_spec, str(metadata.distribution("vecbed").read_text("top_level.txt")).split())
    folders = [*_SYSTEM, sysconfig.get_path("stdlib")]
    folders += [str(Path(spec.origin).parent) for spec in ours if spec and spec.origin]
    return tuple(f"{folder}/" for folder in folders)


@cache
def _install_hook() -> None:
    _other_folders()  # now, as it opens files itself
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _trackers or (tracker := _trackers.get(threading.get_ident())) is None:
        return
    if event == "open" and not isinstance(arguments[0], int):
        tracker.note(arguments[0], bool(arguments[2] & _WRITES))
    elif event == "os.rename":
        tracker.note(arguments[1], True)
    elif event in ("os.listdir", "os.scandir") and not isinstance(arguments[0], int | None):
        # Imports list folders too, and the working folder gains each run's results.
        by_import = "importlib" in sys._getframe(1).f_code.co_filename
        if not by_import and os.path.abspath(os.fsdecode(arguments[0])) != os.getcwd():
            tracker.note(arguments[0], False)
