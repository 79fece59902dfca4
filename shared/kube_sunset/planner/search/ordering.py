"""The order in which pods are best poured into a fleet that is already there."""

import numpy as np

from kube_sunset.planner.search.fleet import Fleet
from kube_sunset.planner.search.pools import Pool
from kube_sunset.planner.search.problem import Draft
from kube_sunset.scheduler.kernel.native import Floats, Ints
from kube_sunset.scheduler.rules import Kind
from kube_sunset.scheduler.trials import Op, operations, script_of


def _difficulty(pool: Pool) -> Floats:
    """A pod is as hard to place as it is large, and harder the fewer nodes it may use."""
    simulation = pool.problem.simulation
    size = pool.requests / np.maximum(simulation.allocatable[:, pool.nodes].mean(axis=1), 1)
    size[:, 2] = 0
    profiles = np.bincount(
        simulation.arrays["profile"][pool.nodes], minlength=simulation.world.profiles
    )
    reach = (simulation.arrays["masks"] @ profiles)[pool.masks] / len(pool.nodes)
    reach = np.where(pool.tied_to_zone, reach / 2, reach)
    reach = np.where(pool.has_rule((Kind.AVOID, Kind.SPREAD), per_node=True), reach / 2, reach)
    difficulty: Floats = (size.max(axis=1) + size[:, :2].mean(axis=1)) / np.sqrt(reach + 0.01)
    return difficulty


def hardest_first(pool: Pool) -> Ints:
    """Return positions in `pool.pods`. Small pods go last, since they fill any gap."""
    return np.argsort(-_difficulty(pool), kind="stable").astype(np.int32)


def leaving(pool: Pool, retired: Ints) -> Ints:
    """Like `hardest_first`, for the pods of these nodes."""
    order = hardest_first(pool)
    return order[np.isin(pool.candidates, retired)[pool.homes[order]]]


def poured(pool: Pool, fleet: Fleet) -> Draft:
    """Add every new node, then evict the hardest pods first."""
    pods = pool.pods[leaving(pool, fleet.retired)]
    moves = script_of(operations(Op.ADD, fleet.added), operations(Op.EVICT, pods))
    return Draft(fleet.retired, moves)
