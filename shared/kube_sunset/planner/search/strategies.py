"""What each strategy proposes for each partition, the best first. A partition may have nothing."""

from collections.abc import Sequence

import numpy as np

from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.planner import tuning
from kube_sunset.planner.search.cheapest import cheapest
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.partition import Partition
from kube_sunset.planner.search.proposal import Earlier, Proposal
from kube_sunset.sunsetting.packing import check_all_pods_at_a_time, check_each_pod_one_by_one

PACKINGS = {"all-at-once": check_all_pods_at_a_time, "one-by-one": check_each_pod_one_by_one}


def search(
    partitions: Sequence[Partition],
    strategy: str,
    budget: SearchBudget,
    earlier: Earlier | None = None,
) -> list[list[Proposal]]:
    if not partitions:
        return []
    if strategy in PACKINGS:
        return _packed(partitions, strategy, budget)
    work = tuning.WORK * partitions[0].problem.situation.policy.plan.effort
    total = sum(each.bill for each in partitions)
    return [
        [same]
        if earlier and (same := earlier.still_best(each))
        else cheapest(each, work * each.bill / total, budget)
        for each in partitions
    ]


def _packed(
    partitions: Sequence[Partition], strategy: str, budget: SearchBudget
) -> list[list[Proposal]]:
    """A packing says which nodes could go. It is cut off where it passes a limit."""
    problem = partitions[0].problem
    packing = PACKINGS[strategy](
        problem.simulation,
        problem.drain,
        problem.names(node for each in partitions for node in each.candidates),
        problem.selection.spare,
        group_of={name: group.name for name, group in problem.situation.group_by_node.items()},
        accept=(lambda: problem.capacity.shortfall() is None) if problem.capacity else None,
        work=budget,
    )
    retired = problem.simulation.nodes_named(packing.retired)
    proposals = []
    for partition in partitions:
        limits = Limits(partition.without_offers())
        allowed = limits.trim(retired[np.isin(retired, partition.candidates)])
        proposals.append([Proposal.hardest_first(limits, allowed).without_needless_retirements()])
    return proposals
