"""Which of a fixed number of streams comes next, as a tournament tree.

Only the winner's time ever changes, so each step is one walk up the tree and one down, over plain
numbers and with no branch to mispredict. Of equal times, the stream with the lower number wins.
"""

from math import inf
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64


@final
class Tournament:
    def __init__(self, times_s: list[float]) -> None:
        leaves = 1 << (len(times_s) - 1).bit_length()
        self._leaves: Final[i64] = leaves
        # Node n holds the earlier of nodes 2n and 2n + 1.
        self._tree: Final = vec[float]([inf] * leaves + times_s + [inf] * (leaves - len(times_s)))
        for node in range(leaves - 1, 0, -1):
            self._tree[node] = min(self._tree[2 * node], self._tree[2 * node + 1])
        self.winner: i64 = 0
        self.first_s = inf
        self._find(self._tree[1])

    def postpone(self, time_s: float) -> None:
        """Give the winner its next time."""
        tree: Final = self._tree
        node = self._leaves + self.winner
        tree[node] = time_s
        while node > 1:
            time_s = min(time_s, tree[node ^ 1])
            node >>= 1
            tree[node] = time_s
        self._find(time_s)

    def _find(self, first_s: float) -> None:
        tree: Final = self._tree
        node: i64 = 1
        while node < self._leaves:
            node = 2 * node + i64(tree[2 * node] > first_s)
        self.winner, self.first_s = node - self._leaves, first_s
