"""What a pool's search minimises, and how low it could get."""

import numpy as np

from kube_sunset.model.units import HOURS_PER_MONTH
from kube_sunset.planner.search.demand import describe
from kube_sunset.planner.search.fleet import FleetModel
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.pools import Pool
from kube_sunset.planner.search.problem import EVICTION, SWAP_PREMIUM, Draft

# A draft this close to the relaxation, as a share of what is left to pay, needs no rival.
_GOOD_ENOUGH = 0.05


def net_saving(pool: Pool, draft: Draft) -> float:
    """What a draft saves once its evictions and swaps have been paid for."""
    premium = SWAP_PREMIUM * float(pool.problem.offer_prices[draft.added].sum())
    return pool.problem.saving(draft, eviction_price(pool)) - premium


def eviction_price(pool: Pool) -> float:
    """Only a swap has to pay for its evictions. A plain retirement is always worth them."""
    swapping = pool.problem.situation.policy.plan.min_saving / HOURS_PER_MONTH
    return max(swapping * (len(pool.offers) > 0), EVICTION)


class Objective:
    """`costs` has one entry for each column of the limits."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.pool = pool = limits.pool
        problem = pool.problem
        disruption = np.bincount(pool.homes, problem.disruption[pool.pods], len(pool.candidates))
        retiring = eviction_price(pool) * disruption - problem.node_prices[pool.candidates]
        # Switching to an equally good node would start its clock again.
        retiring -= (
            0.02 * np.isin(pool.candidates, problem.previous) * problem.node_prices[pool.candidates]
        )
        self.costs = np.concatenate(
            [retiring, (1 + SWAP_PREMIUM) * problem.offer_prices[pool.offers]]
        )
        self.fleets = FleetModel(pool, describe(pool), limits, self.costs)
        self.most_saving = self.fleets.most_saving()
        self.good_enough = self.most_saving - _GOOD_ENOUGH * (pool.bill - self.most_saving)

    def saving(self, draft: Draft) -> float:
        return -float(self.costs @ self.limits.columns(draft))

    def allows(self, draft: Draft) -> bool:
        return self.saving(draft) > 0 and self.limits.allow(draft)
