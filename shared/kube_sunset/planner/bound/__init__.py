"""A cost that no plan with the same settings can go below."""

import math

import numpy as np

from kube_sunset.planner.bound.cutting_stock import packing_cuts
from kube_sunset.planner.bound.fleet import fleet_bound
from kube_sunset.planner.bound.relaxation import covering_of, independent_parts
from kube_sunset.planner.problem import Problem
from kube_sunset.pricing.bill import Bill

# For the whole cluster. Its parts share them by their cost.
_KNAPSACK_CELLS = 400_000_000
_BRANCHES = 300
# So that a cluster of many pools takes no longer than one of few.
_PARTS_REFINED = 8


def lower_bound(problem: Problem) -> float | None:
    """Return dollars an hour at list prices, or None if no node has a price."""
    bill = Bill.today(problem.prices).list_hourly
    if not bill:
        return None
    parts = independent_parts(covering_of(problem))
    shares = [part.hosts.price[~part.hosts.is_offer].sum() / bill for part in parts]
    total = 0.0
    for rank, position in enumerate(np.argsort(np.negative(shares), kind="stable")):
        part, share = parts[position], shares[position]
        if rank < _PARTS_REFINED:
            cuts = packing_cuts(part, round(share * _KNAPSACK_CELLS))
            total += fleet_bound(part, cuts, _BRANCHES)
        else:
            total += fleet_bound(part, (), branches=0)
    return min(bill, math.floor(total * 1e6 + 1e-3) / 1e6)
