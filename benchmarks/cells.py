"""What the market studies share: reference revenues, and jobs that resume."""

import hashlib
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from measure import for_this_code
from vecbed.inputs import scenario_file
from vecbed.running.console import progress_bars
from vecbed.running.interrupts import Interrupts
from vecbed.running.resolve import resolved
from vecbed.studies.jobs import ResumableJobs
from vecbed.studies.workers import LocalWorkers
from vecbed_core.config.scenario import Scenario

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
    keys = [hashlib.sha256(json.dumps(case).encode()).hexdigest()[:24] for case in cases]
    jobs = ResumableJobs(for_this_code(out) / job.__name__)
    with Interrupts() as interrupts, progress_bars(quiet=False) as watch:
        by_key, show = dict(zip(keys, cases, strict=True)), partial(watch, job.__name__)
        failures = jobs.run(job, by_key, LocalWorkers(None), show, interrupts)
    interrupts.check()
    if failures:
        raise SystemExit(next(iter(failures.values())))
    return [jobs.answers[key] for key in keys]
