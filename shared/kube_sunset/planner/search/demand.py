"""A pool as liquids: what its pods need, what its nodes offer, and what may flow where."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from kube_sunset.model.node import ZONE
from kube_sunset.planner.search.pools import Pool
from kube_sunset.scheduler.kernel.native import Amounts, Floats, Ints, Mask
from kube_sunset.scheduler.rules import Kind

_MOST_LARGE_SHAPES = 10
# A pod is large if a typical node holds fewer than this many.
_LARGE = 8


@dataclass(frozen=True)
class Demand:
    """Pods that may go to the same nodes are of one sort. Nodes that take the same sorts form a
    cell. `hosts` are the pool's destinations, then its offers.
    """

    sort_of_pod: Ints
    cell_of_host: Ints
    # [sort, cell]
    admits: Mask
    # [pod, liquid] and [host, liquid]
    needs: Floats
    room: Floats
    # [host, liquid]: what a wasted share is a share of. It is 0 for what is counted whole.
    size: Floats
    # For each sort, the most pods of it that each need a node of their own.
    nodes_needed: Ints


def describe(pool: Pool) -> Demand:
    simulation = pool.problem.simulation
    sort_of_pod, reach = _sorts(pool)
    admits, cell_of_host = np.unique(reach, axis=1, return_inverse=True)
    room = np.concatenate([simulation.free[:, pool.destinations].T, pool.offer_room]).clip(min=0)
    size = np.concatenate(
        [
            simulation.allocatable[:, pool.destinations].T,
            simulation.arrays["offer_allocatable"][pool.offers],
        ]
    )
    # A node without a limit on attachments has room for all.
    room = np.minimum(room, pool.requests.sum(axis=0))
    shapes = _large_shapes(pool)
    needs = np.column_stack([pool.requests, _copies(shapes, pool.requests)])
    room = np.column_stack([_usable(room, pool.requests), _copies(shapes, room)])
    size = np.column_stack([size[:, :2], np.zeros((len(size), needs.shape[1] - 2))])
    used = needs.any(axis=0)
    scale = np.maximum(needs.max(axis=0, initial=0), 1)[used]
    return Demand(
        sort_of_pod,
        cell_of_host.ravel().astype(np.int32),
        admits,
        needs[:, used] / scale,
        room[:, used] / scale,
        size[:, used] / scale,
        _nodes_needed(pool, sort_of_pod, len(admits)),
    )


def host_zones(pool: Pool) -> Ints:
    arrays, tables = pool.problem.simulation.arrays, pool.problem.simulation.compiled.tables
    key = tables.label_key(ZONE)
    return np.concatenate(
        [arrays["domain"][key, pool.destinations], arrays["offer_domain"][key, pool.offers]]
    )


def _sorts(pool: Pool) -> tuple[Ints, Mask]:
    """A pod with a rule about zones most often has to stay in its own."""
    simulation = pool.problem.simulation
    arrays = simulation.arrays
    zones = host_zones(pool)
    home_zones = arrays["domain"][simulation.compiled.tables.label_key(ZONE), simulation.home]
    zone = np.where(pool.tied_to_zone, home_zones[pool.pods], -1)
    width = int(zone.max(initial=0)) + 2
    keys, of_pod = np.unique(pool.masks.astype(np.int64) * width + zone + 1, return_inverse=True)
    profiles = np.concatenate(
        [arrays["profile"][pool.destinations], arrays["offer_profile"][pool.offers]]
    )
    own_zone = (keys % width - 1)[:, None]
    reach = arrays["masks"][keys // width][:, profiles] & ((own_zone < 0) | (own_zone == zones))
    reach, merged = np.unique(reach, axis=0, return_inverse=True)
    return merged.ravel()[of_pod].astype(np.int32), reach


def _usable(room: Amounts, requests: Amounts) -> Floats:
    """Free cpu is of no use beside no free memory, or no free slot; likewise the other way."""
    usable = room.astype(np.float64)
    if len(requests):
        for wanted in (0, 1):
            for scarce in (1 - wanted, 2):
                ratios = requests[:, wanted] / np.maximum(requests[:, scarce], 1e-9)
                best = np.quantile(
                    ratios, 0.9, weights=requests[:, wanted] + 1, method="inverted_cdf"
                )
                usable[:, wanted] = np.minimum(usable[:, wanted], room[:, scarce] * best)
    return usable


def _large_shapes(pool: Pool) -> Amounts:
    """The cpu and memory of the large pods that take the most room in all."""
    typical = np.median(pool.problem.simulation.allocatable[:2, pool.nodes], axis=1)
    requests = pool.requests[:, :2]
    large = requests[(requests * _LARGE > typical).any(axis=1)]
    shapes, counts = np.unique(large, axis=0, return_counts=True)
    weightiest: Amounts = shapes[np.argsort(-counts * pool.worth(shapes), kind="stable")]
    return weightiest[:_MOST_LARGE_SHAPES]


def _copies(shapes: Amounts, amounts: Amounts) -> Amounts:
    """[row, shape]: how many whole pods of each shape fit in each row.

    Pods that share a node cannot add up to more copies than the node holds, so each shape is
    one more liquid, which tells where large pods would strand room.
    """
    fits = np.where(shapes > 0, amounts[:, None, :2] // np.maximum(shapes, 1), 1 << 20)
    copies: Amounts = fits.min(axis=2)
    return copies


def _nodes_needed(pool: Pool, sort_of_pod: Ints, sorts: int) -> Ints:
    simulation = pool.problem.simulation
    apart = pool.has_rule((Kind.AVOID,), per_node=True)
    groups = simulation.compiled.tables.groups.values
    needed = np.zeros(sorts, dtype=np.int32)
    pods = Counter(
        zip(
            simulation.class_of[pool.pods[apart]].tolist(), sort_of_pod[apart].tolist(), strict=True
        )
    )
    together: Counter[tuple[int, int]] = Counter()
    for (position, sort), count in pods.items():
        for rule in simulation.compiled.filters(position):
            if rule.kind == Kind.AVOID and position in groups[rule.group]:
                together[rule.group, sort] += count
                break
    for (_, sort), count in together.items():
        needed[sort] = max(needed[sort], count)
    return needed
