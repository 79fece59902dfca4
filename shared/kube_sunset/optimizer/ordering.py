"""First drafts: the order in which to add a fleet's nodes and evict its pods."""

from collections.abc import Iterator

import numpy as np

from kube_sunset.model.node import ZONE
from kube_sunset.optimizer.fleet import Fleet
from kube_sunset.optimizer.pools import Pool
from kube_sunset.optimizer.problem import Draft
from kube_sunset.scheduler.kernel import native
from kube_sunset.scheduler.kernel.native import Floats, Ints, Mask
from kube_sunset.scheduler.rules import Kind
from kube_sunset.scheduler.trials import Op, Script, operations, script_of

_fill_bins = native.function("fill_bins", "world array i32 array i32 array array i32 array", "i32")

# A pod that takes more of a new node than this is packed before the small ones.
_BULKY = 0.1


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


def first_drafts(pool: Pool, fleet: Fleet) -> Iterator[Draft]:
    """Yield ways to reach the fleet, those that free old nodes soonest first."""
    order = hardest_first(pool)
    order = order[np.isin(pool.candidates, fleet.retired)[pool.homes[order]]]
    if len(fleet.added):
        added = _interleaved(fleet.added)
        yield Draft(
            fleet.retired, _node_by_node(pool, fleet, added, order, _by_source(pool, fleet, order))
        )
        yield Draft(fleet.retired, _node_by_node(pool, fleet, added, order, order))
    moves = script_of(operations(Op.ADD, fleet.added), operations(Op.EVICT, pool.pods[order]))
    yield Draft(fleet.retired, moves)


def _interleaved(added: Ints) -> Ints:
    """Mix zones and types evenly, so that each new node finds pods that suit it near the front."""
    _, first, counts = np.unique(added, return_index=True, return_counts=True)
    turn = (np.arange(len(added)) - np.repeat(first, counts) + 0.5) / np.repeat(counts, counts)
    return added[np.argsort(turn, kind="stable")]


def _by_source(pool: Pool, fleet: Fleet, order: Ints) -> Ints:
    """Bulky pods, then the others node by node, the node that pays best for its evictions first."""
    problem = pool.problem
    typical = np.median(pool.offer_room[np.searchsorted(pool.offers, fleet.added), :2], axis=0)
    bulky = (pool.requests[order, :2] > _BULKY * typical).any(axis=1)
    pay = (problem.node_prices / np.maximum(problem.evictions_by_node, 1))[pool.candidates]
    rank = np.argsort(np.argsort(-pay, kind="stable"))
    return order[np.argsort(np.where(bulky, -1, rank[pool.homes[order]]), kind="stable")]


def _node_by_node(pool: Pool, fleet: Fleet, added: Ints, order: Ints, preferred: Ints) -> Script:
    """Pods that no new node can take, then each new node with its pods, then the rest."""
    simulation = pool.problem.simulation
    welcome = _fit_some_offer(pool, added)
    packed = preferred[welcome[preferred]]
    ops = np.zeros((len(added) + len(packed), 2), dtype=np.int32)
    with simulation.tentatively():
        for node in fleet.retired.tolist():
            simulation.cordon(node)
        count = _fill_bins(
            simulation.world,
            added,
            len(added),
            pool.pods[packed],
            len(packed),
            pool.tied_to_zone[packed],
            _aims(pool, fleet, order),
            simulation.compiled.tables.label_key(ZONE),
            ops,
        )
    ops = ops[:count]
    rest = pool.pods[order[welcome[order]]]
    rest = rest[~np.isin(rest, ops[ops[:, 0] == Op.EVICT, 1])]
    return script_of(
        operations(Op.EVICT, pool.pods[order[~welcome[order]]]), ops, operations(Op.EVICT, rest)
    )


def _fit_some_offer(pool: Pool, added: Ints) -> Mask:
    arrays = pool.problem.simulation.arrays
    fits = np.zeros(len(pool.pods), dtype=np.bool_)
    for offer in np.unique(added):
        room = pool.offer_room[np.searchsorted(pool.offers, offer)]
        admitted = arrays["masks"][pool.masks, arrays["offer_profile"][offer]]
        fits |= admitted & (pool.requests <= room).all(axis=1)
    return fits


def _aims(pool: Pool, fleet: Fleet, order: Ints) -> Floats:
    """How full the fleet will be of cpu and of memory, with the fuller of the two as 1."""
    kept = np.setdiff1d(pool.destinations, fleet.retired)
    room = pool.problem.simulation.free[:2, kept].clip(min=0).sum(axis=1)
    room += pool.offer_room[np.searchsorted(pool.offers, fleet.added), :2].sum(axis=0)
    shares = (pool.requests[order, :2].sum(axis=0) + 1) / (room + 1)
    aims: Floats = shares / shares.max()
    return aims
