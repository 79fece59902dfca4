"""A cost that no plan with the same settings can go below."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from kube_sunset.model.drain import DrainReport
from kube_sunset.model.offers import Offer
from kube_sunset.model.situation import Situation
from kube_sunset.planner.bound.cutting_stock import packing_cuts
from kube_sunset.planner.bound.liquid import fleet_bound
from kube_sunset.planner.bound.problem import independent_parts
from kube_sunset.planner.bound.relaxation import relax
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.simulation import Simulation

# For the whole cluster. Its parts share them by their cost.
_KNAPSACK_CELLS = 400_000_000
_BRANCHES = 300
# So that a cluster of many pools takes no longer than one of few.
_PARTS_REFINED = 8


def lower_bound(
    situation: Situation,
    simulation: Simulation,
    drain: DrainReport,
    candidates: Collection[str],
    offers: Sequence[Offer],
) -> float | None:
    """Return dollars an hour, or None if no node has a price.

    `simulation` must be as it was built, with `offers`. It is only read.
    """
    bill = Bill.today(Prices(situation)).hourly
    if not bill:
        return None
    parts = independent_parts(relax(situation, simulation, drain, candidates, offers))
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
