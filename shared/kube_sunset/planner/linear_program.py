"""A linear program in HiGHS, with limits that do not depend on the clock."""

from collections.abc import Mapping
from typing import Any

import highspy
import numpy as np
from numpy.typing import ArrayLike, NDArray

from kube_sunset.scheduler.arrays import Floats

Positions = NDArray[np.integer[Any]]
# For a program that gains columns between solves.
PRIMAL_SIMPLEX = {"simplex_strategy": 4}
NO_RESTART = {"mip_allow_restart": False}
# Among many offers, its heuristics take ten times as long as our few branches and find no more.
NO_HEURISTICS = NO_RESTART | {
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_pscost_minreliable": 0,
}
_ALWAYS = {"output_flag": False, "threads": 1, "simplex_iteration_limit": 200_000}
_NEGLIGIBLE = 1e-9


class LinearProgram:
    """Minimises. Rows and columns are known by their position. `options` are HiGHS's own."""

    def __init__(self, options: Mapping[str, Any] = {}) -> None:
        self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
        self._set({**_ALWAYS, **options})

    def add_columns(
        self, cost: ArrayLike, lower: ArrayLike = 0, upper: ArrayLike = np.inf
    ) -> Positions:
        first, none = self._highs.getNumCol(), np.zeros(0, np.int32)
        costs, lowers, uppers = np.array(np.broadcast_arrays(cost, lower, upper), float)
        count = len(costs)
        starts = np.zeros(count, np.int32)
        self._highs.addCols(count, costs, lowers, uppers, 0, starts, none, np.zeros(0))
        return np.arange(first, first + count)

    def add_column(self, cost: float, rows: Positions, values: ArrayLike) -> None:
        self._highs.addCol(
            cost, 0, np.inf, len(rows), rows.astype(np.int32), np.array(values, float)
        )

    def add_row(
        self, columns: Positions, values: ArrayLike, lower: float = -np.inf, upper: float = np.inf
    ) -> None:
        weights = np.broadcast_to(np.asarray(values, float), columns.shape)
        used = np.abs(weights) > _NEGLIGIBLE
        indices = columns[used].astype(np.int32)
        self._highs.addRow(lower, upper, len(indices), indices, weights[used])

    def bound_columns(self, columns: Positions, lower: Floats, upper: Floats) -> None:
        self._highs.changeColsBounds(len(columns), columns.astype(np.int32), lower, upper)

    def minimum(self) -> float | None:
        """Return the optimum with fractions allowed, or None if it was not reached."""
        self._highs.run()
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        return float(self._highs.getInfo().objective_function_value)

    def row_duals(self) -> Floats:
        return np.array(self._highs.getSolution().row_dual)

    def column_duals(self) -> Floats:
        return np.array(self._highs.getSolution().col_dual)

    def column_values(self) -> Floats:
        return np.array(self._highs.getSolution().col_value)

    def whole_solution(self, columns: Positions, branches: int, gap: float) -> Floats | None:
        """Return the best values that branch and bound finds, within an absolute gap."""
        self._make_whole(
            columns, {"mip_max_nodes": branches, "mip_rel_gap": 0.0, "mip_abs_gap": gap}
        )
        self._highs.run()
        if self._highs.getInfo().primal_solution_status != highspy.kSolutionStatusFeasible:
            return None
        return np.rint(self.column_values()[columns])

    def whole_bound(self, columns: Positions, branches: int, share: float) -> float:
        """Return what branch and bound proves, within a relative gap, or minus infinity."""
        self._make_whole(
            columns, {"mip_max_nodes": branches, "mip_rel_gap": share, "mip_abs_gap": 0.0}
        )
        self._highs.clearSolver()
        self._highs.run()
        proven = (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kSolutionLimit)
        if self._highs.getModelStatus() not in proven:
            return -np.inf
        return float(self._highs.getInfo().mip_dual_bound)

    def _make_whole(self, columns: Positions, options: Mapping[str, Any]) -> None:
        integer = np.full(len(columns), highspy.HighsVarType.kInteger.value, np.uint8)
        self._highs.changeColsIntegrality(len(columns), columns.astype(np.int32), integer)
        self._set(options)

    def _set(self, options: Mapping[str, Any]) -> None:
        for name, value in options.items():
            self._highs.setOptionValue(name, value)
