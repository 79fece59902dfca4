"""What is lost because large pods cannot be split between nodes.

Give each kind of pod any value. No host holds more value than a knapsack allows, so the hosts of
a fleet must together be worth all the pods. That is a valid cut whatever the values are. Column
generation on the cutting-stock program (Gilmore and Gomory, 1961) only looks for good ones, so it
may run on a sample of the nodes and stop at any point.
"""

from dataclasses import dataclass

import numpy as np

from kube_sunset.planner.bound.knapsack import Knapsack
from kube_sunset.planner.bound.problem import Bools, Floats, Ints, Problem
from kube_sunset.planner.bound.program import Program

_GRID = (192, 256)
_MOST_KINDS = 64
_FEW_NODES = 50
# The share of its node that a typical core or byte's pod takes, for pods to count as large.
_LARGE_SHARE = 0.18
_SAMPLED_NODES = 80
_MOST_ROUNDS = 60
_CUTS_KEPT = 4
# Below this share of the cpu or memory on the grid, the liquid is the better model.
_LEAST_ON_GRID = 0.93
# Small enough for the sums in a table to have 32 bits.
_TOP_VALUE = 1 << 20
# What a round and a new column cost, in cells of a knapsack's table.
_ROUND_WORK = 3_000_000
_COLUMN_WORK = 200_000


@dataclass(frozen=True)
class Cut:
    """The sum of `worth` over the hosts of any plan's fleet is at least `needed`."""

    worth: Ints
    needed: int


def packing_cuts(problem: Problem, work: int) -> list[Cut]:
    """Return no cuts where pods are small or too varied. `work` counts table cells."""
    if not (len(problem.pods.home) and _is_lumpy(problem)):
        return []
    stock = _Stock(problem)
    if stock.share_on_grid < _LEAST_ON_GRID:
        return []
    master = _Master(problem, stock)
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
        worth, loads, spent = stock.best_loads(values, master.hosts)
        gains = master.gains(worth * unit)
        found.append((cost - gains.sum(), Cut(worth, int(stock.totals @ values))))
        if gains.sum() < 0.001 * cost:
            break
        work -= spent + _ROUND_WORK + _COLUMN_WORK * master.add(loads, gains > 1e-6 * cost)
    found.sort(key=lambda each: -each[0])
    return [cut for _, cut in found[:_CUTS_KEPT]]


def _is_lumpy(problem: Problem) -> bool:
    """Among few nodes even a little waste can cost a whole one. Among many, pods must be large."""
    hosts, pods = problem.hosts, problem.pods
    if np.count_nonzero(~hosts.is_offer) <= _FEW_NODES:
        return True
    for resource in (0, 1):
        request = pods.request[:, resource].astype(float)
        whole = hosts.room[pods.home, resource] + np.bincount(pods.home, request)[pods.home]
        if request @ (request / np.maximum(whole, 1)) > _LARGE_SHARE * request.sum():
            return True
    return False


def _grid_unit(requests: Ints, largest_room: int, cells: int) -> int:
    """Return the unit that loses least when requests are rounded down to it."""
    amounts, counts = np.unique(requests, return_counts=True)
    finest = max(1, -(-max(largest_room, int(amounts[-1])) // cells))
    heavy = amounts[np.argsort(-amounts * counts, kind="stable")[:16]]
    parts = heavy[:, None] // np.maximum(1, heavy[:, None] // finest - np.arange(8))
    units = np.unique(np.r_[parts[parts >= finest], finest])[::-1]
    return int(units[np.argmin((amounts % units[:, None]) @ counts)])


class _Stock:
    """Kinds of pods and the room of hosts, rounded down to a grid.

    Pods that fit together still do after that, so no real load is left out.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        hosts, pods = problem.hosts, problem.pods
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

    def best_loads(self, values: Ints, wanted: Ints) -> tuple[Ints, Ints, int]:
        """Return each host's worth with its own pods, the loads of those wanted, and the work."""
        admitted = self._problem.admits[self._reach].T & (values > 0)
        menus, menu_of = np.unique(admitted, axis=0, return_inverse=True)
        menu_of = menu_of[self._problem.hosts.region]
        worth, loads, work = self.held @ values, self.held[wanted], 0
        for position, menu in enumerate(menus):
            there = menu_of == position
            if there.any():
                rooms = self._rooms[there]
                knapsack = Knapsack(self.sizes, values * menu, self._most, rooms.max(axis=0))
                worth[there] += knapsack.best(rooms)
                loads[there[wanted]] += knapsack.loads(self._rooms[wanted][there[wanted]])
                work += knapsack.work
        return worth, loads, work


def _distinct_rows(rows: Ints) -> tuple[Ints, Ints]:
    """As `np.unique(axis=0)`, which is ten times slower."""
    code = np.ravel_multi_index(tuple((rows + 1).T), tuple(rows.max(axis=0) + 2))
    _, first, inverse = np.unique(code, return_index=True, return_inverse=True)
    return rows[first], inverse


class _Master:
    """The cheapest fractional mix of the loads found so far that holds the sampled pods."""

    def __init__(self, problem: Problem, stock: _Stock) -> None:
        hosts = problem.hosts
        nodes = np.flatnonzero(~hosts.is_offer)
        nodes = nodes[:: -(-len(nodes) // _SAMPLED_NODES)]
        self.hosts = np.r_[nodes, np.flatnonzero(hosts.is_offer)]
        self._nodes, self._kinds = len(nodes), len(stock.sizes)
        # A node that stays anyway costs nothing more.
        self._price = (hosts.price * (1 - hosts.fewest))[self.hosts]
        self.program = Program(grows_by_columns=True)
        none = np.zeros(0, np.int64)
        for total in stock.held[nodes].sum(axis=0):
            self.program.add_row(none, 0, total)
        for _ in nodes:
            self.program.add_row(none, 0, -np.inf, 1)
        self.add(stock.held[self.hosts], np.arange(len(self.hosts)) < self._nodes)

    def gains(self, worth: Floats) -> Floats:
        """Return by how much each host's best load could lower the cost."""
        rent = np.zeros(len(self.hosts))
        rent[: self._nodes] = self.program.row_duals()[self._kinds :]
        gains: Floats = np.maximum(worth[self.hosts] - self._price + rent, 0)
        return gains

    def add(self, loads: Ints, chosen: Bools) -> int:
        for host in np.flatnonzero(chosen):
            rows = np.flatnonzero(loads[host])
            values = loads[host, rows]
            if host < self._nodes:
                rows, values = np.r_[rows, self._kinds + host], np.r_[values, 1]
            self.program.add_column(self._price[host], rows, values)
        return int(np.count_nonzero(chosen))
