"""Writing into a scenario all that its run needs, so that it can be repeated from anywhere."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vecbed.inputs import scenario_file
from vecbed.running import fitting
from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import InputError
from vecbed_deploy.node_kinds import task_sources
from vecbed_loadgen.regenerate import time_of_s
from vecbed_orchestrator import saved_models
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.loading.registry import BUILT_IN
from vecbed_orchestrator.loading.user_code import Given, UserCode

type PolicyChoice = str | os.PathLike[str] | UserCode


def name_and_object(policy: PolicyChoice | None) -> tuple[str | None, Given]:
    if policy is None or isinstance(policy, str | os.PathLike):
        return None if policy is None else os.fspath(policy), None
    return registry.name_of(policy), policy


def seconds(time: str | float | None) -> str | None:
    return time if isinstance(time, str | None) else f"{time} s"


def overrides_of(
    dotted: Mapping[str, object] | None, named: Mapping[str, object]
) -> list[tuple[str, object]]:
    """Named arguments win, unless they are None."""
    return [*(dotted or {}).items(), *(pair for pair in named.items() if pair[1] is not None)]


def resolved(scenario: Scenario, code: Given = None) -> Scenario:
    """With its policy's model, and its end. `code` is the user's class, if that is its policy."""
    scenario = with_policy(scenario)
    if fit := registry.fit_of(scenario.policy, code):
        key = registry.options_key(scenario.policy, code)
        model = scenario.policy_options.get(key, {}).get("model")
        if model is None:
            scenario = _with_model(scenario, key, fitting.own_model(scenario, fit))
        elif isinstance(model, str):
            scenario = _with_model(
                scenario, key, saved_models.read(f"policy_options.{key}.model", model)
            )
    if scenario.arrivals is None:
        return scenario
    end_s = time_of_s(task_sources(scenario), scenario.warmup_s, scenario.arrivals)
    return scenario.model_copy(update={"duration_s": max(end_s, 0.001)})


def with_policy(scenario: Scenario) -> Scenario:
    """With a policy's file pinned to its full path, or its saved model read in."""
    name = scenario.policy
    if name.lower().endswith(".json"):
        model = saved_models.read("policy", name)
        trained = str(model.get("policy"))
        if trained not in BUILT_IN or "model" not in BUILT_IN[trained].options:
            raise InputError(
                f"policy: {name} is not a file that `vecbed train` wrote for a built-in policy. "
                "Give the model of your own class as policy_options.YourClass.model."
            )
        return _with_model(scenario, trained, model).model_copy(update={"policy": trained})
    if options := scenario.policy_options.get("grpc"):
        options = options | scenario_file.certificates_in(options, Path())
        changed = {"policy_options": scenario.policy_options | {"grpc": options}}
        scenario = scenario.model_copy(update=changed)
    path = scenario.policy_options.get(name, {}).get("model")
    if name in BUILT_IN and isinstance(path, str):
        return _with_model(scenario, name, saved_models.read(f"policy_options.{name}.model", path))
    return scenario.model_copy(update={"policy": registry.pinned(name)})


def _with_model(scenario: Scenario, policy: str, model: dict[str, Any]) -> Scenario:
    options = scenario.policy_options.get(policy, {}) | {"model": model}
    return scenario.model_copy(
        update={"policy_options": scenario.policy_options | {policy: options}}
    )
