"""Which version of a user's policy a result is of."""

import contextlib
import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vecbed_core.config.scenario import Scenario
from vecbed_orchestrator.loading import data_files, pickling, user_code
from vecbed_orchestrator.loading.user_code import UserCode, class_of


def digest(found: UserCode) -> str:
    """Of its sources and, for an instance, its state.

    A class with no file, as in a notebook, is known by its pickle, which differs between processes.
    """
    sources, state = user_code.sources_of(class_of(found)), b""
    with contextlib.suppress(Exception):  # on the virtual clock it need not be picklable
        if not sources:
            state = pickling.dumps(found)
        elif not isinstance(found, type):
            state = pickling.dumps(vars(found))
    return hashlib.sha256(b"".join(sources.values()) + state).hexdigest()


def files_named(found: UserCode, scenario: Scenario) -> list[str]:
    options = scenario.policy_options.get(class_of(found).__name__, {})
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
