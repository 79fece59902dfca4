"""What each strategy proposes for each pool."""

from dataclasses import replace

import numpy as np

from kube_sunset.model.work import Work
from kube_sunset.planner.groundwork import Groundwork
from kube_sunset.planner.search.fleet import Fleet
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.ordering import poured
from kube_sunset.planner.search.pools import Pool
from kube_sunset.planner.search.proposal import Option, propose
from kube_sunset.planner.surviving import surviving_options
from kube_sunset.sunsetting.packing import check_all_pods_at_a_time, check_each_pod_one_by_one

PACKINGS = {"all-at-once": check_all_pods_at_a_time, "one-by-one": check_each_pod_one_by_one}


def searched(ground: Groundwork, pools: list[Pool], work: Work) -> list[list[Option]]:
    settings = ground.situation.policy.plan
    if not ground.reserved_for:
        return propose(pools, settings.headroom / 100, settings.effort, work)
    total = sum(pool.bill for pool in pools)
    return [
        surviving_options(ground, pool, settings.effort * pool.bill / total, work) for pool in pools
    ]


def packed(ground: Groundwork, pools: list[Pool], strategy: str, work: Work) -> list[list[Option]]:
    """A packing says which nodes could go. It is cut off where it passes a limit."""
    situation, simulation = ground.situation, ground.simulation
    packing = PACKINGS[strategy](
        simulation,
        ground.drain,
        [simulation.node_name(node) for pool in pools for node in pool.candidates],
        ground.selection.spare,
        group_of={name: group.name for name, group in situation.group_by_node.items()},
        accept=ground.survival.holds,
        work=work,
    )
    retired = ground.nodes_named(packing.retired)
    options = []
    for pool in pools:
        plain = replace(pool, offers=pool.offers[:0])
        limits = Limits(plain, situation.policy.plan.headroom / 100)
        fleet = Fleet(limits.trim(retired[np.isin(retired, pool.candidates)]), plain.offers)
        options.append([Option(poured(plain, fleet), limits)])
    return options
