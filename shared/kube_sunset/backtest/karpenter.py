"""Karpenter 1.13 through time: it launches the cheapest types that fit, and consolidates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np

from kube_sunset.backtest.autoscaler import NEVER, Autoscaler
from kube_sunset.backtest.fleet import Fleet
from kube_sunset.candidates.node_pools import nodes_allowed
from kube_sunset.model.autoscaling import NodePool, room_in_pool
from kube_sunset.scheduler.arrays import NOWHERE, Ints, Mask, ints, positions
from kube_sunset.scheduler.replay import Shelf
from kube_sunset.scheduler.simulation import Simulation

# It validates a command for 15 seconds, and then drains.
_COMMAND_TIME = 30
# How soon a budget's schedule is looked at again.
_SCHEDULE_TIME = 900
# Its search has a deadline. This stands for it, and the others get their turn by chance.
_MOST_CANDIDATES = 200


@dataclass(frozen=True)
class Pool:
    node_pool: NodePool
    offers: Sequence[int]
    # The nodes of the snapshot that it starts with.
    nodes: Ints = field(default_factory=ints)


def shelves_of(pools: Sequence[Pool], simulation: Simulation) -> list[tuple[int, Shelf]]:
    """Each shelf, with the position of its pool."""
    first, found = len(simulation.cluster.nodes), dict[tuple[int, int, str], list[int]]()
    for position, pool in enumerate(pools):
        for offer in sorted(pool.offers, key=lambda at: simulation.offers[at].hourly_price):
            node_class = int(simulation.constraints.node_class[first + offer])
            found.setdefault((position, node_class, simulation.offers[offer].zone), []).append(
                offer
            )
    return [
        (position, Shelf(ints(offers), -pools[position].node_pool.weight))
        for (position, _, _), offers in found.items()
    ]


class Karpenter(Autoscaler):
    """`held` are the pods that it does not evict, and `start` is the replay's second 0."""

    def __init__(
        self,
        fleet: Fleet,
        pools: Sequence[Pool],
        held: Mask,
        start: datetime,
        node_start_time: int,
        seed: int,
    ) -> None:
        self._fleet, self._replay, self._simulation = fleet, fleet.replay, fleet.simulation
        self._pools = [each.node_pool for each in pools]
        self._held, self._start, self._node_start_time = held, start, node_start_time
        self._random = np.random.default_rng(seed % 2**32)
        self._owners = ints([fleet.new_owner(pool.nodes) for pool in pools])
        self._pool_of_offer = {at: n for n, pool in enumerate(pools) for at in pool.offers}
        self._pool_of_shelf = ints([n for n, _ in shelves_of(pools, self._simulation)])
        # By node. A spot node is removed, and not replaced by a cheaper one.
        self._replaceable = np.zeros(len(fleet.owner), np.bool_)
        for node in (node for pool in pools for node in pool.nodes.tolist()):
            self._replaceable[node] = not self._simulation.node(node).is_spot
        self._due = self._busy_until = 0
        self._close_full_pools()

    @property
    def due(self) -> int:
        return self._due

    def notice_change(self) -> None:
        self._due = min(self._due, max(self._replay.now, self._busy_until))

    def scale_up(self) -> bool:
        return sum(map(self._launch, self._replay.plan_claims().tolist())) > 0

    def _launch(self, offer: int) -> bool:
        pool = self._pool_of_offer[offer]
        if not self._replay.shelf_open[self._pool_of_shelf == pool].all():
            return False
        if (node := self._fleet.launch(offer, self._owners[pool])) != NOWHERE:
            self._replaceable[node] = not self._simulation.offers[offer].is_spot
        self._close_full_pools()
        return node != NOWHERE

    def _close_full_pools(self) -> None:
        for position, pool in enumerate(self._pools):
            if pool.limits:
                nodes = positions(self._fleet.owner == self._owners[position]).tolist()
                room = room_in_pool(pool, (self._simulation.node(at).capacity for at in nodes))
                self._replay.shelf_open[self._pool_of_shelf == position] = min(room.values()) > 0

    def scale_down(self) -> bool:
        self._due = NEVER
        empty, busy, allowed = self._candidates()
        nodes, offer = empty, NOWHERE
        if not len(empty) and len(busy):
            nodes, offer = self._replay.find_consolidation(
                busy, self._held, self._replaceable, self._within(busy, allowed)
            )
        if not len(nodes):
            return False
        seconds = _COMMAND_TIME
        if offer != NOWHERE and self._launch(offer):
            seconds += self._node_start_time
        self._due = self._busy_until = self._replay.now + seconds
        self._fleet.remove(nodes, seconds)
        self._close_full_pools()
        return True

    def _candidates(self) -> tuple[Ints, Ints, dict[int, int]]:
        """The empty nodes to remove, the others with the fewest pods first, and each budget."""
        now, fleet = self._replay.now, self._fleet
        moment, empty, busy, allowed = self._start + timedelta(seconds=now), [ints()], [ints()], {}
        for owner, pool in zip(self._owners.tolist(), self._pools, strict=True):
            if pool.consolidation == "none":
                continue
            nodes = positions(fleet.owner == owner)
            size, wait = len(nodes), int(pool.consolidate_after.total_seconds())
            quiet_at = self._replay.last_pod_event[nodes] + wait
            self._due = int(quiet_at[quiet_at > now].min(initial=self._due))
            if any(each.schedule for each in pool.budgets):
                self._due = min(self._due, now + _SCHEDULE_TIME)
            nodes = nodes[quiet_at <= now]
            is_empty = fleet.are_empty(nodes)
            empty.append(nodes[is_empty][: nodes_allowed(pool, size, "Empty", moment)])
            allowed[owner] = nodes_allowed(pool, size, "Underutilized", moment)
            if pool.consolidation == "underutilized" and allowed[owner]:
                busy.append(nodes[~is_empty])
        nodes = np.concatenate(busy)
        nodes = nodes[np.argsort(fleet.pods_on(nodes), kind="stable")]
        if len(nodes) > _MOST_CANDIDATES:
            self._random.shuffle(nodes[_MOST_CANDIDATES // 2 :])
        return np.concatenate(empty), nodes[:_MOST_CANDIDATES], allowed

    def _within(self, nodes: Ints, allowed: dict[int, int]) -> int:
        """How many of the first nodes the budgets let go together."""
        taken: Counter[int] = Counter()
        for count, owner in enumerate(self._fleet.owner[nodes].tolist()):
            taken[owner] += 1
            if taken[owner] > allowed[owner]:
                return count
        return len(nodes)
