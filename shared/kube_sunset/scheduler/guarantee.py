"""A sufficient test that pods find room in any order, whatever nodes the scheduler picks."""

from collections.abc import Sequence

import numpy as np

from kube_sunset.model.node import HOSTNAME
from kube_sunset.scheduler.kernel.native import Amounts, Ints, Mask
from kube_sunset.scheduler.rules import Kind
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.tables import PER_NODE


def always_placed(
    simulation: Simulation,
    pods: Sequence[int] | Ints,
    nodes: Mask,
    earlier: Sequence[int] | Ints = (),
) -> bool:
    """Say whether each of `pods` is sure of a place on `nodes`.

    The pods of `earlier` may have taken room there first. All of them must be lifted, or on
    other nodes. Spread constraints, required affinity and rules that span several nodes are
    beyond this argument, and give False.
    """
    movers = np.concatenate([pods, earlier]).astype(np.int32)
    mover_classes = simulation.class_of[movers]
    requests = simulation.requests[movers]
    total, largest = requests.sum(axis=0), requests.max(axis=0, initial=0)
    _, examples = np.unique(mover_classes[: len(pods)], return_index=True)
    for pod in movers[examples].tolist():
        rivals = _rivals(simulation, pod, mover_classes)
        if rivals is None:
            return False
        request = simulation.request(pod)
        asked = request > 0
        room = simulation.free[:, simulation.feasible(pod) & nodes][asked] - request[asked, None]
        by_demand = _nodes_filled(room, (total - request)[asked])
        by_count = _nodes_crowded(room, largest[asked], len(movers) - 1)
        if min(by_demand, by_count) + rivals >= room.shape[1]:
            return False
    return True


def _rivals(simulation: Simulation, pod: int, mover_classes: Ints) -> int | None:
    """Count the moving pods that can each close a node to this pod, if they can do no worse."""
    compiled = simulation.compiled
    own = int(simulation.class_of[pod])
    per_node = (PER_NODE, compiled.tables.label_key(HOSTNAME))
    classes: set[int] = set()
    for rule in compiled.filters(own):
        if rule.kind != Kind.AVOID or rule.key not in per_node:
            return None
        classes.update(compiled.tables.groups.values[rule.group])
    return int(np.isin(mover_classes, [*classes]).sum()) - (own in classes) if classes else 0


def _nodes_filled(room: Amounts, demand: Amounts) -> int:
    """The most nodes that the others can close, if their demand could be split at will."""
    price = np.cumsum(np.sort(np.maximum(room, -1) + 1, axis=1), axis=1)
    return int((price <= demand[:, None]).sum())


def _nodes_crowded(room: Amounts, largest: Amounts, others: int) -> int:
    """The most nodes that the others can close, if each were as large as the largest."""
    pods_to_close = (np.maximum(room, -1) // largest[:, None] + 1).min(axis=0)
    return int((np.cumsum(np.sort(pods_to_close)) <= others).sum())
