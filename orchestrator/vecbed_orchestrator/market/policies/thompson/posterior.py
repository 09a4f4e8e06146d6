"""`thompson`'s belief about demand: Laplace's approximation, fitted to the latest answers.

A device accepts if the price suits it and its upload is feasible. Each has a logistic chance:

    price:  a + b x + c (e^x - 1 - x)      x = ln(price) - centre
    upload: d + e y + f z + g x            y = ln(bandwidth x complexity), z = 1 / compute, scaled

Lemma 1 is public, and says that the upload depends on bandwidth times complexity and on
1 / compute, so all apps teach one model. The centre follows the prices lately offered, so no prior
depends on the scale of the valuations.
"""

import numpy as np

from vecbed_core.arrays import Array

# g is below 0 because a higher price keeps the faster devices, which have less time to upload.
PRIOR_MEAN = np.array([0.0, -2.0, -0.5, 2.0, 2.0, -1.0, -1.0])
PRIOR_SPREAD = np.array([3.0, 1.5, 1.0, 4.0, 1.0, 1.5, 0.75])
_MOST_STEPS = 8


def fit(
    answers: bytes, start: list[float], centre: float
) -> tuple[list[float], list[float], float]:
    """The weights' mode, a matrix that turns normal draws into their errors, and the new centre.

    `answers` has four doubles for each: ln(price), y, z, and 1 if the offer was accepted.
    """
    prices, y, z, accepted = np.frombuffer(answers).reshape(-1, 4).T
    weights, moved = np.array(start), float(prices.mean()) - centre
    weights[[0, 3]] += moved * weights[[1, 6]]
    x, ones = prices - (centre + moved), np.ones(len(y))
    of_price, of_upload = np.array([ones, x, np.expm1(x) - x]), np.array([ones, y, z, x])

    def judge(weights: Array) -> tuple[float, Array, Array]:
        price = 1 / (1 + np.exp(-np.einsum("k,kn", weights[:3], of_price).clip(-25, 25)))
        upload = 1 / (1 + np.exp(-np.einsum("k,kn", weights[3:], of_upload).clip(-25, 25)))
        surprise = -np.log(np.abs(1 - accepted - price * upload)).sum()
        return surprise + 0.5 * (((weights - PRIOR_MEAN) / PRIOR_SPREAD) ** 2).sum(), price, upload

    loss, price, upload = judge(weights)
    for _ in range(_MOST_STEPS):  # Fisher scoring
        chance = price * upload
        slopes = np.concatenate([of_price * (1 - price), of_upload * (1 - upload)])
        score = np.einsum("kn,n", slopes, (accepted - chance) / (1 - chance))
        score -= (weights - PRIOR_MEAN) / PRIOR_SPREAD**2
        information = np.einsum("kn,jn->kj", slopes * (chance / (1 - chance)), slopes)
        covariance = np.linalg.inv(information + np.diag(PRIOR_SPREAD**-2))
        step = covariance @ score
        gain = step @ score
        for length in (1, 0.3, 0.1, 0.03, 0.01):
            trial = judge(weights + length * step)
            if trial[0] < loss:
                weights, (loss, price, upload) = weights + length * step, trial
                break
        if gain < 1:  # the step was within one standard error
            break
    root = np.linalg.cholesky((covariance + covariance.T) / 2)
    return weights.tolist(), root.ravel().tolist(), centre + moved


def prior() -> tuple[list[float], list[float]]:
    return PRIOR_MEAN.tolist(), np.diag(PRIOR_SPREAD).ravel().tolist()
