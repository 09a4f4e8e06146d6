"""`vecbed train`: from recorded runs or a market to a saved policy."""

import json
import os
from collections.abc import Callable, Mapping
from math import ceil
from pathlib import Path
from typing import Any

from vecbed import folder
from vecbed.display import progress_bars
from vecbed.resolving import overrides_of, resolved
from vecbed.virtual import VirtualRun
from vecbed_core import scenario_file
from vecbed_core.errors import InputError, choices
from vecbed_core.market.scenario import Market
from vecbed_orchestrator import catalogue
from vecbed_orchestrator.built_in import BUILT_IN
from vecbed_orchestrator.desk import Desk
from vecbed_orchestrator.market.coach import DEFAULTS
from vecbed_orchestrator.market.policy import NativePricing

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

    `ml-based` is fitted to run folders. A pricing policy learns from `arrivals` arrivals of one
    market scenario. The default policy is `ml-based` for folders, and otherwise `adrap`.
    """
    path = Path(out).expanduser()
    folders = [Path(each) for each in sources if not isinstance(each, Mapping)]
    policy = policy or ("ml-based" if any(map(Path.is_dir, folders)) else "adrap")
    trainable = [name for name, each in BUILT_IN.items() if "model" in each.options]
    if policy not in trainable:
        raise InputError(f"policy: '{policy}' cannot be trained. {choices(policy, trainable)}")
    if path.suffix.lower() != ".json":
        raise InputError(f"out: a saved policy's name ends in .json, got {path}.")
    folder.check_file(path)
    if policy == "ml-based":
        if not folders or arrivals is not None or seed is not None or set:
            raise InputError("ml-based is fitted to run folders, and takes no other settings.")
        from vecbed.offloading import history, ml_fit

        model = ml_fit.fit(map(history.recorded, folders))
    elif len(sources) != 1:
        raise InputError(f"{policy} learns from one market scenario, got {len(sources)}.")
    else:
        given = {"policy": policy, "arrivals": arrivals, "seed": seed}
        scenario = scenario_file.load(sources[0], overrides_of(set, given))
        if not isinstance(scenario, Market):
            raise InputError(f"{policy} learns from a market scenario, such as cell-1.")
        with progress_bars(quiet) as watch:
            model = learned(scenario, watch)
    folder.create(path, json.dumps(model), durable=True)
    return path.resolve()


def learned(scenario: Market, watch: Callable[[str, float], None]) -> dict[str, Any]:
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
    policy = catalogue.create(run)
    run_for = resolved(run.model_copy(update={"arrivals": arrivals}))
    assert isinstance(policy, NativePricing)
    for progress in VirtualRun(run_for, Desk(policy), watch):
        if name in _ARRIVALS:
            watch("Learning from arrivals", min(1.0, progress.time_s / run_for.duration_s))
    return policy.model()
