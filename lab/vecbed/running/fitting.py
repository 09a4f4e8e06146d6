"""The model of a policy that asks for fitting, when the scenario gives it none."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vecbed.inputs import input_arrays
from vecbed.running import in_memory
from vecbed_core.arrays import Columns
from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import InputError
from vecbed_orchestrator.built_in import Fit
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.loading.registry import BUILT_IN

_LOADS = 0.3, 0.7, 1.0, 1.4  # times the scenario's vehicles
_TASKS = 20_000  # in each of those runs


def own_model(scenario: Scenario, fit: Fit) -> dict[str, Any]:
    return fit(exploration_runs(scenario)) | {"fitted_for_seed": scenario.seed}


def exploration_runs(scenario: Scenario) -> Iterator[Columns]:
    """Short runs, on seeds that no scenario can have, so that they tell nothing of its own."""
    kind = registry.POLICY_KINDS[scenario.kind]
    changes = {"policy": kind.explorer, "policy_options": {}, "clock": "virtual", "scale": 1}
    base = scenario.without_replay().without_real_software()
    base = base.model_copy(update=changes | {"events": [], "warmup_s": 0.0})
    for index, load in enumerate(_LOADS):
        run = base.model_copy(update={"vehicles": max(1, round(load * scenario.vehicles))})
        duration_s = run.all_started_s + min(_TASKS / run.tasks_per_s, kind.longest_exploration_s)
        timing = {"seed": -1 - len(_LOADS) * scenario.seed - index, "duration_s": duration_s}
        yield in_memory.all_rows(run.model_copy(update=timing))


def has_own_model(scenario: Scenario, key: str, release: str) -> bool:
    """Whether a stored run's model under `key` is its `own_model`, and not one it was given."""
    model: Any = scenario.policy_options[key]["model"]
    if release != "0.1.0" or key not in BUILT_IN or (fit := BUILT_IN[key].fit) is None:
        return isinstance(model, dict) and model.get("fitted_for_seed") == scenario.seed
    try:  # that release did not say, so the regressions of its one such policy are fitted again
        fitted = own_model(input_arrays.attached(scenario), fit)["routes"]
        return all(
            np.allclose(each["service_time"], model["routes"][route]["service_time"])
            for route, each in fitted.items()
        )
    except InputError, LookupError, TypeError:
        return False
