"""The search for the highest rate at which an orchestrator keeps its limits."""

from bisect import bisect_right
from collections.abc import Callable
from math import ceil, exp, log
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from vecbed.kind import Figures
from vecbed.studies.stress.levels import Level

QUICK_RATIO = 1.5  # from one level of a quick climb to the next
_STEPS = 6  # of a slow climb, in one of those; so all ramps from one base share their rates
_SLOW_LEVELS = 11
_MOST_ROUNDS = 6

# Runs the levels until so many in a row have not held, and returns their figures.
type Runner = Callable[[list[Level], int], list[Figures]]


class Capacity(NamedTuple):
    highest_rate: float | None  # that held
    gave_way: str | None  # above it: the orchestrator or the testbed


def rates_between(least: float, most: float) -> list[float]:
    steps = ceil(_STEPS * log(most / least, QUICK_RATIO) - 0.3)
    return [*(least * QUICK_RATIO ** (step / _STEPS) for step in range(steps)), most]


def quick_climb(rates: list[float], hold_s: float) -> list[Level]:
    chosen = [*rates[: max(1, len(rates) - 2) : _STEPS], rates[-1]]
    return [Level(rate, max(1.0, 0.3 * hold_s)) for rate in dict.fromkeys(chosen)]


def search(run: Runner, rates: list[float], hold_s: float) -> Capacity:
    """A quick climb finds the neighbourhood, and a slow one goes through it. The rate at which
    that ends is then tried afresh. If it holds after all, the search goes on from there."""
    slow: list[Figures] = []
    floor = 0
    for _ in range(_MOST_ROUNDS):
        near, gave_way = breaking_point(run(quick_climb(rates[floor:], hold_s), 2))
        start = bisect_right(rates, (near or 0) / (1.3 if gave_way else 1.03)) - 1
        back = _STEPS
        while True:
            start = max(floor, start)
            climb = run([Level(rate, hold_s) for rate in rates[start:][:_SLOW_LEVELS]], 2)
            slow += climb
            if start == floor or any(map(_held, climb)):
                break
            start, back = start - back, 2 * back
        floor = start + len(climb)
        if not _held(climb[-1]):
            # No one stall can reach all of these.
            again = [Level(rates[floor - 1], max(3.0, hold_s))] * (3 if hold_s < 5 else 2)
            slow += (retried := run(again, len(again)))
            if not any(map(_held, retried)):
                return breaking_point(_steady(slow))
        if floor == len(rates):
            return breaking_point(_steady(slow))
    failed = [level["verdict"] for level in slow if not _held(level)]
    return Capacity(None, "orchestrator" if "orchestrator" in failed else "testbed")


def breaking_point(levels: list[Figures]) -> Capacity:
    """A percentile is noisy, so the strain is first fitted to rise with the rate. The answer lies
    between the two levels where that fit crosses the limit."""
    strains = np.log(np.clip([level["strain"] for level in levels], 1e-3, 4))
    fitted = isotonic_regression(strains).x
    over = int(np.searchsorted(fitted, log(1.0005), "right"))
    gave_way = next((each["verdict"] for each in levels[over:] if not _held(each)), None)
    if gave_way is None:
        return Capacity(levels[-1]["rate"], None)
    if over == 0:
        return Capacity(None, gave_way)
    rates = [log(max(level["rate"], 1e-3)) for level in levels[over - 1 : over + 1]]
    return Capacity(exp(np.interp(0, fitted[over - 1 : over + 1], rates)), gave_way)


def is_stall(level: Figures, levels: list[Figures]) -> bool:
    """Whether the orchestrator broke its limits by far, at a rate that it can hold."""
    held = _highest_held(level, levels)
    if level["verdict"] != "orchestrator" or level["target_rate"] > held:
        return False
    return bool(level["strain"] >= (2 if level["target_rate"] < 0.8 * held else 10))


def _steady(levels: list[Figures]) -> list[Figures]:
    """In order of rate, and without the mishaps, which say nothing of capacity."""

    def is_mishap(level: Figures) -> bool:
        is_far = level["verdict"] == "testbed" or level["strain"] >= 2
        return bool(is_far and level["target_rate"] <= _highest_held(level, levels))

    kept = [level for level in levels if not is_mishap(level)]
    return sorted(kept, key=lambda level: level["target_rate"])


def _highest_held(level: Figures, levels: list[Figures]) -> float:
    """For at least as long as this level lasted."""
    length_s = level["until_s"] - level["from_s"] - 1e-6
    rates = [x["target_rate"] for x in levels if _held(x) and x["until_s"] - x["from_s"] > length_s]
    return float(max(rates, default=0))


def _held(level: Figures) -> bool:
    return bool(level["verdict"] == "held")
