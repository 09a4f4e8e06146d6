"""What the market studies share: reference revenues, and jobs that resume."""

import hashlib
import json
from collections.abc import Callable
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

from loky import get_reusable_executor

from measure import for_this_code
from vecbed import folder
from vecbed.display import progress_bars
from vecbed.resolving import resolved
from vecbed_core import scenario_file
from vecbed_core.scenario import Scenario

# $ for each arrival, from a separate numpy model of the same market, over five seeds of a million
# arrivals. The baselines here are checked against them.
CELLS = ["cell-1", "cell-2", "cell-3", "cell-4", "cell-5", "cell-v"]
REFERENCE = {
    name: dict(zip(CELLS, revenues, strict=True))
    for name, revenues in {
        "fixed-price": [0.249, 0.712, 0.0811, 0.0818, 0.115, 0.00607],
        "random-offer": [0.159, 0.340, 0.0395, 0.0394, 0.0186, 0.00175],
        "mrok": [0.194, 0.632, 0.0547, 0.0566, 0.113, 0.00581],
    }.items()
}


def virtual(cell: str, settings: dict[str, Any]) -> Scenario:
    return resolved(scenario_file.load(cell, [("clock", "virtual"), *settings.items()]))


def each(job: Callable[..., Any], cases: list[tuple], out: Path) -> list[Any]:
    """`job(*case)` for each case, on every core. Results are kept, and not redone."""
    out = for_this_code(out)
    names = [json.dumps([job.__name__, case]).encode() for case in cases]
    files = [out / f"{hashlib.sha256(name).hexdigest()[:24]}.json" for name in names]
    workers = get_reusable_executor(env={"OPENBLAS_NUM_THREADS": "1"})
    going = {
        workers.submit(job, *case): file
        for case, file in zip(cases, files, strict=True)
        if not file.exists()
    }
    with progress_bars(quiet=False) as watch:
        for done, future in enumerate(as_completed(going), 1 + len(cases) - len(going)):
            folder.replace(going[future], json.dumps(future.result()), durable=True)
            watch(job.__name__, done / len(cases))
    return [json.loads(file.read_text()) for file in files]
