"""Split a cluster into pools that share no pods, rules or groups, and can be planned apart."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kube_sunset.model.node import HOSTNAME
from kube_sunset.planner.search.problem import Problem
from kube_sunset.scheduler.kernel.native import Amounts, Floats, Ints, Mask
from kube_sunset.scheduler.rules import Kind
from kube_sunset.scheduler.tables import PER_NODE

# On EC2 a core costs about as much as this many bytes of memory.
_BYTES_PER_CORE = 9 * 2**30


@dataclass(frozen=True)
class Pool:
    problem: Problem
    nodes: Ints
    candidates: Ints
    # The movable pods of the candidates.
    pods: Ints
    offers: Ints

    @cached_property
    def bill(self) -> float:
        return float(self.problem.node_prices[self.nodes].sum())

    @cached_property
    def destinations(self) -> Ints:
        simulation = self.problem.simulation
        return self.nodes[(simulation.usable & simulation.schedulable)[self.nodes]]

    @cached_property
    def homes(self) -> Ints:
        """For each pod, the position of its node among the candidates."""
        position = np.zeros(self.problem.simulation.node_count, dtype=np.int32)
        position[self.candidates] = range(len(self.candidates))
        return position[self.problem.simulation.home[self.pods]]

    @cached_property
    def requests(self) -> Amounts:
        return self.problem.simulation.requests[self.pods]

    @cached_property
    def offer_room(self) -> Amounts:
        """[offer, resource]: what a new node has left once its DaemonSets run."""
        arrays = self.problem.simulation.arrays
        room: Amounts = (arrays["offer_allocatable"] - arrays["offer_daemons"][:, :-2])[self.offers]
        return room

    def worth(self, amounts: Amounts) -> Floats:
        """Dollars an hour for the cpu and memory of each row, at this pool's average price."""
        weights = np.array([1 / 1000, 1 / _BYTES_PER_CORE])
        capacity = self.problem.simulation.allocatable[:2, self.nodes].sum(axis=1) @ weights
        worth: Floats = amounts[..., :2] @ weights * self.bill / max(capacity, 1e-9)
        return worth

    def has_rule(self, kinds: tuple[Kind, ...], *, per_node: bool) -> Mask:
        """For each pod, whether it has such a filter on single nodes, or on larger domains."""
        simulation = self.problem.simulation
        node_keys = (PER_NODE, simulation.compiled.tables.label_key(HOSTNAME))
        rules, classes = simulation.arrays["rules"], simulation.arrays["classes"]
        wanted = np.isin(rules[:, 0], kinds) & (np.isin(rules[:, 2], node_keys) == per_node)
        before = np.concatenate([[0], np.cumsum(wanted)])
        having: Mask = (before[classes[:, 4]] > before[classes[:, 3]])[
            simulation.class_of[self.pods]
        ]
        return having

    @cached_property
    def tied_to_zone(self) -> Mask:
        return self.has_rule((Kind.AVOID, Kind.JOIN, Kind.SPREAD), per_node=False)

    @cached_property
    def masks(self) -> Ints:
        """For each pod, its row of static masks."""
        simulation = self.problem.simulation
        rows: Ints = simulation.arrays["classes"][simulation.class_of[self.pods], 0]
        return rows


def without_offers(pool: Pool) -> Pool:
    """Also drops the candidates that have a pod which no present node would take."""
    simulation = pool.problem.simulation
    stuck = simulation.home[pool.pods[~simulation.have_other_places(pool.pods)]]
    return replace(
        pool,
        candidates=pool.candidates[~np.isin(pool.candidates, stuck)],
        pods=pool.pods[~np.isin(simulation.home[pool.pods], stuck)],
        offers=pool.offers[:0],
    )


class _Partition:
    def __init__(self, size: int) -> None:
        self.label = np.arange(size)

    def join(self, members: Ints) -> None:
        labels = np.unique(self.label[members])
        if len(labels) > 1:
            self.label[np.isin(self.label, labels)] = labels[0]


def split(problem: Problem, *, together: bool = False) -> list[Pool]:
    """Return the pools that have a candidate. `together` makes one of them all."""
    simulation = problem.simulation
    count, compiled = simulation.node_count, simulation.compiled
    # Positions are those of compiled.nodes: the cluster's nodes, then the offers.
    partition = _Partition(len(compiled.nodes))
    pods = problem.movable[np.isin(simulation.home[problem.movable], problem.candidates)]
    masks = np.array(compiled.masks)[simulation.class_of[pods]]
    for mask in np.unique(masks):
        reach = np.flatnonzero(compiled.tables.mask_row(mask)[compiled.profile])
        partition.join(np.concatenate([reach, simulation.home[pods[masks == mask]]]))
    for name, group in problem.situation.groups.items():
        members = [simulation.node_index[node.name] for node in group.nodes]
        members += [count + i for i, offer in enumerate(simulation.offers) if offer.group == name]
        partition.join(np.array(members))
    if together:
        partition.label[:] = 0
    _join_by_rules(problem, pods, partition)

    label = partition.label
    return [
        Pool(
            problem,
            nodes=np.flatnonzero(label[:count] == each).astype(np.int32),
            candidates=problem.candidates[label[problem.candidates] == each],
            pods=pods[label[simulation.home[pods]] == each],
            offers=np.flatnonzero(label[count:] == each).astype(np.int32),
        )
        for each in np.unique(label[problem.candidates])
    ]


def _join_by_rules(problem: Problem, pods: Ints, partition: _Partition) -> None:
    """A filter ties its pod's pool to the pools of the moving pods that it counts."""
    simulation = problem.simulation
    if len(np.unique(partition.label[problem.candidates])) < 2:
        return
    home_of = dict(
        zip(simulation.class_of[pods].tolist(), simulation.home[pods].tolist(), strict=True)
    )
    groups = simulation.compiled.tables.groups.values
    for position, home in home_of.items():
        for rule in simulation.compiled.filters(position):
            if rule.key != PER_NODE and groups[rule.group] != (position,):
                homes = [home_of[each] for each in groups[rule.group] if each in home_of]
                partition.join(np.array([home, *homes]))
