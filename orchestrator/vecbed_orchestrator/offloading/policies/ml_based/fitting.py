"""Fitting `ml-based`'s models to recorded tasks."""

from collections.abc import Iterable
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import value_and_grad
from autograd.scipy.special import expit
from scipy.optimize import minimize

from vecbed_core.arrays import Array, Columns
from vecbed_core.errors import InputError
from vecbed_core.offloading.task import LOCAL, ROUTE_NAMES
from vecbed_core.physical.outcomes import SUCCESS
from vecbed_orchestrator.offloading import history
from vecbed_orchestrator.saved_models import stamped

_SEEN = ["length_mi", "seen_up_s", "seen_down_s", "seen_edge_utilisation"]
# By route: the inputs of the classifier, its hidden units, and the inputs of the regression.
_SHAPES = [([0, 1, 2, 3, 4], 3, [1, 4]), ([0, 2, 3], 2, [1, 2, 3]), ([0, 2, 3], 2, [1, 2, 3])]
_MOST_OF_A_CLASS = 2000  # from each run


def fit(runs: Iterable[Columns]) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    samples = [[_sample(run, route, rng) for route in range(LOCAL)] for run in runs]
    routes = {}
    for route, (classified, units, regressed) in enumerate(_SHAPES):
        data = np.concatenate([run[route] for run in samples])
        inputs, succeeded, time_s = data[:, :-2], data[:, -2] == 1, data[:, -1]
        if not len(data):
            raise InputError(
                f"ml-based cannot be fitted: no recorded task took the route "
                f"{ROUTE_NAMES[route]}. Record runs with --policy fixed."
            )
        hidden, output = _network(inputs, classified, succeeded, units, rng)
        scaled, unscale = _standardised(inputs, regressed)
        line = np.linalg.lstsq(scaled[succeeded], time_s[succeeded])[0] @ unscale
        routes[ROUTE_NAMES[route]] = {
            "hidden": hidden.tolist(),
            "output": output.tolist(),
            "service_time": line.tolist(),
        }
    return stamped("ml-based", {"routes": routes})


def _sample(run: Columns, route: int, rng: np.random.Generator) -> Array:
    """Rows of inputs, success and service time, with neither class allowed to swamp the other."""
    chosen, recent = history.on_route(run, route)
    succeeded = run["outcome"][chosen] == SUCCESS
    kept = np.concatenate(
        [rng.permutation(np.flatnonzero(succeeded == kind))[:_MOST_OF_A_CLASS] for kind in (0, 1)]
    )
    seen = [run[name][chosen[kept]] for name in _SEEN]
    return np.column_stack(
        [recent[kept], *seen, succeeded[kept], run["service_time_s"][chosen[kept]]]
    )


def _standardised(inputs: Array, used: list[int]) -> tuple[Array, Array]:
    """Z-scores with a column of ones, and the matrix that turns their weights into raw ones."""
    mean, deviation = inputs[:, used].mean(axis=0), inputs[:, used].std(axis=0)
    scale = np.divide(1, deviation, np.zeros(len(used)), where=deviation > 1e-9)
    unscale = np.zeros((len(used) + 1, inputs.shape[1] + 1))
    unscale[range(len(used)), used] = scale
    unscale[:, -1] = [*(-mean * scale), 1]
    return np.column_stack([inputs, np.ones(len(inputs))]) @ unscale.T, unscale


def _network(
    inputs: Array, used: list[int], succeeded: Array, units: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """One sigmoid layer, by cross-entropy with a little weight decay."""
    scaled, unscale = _standardised(inputs, used)
    size = units * scaled.shape[1]

    def loss(weights: Array) -> Any:
        hidden, output = weights[:size].reshape(units, -1), weights[size:]
        logits = output[:-1] @ expit(hidden @ scaled.T) + output[-1]
        return anp.mean(anp.logaddexp(0, logits) - succeeded * logits) + 1e-4 * weights @ weights

    start, options = rng.normal(0, 0.5, size + units + 1), {"maxiter": 100}
    weights = minimize(value_and_grad(loss), start, jac=True, method="L-BFGS-B", options=options).x
    return weights[:size].reshape(units, -1) @ unscale, weights[size:]
