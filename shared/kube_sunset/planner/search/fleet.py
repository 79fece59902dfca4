"""Choose the target fleet with HiGHS: which nodes go, and how many of each offer come."""

from dataclasses import dataclass

import highspy
import numpy as np
from numpy.typing import ArrayLike

from kube_sunset.planner.search.demand import Demand
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.pools import Pool
from kube_sunset.scheduler.kernel.native import Floats, Ints

# The relaxation settles most columns. This many of the closest calls are decided as integers.
_OPEN_NODES, _OPEN_OFFERS = 40, 30
_BRANCHES = 30
_WHOLE = 1e-6


@dataclass(frozen=True)
class Fleet:
    retired: Ints
    # An offer appears once for each node.
    added: Ints


class FleetModel:
    """The columns of `Limits`, then a flow of each liquid from each sort of pod to each cell."""

    def __init__(self, pool: Pool, demand: Demand, limits: Limits, costs: Floats) -> None:
        self._pool, self._demand, self._limits, self._costs = pool, demand, limits, costs
        self._count = len(pool.candidates)
        column = np.full(pool.problem.simulation.node_count, -1)
        column[pool.candidates] = range(self._count)
        # A host has a column unless it stays in any case.
        self._host_column = np.concatenate(
            [column[pool.destinations], self._count + np.arange(len(pool.offers))]
        )
        self._is_offer = self._host_column >= self._count

    def most_saving(self) -> float:
        """What could be saved if nodes were divisible and no room were wasted."""
        solver = self._solver(0.0)
        solver.run()
        return -float(solver.getObjectiveValue())

    def choose(self, waste: float) -> Fleet | None:
        """Return a cheap fleet that holds the pods even if each node wastes this share."""
        solver = self._solver(waste)
        solver.run()
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        self._make_whole(solver)
        solver.run()
        if solver.getInfo().primal_solution_status != highspy.kSolutionStatusFeasible:
            return None
        chosen = np.rint(solver.getSolution().col_value[: len(self._costs)]).astype(np.int32)
        return Fleet(
            self._pool.candidates[chosen[: self._count] > 0],
            np.repeat(self._pool.offers, chosen[self._count :]),
        )

    def _make_whole(self, solver: highspy.Highs) -> None:
        solution, columns = solver.getSolution(), len(self._costs)
        values = np.array(solution.col_value[:columns])
        regret = np.abs(solution.col_dual[:columns])
        regret[np.abs(values - np.rint(values)) > _WHOLE] = -1
        lower, upper = np.rint(values), np.rint(values)
        nodes = _least(regret[: self._count], _OPEN_NODES)
        lower[nodes], upper[nodes] = 0, 1
        offers = self._count + _least(regret[self._count :], _OPEN_OFFERS)
        lower[offers] = np.maximum(np.floor(values[offers]) - 2, 0)
        upper[offers] = np.ceil(values[offers]) + 4
        every = np.arange(columns, dtype=np.int32)
        solver.changeColsBounds(columns, every, lower, upper)
        solver.changeColsIntegrality(columns, every, np.ones(columns, dtype=np.uint8))
        solver.setOptionValue(
            "mip_abs_gap", min(0.002 * self._pool.bill, 0.5 * abs(self._costs).max())
        )

    def _solver(self, waste: float) -> highspy.Highs:
        solver = highspy.Highs()  # type: ignore[no-untyped-call]
        options = {
            "output_flag": False,
            "threads": 1,
            "mip_max_nodes": _BRANCHES,
            "mip_rel_gap": 0.0,
        }
        for name, value in (options | {"mip_allow_restart": False}).items():
            solver.setOptionValue(name, value)
        rows = _Rows()
        for line, bound in zip(self._limits.matrix, self._limits.bounds, strict=True):
            rows.add(np.arange(len(line)), line, bound)
        flows = self._add_flows(rows, waste)
        self._add_node_counts(rows)
        costs = np.concatenate([self._costs, np.zeros(flows)])
        upper = np.full(len(costs), highspy.kHighsInf)
        upper[: self._count] = 1
        upper[self._count : len(self._costs)] = self._pool.problem.simulation.world.room
        solver.addVars(len(costs), np.zeros(len(costs)), upper)
        solver.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs)
        rows.give_to(solver)
        return solver

    def _add_flows(self, rows: "_Rows", waste: float) -> int:
        demand, pool = self._demand, self._pool
        room = np.maximum(demand.room - waste * demand.size, 0)
        sorts, cells = np.nonzero(demand.admits)
        first = len(self._costs)
        by_node = demand.sort_of_pod * self._count + pool.homes
        for liquid in range(room.shape[1]):
            flows = first + np.arange(len(sorts))
            first += len(sorts)
            supply = np.bincount(by_node, demand.needs[:, liquid], len(demand.admits) * self._count)
            for sort, moving in enumerate(supply.reshape(-1, self._count)):
                if moving.any():
                    outflows = flows[sorts == sort]
                    columns = np.concatenate([np.arange(self._count), outflows])
                    rows.add(columns, np.concatenate([moving, -np.ones(len(outflows))]), 0)
            for cell in range(demand.admits.shape[1]):
                inflows = flows[cells == cell]
                self._add_host_row(
                    rows, room[:, liquid] * (demand.cell_of_host == cell), 0, inflows
                )
        return first - len(self._costs)

    def _add_node_counts(self, rows: "_Rows") -> None:
        demand = self._demand
        for admits, needed in zip(demand.admits, demand.nodes_needed, strict=True):
            hosts = admits[demand.cell_of_host]
            if needed > 1:
                needed = min(needed, hosts[~self._is_offer].sum())
                self._add_host_row(rows, hosts.astype(np.float64), needed, np.empty(0, np.int64))

    def _add_host_row(
        self, rows: "_Rows", amounts: Floats, needed: float, inflows: ArrayLike
    ) -> None:
        """The hosts that are there in the end must have `needed`, and room for the inflows."""
        inflows, chosen = np.asarray(inflows), self._host_column >= 0
        signed = np.where(self._is_offer, -amounts, amounts)
        rows.add(
            np.concatenate([self._host_column[chosen], inflows]),
            np.concatenate([signed[chosen], np.ones(len(inflows))]),
            float(amounts[~self._is_offer].sum() - needed),
        )


def _least(regret: Floats, count: int) -> Ints:
    """The positions of the `count` lowest, and of all that are negative."""
    count = max(count, int((regret < 0).sum()))
    return np.argsort(regret, kind="stable")[:count].astype(np.int32)


class _Rows:
    """Rows of the form `values . columns <= bound`."""

    def __init__(self) -> None:
        self._columns: list[Ints] = []
        self._values: list[Floats] = []
        self._bounds: list[float] = []

    def add(self, columns: ArrayLike, values: Floats, bound: float) -> None:
        present = np.abs(values) > 1e-9
        self._columns.append(np.asarray(columns, dtype=np.int32)[present])
        self._values.append(values[present])
        self._bounds.append(bound)

    def give_to(self, solver: highspy.Highs) -> None:
        count = len(self._bounds)
        starts = np.cumsum([0, *map(len, self._columns)], dtype=np.int32)
        solver.addRows(
            count,
            np.full(count, -highspy.kHighsInf),
            np.array(self._bounds),
            int(starts[-1]),
            starts[:-1],
            np.concatenate(self._columns),
            np.concatenate(self._values),
        )
