"""What a fleet must respect whatever the scheduler does, as linear limits.

The columns are a partition's candidates (1 if retired), then its offers (how many are added).
Doing nothing is within the limits, unless a scenario has shown today's fleet to be too small.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from kube_sunset.capacity.needs import Need
from kube_sunset.model.autoscaling import room_in_pool
from kube_sunset.model.offers import Offer
from kube_sunset.model.reasons import Code, ObjectRef, Reason
from kube_sunset.model.units import counted
from kube_sunset.planner.search.partition import Partition
from kube_sunset.scheduler.arrays import Floats, Ints
from kube_sunset.scheduler.trials import Op, Script, subjects

_TOLERANCE = 1e-7


@dataclass(frozen=True)
class _Row:
    retiring: ArrayLike
    adding: ArrayLike
    bound: float
    # What to tell of a node that stays because of this row.
    reason: Reason | None = None
    may_exceed_today: bool = False


class Limits:
    """With `in_turns`, a retired node makes way for a new one under its group's maximum.

    With `spanning`, each new group has about as many nodes in each of its zones.
    """

    def __init__(
        self,
        partition: Partition,
        needs: Sequence[Need] = (),
        *,
        in_turns: bool = False,
        spanning: bool = False,
    ) -> None:
        self.partition, self.needs = partition, needs
        self._in_turns, self._spanning = in_turns, spanning
        rows = [*_room(partition), *_evictions(partition), *_groups(partition, in_turns)]
        if len(partition.offers):
            rows += [*_zones(partition), *_like_for_like(partition)]
        rows += _even_zones(partition) if spanning else ()
        rows += [_spare_room(partition, need) for need in needs]
        count = len(partition.candidates)
        self.matrix = np.zeros((len(rows), count + len(partition.offers)))
        for line, row in zip(self.matrix, rows, strict=True):
            line[:count], line[count:] = row.retiring, row.adding
        self.bounds = np.array(
            [
                (row.bound if row.may_exceed_today else max(row.bound, 0)) + _TOLERANCE
                for row in rows
            ]
        )
        self.reasons = [row.reason for row in rows]

    def needing(self, needs: Sequence[Need]) -> "Limits":
        return Limits(self.partition, needs, in_turns=self._in_turns, spanning=self._spanning)

    def spanning(self, offers: Ints) -> "Limits":
        """The same limits with only these offers, and new groups that span their zones."""
        partition = replace(self.partition, offers=offers)
        return Limits(partition, self.needs, in_turns=self._in_turns, spanning=True)

    def columns(self, retired: Ints, added: Ints) -> Floats:
        offers = self.partition.offers
        counts = np.bincount(np.searchsorted(offers, added), minlength=len(offers))
        return np.concatenate([np.isin(self.partition.candidates, retired), counts]).astype(
            np.float64
        )

    def allow(self, retired: Ints, moves: Script) -> bool:
        columns = self.columns(retired, subjects(moves, Op.ADD))
        within = bool((self.matrix @ columns <= self.bounds).all())
        return within and (not self._in_turns or _never_too_large(self.partition, retired, moves))

    def trim(self, retired: Ints) -> Ints:
        """Go through these nodes in order, and pass over each that would break a limit."""
        column = {
            node: position for position, node in enumerate(self.partition.candidates.tolist())
        }
        used, allowed = np.zeros(len(self.bounds)), []
        for node in retired.tolist():
            if ((more := used + self.matrix[:, column[node]]) <= self.bounds).all():
                used = more
                allowed.append(node)
        return np.array(allowed, dtype=np.int32)

    def against_retiring(self, columns: Floats) -> dict[int, list[Reason]]:
        """For each candidate that stays, the limits that retiring it too would break."""
        slack = self.bounds - self.matrix @ columns
        found = defaultdict(list)
        for line, left, reason in zip(self.matrix, slack, self.reasons, strict=True):
            if reason:
                breaks = ((line > left) & (columns == 0))[: len(self.partition.candidates)]
                for node in self.partition.candidates[breaks].tolist():
                    found[node].append(reason)
        return found


def _offers(partition: Partition) -> Sequence[Offer]:
    return [partition.simulation.offers[offer] for offer in partition.offers]


def _spare_room(partition: Partition, need: Need) -> _Row:
    weights = need.weights / max(need.weights.max(), 1)
    at_least = need.at_least / max(need.weights.max(), 1)
    retiring = weights[partition.candidates] * np.isin(partition.candidates, partition.destinations)
    bound = weights[partition.destinations].sum() - at_least
    return _Row(retiring, -weights[partition.offer_hosts], float(bound), None, need.proven)


def _room(partition: Partition) -> Iterator[_Row]:
    """The cpu and memory left must hold the moving pods, and the headroom."""
    simulation = partition.simulation
    headroom = partition.problem.situation.policy.plan.headroom / 100
    stays_open = np.isin(partition.candidates, partition.destinations)
    for resource, name in enumerate(("cpu", "memory")):
        allocatable = simulation.allocatable[resource]
        spare = np.maximum(simulation.free[resource], 0) - headroom * allocatable
        moving = np.bincount(
            partition.homes, partition.requests[:, resource], len(partition.candidates)
        )
        new = simulation.offer_allocatable[partition.offers, resource]
        scale = max(float(allocatable[partition.nodes].mean()), 1)
        message = f"Without it, less than {100 * headroom:g}% of its pool's {name} would be free."
        yield _Row(
            (spare[partition.candidates] * stays_open + moving) / scale,
            (headroom * new - partition.offer_room[:, resource]) / scale,
            float(spare[partition.destinations].sum()) / scale,
            Reason(code=Code.HEADROOM, message=message) if headroom else None,
        )


def _evictions(partition: Partition) -> Iterator[_Row]:
    most = partition.problem.situation.policy.plan.max_evictions
    if most is not None:
        message = f"Its pods would take the plan past the limit of {counted(most, 'eviction')}."
        reason = Reason(code=Code.EVICTION_LIMIT, message=message)
        yield _Row(partition.problem.evictions_by_node[partition.candidates], 0, most, reason)


def _group_names(partition: Partition) -> list[str]:
    problem = partition.problem
    nodes = (problem.simulation.cluster.nodes[node] for node in partition.candidates)
    return [problem.situation.group_by_node[node.name].name for node in nodes]


def _never_too_large(partition: Partition, retired: Ints, moves: Script) -> bool:
    """Whether every group is within its maximum each time that it gains a node."""
    problem, simulation = partition.problem, partition.simulation
    evictions = np.flatnonzero(moves[:, 0] == Op.EVICT)
    emptied_at = np.full(len(problem.node_prices), -1)
    np.maximum.at(emptied_at, simulation.home[subjects(moves, Op.EVICT)], evictions)
    added_at = np.flatnonzero(moves[:, 0] == Op.ADD)
    gaining = np.array([simulation.offers[offer].group for offer in subjects(moves, Op.ADD)])
    for name in set(gaining.tolist()):
        group, arrivals = problem.situation.groups[name], added_at[gaining == name]
        leaving = np.intersect1d(retired, [simulation.node_index[n.name] for n in group.nodes])
        gone = np.searchsorted(np.sort(emptied_at[leaving]), arrivals)
        growth = np.arange(1, len(arrivals) + 1) - gone
        if group.room_to_grow is not None and growth.max() > group.room_to_grow:
            return False
    return True


def _groups(partition: Partition, in_turns: bool) -> Iterator[_Row]:
    situation, offers = partition.problem.situation, _offers(partition)
    retiring, adding = (
        np.array(_group_names(partition)),
        np.array([o.group for o in offers], dtype=str),
    )
    for name in sorted({*retiring, *adding}):
        group, spare = situation.groups[name], partition.problem.selection.spare.get(name, 0)
        if spare < (retiring == name).sum():
            reason = Reason(
                code=Code.GROUP_MINIMUM,
                message=f"The plan takes group {name} down to its minimum of {group.min_size}.",
                object=ObjectRef(kind="NodeGroup", name=name),
            )
            yield _Row(retiring == name, 0, spare, reason)
        if name not in adding:
            continue
        if group.room_to_grow is not None:
            yield _Row(-1.0 * in_turns * (retiring == name), adding == name, group.room_to_grow)
        if node_pool := group.node_pool(situation.cluster.node_pools):
            capacities = (node.capacity for node in group.nodes)
            for resource, left in room_in_pool(node_pool, capacities).items():
                taken = [
                    1 if resource == "nodes" else o.node.capacity.get(resource, 0) for o in offers
                ]
                scale = max(1, *taken)
                yield _Row(0, (adding == name) * np.array(taken) / scale, left / scale)
        # Groups often share subnets, so a partition takes only its share of the addresses left.
        share = partition.bill / partition.problem.node_prices.sum()
        for zone, free in group.cloud.free_addresses.items() if group.cloud else ():
            yield _Row(
                0, [offer.addresses * (offer.zone == zone) for offer in offers], share * free
            )


def _zones(partition: Partition) -> Iterator[_Row]:
    """With replacements, every group that runs workloads keeps a node in each of its zones."""
    problem, offers = partition.problem, _offers(partition)
    nodes, index = problem.simulation.cluster.nodes, problem.simulation.node_index
    retiring, adding = (
        np.array(_group_names(partition)),
        np.array([offer.group for offer in offers]),
    )
    node_zones = np.array([nodes[node].zone for node in partition.candidates])
    offer_zones = np.array([offer.zone for offer in offers])
    for name in sorted({*retiring}):
        group = problem.situation.groups[name]
        if not any(problem.evictions_by_node[index[node.name]] for node in group.nodes):
            yield _Row(0, adding == name, 0)
            continue
        for zone in group.zones:
            here = (retiring == name) & (node_zones == zone)
            if here.sum() == sum(node.zone == zone for node in group.nodes):
                message = f"It is the last node of group {name} in {zone}, which a swap must keep."
                reason = Reason(code=Code.LAST_IN_ZONE, message=message)
                new = (adding == name) & (offer_zones == zone)
                yield _Row(here, -1.0 * new, here.sum() - 1, reason)


def _even_zones(partition: Partition) -> Iterator[_Row]:
    problem, offers = partition.problem, _offers(partition)
    names, zones = (
        np.array(each, dtype=str)
        for each in ([o.new_group or "" for o in offers], [o.zone for o in offers])
    )
    for name, group in sorted({(o.new_group, o.group) for o in offers if o.new_group}):
        if group not in problem.new_groups.zone_bound:
            for one, other in permutations(problem.situation.groups[group].zones, 2):
                yield _Row(0, (names == name) * (1.0 * (zones == one) - (zones == other)), 1)


def _like_for_like(partition: Partition) -> Iterator[_Row]:
    """Spot, or another architecture, may replace only its own kind."""
    situation, simulation = partition.problem.situation, partition.simulation
    nodes = [simulation.cluster.nodes[node] for node in partition.candidates]
    old = [(node.arch, node.os, situation.is_spot(node)) for node in nodes]
    new = [(offer.node.arch, offer.node.os, offer.node.is_spot) for offer in _offers(partition)]
    if len({*old, *new}) < 2:
        return
    old_worth = partition.worth(simulation.allocatable[:, partition.candidates].T)
    new_worth = partition.worth(simulation.offer_allocatable[partition.offers])
    for kind in sorted({*new}):
        yield _Row(-old_worth * [k == kind for k in old], new_worth * [k == kind for k in new], 0)
