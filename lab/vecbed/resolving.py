"""Writing into a scenario all that its run needs, so that it can be repeated from anywhere."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vecbed_core.errors import InputError
from vecbed_core.offloading import Offloading
from vecbed_core.scenario import Scenario
from vecbed_deploy.assembly import world_of
from vecbed_loadgen.replay import time_of_s
from vecbed_orchestrator import catalogue
from vecbed_orchestrator.built_in import BUILT_IN
from vecbed_orchestrator.user_policy import AnyPolicy

MAX_MODEL_BYTES = 1_000_000
type PolicyChoice = str | os.PathLike[str] | type[AnyPolicy] | AnyPolicy


def name_and_object(policy: PolicyChoice | None) -> tuple[str | None, catalogue.Given]:
    if policy is None or isinstance(policy, str | os.PathLike):
        return None if policy is None else os.fspath(policy), None
    return catalogue.name_of(policy), policy


def seconds(time: str | float | None) -> str | None:
    return time if isinstance(time, str | None) else f"{time} s"


def overrides_of(
    dotted: Mapping[str, object] | None, named: Mapping[str, object]
) -> list[tuple[str, object]]:
    """Named arguments win, unless they are None."""
    return [*(dotted or {}).items(), *(pair for pair in named.items() if pair[1] is not None)]


def resolved(scenario: Scenario) -> Scenario:
    scenario = with_policy(scenario)
    unfitted = scenario.policy_options.get("ml-based", {}).get("model") is None
    if scenario.policy == "ml-based" and unfitted and isinstance(scenario, Offloading):
        from vecbed.offloading import ml_fit

        scenario = _with_model(scenario, "ml-based", ml_fit.own_model(scenario))
    if scenario.arrivals is None:
        return scenario
    end_s = time_of_s(world_of(scenario), scenario.warmup_s, scenario.arrivals)
    return scenario.model_copy(update={"duration_s": max(end_s, 0.001)})


def with_policy(scenario: Scenario) -> Scenario:
    """With a policy's file pinned to its full path, or its saved model read in."""
    name = scenario.policy
    if name.lower().endswith(".json"):
        model = _read("policy", name)
        trained = str(model.get("policy"))
        if trained not in BUILT_IN or "model" not in BUILT_IN[trained].options:
            raise InputError(f"policy: {name} is not a file that `vecbed train` wrote.")
        return _with_model(scenario, trained, model)
    path = scenario.policy_options.get(name, {}).get("model")
    if name in BUILT_IN and isinstance(path, str):
        return _with_model(scenario, name, _read(f"policy_options.{name}.model", path))
    return scenario.model_copy(update={"policy": catalogue.pinned(name)})


def _with_model(scenario: Scenario, policy: str, model: dict[str, Any]) -> Scenario:
    options = scenario.policy_options.get(policy, {}) | {"model": model}
    changes = {"policy": policy, "policy_options": scenario.policy_options | {policy: options}}
    return scenario.model_copy(update=changes)


def _read(key: str, path: str) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            text = file.read(MAX_MODEL_BYTES + 1)
        if len(text) > MAX_MODEL_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_MODEL_BYTES:,} bytes")
        model = json.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{key}: cannot read the model {path}: {error}.") from None
    if not isinstance(model, dict):
        raise InputError(f"{key}: {path} is not a file that `vecbed train` wrote.")
    return model
