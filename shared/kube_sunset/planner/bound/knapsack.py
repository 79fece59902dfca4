"""The most valuable load of whole pods for every amount of cpu and memory, on a grid."""

import numpy as np
from numpy.typing import NDArray

from kube_sunset.planner.bound.problem import Ints


class Knapsack:
    """`sizes` is [item, 2] in grid cells, and `extent` is the largest room that is asked about."""

    def __init__(self, sizes: Ints, values: Ints, most: Ints, extent: Ints) -> None:
        self._items = len(sizes)
        self._tables: list[NDArray[np.int32]] = [np.zeros(extent + 1, np.int32)]
        self._bundles: list[tuple[int, int, Ints]] = []
        fitting = np.where(sizes > 0, extent // np.maximum(sizes, 1), most[:, None]).min(axis=1)
        for item in np.flatnonzero(values > 0):
            # Bundles of 1, 2, 4 and so on add up to any number of copies.
            left, copies = int(min(most[item], fitting[item])), 1
            while left:
                self._add(int(item), copies, sizes[item] * copies, int(values[item]) * copies)
                left -= copies
                copies = min(2 * copies, left)

    @property
    def work(self) -> int:
        return len(self._bundles) * self._tables[0].size

    def _add(self, item: int, copies: int, size: Ints, value: int) -> None:
        before = self._tables[-1]
        after = before.copy()
        taken = after[size[0] :, size[1] :]
        np.maximum(taken, before[: len(taken), : taken.shape[1]] + value, out=taken)
        self._tables.append(after)
        self._bundles.append((item, copies, size))

    def best(self, rooms: Ints) -> Ints:
        return self._tables[-1][rooms[:, 0], rooms[:, 1]].astype(np.int64)

    def loads(self, rooms: Ints) -> Ints:
        """Return [room, item]: the copies in the best load of each room."""
        loads, left = np.zeros((len(rooms), self._items), np.int64), rooms.copy()
        for step in reversed(range(len(self._bundles))):
            item, copies, size = self._bundles[step]
            cell = left[:, 0], left[:, 1]
            taken = self._tables[step + 1][cell] > self._tables[step][cell]
            loads[taken, item] += copies
            left[taken] -= size
        return loads
