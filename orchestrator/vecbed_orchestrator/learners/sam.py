"""SAM-kNN: Losing, Hammer and Wersing, "KNN Classifier with Self Adjusting Memory".

A short-term memory is halved for as long as that would have predicted better. What it drops is kept
in a long-term memory, unless it contradicts the present, and that is clustered when it is full. A
prediction comes from whichever has lately done best: the one, the other, or both together.
"""

import warnings
from collections import deque
from importlib import import_module
from typing import Any, Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from vecbed_orchestrator.learners.model import Model, RandomStream, Sample
from vecbed_orchestrator.learners.neighbours import K, Memory, Nearest

_ROOM: Final = 5000
_LONG_ROOM: Final = 2000
_LEAST_SHORT: Final = 50


@final
@mypyc_attr(serializable=True)
class _Record:
    """Whether each of the latest predictions was right."""

    def __init__(self) -> None:
        self._marks: deque[bool] = deque()
        self.right = 0

    def add(self, chance: float, y: i64, most: i64) -> None:
        self._marks.append(chance >= 0.0 and (chance > 0.5) == (y == 1))
        self.right += int(self._marks[-1])
        while len(self._marks) > most:
            self.right -= int(self._marks.popleft())

    def accuracy(self) -> float:
        return self.right / len(self._marks) if self._marks else 0.0

    def size(self) -> int:
        return len(self._marks)


@final
@mypyc_attr(serializable=True)
class SamKnn(Model):
    def __init__(self, seed: int) -> None:
        self.short = Memory(_ROOM + 1)
        self.long = Memory(2 * _ROOM)
        self._rng = RandomStream(seed)
        self._records = [_Record(), _Record(), _Record()]  # short, both, long
        self._halves: list[_Record] = []  # of the whole short-term memory, its newer half, ...

    def chance(self, x: Sample) -> float:
        best = 0
        for index, record in enumerate(self._records):
            best = index if record.right > self._records[best].right else best
        return self._votes(x.values)[best]

    def learn(self, x: Sample, y: i64) -> None:
        short, values = self.short, x.values
        for record, vote in zip(self._records, self._votes(values), strict=True):
            record.add(vote, y, short.size + 1)
        sizes = self._try_halves(values, y)
        short.add(values, y)
        self._clean(self.long, short.size - 1)
        self._shrink(sizes)
        if short.size + self.long.size > _ROOM:
            if self.long.size < _LONG_ROOM:
                self._retire(min(_LONG_ROOM - self.long.size + 200, short.size - _LEAST_SHORT))
            self._cluster()

    def numbers(self) -> int:
        marks = sum([record.size() for record in self._records + self._halves])
        return self.short.numbers() + self.long.numbers() + marks

    def _votes(self, values: vec[float]) -> list[float]:
        both, long = self.short.nearest(values), self.long.nearest(values)
        short = both.vote(True)
        for i in range(long.count):
            if long.squares[i] < both.squares[K - 1]:
                both.offer(long.squares[i], long.labels[i], 0)
        return [short, both.vote(True), long.vote(True)]

    def _try_halves(self, values: vec[float], y: i64) -> list[int]:
        """Note how each would have predicted this sample. One pass from the newest serves all."""
        sizes, found, end = [int(self.short.size) + 1], Nearest(), self.short.size
        while sizes[-1] >= 2 * _LEAST_SHORT:
            sizes.append(sizes[-1] // 2)
        self._halves = (self._halves + [_Record() for _ in sizes[len(self._halves) :]])[
            : len(sizes)
        ]
        for level in range(len(sizes) - 1, -1, -1):
            start = self.short.size + 1 - sizes[level]
            self.short.search(values, start, end, found)
            self._halves[level].add(found.vote(True), y, max(0, sizes[level] - K))
            end = start
        return sizes

    def _shrink(self, sizes: list[int]) -> None:
        """Those notes were made with older samples in reach, so a winner is tried again exactly."""
        whole, best = self._halves[0].accuracy(), 0
        for level in range(1, len(sizes)):
            if self._halves[level].accuracy() > whole:
                self._halves[level] = self._replayed(sizes[level])
                better = self._halves[level].accuracy() > self._halves[best].accuracy()
                best = level if better else best
        if best:
            self._halves = self._halves[best:]
            self._retire(self.short.size - sizes[best])

    def _replayed(self, size: i64) -> _Record:
        short, record = self.short, _Record()
        for place in range(short.size - size + K, short.size):
            found = short.search(short.values(place), short.size - size, place, Nearest())
            record.add(found.vote(True), short.label(place), size)
        return record

    def _retire(self, count: i64) -> None:
        short, dropped = self.short, Memory(count + 1)
        _copy(short, count, dropped)
        short.forget(count)
        for place in range(short.size):
            self._clean(dropped, place)
        _copy(dropped, dropped.size, self.long)

    def _clean(self, memory: Memory, place: i64) -> None:
        """Drop what disagrees with this short-term sample, within reach of those that agree."""
        short: Final = self.short
        if not memory.size or short.size <= K:
            return
        values, y = short.values(place), short.label(place)
        near = short.search(
            values, 0, place, short.search(values, place + 1, short.size, Nearest())
        )
        reach = -1.0
        for i in range(near.count):
            reach = near.squares[i] if near.labels[i] == y else reach
        old = memory.nearest(values)
        wrong = [
            old.places[i]
            for i in range(old.count)
            if old.labels[i] != y and old.squares[i] <= reach
        ]
        for each in sorted(wrong, reverse=True):
            memory.discard(each)

    def _cluster(self) -> None:
        """Each class is halved by k-means++."""
        long, numpy = self.long, import_module("numpy")
        groups: list[list[Any]] = [[], []]
        for place in range(long.size):
            groups[long.label(place)].append(numpy.frombuffer(bytes(long.values(place))))
        long.forget(long.size)
        for label, group in enumerate(groups):
            points = numpy.unique(group, axis=0)
            if len(points) > len(group) // 2 > 0:
                with warnings.catch_warnings(action="ignore"):  # of a cluster that has emptied
                    k_means = import_module("scipy.cluster.vq").kmeans2
                    points = k_means(points, len(group) // 2, 5, minit="++", rng=self._rng.seed())[
                        0
                    ]
            for point in points:
                long.add(vec[float](point.tolist()), label)


def _copy(source: Memory, count: i64, target: Memory) -> None:
    for place in range(count):
        target.add(source.values(place), source.label(place))
