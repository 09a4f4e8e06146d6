"""Virtual runs that write nothing, for sweeps and training."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vecbed.results.summary import new_aggregator, summarise
from vecbed.results.task_table import unpack
from vecbed_core.arrays import Columns
from vecbed_core.config.scenario import Scenario
from vecbed_deploy.virtual import VirtualRun
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.loading.user_code import Given
from vecbed_orchestrator.runners.inline import PolicyRunner


def rows_of(scenario: Scenario) -> Iterator[Columns]:
    for progress in VirtualRun(scenario, PolicyRunner(registry.create(scenario))):
        yield unpack(progress.rows, scenario)


def summary_of(scenario: Scenario, given: Given = None) -> dict[str, Any]:
    aggregator = new_aggregator(scenario)
    for progress in VirtualRun(scenario, PolicyRunner(registry.create(scenario, given))):
        aggregator.add(progress)
        if progress.rows:
            aggregator.add_rows(unpack(progress.rows, scenario))
    return summarise(scenario, aggregator, scenario.duration_s, None)


def all_rows(scenario: Scenario) -> Columns:
    return joined([*rows_of(scenario)])


def joined(chunks: list[Columns]) -> Columns:
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
