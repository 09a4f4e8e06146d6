"""Virtual runs that write nothing, for sweeps and training."""

from collections.abc import Iterator
from typing import Any

from vecbed.summary import new_tally, summarise
from vecbed.task_table import Columns, unpack
from vecbed.virtual import VirtualRun
from vecbed_core.scenario import Scenario
from vecbed_orchestrator import catalogue
from vecbed_orchestrator.desk import Desk


def rows_of(scenario: Scenario) -> Iterator[Columns]:
    for progress in VirtualRun(scenario, Desk(catalogue.create(scenario))):
        yield unpack(progress.rows, scenario)


def summary_of(scenario: Scenario, given: catalogue.Given = None) -> dict[str, Any]:
    tally = new_tally(scenario)
    for progress in VirtualRun(scenario, Desk(catalogue.create(scenario, given))):
        tally.add(progress)
        if progress.rows:
            tally.add_rows(unpack(progress.rows, scenario))
    return summarise(scenario, tally, scenario.duration_s, None)
