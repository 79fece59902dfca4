"""Bring new nodes in one at a time, each followed by the pods that fill it.

A fresh node attracts whatever is evicted next, and a pod that goes elsewhere only leaves more
room. So a packing made this way survives the scheduler's greed.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy

import numpy as np

from kube_sunset.planner import tuning
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.partition import Partition
from kube_sunset.planner.search.proposal import Proposal
from kube_sunset.scheduler.arrays import Amounts, Ints, Mask
from kube_sunset.scheduler.packing import of_uncertain_zone, pods_to_fill
from kube_sunset.scheduler.trials import Op, Script, operations, run_trials, script_of, subjects


class Filling:
    """Packs in the simulation, which the caller must put back."""

    def __init__(self, limits: Limits, retired: Ints) -> None:
        self.limits, self.retired = limits, retired
        self.partition = partition = limits.partition
        self._simulation = simulation = partition.simulation
        order = partition.leaving(retired)
        self._hardest_first = partition.pods[order]
        self.waiting = partition.pods[_by_source(partition, order)]
        self.demand: Amounts = partition.requests[order, :2].sum(axis=0)
        self._moves: list[Script] = []
        self._early: list[int] = []
        for node in retired.tolist():
            simulation.cordon(node)
        self._uncertain = of_uncertain_zone(simulation, self._hardest_first, partition.nodes)
        self._first_nodes: list[int] = []

    def of_nodes(self, added: Ints) -> Proposal:
        """Fill the given nodes. The scheduler finds places for the pods that are left."""
        for offer in _interleaved(added).tolist():
            self.commit(offer, self.try_offer(offer))
        return self.proposal()

    @property
    def added(self) -> Ints:
        return subjects(script_of(*self._moves), Op.ADD)

    @contextmanager
    def rehearsal(self) -> Iterator["Filling"]:
        """Yield one for only the pods of uncertain zone, and forget what is done with it."""
        alone = copy(self)
        alone.start_over(self._uncertain)
        with self._simulation.tentatively():
            yield alone

    def start_over(self, pods: Ints) -> None:
        self.waiting, self._moves, self._early = pods, [], []
        self.demand = self._simulation.requests[pods, :2].sum(axis=0)

    def add_first(self, offer: int) -> None:
        """Bring in a node before any pod moves, to be filled like those that stay."""
        self._simulation.add(offer)
        self._first_nodes.append(offer)

    def give_up_first(self) -> None:
        """Leave the first waiting pod to find its place among the nodes that stay."""
        self._early.append(int(self.waiting[0]))
        self.waiting = self.waiting[1:]

    def fill_present_nodes(self, runs: int, safety: float) -> None:
        """The scheduler places these pods as it likes, so runs decide how full nodes can get."""
        simulation, problem = self._simulation, self.partition.problem
        added = range(len(simulation.cluster.nodes), simulation.node_count)
        nodes = [*np.setdiff1d(self.partition.destinations, self.retired).tolist(), *added]
        for waste in tuning.FILL_WASTES:
            with simulation.tentatively():
                self._reserve(nodes, waste)
                pods = self.waiting[simulation.moved[self.waiting]]
            script = operations(Op.EVICT, self._early_order(pods))
            if not run_trials(simulation, script, runs, problem.situation.seed).failures:
                break
        self._reserve(nodes, waste * safety)
        reserved = simulation.moved[self.waiting]
        self._early = self.waiting[reserved].tolist()
        self.demand = self.demand - simulation.requests[self._early, :2].sum(axis=0)
        self.waiting = self.waiting[~reserved]

    def _reserve(self, nodes: Iterable[int], waste: float) -> None:
        """Pods that can go only now come first, and then the least fussy."""
        simulation, waiting = self._simulation, self.waiting
        fussy = simulation.constraints.tied_to_zone[waiting] | (
            simulation.requests[waiting, 3:] > 0
        ).any(axis=1)
        urgent = np.concatenate(
            [self._uncertain, waiting[~self._welcome(waiting, self.partition.offers)]]
        )
        order = np.concatenate([urgent, waiting[~fussy], waiting[fussy]])
        for count, node in enumerate(nodes):
            pods = pods_to_fill(self._simulation, node, order, len(urgent), waste)
            simulation.place_all(pods, np.full(len(pods), node))
            if count % 16 == 0:
                urgent = urgent[~simulation.moved[urgent]]
                order = order[~simulation.moved[order]]

    def _early_order(self, pods: Ints) -> Ints:
        order = self._hardest_first[np.isin(self._hardest_first, pods)]
        return order[np.argsort(~np.isin(order, self._uncertain), kind="stable")]

    def proposal(self) -> Proposal:
        """Pods that are meant for old nodes go first, before others can take their room."""
        moves = script_of(*self._moves)
        rest = self._hardest_first[~np.isin(self._hardest_first, subjects(moves, Op.EVICT))]
        early = np.isin(rest, self._early) | ~self._welcome(rest, subjects(moves, Op.ADD))
        return Proposal(
            self.limits,
            self.retired,
            script_of(
                operations(Op.ADD, self._first_nodes),
                operations(Op.EVICT, self._early_order(rest[early])),
                moves,
                operations(Op.EVICT, rest[~early]),
            ),
        )

    def _welcome(self, pods: Ints, offers: Ints) -> Mask:
        constraints, hosts = (
            self._simulation.constraints,
            len(self._simulation.cluster.nodes) + offers,
        )
        admitting = constraints.admits[:, np.unique(constraints.node_class[hosts])].sum(axis=1) > 0
        welcome: Mask = admitting[constraints.reach[pods]]
        return welcome

    def try_offer(self, offer: int) -> Ints:
        with self._simulation.tentatively():
            return pods_to_fill(self._simulation, self._simulation.add(offer), self.waiting, 1, 0.0)

    def try_pattern(self, offer: int, parts: list[tuple[Ints, int]]) -> Ints:
        """Return so many of each part's pods and whatever else then fits, or none."""
        simulation, taken = self._simulation, []
        with simulation.tentatively():
            node = simulation.add(offer)
            for pods, count in parts:
                taken.append(pods_to_fill(self._simulation, node, pods, len(pods), 0.0)[:count])
                if len(taken[-1]) < count:
                    return pods[:0]
                simulation.place_all(taken[-1], np.full(count, node))
            return np.concatenate(
                [*taken, pods_to_fill(self._simulation, node, self.waiting, 0, 0.0)]
            )

    def commit(self, offer: int, pods: Ints) -> None:
        simulation = self._simulation
        simulation.place_all(pods, np.full(len(pods), simulation.add(offer)))
        self.demand = self.demand - simulation.requests[pods, :2].sum(axis=0)
        self.waiting = self.waiting[~simulation.moved[self.waiting]]
        self._moves += [operations(Op.ADD, [offer]), operations(Op.EVICT, pods)]


