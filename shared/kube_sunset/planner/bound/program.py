"""A linear program in HiGHS, with limits that do not depend on the clock."""

import highspy
import numpy as np
from numpy.typing import ArrayLike

from kube_sunset.planner.bound.problem import Floats, Ints

_PRIMAL_SIMPLEX = 4
_OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "simplex_iteration_limit": 200_000,
    "mip_rel_gap": 0.0005,
    "mip_abs_gap": 0.0,
    # Only the dual bound is used, so no time goes into finding good solutions.
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_pscost_minreliable": 0,
}


class Program:
    """Minimises. Rows and columns are known by their position."""

    def __init__(self, *, grows_by_columns: bool = False) -> None:
        self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
        if grows_by_columns:
            self._highs.setOptionValue("simplex_strategy", _PRIMAL_SIMPLEX)
        for name, value in _OPTIONS.items():
            self._highs.setOptionValue(name, value)

    def add_columns(self, cost: ArrayLike, lower: ArrayLike = 0, upper: ArrayLike = np.inf) -> Ints:
        first, none = self._highs.getNumCol(), np.zeros(0, np.int32)
        costs, lowers, uppers = np.array(np.broadcast_arrays(cost, lower, upper), float)
        count = len(costs)
        starts = np.zeros(count, np.int32)
        self._highs.addCols(count, costs, lowers, uppers, 0, starts, none, np.zeros(0))
        return np.arange(first, first + count)

    def add_column(self, cost: float, rows: Ints, values: ArrayLike) -> None:
        self._highs.addCol(
            cost, 0, np.inf, len(rows), rows.astype(np.int32), np.array(values, float)
        )

    def add_row(
        self, columns: Ints, values: ArrayLike, lower: float, upper: float = np.inf
    ) -> None:
        weights = np.broadcast_to(np.asarray(values, float), columns.shape)
        used = weights != 0
        indices = columns[used].astype(np.int32)
        self._highs.addRow(lower, upper, len(indices), indices, weights[used])

    def minimum(self) -> float | None:
        """Return the optimum with fractions allowed, or None if it was not reached."""
        self._highs.run()
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        return float(self._highs.getInfo().objective_function_value)

    def row_duals(self) -> Floats:
        return np.array(self._highs.getSolution().row_dual)

    def column_values(self) -> Floats:
        return np.array(self._highs.getSolution().col_value)

    def whole_number_bound(self, columns: Ints, branches: int) -> float:
        """Return what branch and bound has proven after so many nodes, or minus infinity."""
        integer = np.full(len(columns), highspy.HighsVarType.kInteger.value, np.uint8)
        self._highs.changeColsIntegrality(len(columns), columns.astype(np.int32), integer)
        self._highs.setOptionValue("mip_max_nodes", branches)
        self._highs.clearSolver()
        self._highs.run()
        proven = (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kSolutionLimit)
        if self._highs.getModelStatus() not in proven:
            return -np.inf
        return float(self._highs.getInfo().mip_dual_bound)
