"""Bring new nodes in one at a time, each followed by the pods that fill it.

A fresh node attracts whatever is evicted next, and a pod that goes elsewhere only leaves more
room. So a packing made this way survives the scheduler's greed.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy

import numpy as np

from kube_sunset.model.node import ZONE
from kube_sunset.planner.search.fleet import Fleet
from kube_sunset.planner.search.ordering import leaving
from kube_sunset.planner.search.pools import Pool
from kube_sunset.planner.search.problem import Draft
from kube_sunset.planner.search.wanderers import wanderers
from kube_sunset.scheduler.kernel import native
from kube_sunset.scheduler.kernel.native import Amounts, Ints, Mask
from kube_sunset.scheduler.rules import Kind
from kube_sunset.scheduler.trials import Op, Script, operations, run_trials, script_of, subjects

_choose_pods = native.function(
    "choose_pods", "world i32 array i32 i32 double array i32 array array", "i32"
)

# A pod that takes more of a typical node than this is packed before the small ones.
_BULKY = 0.3
_PODS_PER_SHUNNING_POD = 3000
# The shares of each node that stays to leave free, tried in turn.
_WASTES = (0.03, 0.06, 0.1, 0.16, 0.3, 1.0)


class Bins:
    """Packs in the simulation, which the caller must put back."""

    def __init__(self, pool: Pool, retired: Ints) -> None:
        order = leaving(pool, retired)
        self.pool, self.retired = pool, retired
        self._simulation = simulation = pool.problem.simulation
        self._hardest_first = pool.pods[order]
        self.waiting = pool.pods[_by_source(pool, order)]
        self.zone_key = simulation.compiled.tables.label_key(ZONE)
        self.tied = np.zeros(len(simulation.where), dtype=np.bool_)
        self.tied[pool.pods] = pool.tied_to_zone
        self._chosen, self._homes = np.zeros((2, len(order) + 1), dtype=np.int32)
        self.demand: Amounts = pool.requests[order, :2].sum(axis=0)
        self._moves: list[Script] = []
        self._early: list[int] = []
        for node in retired.tolist():
            simulation.cordon(node)
        self._wanderers = wanderers(pool, order)
        self._first_nodes: list[int] = []

    def for_fleet(self, fleet: Fleet) -> Draft:
        """Fill the given nodes. The scheduler finds places for the pods that are left."""
        for offer in _interleaved(fleet.added).tolist():
            self.commit(offer, self.try_offer(offer))
        return self.draft()

    @property
    def added(self) -> Ints:
        return subjects(script_of(*self._moves), Op.ADD)

    @contextmanager
    def rehearsal(self) -> Iterator["Bins"]:
        """Yield bins that only the wanderers wait for, and forget what is done with them."""
        alone = copy(self)
        alone.waiting, alone._moves, alone._early = self._wanderers, [], []
        alone.demand = self._simulation.requests[self._wanderers, :2].sum(axis=0)
        with self._simulation.tentatively():
            yield alone

    def add_first(self, offer: int) -> None:
        """Bring in a node before any pod moves, to be filled like those that stay."""
        self._simulation.add(offer)
        self._first_nodes.append(offer)

    def give_up_first(self) -> None:
        """Leave the first waiting pod to find its place among the nodes that stay."""
        self._early.append(int(self.waiting[0]))
        self.waiting = self.waiting[1:]

    def fill_present_nodes(self, trials: int, safety: float) -> None:
        """The scheduler places these pods as it likes, so trials decide how full nodes can get."""
        simulation, problem = self._simulation, self.pool.problem
        added = range(len(simulation.cluster.nodes), simulation.node_count)
        nodes = [*np.setdiff1d(self.pool.destinations, self.retired).tolist(), *added]
        for waste in _WASTES:
            with simulation.tentatively():
                self._reserve(nodes, waste)
                pods = self.waiting[simulation.arrays["replaced"][self.waiting]]
            script = operations(Op.EVICT, self._early_order(pods))
            if not run_trials(simulation, script, trials, problem.situation.seed).failures:
                break
        self._reserve(nodes, waste * safety)
        reserved = simulation.arrays["replaced"][self.waiting]
        self._early = self.waiting[reserved].tolist()
        self.demand = self.demand - simulation.requests[self._early, :2].sum(axis=0)
        self.waiting = self.waiting[~reserved]

    def _reserve(self, nodes: Iterable[int], waste: float) -> None:
        """Pods that can go only now come first, and then the least fussy."""
        simulation, waiting = self._simulation, self.waiting
        fussy = self.tied[waiting] | (simulation.requests[waiting, 3:] > 0).any(axis=1)
        urgent = np.concatenate(
            [self._wanderers, waiting[~self._welcome(waiting, self.pool.offers)]]
        )
        order = np.concatenate([urgent, waiting[~fussy], waiting[fussy]])
        for count, node in enumerate(nodes):
            pods = self._choose(node, order, len(urgent), waste)
            simulation.place_all(pods, np.full(len(pods), node))
            if count % 16 == 0:
                urgent = urgent[~simulation.arrays["replaced"][urgent]]
                order = order[~simulation.arrays["replaced"][order]]

    def _early_order(self, pods: Ints) -> Ints:
        order = self._hardest_first[np.isin(self._hardest_first, pods)]
        return order[np.argsort(~np.isin(order, self._wanderers), kind="stable")]

    def draft(self) -> Draft:
        """Pods that are meant for old nodes go first, before others can take their room."""
        moves = script_of(*self._moves)
        rest = self._hardest_first[~np.isin(self._hardest_first, subjects(moves, Op.EVICT))]
        early = np.isin(rest, self._early) | ~self._welcome(rest, subjects(moves, Op.ADD))
        return Draft(
            self.retired,
            script_of(
                operations(Op.ADD, self._first_nodes),
                operations(Op.EVICT, self._early_order(rest[early])),
                moves,
                operations(Op.EVICT, rest[~early]),
            ),
        )

    def _welcome(self, pods: Ints, offers: Ints) -> Mask:
        arrays = self._simulation.arrays
        profiles = np.unique(arrays["offer_profile"][offers])
        admitting: Mask = np.logical_or.reduce(arrays["masks"][:, profiles], axis=1)
        welcome: Mask = admitting[arrays["classes"][self._simulation.class_of[pods], 0]]
        return welcome

    def try_offer(self, offer: int) -> Ints:
        with self._simulation.tentatively():
            return self._choose(self._simulation.add(offer), self.waiting, 1, 0.0)

    def try_load(self, offer: int, parts: list[tuple[Ints, int]]) -> Ints:
        """Return so many of each part's pods and whatever else then fits, or none."""
        simulation, taken = self._simulation, []
        with simulation.tentatively():
            node = simulation.add(offer)
            for pods, count in parts:
                taken.append(self._choose(node, pods, len(pods), 0.0)[:count])
                if len(taken[-1]) < count:
                    return pods[:0]
                simulation.place_all(taken[-1], np.full(count, node))
            return np.concatenate([*taken, self._choose(node, self.waiting, 0, 0.0)])

    def _choose(self, node: int, pods: Ints, urgent: int, waste: float) -> Ints:
        count = _choose_pods(
            self._simulation.world,
            node,
            pods,
            len(pods),
            min(urgent, len(pods)),
            waste,
            self.tied,
            self.zone_key,
            self._chosen,
            self._homes,
        )
        chosen: Ints = self._chosen[:count].copy()
        return chosen

    def commit(self, offer: int, pods: Ints) -> None:
        simulation = self._simulation
        simulation.place_all(pods, np.full(len(pods), simulation.add(offer)))
        self.demand = self.demand - simulation.requests[pods, :2].sum(axis=0)
        self.waiting = self.waiting[~simulation.arrays["replaced"][self.waiting]]
        self._moves += [operations(Op.ADD, [offer]), operations(Op.EVICT, pods)]


