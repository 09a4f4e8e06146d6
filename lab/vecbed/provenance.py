"""Which version of a user's policy a result is of."""

import contextlib
import hashlib
import json
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cloudpickle

from vecbed_core.errors import InputError
from vecbed_core.scenario import Scenario
from vecbed_orchestrator import data_files, user_code
from vecbed_orchestrator.user_policy import AnyPolicy

type Found = type[AnyPolicy] | AnyPolicy


def digest(found: Found) -> str:
    """Of its sources and, for an instance, its state.

    A class with no file, as in a notebook, is known by its pickle, which differs between processes.
    """
    sources, state = user_code.sources_of(_class_of(found)), b""
    with contextlib.suppress(Exception):  # on the virtual clock it need not be picklable
        if not sources:
            state = cloudpickle.dumps(found)
        elif not isinstance(found, type):
            state = cloudpickle.dumps(vars(found))
    return hashlib.sha256(b"".join(sources.values()) + state).hexdigest()


def files_named(found: Found, scenario: Scenario) -> list[str]:
    options = scenario.policy_options.get(_class_of(found).__name__, {})
    return data_files.named_by(found, [options, scenario.live.files])


def changes_since(source: object, policy: str) -> list[str]:
    """If `source` is a run's own scenario, a note on each file of its policy that has changed."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        path = Path(str(source))
        earlier = json.loads(path.with_name("summary.json").read_bytes())
        if path.name == "scenario.yaml" and earlier["policy"] == policy:
            return [
                f"The policy's file {file} has changed since the run in {path.parent}."
                for file, then in earlier["policy_files"].items()
                if data_files.digest(file) != then
            ]
    return []


def contested_files(summaries: Iterable[dict[str, Any]]) -> list[str]:
    """Those that policies read with one content in one of these runs, and another in another."""
    versions = {pair for each in summaries for pair in each.get("policy_files", {}).items()}
    return sorted(path for path, n in Counter(path for path, _ in versions).items() if n > 1)


def snapshot(found: Found) -> bytes:
    """A pickle with the code in it, which a worker can load without the files, or after an edit."""
    cls = _class_of(found)
    modules = {
        sys.modules[cls.__module__],
        *user_code.modules_of(user_code.sources_of(cls)).values(),
    }
    with contextlib.ExitStack() as by_value:
        for module in {module.__name__: module for module in modules}.values():
            cloudpickle.register_pickle_by_value(module)
            by_value.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return bytes(cloudpickle.dumps(found))
        except Exception as error:
            raise InputError(
                f"policy: {cls.__name__} cannot be sent to a worker: {error}"
            ) from None


def _class_of(found: Found) -> type:
    return found if isinstance(found, type) else type(found)
