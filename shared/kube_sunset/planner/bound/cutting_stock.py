"""What is lost because large pods cannot be split between nodes.

Give each kind of pod any value. No host holds more value than a knapsack allows, so the hosts of
a fleet must together be worth all the pods. That is a valid cut whatever the values are. Column
generation on the cutting-stock program (Gilmore and Gomory, 1961) only looks for good ones, so it
may run on a sample of the nodes and stop at any point.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kube_sunset.planner.bound.relaxation import Covering
from kube_sunset.planner.linear_program import PRIMAL_SIMPLEX, LinearProgram
from kube_sunset.scheduler.arrays import Amounts, Floats, Mask

_GRID = (192, 256)
_MOST_KINDS = 64
_FEW_NODES = 50
# The share of its node that a typical core or byte's pod takes, for pods to count as large.
_LARGE_SHARE = 0.18
_SAMPLED_NODES = 80
_MOST_ROUNDS = 60
_CUTS_KEPT = 4
# Below this share of the cpu or memory on the grid, divisible pods are the better model.
_LEAST_ON_GRID = 0.93
# Small enough for the sums in a table to have 32 bits.
_TOP_VALUE = 1 << 20
# What a round and a new column cost, in cells of a knapsack's table.
_ROUND_WORK = 3_000_000
_COLUMN_WORK = 200_000


@dataclass(frozen=True)
class Cut:
    """The sum of `worth` over the hosts of any plan's fleet is at least `needed`."""

    worth: Amounts
    needed: int


def packing_cuts(covering: Covering, work: int) -> list[Cut]:
    """Return no cuts where pods are small or too varied. `work` counts table cells."""
    if not (len(covering.pods.home) and _is_lumpy(covering)):
        return []
    stock = _Stock(covering)
    if stock.share_on_grid < _LEAST_ON_GRID:
        return []
    master = _Master(covering, stock)
    found: list[tuple[float, Cut]] = []
    for _ in range(_MOST_ROUNDS):
        cost = master.program.minimum()
        if cost is None or work <= 0:
            break
        duals = np.maximum(master.program.row_duals()[: len(stock.sizes)], 0)
        if not duals.any():
            break
        unit = duals.max() / _TOP_VALUE
        values = (duals / unit).astype(np.int64)
        worth, patterns, spent = stock.best_patterns(values, master.hosts)
        gains = master.gains(worth * unit)
        found.append((cost - gains.sum(), Cut(worth, int(stock.totals @ values))))
        if gains.sum() < 0.001 * cost:
            break
        work -= spent + _ROUND_WORK + _COLUMN_WORK * master.add(patterns, gains > 1e-6 * cost)
    found.sort(key=lambda each: -each[0])
    return [cut for _, cut in found[:_CUTS_KEPT]]


def _is_lumpy(covering: Covering) -> bool:
    """Among few nodes even a little waste can cost a whole one. Among many, pods must be large."""
    hosts, pods = covering.hosts, covering.pods
    if np.count_nonzero(~hosts.is_offer) <= _FEW_NODES:
        return True
    for resource in (0, 1):
        request = pods.request[:, resource].astype(float)
        whole = hosts.room[pods.home, resource] + np.bincount(pods.home, request)[pods.home]
        if request @ (request / np.maximum(whole, 1)) > _LARGE_SHARE * request.sum():
            return True
    return False


