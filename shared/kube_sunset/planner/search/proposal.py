"""What the search gives: nodes to retire, and the additions and evictions that empty them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kube_sunset.model.units import HOURS_PER_MONTH
from kube_sunset.planner import tuning
from kube_sunset.planner.problem import Problem
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.partition import Partition
from kube_sunset.scheduler.arrays import Floats, Ints, ints
from kube_sunset.scheduler.trials import Op, Script, operations, script_of, subjects


@dataclass(frozen=True, eq=False)
class Proposal:
    # Those that it was found under, and must keep if it is trimmed.
    limits: Limits
    retired: Ints
    moves: Script

    @classmethod
    def nothing(cls, limits: Limits) -> "Proposal":
        return cls(limits, ints(), script_of())

    @classmethod
    def hardest_first(cls, limits: Limits, retired: Ints, added: Iterable[int] = ()) -> "Proposal":
        """Add every new node, and then evict the pods that are hardest to place."""
        pods = limits.partition.pods[limits.partition.leaving(retired)]
        return cls(
            limits, retired, script_of(operations(Op.ADD, added), operations(Op.EVICT, pods))
        )

    @property
    def partition(self) -> Partition:
        return self.limits.partition

    @property
    def problem(self) -> Problem:
        return self.limits.partition.problem

    @property
    def evicted(self) -> Ints:
        return subjects(self.moves, Op.EVICT)

    @property
    def added(self) -> Ints:
        return subjects(self.moves, Op.ADD)

    @property
    def columns(self) -> Floats:
        return self.limits.columns(self.retired, self.added)

    @property
    def is_allowed(self) -> bool:
        return self.limits.allow(self.retired, self.moves)

    @property
    def has_few_groups(self) -> bool:
        offers = self.problem.simulation.offers
        return not len(self.added) or self.problem.new_groups.allow(offers[at] for at in self.added)

    @property
    def script(self) -> Script:
        """Empty nodes go first and for good; the others linger to the end."""
        empty = self.problem.evictions_by_node[self.retired] == 0
        return script_of(
            operations(Op.DELETE, self.retired[empty]),
            operations(Op.CORDON, self.retired[~empty]),
            self.moves,
        )

    def gain(self, per_eviction: float = tuning.EVICTION) -> float:
        """Dollars an hour at the search's prices, less a price for each eviction."""
        problem = self.problem
        return float(
            problem.node_prices[self.retired].sum()
            - problem.offer_prices[self.added].sum()
            - self.paid_for
            - per_eviction * problem.disruption[self.evicted].sum()
        )

    @property
    def paid_for(self) -> float:
        """What it would save at list prices, and does not in cash."""
        covered = self.partition.covered
        return self.problem.cover.loss(covered @ self.columns) if len(covered) else 0.0

    def without_needless_retirements(self) -> "Proposal":
        """Keep the nodes that are paid for anyway, those with the most pods first."""
        problem, partition = self.problem, self.partition
        if not len(partition.covered):
            return self
        dropped, kept = partition.covered @ self.columns, []
        for node in self.retired[np.argsort(-problem.evictions_by_node[self.retired])].tolist():
            less = dropped - problem.cover.prices[:, node]
            regained = problem.cover.loss(dropped) - problem.cover.loss(less)
            worth = eviction_price(partition) * problem.evictions_by_node[node] + tuning.EVICTION
            if problem.node_prices[node] - regained < worth:
                dropped = less
                kept.append(node)
        fewer = self.keeping(ints(kept))
        return fewer if fewer.is_allowed else self

    def net_gain(self, partition: Partition) -> float:
        """What is left of that once evictions and swaps have been paid for."""
        premium = tuning.SWAP_PREMIUM * float(self.problem.offer_prices[self.added].sum())
        return self.gain(eviction_price(partition)) - premium

    def keeping(self, nodes: Ints) -> "Proposal":
        """Return it with these nodes, and their pods, left where they are."""
        kept = np.zeros(len(self.problem.node_prices), dtype=np.bool_)
        kept[nodes] = True
        stays = self.moves[:, 0] == Op.EVICT
        stays[stays] = kept[self.problem.simulation.home[self.moves[stays, 1]]]
        return Proposal(self.limits, self.retired[~kept[self.retired]], self.moves[~stays])

    def without_idle_additions(self) -> "Proposal":
        """Leave out each addition that no eviction follows before the next one."""
        evicts = self.moves[:, 0] == Op.EVICT
        followed = np.append(evicts[1:], False)
        return replace(self, moves=self.moves[evicts | followed[: len(evicts)]])


def eviction_price(partition: Partition) -> float:
    """A plain retirement is worth its evictions, unless part of the node may be paid for."""
    price = partition.problem.situation.policy.plan.min_saving / HOURS_PER_MONTH
    return max(price * bool(len(partition.offers) or len(partition.covered)), tuning.EVICTION)


def ranked(partition: Partition, proposals: list[Proposal]) -> list[Proposal]:
    """The best first. A swap must beat the best plain retirement by the price of its evictions."""
    proposals = [each.without_needless_retirements() for each in proposals]
    plain = [each for each in proposals if not len(each.added)]
    to_beat = max(plain, key=Proposal.gain).net_gain(partition) if plain else 0

    def pays(proposal: Proposal) -> bool:
        worth_it = proposal.net_gain(partition) > to_beat or not len(proposal.added)
        return proposal.gain() > 0 and worth_it and proposal.has_few_groups

    return sorted(filter(pays, proposals), key=lambda each: -each.gain())


@dataclass(frozen=True)
class Earlier:
    """The proposals of a problem that differs only in the partitions of some nodes."""

    proposals: Sequence[Proposal]
    changed: Collection[str]

    def still_best(self, partition: Partition) -> Proposal | None:
        """Return the one for a partition that is as it was, which needs no new search."""
        problem = partition.problem
        if not set(self.changed).isdisjoint(problem.names(partition.nodes)):
            return None
        for each in self.proposals:
            before = each.partition
            if (
                np.array_equal(before.nodes, partition.nodes)
                and np.isin(each.retired, partition.candidates).all()
                and np.isin(each.added, partition.offers).all()
                and each.problem.offers == problem.offers
            ):
                return replace(each, limits=Limits(partition))
        return None
