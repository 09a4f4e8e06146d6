"""`vecbed report`: of runs, or of stress tests."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from vecbed import storage
from vecbed.results.result import Result
from vecbed_core.errors import InputError

if TYPE_CHECKING:
    from vecbed.studies.stress.trial import Stress


def compare(
    folders: Iterable[str | os.PathLike[str] | Result | Stress],
    out: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> Path:
    """Do what `vecbed report` does, and return the new folder.

    The first is the baseline. Runs that differ only in their seed count as repeats.
    """
    storage.check(out)
    paths = [Path(each) if isinstance(each, str | os.PathLike) else each.folder for each in folders]
    are_stress = {(path / "stress.json").exists() for path in paths}
    if are_stress == {True}:
        from vecbed.studies.stress.comparison import compare_stress_tests

        return compare_stress_tests(paths, out, quiet)
    if True in are_stress:
        other = next(path for path in paths if not (path / "stress.json").exists())
        raise InputError(f"{other} has no stress.json. Give runs, or stress tests, but not both.")
    from vecbed.studies.comparison.tables import compare_runs

    return compare_runs(paths, out, quiet)
