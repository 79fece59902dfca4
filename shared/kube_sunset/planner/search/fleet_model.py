"""What a partition's search minimises, and the fleets that HiGHS chooses for it."""

import numpy as np

from kube_sunset.planner import tuning
from kube_sunset.planner.linear_program import NO_HEURISTICS, NO_RESTART, LinearProgram, Positions
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.proposal import Proposal, eviction_price
from kube_sunset.planner.search.relaxation import relax
from kube_sunset.scheduler.arrays import Floats, Ints, ints

_WHOLE = 1e-6


class FleetModel:
    """The columns of `Limits`, then a flow of each measure from each pod class to each node class.

    `costs` has one entry for each column of the limits.
    """

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.partition = partition = limits.partition
        problem, candidates = partition.problem, partition.candidates
        prices = problem.node_prices[candidates]
        disruption = np.bincount(
            partition.homes, problem.disruption[partition.pods], len(candidates)
        )
        on_the_clock = [name in problem.selection.previous for name in problem.names(candidates)]
        retiring = eviction_price(partition) * disruption - prices
        retiring -= tuning.CLOCK_PREMIUM * np.array(on_the_clock) * prices
        adding = (1 + tuning.SWAP_PREMIUM) * problem.offer_prices[partition.offers]
        self.costs = np.concatenate([retiring, adding])
        self._relaxed, self._count = relax(partition), len(candidates)
        column = np.full(partition.simulation.node_count, -1)
        column[candidates] = range(self._count)
        # A host has a column unless it stays in any case.
        self._host_column = np.concatenate(
            [column[partition.destinations], self._count + np.arange(len(partition.offers))]
        )
        self._is_offer = self._host_column >= self._count
        # What could be gained if nodes were divisible and no room were wasted.
        self.most_gain = -(self.program(0.0).minimum() or 0)
        self.good_enough = self.most_gain - tuning.GOOD_ENOUGH * (partition.bill - self.most_gain)

    def gain(self, proposal: Proposal) -> float:
        return -float(self.costs @ proposal.columns) - proposal.paid_for

    def choose(self, waste: float) -> Proposal | None:
        """Return a cheap fleet that holds the pods even if each node wastes this share."""
        program, partition = self.program(waste), self.partition
        if program.minimum() is None:
            return None
        columns = np.arange(len(self.costs))
        program.bound_columns(columns, *self._close_calls(program))
        share = tuning.FLEET_GAP_WITH_NEEDS if self.limits.needs else tuning.FLEET_GAP
        gap = min(share * partition.bill, 0.5 * abs(self.costs).max())
        if len(partition.covered) and not self.limits.needs:
            # Many fleets save the same in cash, and only their evictions tell them apart.
            gap = min(gap, tuning.EVICTION_GAP * eviction_price(partition) * len(partition.pods))
        if (chosen := program.whole_solution(columns, tuning.FLEET_BRANCHES, gap)) is None:
            return None
        added = np.repeat(partition.offers, ints(chosen[self._count :]))
        if len(added) > partition.simulation.spare_nodes:
            return None
        return Proposal.hardest_first(
            self.limits, partition.candidates[chosen[: self._count] > 0], added
        )

    def _close_calls(self, program: LinearProgram) -> tuple[Floats, Floats]:
        """Return bounds that fix every column which the relaxation is sure of."""
        values = program.column_values()[: len(self.costs)]
        regret = np.abs(program.column_duals()[: len(self.costs)])
        regret[np.abs(values - np.rint(values)) > _WHOLE] = -1
        lower, upper = np.rint(values), np.rint(values)
        nodes = _least(regret[: self._count], tuning.OPEN_NODES)
        lower[nodes], upper[nodes] = 0, 1
        offers = self._count + _least(regret[self._count :], tuning.OPEN_OFFERS)
        lower[offers] = np.maximum(np.floor(values[offers]) - 2, 0)
        upper[offers] = np.ceil(values[offers]) + 4
        return lower, upper

    def program(self, waste: float) -> LinearProgram:
        program, simulation = (
            LinearProgram(NO_HEURISTICS if len(self.partition.offers) else NO_RESTART),
            self.partition.simulation,
        )
        most = np.full(len(self.costs), simulation.node_count + simulation.spare_nodes)
        most[: self._count] = 1
        columns = program.add_columns(self.costs, 0, most)
        for line, bound in zip(self.limits.matrix, self.limits.bounds, strict=True):
            program.add_row(columns, line, upper=bound)
        self._add_cover(program, columns)
        self._add_flows(program, waste)
        relaxed = self._relaxed
        for admits, needed in zip(relaxed.admits, relaxed.nodes_needed, strict=True):
            hosts = admits[relaxed.node_class]
            if needed > 1:
                needed = min(needed, hosts[~self._is_offer].sum())
                self._add_host_row(program, hosts.astype(np.float64), needed, columns[:0])
        return program

    def _add_cover(self, program: LinearProgram, columns: Positions) -> None:
        """What is paid for and unused costs its price. One column has each row's, and one all."""
        cover, covered = self.partition.problem.cover, self.partition.covered
        if not len(covered):
            return
        today = cover.unused(0 * cover.excess)
        program.add_columns([-today], 1, 1)
        unused = program.add_columns(np.arange(len(covered)) == 0)
        for line, own, excess in zip(covered, unused, cover.excess, strict=True):
            program.add_row(np.r_[columns, own], np.r_[line, -1], upper=excess)
        program.add_row(unused, np.r_[-1, np.ones(len(unused) - 1)], upper=0)

    def _add_flows(self, program: LinearProgram, waste: float) -> None:
        relaxed, count = self._relaxed, self._count
        room = np.maximum(relaxed.room - waste * relaxed.size, 0)
        sources, sinks = np.nonzero(relaxed.admits)
        by_node = relaxed.pod_class * count + self.partition.homes
        for measure in range(room.shape[1]):
            flows = program.add_columns(np.zeros(len(sources)))
            supply = np.bincount(by_node, relaxed.needs[:, measure], len(relaxed.admits) * count)
            for pod_class, moving in enumerate(supply.reshape(-1, count)):
                if moving.any():
                    out = flows[sources == pod_class]
                    program.add_row(
                        np.r_[np.arange(count), out], np.r_[moving, -np.ones(len(out))], upper=0
                    )
            for node_class in range(relaxed.admits.shape[1]):
                amounts = room[:, measure] * (relaxed.node_class == node_class)
                self._add_host_row(program, amounts, 0, flows[sinks == node_class])

    def _add_host_row(
        self, program: LinearProgram, amounts: Floats, needed: float, inflows: Positions
    ) -> None:
        """The hosts that are there in the end must have `needed`, and room for the inflows."""
        chosen, signed = self._host_column >= 0, np.where(self._is_offer, -amounts, amounts)
        program.add_row(
            np.concatenate([self._host_column[chosen], inflows]),
            np.concatenate([signed[chosen], np.ones(len(inflows))]),
            upper=float(amounts[~self._is_offer].sum() - needed),
        )


def _least(regret: Floats, count: int) -> Ints:
    """The positions of the `count` lowest, and of all that are negative."""
    return ints(np.argsort(regret, kind="stable")[: max(count, int((regret < 0).sum()))])