def _grid_unit(requests: Amounts, largest_room: int, cells: int) -> int:
    """Return the unit that loses least when requests are rounded down to it."""
    amounts, counts = np.unique(requests, return_counts=True)
    finest = max(1, -(-max(largest_room, int(amounts[-1])) // cells))
    heavy = amounts[np.argsort(-amounts * counts, kind="stable")[:16]]
    parts = heavy[:, None] // np.maximum(1, heavy[:, None] // finest - np.arange(8))
    units = np.unique(np.r_[parts[parts >= finest], finest])[::-1]
    return int(units[np.argmin((amounts % units[:, None]) @ counts)])


class _Stock:
    """Kinds of pods and the room of hosts, rounded down to a grid.

    Pods that fit together still do after that, so no real pattern is left out.
    """

    def __init__(self, covering: Covering) -> None:
        self._problem = covering
        hosts, pods = covering.hosts, covering.pods
        request, room = pods.request[:, :2], hosts.room[:, :2]
        unit = [_grid_unit(request[:, i], int(room[:, i].max()), _GRID[i]) for i in (0, 1)]
        self._rooms = room // unit
        on_grid = request // unit
        # Each rivalry is a kind of its own, as long as there is space for them.
        many = pods.rivalry.max() >= _MOST_KINDS // 2
        rivalry = np.full_like(pods.rivalry, -1) if many else pods.rivalry
        kinds, kind_of = _distinct_rows(np.c_[on_grid, pods.reach, rivalry])
        totals = np.bincount(kind_of)
        shares = kinds[:, :2] * unit * totals[:, None] / np.maximum(request.sum(axis=0), 1)
        kept = np.argsort(-shares.max(axis=1), kind="stable")[:_MOST_KINDS]
        kept = kept[shares[kept].any(axis=1)]
        self.share_on_grid = float(shares[kept].sum(axis=0).max())
        self.sizes, self._reach, self.totals = kinds[kept, :2], kinds[kept, 2], totals[kept]
        self._most = np.where(kinds[kept, 3] < 0, self.totals, 1)
        position = np.full(len(kinds), len(kept))
        position[kept] = np.arange(len(kept))
        held = np.zeros((len(room), len(kept) + 1), np.int64)
        np.add.at(held, (pods.home, position[kind_of]), 1)
        self.held = held[:, :-1]

    def best_patterns(self, values: Amounts, wanted: Amounts) -> tuple[Amounts, Amounts, int]:
        """Return each host's worth with its own pods, the wanted patterns, and the work."""
        admitted = self._problem.admits[self._reach].T & (values > 0)
        menus, menu_of = np.unique(admitted, axis=0, return_inverse=True)
        menu_of = menu_of[self._problem.hosts.node_class]
        worth, patterns, work = self.held @ values, self.held[wanted], 0
        for position, menu in enumerate(menus):
            there = menu_of == position
            if there.any():
                rooms = self._rooms[there]
                knapsack = Knapsack(self.sizes, values * menu, self._most, rooms.max(axis=0))
                worth[there] += knapsack.best(rooms)
                patterns[there[wanted]] += knapsack.patterns(self._rooms[wanted][there[wanted]])
                work += knapsack.work
        return worth, patterns, work


def _distinct_rows(rows: Amounts) -> tuple[Amounts, Amounts]:
    """As `np.unique(axis=0)`, which is ten times slower."""
    code = np.ravel_multi_index(tuple((rows + 1).T), tuple(rows.max(axis=0) + 2))
    _, first, inverse = np.unique(code, return_index=True, return_inverse=True)
    return rows[first], inverse


class _Master:
    """The cheapest fractional mix of the patterns found so far that holds the sampled pods."""

    def __init__(self, covering: Covering, stock: _Stock) -> None:
        hosts = covering.hosts
        nodes = np.flatnonzero(~hosts.is_offer)
        nodes = nodes[:: -(-len(nodes) // _SAMPLED_NODES)]
        self.hosts = np.r_[nodes, np.flatnonzero(hosts.is_offer)]
        self._nodes, self._kinds = len(nodes), len(stock.sizes)
        # A node that stays anyway costs nothing more.
        self._price = (hosts.price * (1 - hosts.fewest))[self.hosts]
        self.program = LinearProgram(PRIMAL_SIMPLEX)
        none = np.zeros(0, np.int64)
        for total in stock.held[nodes].sum(axis=0):
            self.program.add_row(none, 0, total)
        for _ in nodes:
            self.program.add_row(none, 0, -np.inf, 1)
        self.add(stock.held[self.hosts], np.arange(len(self.hosts)) < self._nodes)

    def gains(self, worth: Floats) -> Floats:
        """Return by how much each host's best pattern could lower the cost."""
        rent = np.zeros(len(self.hosts))
        rent[: self._nodes] = self.program.row_duals()[self._kinds :]
        gains: Floats = np.maximum(worth[self.hosts] - self._price + rent, 0)
        return gains

    def add(self, patterns: Amounts, chosen: Mask) -> int:
        for host in np.flatnonzero(chosen):
            rows = np.flatnonzero(patterns[host])
            values = patterns[host, rows]
            if host < self._nodes:
                rows, values = np.r_[rows, self._kinds + host], np.r_[values, 1]
            self.program.add_column(self._price[host], rows, values)
        return int(np.count_nonzero(chosen))


class Knapsack:
    """`sizes` is [item, 2] in grid cells, and `extent` is the largest room that is asked about."""

    def __init__(self, sizes: Amounts, values: Amounts, most: Amounts, extent: Amounts) -> None:
        self._items = len(sizes)
        self._tables: list[NDArray[np.int32]] = [np.zeros(extent + 1, np.int32)]
        self._bundles: list[tuple[int, int, Amounts]] = []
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

    def _add(self, item: int, copies: int, size: Amounts, value: int) -> None:
        before = self._tables[-1]
        after = before.copy()
        taken = after[size[0] :, size[1] :]
        np.maximum(taken, before[: len(taken), : taken.shape[1]] + value, out=taken)
        self._tables.append(after)
        self._bundles.append((item, copies, size))

    def best(self, rooms: Amounts) -> Amounts:
        return self._tables[-1][rooms[:, 0], rooms[:, 1]].astype(np.int64)

    def patterns(self, rooms: Amounts) -> Amounts:
        """Return [room, item]: the copies in the best pattern of each room."""
        patterns, left = np.zeros((len(rooms), self._items), np.int64), rooms.copy()
        for step in reversed(range(len(self._bundles))):
            item, copies, size = self._bundles[step]
            cell = left[:, 0], left[:, 1]
            taken = self._tables[step + 1][cell] > self._tables[step][cell]
            patterns[taken, item] += copies
            left[taken] -= size
        return patterns