def _interleaved(added: Ints) -> Ints:
    """Mix zones and types evenly, so that each new node finds pods that suit it near the front."""
    _, first, counts = np.unique(added, return_index=True, return_counts=True)
    turn = (np.arange(len(added)) - np.repeat(first, counts) + 0.5) / np.repeat(counts, counts)
    ordered: Ints = added[np.argsort(turn, kind="stable")]
    return ordered


def _by_source(partition: Partition, order: Ints) -> Ints:
    """Awkward pods first, then the others node by node, so that old nodes go as new ones come."""
    problem = partition.problem
    awkward = (partition.requests[order, :2] > tuning.BULKY_SHARE * partition.typical_node).any(
        axis=1
    )
    # Pods that shun each other need a node each, so a sizeable set cannot wait for the last few.
    classes = problem.simulation.class_of[partition.pods[order]]
    sizeable = np.bincount(classes)[classes] * tuning.PODS_PER_SHUNNING_POD > len(order)
    awkward |= sizeable & problem.simulation.constraints.keeps_apart[partition.pods[order]]
    pay = (problem.node_prices / np.maximum(problem.evictions_by_node, 1))[partition.candidates]
    rank = np.argsort(np.argsort(-pay, kind="stable"))
    return order[np.argsort(np.where(awkward, -1, rank[partition.homes[order]]), kind="stable")]
