"""Random draws that depend on what they are for, not on the order in which they are made.

A draw is a pure function of a key (seed and purpose) and two counters, such as a vehicle and
its task number. So one seed gives the same tasks, losses and draws under every policy, on both
clocks and over any number of actors. The mixer is SplitMix64's (Steele, Lea and Flood, "Fast
Splittable Pseudorandom Number Generators").
"""

import hashlib
from math import cos, log, pi, sqrt
from typing import Final, final

from mypy_extensions import i64, u64

_MASK: Final = 0xFFFFFFFFFFFFFFFF  # compiled words wrap by themselves; interpreted ones do not
_STEP: Final = 0x9E3779B97F4A7C15
_TWIN: Final = 1 << 60  # beyond any number in use


def _mix(state: u64, counter: u64) -> u64:
    x = (state + (counter + 1) * _STEP) & _MASK
    x = ((x ^ (x >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
    x = ((x ^ (x >> 27)) * 0x94D049BB133111EB) & _MASK
    return x ^ (x >> 31)


@final
class Draws:
    def __init__(self, seed: int, purpose: str) -> None:
        digest = hashlib.blake2b(f"{seed}/{purpose}".encode(), digest_size=8).digest()
        self.key: u64 = int.from_bytes(digest, "little")

    def __reduce__(self) -> tuple[object, ...]:
        return _with_key, (self.key,)

    def uniform(self, subject: i64, number: i64) -> float:
        """The `number`th draw for `subject`, in [0, 1)."""
        bits = _mix(_mix(self.key, u64(subject)), u64(number))
        return float(i64(bits >> 11)) * 1.1102230246251565e-16

    def normal(self, subject: i64, number: i64) -> float:
        """The same for a standard normal number, by Box and Muller's transform."""
        radius = sqrt(-2.0 * log(1.0 - self.uniform(subject, number)))
        return radius * cos(2.0 * pi * self.uniform(subject, number + _TWIN))


def _with_key(key: u64) -> Draws:
    draws = Draws(0, "")
    draws.key = key
    return draws


def derived_seed(seed: int, purpose: str) -> int:
    """One that every library takes, and that gives other draws than `seed` does."""
    return int(Draws(seed, purpose).key >> 33)


@final
class SampleDraws:
    """Which of a list's samples a task takes: the same place in all lists of one length, so that
    sizes and times that were measured together stay together."""

    def __init__(self, seed: int, purpose: str = "samples") -> None:
        self._draws: Final = Draws(seed, purpose)

    def place(self, task_id: i64, count: i64) -> i64:
        return i64(self._draws.uniform(task_id, 0) * float(count))


def pick(weights: list[float], draw: float) -> int:
    """The index that a uniform `draw` selects. One with no weight is never selected."""
    total = 0.0
    for weight in weights:
        total += weight
    rest = draw * total
    chosen = 0
    for index, weight in enumerate(weights):
        if weight > 0.0:
            chosen = index
            rest -= weight
            if rest < 0.0:
                break
    return chosen
