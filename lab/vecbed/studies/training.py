"""`vecbed train`: from recorded runs or a market to a saved policy."""

import json
import os
from collections.abc import Callable, Mapping
from math import ceil
from pathlib import Path
from typing import Any

from vecbed import storage
from vecbed.inputs import scenario_file
from vecbed.results.result import recorded_rows
from vecbed.running.console import progress_bars
from vecbed.running.resolve import overrides_of, resolved
from vecbed_core.errors import InputError, choices
from vecbed_core.market.config import MarketScenario
from vecbed_deploy.virtual import VirtualRun
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.loading.registry import BUILT_IN
from vecbed_orchestrator.market.policies.rl.trainer import DEFAULTS
from vecbed_orchestrator.market.policy import MarketPolicy
from vecbed_orchestrator.runners.inline import PolicyRunner

type Source = str | os.PathLike[str] | Mapping[str, Any]

_ARRIVALS = {"ppo": 300_000, "thompson": 10_000}  # the others take their option `samples`


def train(
    *sources: Source,
    out: str | os.PathLike[str],
    policy: str | None = None,
    arrivals: int | None = None,
    seed: int | None = None,
    set: Mapping[str, object] | None = None,
    quiet: bool = False,
) -> Path:
    """Do what `vecbed train` does, and return the file, which `run` takes as its policy.

    A policy that asks for fitting, such as `ml-based`, is fitted to run folders. A pricing policy
    learns from `arrivals` arrivals of one market scenario. The default policy is `ml-based` for
    folders, and otherwise `adrap`.
    """
    path = Path(out).expanduser()
    folders = [Path(each) for each in sources if not isinstance(each, Mapping)]
    policy = policy or ("ml-based" if any(map(Path.is_dir, folders)) else "adrap")
    trainable = [name for name, each in BUILT_IN.items() if "model" in each.options]
    fit = registry.fit_of(policy, registry.code_named(policy))
    if fit is None and policy not in trainable:
        raise InputError(f"policy: '{policy}' cannot be trained. {choices(policy, trainable)}")
    if path.suffix.lower() != ".json":
        raise InputError(f"out: a saved policy's name ends in .json, got {path}.")
    storage.check_file(path)
    if fit is not None:
        if not folders or arrivals is not None or seed is not None or set:
            raise InputError(f"{policy} is fitted to run folders, and takes no other settings.")

        model = fit(map(recorded_rows, folders))
    elif len(sources) != 1:
        raise InputError(f"{policy} learns from one market scenario, got {len(sources)}.")
    else:
        given = {"policy": policy, "arrivals": arrivals, "seed": seed}
        scenario = scenario_file.load(sources[0], overrides_of(set, given))
        if not isinstance(scenario, MarketScenario):
            raise InputError(f"{policy} learns from a market scenario, such as cell-1.")
        with progress_bars(quiet) as watch:
            model = learned(scenario, watch)
    storage.create(path, json.dumps(model), durable=True)
    return path.resolve()


def learned(scenario: MarketScenario, watch: Callable[[str, float], None]) -> dict[str, Any]:
    """The model that the scenario's policy has after its arrivals, on the virtual clock."""
    name, arrivals = scenario.policy, scenario.arrivals
    options = {k: v for k, v in scenario.policy_options.get(name, {}).items() if k != "model"}
    if name in _ARRIVALS:
        arrivals = arrivals or _ARRIVALS[name]
    else:
        options |= {} if arrivals is None else {"samples": arrivals}
        samples = options.get("samples", DEFAULTS[name]["samples"])
        rates = {app: 1 / settings.gap_s for app, settings in scenario.apps.items()}
        seen = sum(rates[app] for app in scenario.cached) / sum(rates.values())
        if not seen:
            raise InputError("cell.cached: no app is cached, so there is nothing to learn from.")
        # A bad `samples` is refused below. Arrivals after the batch is full change nothing.
        arrivals = ceil(1.2 * samples / seen) + 100 if isinstance(samples, int) else 1
    changes = {"clock": "virtual", "warmup_s": 0.0, "policy_options": {name: options}}
    # No scenario can have this seed, so no run meets the very arrivals that were learned from.
    run = scenario.model_copy(update=changes | {"seed": -1 - scenario.seed})
    policy = registry.create(run)
    run_for = resolved(run.model_copy(update={"arrivals": arrivals}))
    assert isinstance(policy, MarketPolicy)
    for progress in VirtualRun(run_for, PolicyRunner(policy), watch):
        if name in _ARRIVALS:
            watch("Learning from arrivals", min(1.0, progress.time_s / run_for.duration_s))
    return policy.model()
