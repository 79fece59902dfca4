"""Each node's part of the bill, split by resource as OpenCost's specification does it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from kube_sunset.model.node import GPU_RESOURCES
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.prices import Prices

# OpenCost's dollars an hour on AWS for a millicore, a byte and a GPU.
BASE_RATES = np.array([0.031611 / 1000, 0.004237 / 2**30, 0.95])


def priced_amounts(resources: Mapping[str, int]) -> tuple[int, int, int]:
    """Return the resources that have a base rate."""
    gpus = sum(resources.get(name, 0) for name in GPU_RESOURCES)
    return resources.get(CPU, 0), resources.get(MEMORY, 0), gpus


def node_bills(prices: Prices) -> NDArray[np.float64]:
    """By node, dollars an hour that add up to the bill. A node of unknown price has NaN.

    No commitment covers spot, so what commitments save or waste falls on the other nodes.
    """
    situation, nodes = prices.situation, prices.situation.cluster.nodes
    hourly = np.array([prices.by_node[node.name] for node in nodes], np.float64)
    known = ~np.isnan(hourly)
    covered = known & ~np.array([situation.is_spot(node) for node in nodes], np.bool_)
    if (scaled := covered if covered.any() else known).any():
        rest = hourly[known & ~scaled].sum()
        hourly[scaled] *= (Bill.today(prices).hourly - rest) / hourly[scaled].sum()
    return hourly


def split_by_resource(
    hourly: NDArray[np.float64], capacity: NDArray[np.float64]
) -> NDArray[np.float64]:
    """[node, resource]: the base rates' cost of its capacity, scaled to add up to its price."""
    base = capacity * BASE_RATES
    whole = base.sum(axis=1, keepdims=True)
    shares: NDArray[np.float64] = np.divide(base, whole, out=np.zeros_like(base), where=whole > 0)
    return hourly[:, None] * shares
