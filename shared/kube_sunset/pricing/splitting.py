"""Each node's part of the bill, split by resource as OpenCost's specification does it."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from kube_sunset.model.node import GPU_RESOURCES
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.commitments import Instance, Usage, cash
from kube_sunset.pricing.prices import Prices

# OpenCost's dollars an hour on AWS for a millicore, a byte and a GPU.
BASE_RATES = np.array([0.031611 / 1000, 0.004237 / 2**30, 0.95])
_TINY = 1e-9


def priced_amounts(resources: Mapping[str, int]) -> tuple[int, int, int]:
    """Return the resources that have a base rate."""
    gpus = sum(resources.get(name, 0) for name in GPU_RESOURCES)
    return resources.get(CPU, 0), resources.get(MEMORY, 0), gpus


def node_bills(prices: Prices) -> NDArray[np.float64]:
    """By node, dollars an hour that add up to the bill. A node of unknown price has NaN.

    A family pays for its own reservations and Instance plans. What Compute plans save or leave
    unused is shared by the spend that is then left for them, which is never spot.
    """
    bill, nodes = Bill.today(prices), prices.situation.cluster.nodes
    instances = [prices.instances[node.name] for node in nodes]
    hourly = np.array([prices.by_node[node.name] for node in nodes], np.float64)
    families = np.array([_family(each) for each in instances], np.str_)
    weights = np.where(families != "", hourly, 0)
    own_terms = defaultdict(list)
    for each in bill.terms:
        if name := each.commitment.family or each.commitment.type:
            own_terms[name.partition(".")[0]].append(each)
    for family, terms in own_terms.items():
        if (members := families == family).any():
            kinds, counts = bill.usage
            rows = [row for row, each in enumerate(kinds) if _family(each) == family]
            paid = cash(Usage([kinds[row] for row in rows], counts[rows]), terms)
            shares = hourly[members] / hourly[members].sum()
            hourly[members] = shares * paid
            weights[members] = shares * (paid - sum(each.fee for each in terms))
    rest = bill.hourly - np.nansum(hourly)
    # The bill is a mean of past hours, so today's spot nodes alone may cost more.
    if weights.sum() <= max(-rest - _TINY, _TINY):
        weights = np.nan_to_num(hourly)
    return hourly + rest * weights / weights.sum() if weights.any() else hourly


def _family(instance: Instance | None) -> str:
    """Empty for what no commitment can cover."""
    return instance.type.partition(".")[0] if instance and not instance.is_spot else ""


def split_by_resource(
    hourly: NDArray[np.float64], capacity: NDArray[np.float64]
) -> NDArray[np.float64]:
    """[node, resource]: the base rates' cost of its capacity, scaled to add up to its price."""
    base = capacity * BASE_RATES
    whole = base.sum(axis=1, keepdims=True)
    shares: NDArray[np.float64] = np.divide(base, whole, out=np.zeros_like(base), where=whole > 0)
    return hourly[:, None] * shares
