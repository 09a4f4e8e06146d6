"""`vecbed init`: a commented scenario, and a policy for it to run."""

import re
from importlib import resources
from pathlib import Path

from vecbed.inputs import scenario_file
from vecbed.storage import create
from vecbed_core.errors import InputError


def write(folder: Path, kind: str) -> list[Path]:
    scenario = scenario_file.preset_text(scenario_file.SCENARIO_CLASSES[kind].DEFAULT_PRESET)
    files = {
        folder / "scenario.yaml": re.sub(
            r"(?m)^policy: \S+ +", "policy: policy.py:MyPolicy   ", scenario
        ),
        folder / "policy.py": (
            resources.files("vecbed.inputs") / f"files/{kind}.py.txt"
        ).read_text(),
    }
    try:
        if taken := [str(path) for path in files if path.exists()]:
            raise InputError(f"nothing was written, so as not to overwrite {' and '.join(taken)}.")
        for path, text in files.items():
            create(path, text)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}.") from None
    return list(files)
