"""The files that an app with a real service names: its functions' sources, and its payloads."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vecbed_core.config import units
from vecbed_core.errors import InputError
from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.services import MAX_BODY_BYTES

MAX_PAYLOADS = 100_000
MAX_PAYLOAD_BYTES = 500_000_000  # of one app; each host that calls its service holds them all
_NOT_PAYLOADS = {"thumbs.db", "desktop.ini", "__macosx", "__pycache__"}


def with_full_paths(app: Any, folder: Path) -> Any:
    """An app's settings, whose paths were written as from `folder`."""

    def pinned(service: object) -> object:
        if isinstance(service, Mapping):
            return {tier: pinned(each) for tier, each in service.items()}
        if isinstance(service, list):
            return [*map(pinned, service)]
        source, _, name = str(service).strip().rpartition(":")
        is_file = source.endswith(".py") and "://" not in source
        return f"{full(source)}:{name}" if is_file else service

    def full(name: str) -> str:
        return os.path.abspath(folder / os.path.expanduser(name))

    if not isinstance(app, Mapping):
        return app
    changed = {"service": pinned(app["service"])} if "service" in app else {}
    changed |= {"payloads": full(app["payloads"])} if isinstance(app.get("payloads"), str) else {}
    return {**app, **changed}


def derived(scenario: OffloadingScenario) -> tuple[dict[str, object], dict[str, Any]]:
    """The settings that follow from the files, by dotted key; and the payloads' arrays."""
    settings: dict[str, object] = {}
    arrays = {}
    for name, app in scenario.apps.items():
        if app.service is None:
            continue
        given = with_full_paths(app.model_dump(include={"service", "payloads"}), Path())
        settings |= {f"apps.{name}.{key}": value for key, value in given.items()}
        if app.payloads is not None:
            sizes = payload_sizes(f"apps.{name}.payloads", Path(given["payloads"]))
            arrays[f"payload_files/{name}"] = np.array([*map(str, sizes)])
            arrays[f"payload_kb/{name}"] = sizes_kb = np.array([*sizes.values()]) / 1000
            settings[f"apps.{name}.input"] = units.SIZE.write(round(float(sizes_kb.mean()), 3))
    return settings, arrays


def payload_sizes(key: str, path: Path) -> dict[Path, int]:
    """Each file's size, in order of name. What a file manager leaves behind is passed over."""
    if not path.exists():
        raise InputError(f"{key}: there is no file or folder {path}.")
    files = [path] if path.is_file() else []
    for folder, folders, names in path.walk():
        folders[:], names = ([each for each in of if _counts(each)] for of in (folders, names))
        files += [folder / name for name in names if (folder / name).is_file()]
        if len(files) > MAX_PAYLOADS:
            raise InputError(f"{key}: {path} has more than the limit of {MAX_PAYLOADS:,} files.")
    sizes = {file: file.stat().st_size for file in sorted(files)}
    if not sizes:
        raise InputError(f"{key}: {path} has no files.")
    for file, size in sizes.items():
        if size > MAX_BODY_BYTES:
            limit = f"the limit on a body is {MAX_BODY_BYTES:,}"
            raise InputError(f"{key}: {file} is {size:,} bytes; {limit}.")
        if not os.access(file, os.R_OK):
            raise InputError(f"{key}: cannot read {file}.")
    if (total := sum(sizes.values())) > MAX_PAYLOAD_BYTES:
        raise InputError(f"{key}: they are {total:,} bytes; the limit is {MAX_PAYLOAD_BYTES:,}.")
    return sizes


def _counts(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _NOT_PAYLOADS
