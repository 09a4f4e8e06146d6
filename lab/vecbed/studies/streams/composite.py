"""The Pareto set, and ranks under 8 normalisations x 5 aggregations. Higher is better throughout.

A matrix has a row for each alternative and a column for each criterion.
"""

from collections.abc import Iterator

import numpy as np

from vecbed_core.arrays import Array


def undominated(matrix: Array) -> Array:
    return np.array([not ((matrix >= row).all(1) & (matrix > row).any(1)).any() for row in matrix])


def min_max(matrix: Array) -> Array:
    """A criterion on which all are equal gives each 1."""
    return 1 - _over(matrix.max(0) - matrix, np.ptp(matrix, axis=0))


def ranks(matrix: Array, weights: Array) -> dict[str, Array]:
    """For each of the 38 valid combinations. Alternatives that tie share the better rank."""
    found = {}
    for normalisation, plain, positive in _normalised(matrix):
        for aggregation, scores in _aggregated(plain, positive, weights / weights.sum()):
            rounded = scores.round(12)
            found[f"{normalisation}, {aggregation}"] = 1 + (rounded > rounded[:, None]).sum(1)
    return found


def _normalised(matrix: Array) -> Iterator[tuple[str, Array, Array | None]]:
    """Each also in a positive form, for the geometric and harmonic means, if it has one."""
    count, ordered = len(matrix), np.sort(matrix, axis=0)
    ends = [
        [
            np.searchsorted(column, values, side)
            for column, values in zip(ordered.T, matrix.T, strict=True)
        ]
        for side in ("left", "right")
    ]
    rank = (np.sum(ends, axis=0).T + 1) / 2
    spread = matrix.std(0, ddof=1) * (np.ptp(matrix, axis=0) > 0) if count > 1 else 0 * matrix[0]
    z = _over(matrix - matrix.mean(0), spread)
    scaled, logistic = min_max(matrix), 1 / (1 + np.exp(-z))
    target = np.where(matrix.max(0) > 0, _over(matrix, matrix.max(0)), scaled)
    six = np.array([0.1, 0.2, 0.4, 0.6, 0.8, 1])[np.digitize(z, [-2, -1, 0, 1, 2])]
    yield "rank", rank, rank
    yield "percentile", rank / (count + 1), rank / (count + 1)
    yield "standardised", z, z - z.min(0) + 0.1
    yield "min-max", scaled, 0.1 + 0.9 * scaled
    yield "target", target, 0.1 + 0.9 * target.clip(min=0)
    yield "logistic", logistic, logistic
    yield "three categories", 1.0 * (z > 1) - (z < -1), None
    yield "six categories", six, six


def _aggregated(
    plain: Array, positive: Array | None, weights: Array
) -> Iterator[tuple[str, Array]]:
    yield "arithmetic mean", plain @ weights
    if positive is not None:
        yield "geometric mean", np.exp(np.log(positive) @ weights)
        yield "harmonic mean", 1 / (1 / positive @ weights)
    yield "minimum", plain.min(1)
    yield "median", np.median(plain, axis=1)


def _over(values: Array, scale: Array) -> Array:
    result: Array = np.where(scale > 0, values / np.where(scale > 0, scale, 1), 0)
    return result
