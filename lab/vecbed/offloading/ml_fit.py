"""Fitting `ml-based`'s models to recorded tasks."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecbed import in_memory
from vecbed.offloading import history
from vecbed.task_table import Columns
from vecbed_core.errors import InputError
from vecbed_core.offloading import Offloading
from vecbed_core.scenario import Scenario
from vecbed_core.task import LOCAL, ROUTE_NAMES, SUCCESS
from vecbed_orchestrator.models import stamped
from vecbed_orchestrator.policies.ml_based import INPUTS

type Array = NDArray[Any]

_SEEN = ["length_mi", "seen_up_s", "seen_down_s", "seen_edge_utilisation"]
# By route: the inputs of the classifier, its hidden units, and the inputs of the regression.
_SHAPES = [([0, 1, 2, 3, 4], 3, [1, 4]), ([0, 2, 3], 2, [1, 2, 3]), ([0, 2, 3], 2, [1, 2, 3])]
_MOST_OF_A_CLASS = 2000  # from each run
_OWN_LOADS = 0.3, 0.7, 1.0, 1.4  # times the scenario's vehicles
_OWN_TASKS = 20_000  # in each of those runs


def fit(runs: Iterable[Columns]) -> dict[str, Any]:
    dice = np.random.default_rng(0)
    samples = [[_sample(run, route, dice) for route in range(LOCAL)] for run in runs]
    routes = {}
    for route, (classified, units, regressed) in enumerate(_SHAPES):
        data = np.concatenate([run[route] for run in samples])
        inputs, succeeded, time_s = data[:, :INPUTS], data[:, -2] == 1, data[:, -1]
        if not len(data):
            raise InputError(
                f"ml-based cannot be fitted: no recorded task took the route "
                f"{ROUTE_NAMES[route]}. Record runs with --policy fixed."
            )
        hidden, output = _network(inputs, classified, succeeded, units, dice)
        scaled, unscale = _standardised(inputs, regressed)
        line = np.linalg.lstsq(scaled[succeeded], time_s[succeeded])[0] @ unscale
        routes[ROUTE_NAMES[route]] = {
            "hidden": hidden.tolist(),
            "output": output.tolist(),
            "service_time": line.tolist(),
        }
    return stamped("ml-based", {"routes": routes})


def own_model(scenario: Offloading) -> dict[str, Any]:
    return fit(own_runs(scenario)) | {"fitted_for_seed": scenario.seed}


def fitted_itself(scenario: Scenario, release: str) -> bool:
    """Whether a stored run's model is its `own_model`, and not one that the user gave."""
    model: Any = scenario.policy_options["ml-based"]["model"]
    if release != "0.1.0" or not isinstance(scenario, Offloading):
        return isinstance(model, dict) and model.get("fitted_for_seed") == scenario.seed
    try:  # that release did not say, so its regressions are fitted again
        fitted = own_model(scenario)["routes"]
        return all(
            np.allclose(each["service_time"], model["routes"][route]["service_time"])
            for route, each in fitted.items()
        )
    except InputError, LookupError, TypeError:
        return False


def own_runs(scenario: Offloading) -> Iterable[Columns]:
    """Short runs of `fixed`, on seeds that no scenario can have, so that they foretell nothing."""
    for index, load in enumerate(_OWN_LOADS):
        changes = {"policy": "fixed", "policy_options": {}, "clock": "virtual", "scale": 1}
        changes |= {"events": [], "workload": scenario.workload.model_copy(update={"tasks": None})}
        run = scenario.model_copy(
            update=changes | {"vehicles": max(1, round(load * scenario.vehicles))}
        )
        duration_s = run.workload.start_until_s + min(_OWN_TASKS / run.tasks_per_s, 600.0)
        timing = {"seed": -1 - 4 * scenario.seed - index, "duration_s": duration_s, "warmup_s": 0.0}
        chunks = list(in_memory.rows_of(run.model_copy(update=timing)))
        yield {name: np.concatenate([chunk[name] for chunk in chunks]) for name in history.COLUMNS}


def _sample(run: Columns, route: int, dice: np.random.Generator) -> Array:
    """Rows of inputs, success and service time, with neither class allowed to swamp the other."""
    chosen, recent = history.on_route(run, route)
    succeeded = run["outcome"][chosen] == SUCCESS
    kept = np.concatenate(
        [dice.permutation(np.flatnonzero(succeeded == kind))[:_MOST_OF_A_CLASS] for kind in (0, 1)]
    )
    seen = [run[name][chosen[kept]] for name in _SEEN]
    return np.column_stack(
        [recent[kept], *seen, succeeded[kept], run["service_time_s"][chosen[kept]]]
    )


def _standardised(inputs: Array, used: list[int]) -> tuple[Array, Array]:
    """Z-scores with a column of ones, and the matrix that turns their weights into raw ones."""
    mean, deviation = inputs[:, used].mean(axis=0), inputs[:, used].std(axis=0)
    scale = np.divide(1, deviation, np.zeros(len(used)), where=deviation > 1e-9)
    unscale = np.zeros((len(used) + 1, INPUTS + 1))
    unscale[range(len(used)), used] = scale
    unscale[:, -1] = [*(-mean * scale), 1]
    return np.column_stack([inputs, np.ones(len(inputs))]) @ unscale.T, unscale


def _network(
    inputs: Array, used: list[int], succeeded: Array, units: int, dice: np.random.Generator
) -> tuple[Array, Array]:
    """One sigmoid layer, by cross-entropy with a little weight decay."""
    from scipy.optimize import minimize
    from scipy.special import expit

    scaled, unscale = _standardised(inputs, used)
    size = units * scaled.shape[1]

    def loss(weights: Array) -> tuple[float, Array]:
        hidden, output = weights[:size].reshape(units, -1), weights[size:]
        active = expit(np.einsum("ui,ni->un", hidden, scaled))
        logits = np.einsum("u,un->n", output[:-1], active) + output[-1]
        error = (expit(logits) - succeeded) / len(logits)
        to_hidden = np.einsum(
            "un,ni->ui", output[:-1, None] * active * (1 - active) * error, scaled
        )
        slope = np.concatenate([to_hidden.ravel(), (active * error).sum(axis=1), [error.sum()]])
        entropy = np.mean(np.logaddexp(0, logits) - succeeded * logits)
        return entropy + 1e-4 * (weights**2).sum(), slope + 2e-4 * weights

    start = dice.normal(0, 0.5, size + units + 1)
    weights = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x
    return weights[:size].reshape(units, -1) @ unscale, weights[size:]