def _interleaved(added: Ints) -> Ints:
    """Mix zones and types evenly, so that each new node finds pods that suit it near the front."""
    _, first, counts = np.unique(added, return_index=True, return_counts=True)
    turn = (np.arange(len(added)) - np.repeat(first, counts) + 0.5) / np.repeat(counts, counts)
    ordered: Ints = added[np.argsort(turn, kind="stable")]
    return ordered


def _by_source(pool: Pool, order: Ints) -> Ints:
    """Awkward pods first, then the others node by node, so that old nodes go as new ones come."""
    problem = pool.problem
    typical = np.median(problem.simulation.allocatable[:2, pool.nodes], axis=1)
    awkward = (pool.requests[order, :2] > _BULKY * typical).any(axis=1)
    # Pods that shun each other need a node each, so a sizeable set cannot wait for the last few.
    classes = problem.simulation.class_of[pool.pods[order]]
    sizeable = np.bincount(classes)[classes] * _PODS_PER_SHUNNING_POD > len(order)
    awkward |= sizeable & pool.has_rule((Kind.AVOID, Kind.SPREAD), per_node=True)[order]
    pay = (problem.node_prices / np.maximum(problem.evictions_by_node, 1))[pool.candidates]
    rank = np.argsort(np.argsort(-pay, kind="stable"))
    return order[np.argsort(np.where(awkward, -1, rank[pool.homes[order]]), kind="stable")]
