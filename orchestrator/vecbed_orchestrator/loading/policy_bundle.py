"""A user's policy on its way to another process: a live orchestrator, or a sweep's worker."""

import contextlib
import os
import pickle
import sys
from dataclasses import dataclass, field
from pathlib import Path

import cloudpickle

from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import InputError
from vecbed_orchestrator.guard import policy_error
from vecbed_orchestrator.loading import pickling, user_code
from vecbed_orchestrator.loading.user_code import Given, class_of

MAX_BYTES = 500_000_000


@dataclass(frozen=True)
class PolicyBundle:
    """The empty one stands for whatever policy the scenario names."""

    pickled: bytes = pickle.dumps(None)
    files: dict[str, bytes] = field(default_factory=dict)  # by their paths in a working folder

    @classmethod
    def pack(cls, code: Given, files_of: Scenario | None = None) -> PolicyBundle:
        """`files_of` is given for a process that cannot see this disk."""
        return cls(_pickled(code), {} if files_of is None else _files(files_of))

    def unpack(self, scenario: Scenario) -> tuple[Scenario, Given]:
        """Its files go into the working folder, where the scenario then names its policy's."""
        for name, content in self.files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content)
        if self.files:
            sys.path.append(os.getcwd())
        source, _, class_name = scenario.policy.rpartition(":")
        if (name := Path(source).name) in self.files:
            scenario = scenario.model_copy(update={"policy": f"{Path.cwd() / name}:{class_name}"})
        try:
            return scenario, pickle.loads(self.pickled)
        except Exception as error:
            raise policy_error(f"Unpickling {scenario.policy}", error) from error


def _pickled(code: Given) -> bytes:
    """With the code and the state of the user's modules as they now are, so that a later edit
    changes nothing. A module that holds something like a lock is imported again instead."""
    modules = {} if code is None else user_code.modules_behind(class_of(code))
    for by_value in (modules, {k: v for k, v in modules.items() if user_code.is_from_file(k)}):
        with contextlib.ExitStack() as registered:
            for module in {*by_value.values()}:
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                return pickling.dumps(code)
            except Exception as error:
                why = error
    raise InputError(
        f"policy: {class_of(code).__name__} runs in another process, and cannot be sent there "
        f"({why}). Pass its class, and open files and connections in prepare()."
    )


def _files(scenario: Scenario) -> dict[str, bytes]:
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
    return {name: path.read_bytes() for name, path in with_listed_files(scenario, paths).items()}


def with_listed_files(scenario: Scenario, paths: dict[str, Path]) -> dict[str, Path]:
    """These and `live.files`, by their paths in the working folder. The limit is on them all."""
    paths = dict(paths)
    for name in scenario.live.files:
        path = Path(os.path.normpath(name))
        if path.is_absolute() or ".." in path.parts or not path.exists():
            raise InputError(f"live.files: {name} is not a file or folder in the working folder.")
        paths |= {str(each): each for each in [path, *path.rglob("*")] if each.is_file()}
    if (size := sum(path.stat().st_size for path in paths.values())) > MAX_BYTES:
        raise InputError(f"live.files: they are {size:,} bytes; the limit is {MAX_BYTES:,}.")
    return paths
