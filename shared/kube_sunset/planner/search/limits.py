"""What a fleet must respect whatever the scheduler does, as linear limits.

The columns are a pool's candidates (1 if retired), then its offers (how many are added).
Doing nothing is always within the limits.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kube_sunset.model.offers import Offer
from kube_sunset.model.reasons import Code, ObjectRef, Reason
from kube_sunset.model.units import counted
from kube_sunset.planner.offers import room_in_pool
from kube_sunset.planner.search.pools import Pool
from kube_sunset.planner.search.problem import Draft
from kube_sunset.scheduler.kernel.native import Floats, Ints
from kube_sunset.scheduler.trials import Op

_TOLERANCE = 1e-7


@dataclass(frozen=True)
class _Row:
    retiring: ArrayLike
    adding: ArrayLike
    bound: float
    # What to tell of a node that stays because of this row.
    reason: Reason | None = None


class Limits:
    """With `in_turns`, a retired node makes way for a new one under its group's maximum."""

    def __init__(self, pool: Pool, headroom: float, *, in_turns: bool = False) -> None:
        self.pool, self._in_turns = pool, in_turns
        rows = [*_room(pool, headroom), *_evictions(pool), *_groups(pool, in_turns)]
        if len(pool.offers):
            rows += [*_zones(pool), *_like_for_like(pool)]
        count = len(pool.candidates)
        self.matrix = np.zeros((len(rows), count + len(pool.offers)))
        for line, row in zip(self.matrix, rows, strict=True):
            line[:count], line[count:] = row.retiring, row.adding
        self.bounds = np.array([max(row.bound, 0) + _TOLERANCE for row in rows])
        self.reasons = [row.reason for row in rows]

    def columns(self, draft: Draft) -> Floats:
        pool = self.pool
        added = np.bincount(np.searchsorted(pool.offers, draft.added), minlength=len(pool.offers))
        return np.concatenate([np.isin(pool.candidates, draft.retired), added]).astype(np.float64)

    def allow(self, draft: Draft) -> bool:
        within = bool((self.matrix @ self.columns(draft) <= self.bounds).all())
        return within and (not self._in_turns or _never_too_large(self.pool, draft))

    def trim(self, retired: Ints) -> Ints:
        """Go through these nodes in order, and pass over each that would break a limit."""
        column = {node: position for position, node in enumerate(self.pool.candidates.tolist())}
        used, allowed = np.zeros(len(self.bounds)), []
        for node in retired.tolist():
            if ((more := used + self.matrix[:, column[node]]) <= self.bounds).all():
                used = more
                allowed.append(node)
        return np.array(allowed, dtype=np.int32)

    def against_retiring(self, draft: Draft) -> dict[int, list[Reason]]:
        """For each candidate that stays, the limits that retiring it too would break."""
        columns = self.columns(draft)
        slack = self.bounds - self.matrix @ columns
        found = defaultdict(list)
        for line, left, reason in zip(self.matrix, slack, self.reasons, strict=True):
            if reason:
                breaks = ((line > left) & (columns == 0))[: len(self.pool.candidates)]
                for node in self.pool.candidates[breaks].tolist():
                    found[node].append(reason)
        return found


def _offers(pool: Pool) -> Sequence[Offer]:
    return [pool.problem.simulation.offers[offer] for offer in pool.offers]


def _room(pool: Pool, headroom: float) -> Iterator[_Row]:
    """The cpu and memory left must hold the moving pods, and the headroom."""
    simulation = pool.problem.simulation
    stays_open = np.isin(pool.candidates, pool.destinations)
    for resource, name in enumerate(("cpu", "memory")):
        allocatable = simulation.allocatable[resource]
        spare = np.maximum(simulation.free[resource], 0) - headroom * allocatable
        moving = np.bincount(pool.homes, pool.requests[:, resource], len(pool.candidates))
        new = simulation.arrays["offer_allocatable"][pool.offers, resource]
        scale = max(float(allocatable[pool.nodes].mean()), 1)
        message = f"Without it, less than {100 * headroom:g}% of its pool's {name} would be free."
        yield _Row(
            (spare[pool.candidates] * stays_open + moving) / scale,
            (headroom * new - pool.offer_room[:, resource]) / scale,
            float(spare[pool.destinations].sum()) / scale,
            Reason(code=Code.HEADROOM, message=message) if headroom else None,
        )


