"""kNN over a sliding window, and kNN-ADWIN, whose window is cut short when its error changes."""

from math import inf, sqrt
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from vecbed_orchestrator.learners.model import UNTRAINED, DriftDetector, Model, Sample

K: Final = 5
WINDOW: Final = 1000


@final
@mypyc_attr(serializable=True)
class Nearest:
    """The K nearest that have been offered, nearest first. Of equals, the first offered stays."""

    def __init__(self) -> None:
        self.squares = vec[float]([inf] * K)
        self.labels = vec[i64]([0] * K)
        self.places = vec[i64]([0] * K)
        self.count: i64 = 0

    def offer(self, square: float, label: i64, place: i64) -> None:
        squares, labels, places = self.squares, self.labels, self.places
        at: i64 = K - 1
        while at > 0 and squares[at - 1] > square:
            squares[at], labels[at], places[at] = squares[at - 1], labels[at - 1], places[at - 1]
            at -= 1
        squares[at], labels[at], places[at] = square, label, place
        self.count = min(self.count + 1, K)

    def vote(self, by_distance: bool) -> float:
        yes = total = 0.0
        for i in range(self.count):
            weight = 1.0 / max(sqrt(self.squares[i]), 1e-9) if by_distance else 1.0
            yes += weight * float(self.labels[i])
            total += weight
        return yes / total if self.count else UNTRAINED


@final
@mypyc_attr(serializable=True)
class Memory:
    """Samples from the oldest to the newest, in a ring."""

    def __init__(self, room: i64) -> None:
        self.size: i64 = 0
        self._room = room
        self._first: i64 = 0
        self._width: i64 = 0
        self._values = vec[float]()
        self._labels = vec[i64]([0] * int(room))

    def add(self, values: vec[float], label: i64) -> None:
        if not self._width:
            self._width = len(values)
            self._values = vec[float]([0.0] * int(self._room * self._width))
        self.forget(i64(self.size == self._room))
        slot = self._slot(self.size)
        self._labels[slot] = label
        for i in range(self._width):
            self._values[slot * self._width + i] = values[i]
        self.size += 1

    def forget(self, count: i64) -> None:
        """The oldest."""
        self._first, self.size = self._slot(count), self.size - count

    def discard(self, place: i64) -> None:
        """The newest takes its place."""
        values, label, size = self.values(self.size - 1), self.label(self.size - 1), self.size - 1
        self.size = place
        self.add(values, label)
        self.size = size

    def values(self, place: i64) -> vec[float]:
        at = self._slot(place) * self._width
        return self._values[at : at + self._width]

    def label(self, place: i64) -> i64:
        return self._labels[self._slot(place)]

    def search(self, values: vec[float], start: i64, end: i64, found: Nearest) -> Nearest:
        """Offer `found` the samples from `start` up to `end`, the newest first."""
        stored, width, lead = self._values, self._width, values[0]
        slot, bound = self._slot(end), found.squares[K - 1]
        for place in range(end - 1, start - 1, -1):
            slot = (slot if slot else self._room) - 1
            at = slot * width
            square = (stored[at] - lead) * (stored[at] - lead)
            i: i64 = 1
            while square < bound and i < width:
                gap = stored[at + i] - values[i]
                square += gap * gap
                i += 1
            if square < bound:
                found.offer(square, self._labels[slot], place)
                bound = found.squares[K - 1]
        return found

    def nearest(self, values: vec[float]) -> Nearest:
        return self.search(values, 0, self.size, Nearest())

    def numbers(self) -> int:
        return int(self.size * (self._width + 1))

    def _slot(self, place: i64) -> i64:
        return (self._first + place) % self._room


@final
@mypyc_attr(serializable=True)
class Knn(Model):
    def __init__(self, adaptive: bool) -> None:
        self.memory = Memory(WINDOW)
        self._detector = DriftDetector() if adaptive else None

    def chance(self, x: Sample) -> float:
        return self.memory.nearest(x.values).vote(False)

    def learn(self, x: Sample, y: i64) -> None:
        memory, detector = self.memory, self._detector
        if detector is not None and memory.size >= K and detector.changed(self.predict(x) != y):
            memory.forget(max(0, memory.size - detector.width()))
        memory.add(x.values, y)

    def numbers(self) -> int:
        return self.memory.numbers() + (0 if self._detector is None else self._detector.numbers())
