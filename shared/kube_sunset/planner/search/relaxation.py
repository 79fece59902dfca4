"""A partition with its pods made divisible: what they need, and what may flow to which nodes."""

from dataclasses import dataclass

import numpy as np

from kube_sunset.planner import tuning
from kube_sunset.planner.search.partition import Partition
from kube_sunset.scheduler.arrays import Amounts, Floats, Ints, Mask
from kube_sunset.scheduler.constraints import NO_RIVALS


@dataclass(frozen=True)
class Relaxation:
    """Pods that may go to the same hosts are of one pod class, and hosts that take the same pod
    classes of one node class. The hosts are the partition's destinations, then its offers.
    """

    pod_class: Ints
    node_class: Ints
    # [pod class, node class]
    admits: Mask
    # [pod, measure] and [host, measure]
    needs: Floats
    room: Floats
    # [host, measure]: what a wasted share is a share of. It is 0 for what is counted whole.
    size: Floats
    # For each pod class, the most pods of it that each need a node of their own.
    nodes_needed: Ints


def relax(partition: Partition) -> Relaxation:
    simulation = partition.simulation
    pod_class, reach = _pod_classes(partition)
    admits, node_class = np.unique(reach, axis=1, return_inverse=True)
    room = np.concatenate(
        [simulation.free[:, partition.destinations].T, partition.offer_room]
    ).clip(min=0)
    size = np.concatenate(
        [
            simulation.allocatable[:, partition.destinations].T,
            simulation.offer_allocatable[partition.offers],
        ]
    )
    # A node without a limit on attachments has room for all.
    room = np.minimum(room, partition.requests.sum(axis=0))
    shapes = _large_shapes(partition)
    needs = np.column_stack([partition.requests, _copies(shapes, partition.requests)])
    room = np.column_stack([_usable(room, partition.requests), _copies(shapes, room)])
    # Of a resource that the pods hardly ask for, a node wastes only a share of what they could use.
    size = _usable(size, partition.requests)
    size = np.column_stack([size[:, :2], np.zeros((len(size), needs.shape[1] - 2))])
    used = needs.any(axis=0)
    scale = np.maximum(needs.max(axis=0, initial=0), 1)[used]
    return Relaxation(
        pod_class,
        node_class.ravel().astype(np.int32),
        admits,
        needs[:, used] / scale,
        room[:, used] / scale,
        size[:, used] / scale,
        _nodes_needed(partition, pod_class, len(admits)),
    )


def _pod_classes(partition: Partition) -> tuple[Ints, Mask]:
    """A pod with a rule about zones most often has to stay in its own."""
    constraints, pods = partition.simulation.constraints, partition.pods
    hosts = np.concatenate([partition.destinations, partition.offer_hosts])
    zone = np.where(
        constraints.tied_to_zone[pods], constraints.zone[partition.simulation.home[pods]], -1
    )
    width = int(zone.max(initial=0)) + 2
    keys, of_pod = np.unique(
        constraints.reach[pods].astype(np.int64) * width + zone + 1, return_inverse=True
    )
    own_zone = (keys % width - 1)[:, None]
    reach = constraints.admits[keys // width][:, constraints.node_class[hosts]]
    reach &= (own_zone < 0) | (own_zone == constraints.zone[hosts])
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


def _large_shapes(partition: Partition) -> Amounts:
    """The cpu and memory of the large pods that take the most room in all."""
    requests = partition.requests[:, :2]
    large = requests[(requests * tuning.LARGE_POD > partition.typical_node).any(axis=1)]
    shapes, counts = np.unique(large, axis=0, return_counts=True)
    weightiest: Amounts = shapes[np.argsort(-counts * partition.worth(shapes), kind="stable")]
    return weightiest[: tuning.MOST_LARGE_SHAPES]


def _copies(shapes: Amounts, amounts: Amounts) -> Amounts:
    """[row, shape]: how many whole pods of each shape fit in each row.

    Pods that share a node cannot add up to more copies than the node holds, so each shape is
    one more measure, which tells where large pods would strand room.
    """
    fits = np.where(shapes > 0, amounts[:, None, :2] // np.maximum(shapes, 1), 1 << 20)
    copies: Amounts = fits.min(axis=2)
    return copies


def _nodes_needed(partition: Partition, pod_class: Ints, pod_classes: int) -> Ints:
    rivalry = partition.simulation.constraints.rivalry[partition.pods]
    pairs = np.column_stack([pod_class, rivalry])[rivalry != NO_RIVALS]
    together, counts = np.unique(pairs, axis=0, return_counts=True)
    needed = np.zeros(pod_classes, dtype=np.int32)
    np.maximum.at(needed, together[:, 0], counts)
    return needed
