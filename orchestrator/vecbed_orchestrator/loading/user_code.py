"""A user's policy as source code: loading it as it is now, and telling one version from another.

A policy's sources are its file and the files beside it that it imports, directly or not.
"""

import ast
import contextlib
import hashlib
import importlib
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from vecbed_core.errors import InputError
from vecbed_orchestrator.guard import policy_error
from vecbed_orchestrator.market.user_policy import PricingPolicy
from vecbed_orchestrator.offloading.user_policy import Policy

type AnyPolicy = Policy | PricingPolicy
type UserCode = type[AnyPolicy] | AnyPolicy
type Given = UserCode | None  # handed over in Python. None means the one that the scenario names.

_FILE_MODULE = "_vecbed_policy_"
_seen: dict[Path, bytes] = {}  # every source since modules were last forgotten
_folders: list[str] = []  # those that were added to the import path


def class_of(code: object) -> type[Any]:
    return code if isinstance(code, type) else type(code)


def is_from_file(module_name: str) -> bool:
    """Whether `load_file` made the module, so that no other process can import it."""
    return module_name.startswith(_FILE_MODULE)


def load_file(path: Path) -> ModuleType:
    """Run the file afresh, so that an edit takes effect in a process that ran it before."""
    if not path.is_file():
        raise InputError(f"policy: there is no file {path}.")
    _make_current(path, path.parent)
    module = ModuleType(f"{_FILE_MODULE}{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise policy_error(f"Loading {path}", error) from error
    return module


def load_module(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"policy: '{name}' is neither a .py file nor a module's name.")
    _make_current(Path(*name.split(".")).with_suffix(".py").resolve(), Path.cwd())
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(f"policy: there is no module '{name}'.") from None
        raise policy_error(f"Importing {name}", error) from error


def sources_of(cls: type) -> dict[Path, bytes]:
    """Its own file first. An installed class has only that, and one from a notebook has none."""
    if (file := getattr(sys.modules.get(cls.__module__), "__file__", None)) is None:
        return {}
    path = Path(file).resolve()
    root = path.parents[cls.__module__.count(".") + (path.stem == "__init__")]
    installed = root.name in ("site-packages", "dist-packages")
    return {path: path.read_bytes()} if installed else sources_from(path, root)


def modules_behind(cls: type) -> dict[str, ModuleType]:
    sources = sources_of(cls)
    return _imported(sources) | {cls.__module__: sys.modules[cls.__module__]} if sources else {}


def _imported(sources: dict[Path, bytes]) -> dict[str, ModuleType]:
    files = {*map(str, sources)}
    return {
        name: module
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType) and vars(module).get("__file__") in files
    }


def _make_current(path: Path, root: Path) -> None:
    """Forget the modules of earlier policies if one has been edited, or shares a name with ours."""
    now = sources_from(path, root)
    namesakes = {file.name for file in now} & {file.name for file in _seen.keys() - now.keys()}
    if namesakes or any(_seen.get(file, text) != text for file, text in now.items()):
        for name, module in _imported(_seen).items():
            if not name.startswith((_FILE_MODULE, "__m")):
                del sys.modules[name]
                with contextlib.suppress(AttributeError, OSError, TypeError):
                    os.unlink(module.__cached__)  # it tells edits apart only by the second
        _seen.clear()
    _seen.update(now)
    # After the others, so that a user's `random.py` or `grpc.py` cannot stand in for the real one.
    sys.path[:] = [folder for folder in sys.path if folder not in _folders]
    if str(root) not in sys.path:
        _folders[:] = dict.fromkeys([str(root), *_folders])
    sys.path += _folders
    importlib.invalidate_caches()


def sources_from(path: Path, root: Path) -> dict[Path, bytes]:
    """A file, and those under `root` that it imports."""
    found: dict[Path, bytes] = {}
    waiting = [path]
    while waiting:
        if (file := waiting.pop()) in found or not file.is_file():
            continue
        found[file] = file.read_bytes()
        with contextlib.suppress(SyntaxError, ValueError, IndexError):  # importing it will say
            for node in ast.walk(ast.parse(found[file])):
                if isinstance(node, ast.Import):
                    waiting += _files(root, [each.name for each in node.names])
                elif isinstance(node, ast.ImportFrom):
                    names = [f"{node.module or ''}.{each.name}" for each in node.names]
                    waiting += _files(file.parents[node.level - 1] if node.level else root, names)
    return found


def _files(folder: Path, names: list[str]) -> list[Path]:
    """Where these modules, and the packages that hold them, would be."""
    paths = [Path(*name.split(".")) for name in names if not name.startswith("vecbed")]
    stems = [folder / stem for path in paths for stem in [path, *path.parents[:-1]]]
    return [file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py")]