def _evictions(pool: Pool) -> Iterator[_Row]:
    most = pool.problem.situation.policy.plan.max_evictions
    if most is not None:
        message = f"Its pods would take the plan past the limit of {counted(most, 'eviction')}."
        reason = Reason(code=Code.EVICTION_LIMIT, message=message)
        yield _Row(pool.problem.evictions_by_node[pool.candidates], 0, most, reason)


def _group_names(pool: Pool) -> list[str]:
    problem = pool.problem
    nodes = (problem.simulation.cluster.nodes[node] for node in pool.candidates)
    return [problem.situation.group_by_node[node.name].name for node in nodes]


def _never_too_large(pool: Pool, draft: Draft) -> bool:
    """Whether every group is within its maximum each time that it gains a node."""
    problem, simulation = pool.problem, pool.problem.simulation
    evictions = np.flatnonzero(draft.moves[:, 0] == Op.EVICT)
    emptied_at = np.full(len(problem.node_prices), -1)
    np.maximum.at(emptied_at, simulation.home[draft.evicted], evictions)
    added_at = np.flatnonzero(draft.moves[:, 0] == Op.ADD)
    gaining = np.array([simulation.offers[offer].group for offer in draft.added])
    for name in set(gaining.tolist()):
        group, arrivals = problem.situation.groups[name], added_at[gaining == name]
        leaving = np.intersect1d(
            draft.retired, [simulation.node_index[n.name] for n in group.nodes]
        )
        gone = np.searchsorted(np.sort(emptied_at[leaving]), arrivals)
        growth = np.arange(1, len(arrivals) + 1) - gone
        if group.room_to_grow is not None and growth.max() > group.room_to_grow:
            return False
    return True


def _groups(pool: Pool, in_turns: bool) -> Iterator[_Row]:
    situation, offers = pool.problem.situation, _offers(pool)
    retiring, adding = np.array(_group_names(pool)), np.array([o.group for o in offers], dtype=str)
    node_pools = {each.name: each for each in situation.cluster.node_pools}
    for name in sorted({*retiring, *adding}):
        group, spare = situation.groups[name], pool.problem.spare.get(name, 0)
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
        if name in node_pools:
            capacities = (node.capacity for node in group.nodes)
            for resource, left in room_in_pool(node_pools[name], capacities).items():
                taken = [
                    1 if resource == "nodes" else o.node.capacity.get(resource, 0) for o in offers
                ]
                scale = max(1, *taken)
                yield _Row(0, (adding == name) * np.array(taken) / scale, left / scale)
        # Groups often share subnets, so a pool takes only its share of the addresses left.
        share = pool.bill / pool.problem.node_prices.sum()
        for zone, free in group.cloud.free_addresses.items() if group.cloud else ():
            yield _Row(
                0, [offer.addresses * (offer.zone == zone) for offer in offers], share * free
            )


def _zones(pool: Pool) -> Iterator[_Row]:
    """With replacements, every group that runs workloads keeps a node in each of its zones."""
    problem, offers = pool.problem, _offers(pool)
    nodes, index = problem.simulation.cluster.nodes, problem.simulation.node_index
    retiring, adding = np.array(_group_names(pool)), np.array([offer.group for offer in offers])
    node_zones = np.array([nodes[node].zone for node in pool.candidates])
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


def _like_for_like(pool: Pool) -> Iterator[_Row]:
    """Spot, or another architecture, may replace only its own kind."""
    situation, simulation = pool.problem.situation, pool.problem.simulation
    nodes = [simulation.cluster.nodes[node] for node in pool.candidates]
    old = [(node.arch, node.os, situation.is_spot(node)) for node in nodes]
    new = [(offer.node.arch, offer.node.os, offer.node.is_spot) for offer in _offers(pool)]
    if len({*old, *new}) < 2:
        return
    old_worth = pool.worth(simulation.allocatable[:, pool.candidates].T)
    new_worth = pool.worth(simulation.arrays["offer_allocatable"][pool.offers])
    for kind in sorted({*new}):
        yield _Row(-old_worth * [k == kind for k in old], new_worth * [k == kind for k in new], 0)
