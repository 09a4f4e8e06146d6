"""The user's files that a policy needs on a host that does not share this disk."""

import os
import sys
from pathlib import Path

from vecbed_core.errors import InputError
from vecbed_core.scenario import Scenario

MAX_BYTES = 500_000_000


def packed(scenario: Scenario) -> dict[str, bytes]:
    """The policy's file, the user's modules that have been imported, and `live.files`.

    Nothing else beside them is sent, and no environment variable: either could be a secret.
    """
    source = Path(scenario.policy.rpartition(":")[0])
    paths = {source.name: source} if source.suffix == ".py" else {}
    roots = {Path.cwd(), Path(sys.path[0]).resolve(), *(path.parent for path in paths.values())}
    for name, module in list(sys.modules.items()):
        file = Path(str(vars(module).get("__file__"))) if hasattr(module, "__dict__") else Path()
        inner = Path(*name.split("."))
        inner = inner / file.name if file.name == "__init__.py" else Path(f"{inner}.py")
        if not name.startswith("vecbed") and any(root / inner == file for root in roots):
            paths[str(inner)] = file
    for name in scenario.live.files:
        path = Path(os.path.normpath(name))
        if path.is_absolute() or ".." in path.parts or not path.exists():
            raise InputError(f"live.files: {name} is not a file or folder in the working folder.")
        paths |= {str(each): each for each in [path, *path.rglob("*")] if each.is_file()}
    if (size := sum(path.stat().st_size for path in paths.values())) > MAX_BYTES:
        raise InputError(f"live.files: they are {size:,} bytes; the limit is {MAX_BYTES:,}.")
    return {name: path.read_bytes() for name, path in paths.items()}


def unpack(files: dict[str, bytes], scenario: Scenario) -> Scenario:
    """Into the working folder. Returns the scenario with its policy's file there."""
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
    sys.path.append(os.getcwd())
    source, _, class_name = scenario.policy.rpartition(":")
    if not source.endswith(".py"):
        return scenario
    return scenario.model_copy(update={"policy": f"{Path.cwd() / Path(source).name}:{class_name}"})
