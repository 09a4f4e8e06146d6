"""How a service slows when its calls overlap, from when each call began and ended.

A service is taken to run some number of calls at full speed. Beyond that, they either wait their
turn or share. Under either, each call's time alone follows from the times that were measured. The
number and the order are chosen by the likelihood of those times alone, taken as lognormal.
"""

import heapq
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from vecbed_core.arrays import Array

type Order = Literal["fcfs", "sharing"]

_SURE = 3.5  # standard errors
_LEAST_SLOWING = 0.03
_MOST_IMPOSSIBLE = 0.03  # of the calls, that may end before the order lets them begin


class Contention(NamedTuple):
    alone_s: Array  # each call's
    most_at_once: int  # that were seen
    at_once: int | None = None  # None if overlap did not slow it
    order: Order | None = None


def fitted(starts_s: Array, times_s: Array, instances: Array, kinds: Array) -> Contention:
    """Only calls to one instance compete. Those of one kind are alike, and -1 is of no kind."""
    times_s = times_s.clip(1e-6)
    groups = [np.flatnonzero(instances == each) for each in np.unique(instances)]
    groups = [group[np.argsort(starts_s[group], kind="stable")] for group in groups]
    met = np.zeros(len(starts_s))  # the calls that each found under way
    for group in groups:
        ends_s = np.sort(starts_s[group] + times_s[group])
        met[group] = np.arange(len(group)) - np.searchsorted(ends_s, starts_s[group], "right")
    most, known = int(met.max()) + 1, kinds >= 0
    best, best_score = Contention(times_s, most), -np.inf
    if not _is_slowed(_residuals(times_s[known], kinds[known]), met[known]):
        return best
    counts = np.unique(np.append(np.arange(1, 17), np.geomspace(16, 4096, 40).round()))
    for count in counts[counts < most].astype(int).tolist():
        for order, invert in _INVERSES.items():
            alone_s, pace = np.empty_like(times_s), np.empty_like(times_s)
            for group in groups:
                alone_s[group], pace[group] = invert(starts_s[group], times_s[group], count)
            impossible = alone_s <= 0
            if impossible.mean() > _MOST_IMPOSSIBLE:
                continue
            alone_s[impossible] = np.median(alone_s)
            spread = _residuals(alone_s[known], kinds[known]).std() + 1e-4
            score = np.log(pace[known] / alone_s[known]).mean() - np.log(spread)
            if score > best_score:
                best, best_score = Contention(alone_s, most, count, order), score
    return best


def _residuals(times_s: Array, kinds: Array) -> Array:
    logs = np.log(times_s)
    residuals: Array = logs - (np.bincount(kinds, logs) / np.bincount(kinds).clip(1))[kinds]
    return residuals


def _is_slowed(residuals: Array, met: Array) -> bool:
    """A call's work cannot depend on how many it found there. If its time does, they slowed it."""
    if len(met) < 3 or not (met.std() and residuals.std()):
        return False
    correlation = np.corrcoef(residuals, met)[0, 1]
    slowing = correlation * residuals.std() / met.std() * met.max()
    return bool(correlation * np.sqrt(len(met)) > _SURE and slowing > _LEAST_SLOWING)


def _after_waiting(starts_s: Array, times_s: Array, count: int) -> tuple[Array, Array]:
    """Each call's time alone, and the pace at which it was running as it ended."""
    free_s, alone_s = [-np.inf] * count, []
    for start_s, end_s in zip(starts_s.tolist(), (starts_s + times_s).tolist(), strict=True):
        alone_s.append(end_s - max(start_s, free_s[0]))
        heapq.heapreplace(free_s, max(end_s, free_s[0]))
    return np.array(alone_s), np.ones(len(alone_s))


def _unshared(starts_s: Array, times_s: Array, count: int) -> tuple[Array, Array]:
    calls, edges_s = len(starts_s), np.append(starts_s, starts_s + times_s)
    order = np.argsort(edges_s, kind="stable")
    paces = np.minimum(1.0, count / np.where(order < calls, 1, -1).cumsum().clip(1))
    progress_s = np.append(0.0, (paces[:-1] * np.diff(edges_s[order])).cumsum())
    began, ended = np.argsort(order).reshape(2, calls)
    return progress_s[ended] - progress_s[began], paces[ended - 1]


_INVERSES: dict[Order, Callable[[Array, Array, int], tuple[Array, Array]]] = {
    "fcfs": _after_waiting,
    "sharing": _unshared,
}
