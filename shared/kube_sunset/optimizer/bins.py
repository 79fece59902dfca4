"""Bring new nodes in one at a time, each followed by the pods that fill it.

A fresh node attracts whatever is evicted next, and a pod that goes elsewhere only leaves more
room. So a packing made this way survives the scheduler's greed.
"""

from collections.abc import Iterable

import numpy as np

from kube_sunset.model.node import ZONE
from kube_sunset.optimizer.fleet import Fleet
from kube_sunset.optimizer.limits import Limits
from kube_sunset.optimizer.pools import Pool
from kube_sunset.optimizer.problem import Draft
from kube_sunset.scheduler.kernel import native
from kube_sunset.scheduler.kernel.native import Floats, Ints, Mask
from kube_sunset.scheduler.rules import Kind
from kube_sunset.scheduler.trials import Op, Script, operations, script_of

_choose_pods = native.function(
    "choose_pods", "world i32 array i32 i32 double array i32 array array", "i32"
)

# A pod that takes more of a typical node than this is packed before the small ones.
_BULKY = 0.3
# What counts as no better, and what a node is worth more if some limit requires it anyway.
_NO_BETTER, _REQUIRED = 1.002, 1.05
_LOOK_AHEAD = 200


class Packer:
    """Packs in the simulation, which the caller must put back. `order` has the hardest first."""

    def __init__(self, pool: Pool, retired: Ints, order: Ints) -> None:
        self._pool, self._retired = pool, retired
        self._simulation = simulation = pool.problem.simulation
        self._hardest_first = pool.pods[order]
        self._waiting = pool.pods[_by_source(pool, order)]
        self._zone_key = simulation.compiled.tables.label_key(ZONE)
        self._tied = np.zeros(len(simulation.where), dtype=np.bool_)
        self._tied[pool.pods] = pool.tied_to_zone
        self._chosen, self._homes = np.zeros((2, len(order) + 1), dtype=np.int32)
        self._demand = pool.requests[order, :2].sum(axis=0)
        self._moves: list[Script] = []
        self._early: list[int] = []
        for node in retired.tolist():
            simulation.cordon(node)

    def for_fleet(self, fleet: Fleet) -> Draft:
        """Fill the given nodes. The scheduler finds places for the pods that are left."""
        for offer in _interleaved(fleet.added).tolist():
            self._commit(offer, self._try(offer))
        return self._draft()

    def choosing_types(self, limits: Limits, waste: float) -> Draft:
        """Fill the nodes that stay, up to `waste`, then buy what suits the pods that are left."""
        pool, simulation = self._pool, self._simulation
        self._reserve_room(np.setdiff1d(pool.destinations, self._retired).tolist(), waste)
        market = _Market(pool, limits, Draft(self._retired, script_of()))
        while len(self._waiting) and simulation.node_count < simulation.world.room:
            if best := self._best_buy(market):
                market.buy(best[0])
                self._commit(int(pool.offers[best[0]]), best[1])
            else:
                self._early.append(int(self._waiting[0]))
                self._waiting = self._waiting[1:]
        while simulation.node_count < simulation.world.room and (extra := market.required()) >= 0:
            market.buy(extra)
            self._commit(int(pool.offers[extra]), self._waiting[:0])
        return self._draft()

    def _draft(self) -> Draft:
        """Pods that are meant for old nodes go first, before others can take their room."""
        moves = script_of(*self._moves)
        rest = self._hardest_first[~np.isin(self._hardest_first, moves[moves[:, 0] == Op.EVICT, 1])]
        early = np.isin(rest, self._early) | ~self._welcome(rest, moves[moves[:, 0] == Op.ADD, 1])
        parts = operations(Op.EVICT, rest[early]), moves, operations(Op.EVICT, rest[~early])
        return Draft(self._retired, script_of(*parts))

    def _welcome(self, pods: Ints, offers: Ints) -> Mask:
        arrays = self._simulation.arrays
        admitting = arrays["masks"][:, np.unique(arrays["offer_profile"][offers])].any(axis=1)
        welcome: Mask = admitting[arrays["classes"][self._simulation.class_of[pods], 0]]
        return welcome

    def _reserve_room(self, kept: Iterable[int], waste: float) -> None:
        """The scheduler will place these pods as it likes, so they are the least fussy ones."""
        pool, waiting = self._pool, self._waiting
        fussy = self._tied[waiting] | (pool.problem.simulation.requests[waiting, 3:] > 0).any(
            axis=1
        )
        unwelcome = waiting[~self._welcome(waiting, pool.offers)]
        order = np.concatenate([unwelcome, waiting[~fussy], waiting[fussy]])
        for count, node in enumerate(kept):
            pods = self._choose(node, order, len(unwelcome), waste)
            self._simulation.place_all(pods, np.full(len(pods), node))
            self._demand -= self._simulation.requests[pods, :2].sum(axis=0)
            if count % 16 == 0:
                unwelcome = unwelcome[~self._simulation.arrays["replaced"][unwelcome]]
                order = order[~self._simulation.arrays["replaced"][order]]
        reserved = self._simulation.arrays["replaced"][waiting]
        self._early += waiting[reserved].tolist()
        self._waiting = waiting[~reserved]

    def _best_buy(self, market: "_Market") -> tuple[int, Ints] | None:
        """The offer that takes the first waiting pod, and the most else for its price."""
        simulation, offers, first = self._simulation, self._pool.offers, int(self._waiting[0])
        rates = market.rates(self._demand)
        appeal = market.appeal()
        hope = appeal * (np.minimum(self._pool.offer_room[:, :2], self._demand) @ rates + 1e-9)
        hope *= simulation.static_offers(first)[offers]
        hope *= (self._pool.offer_room >= simulation.request(first)).all(axis=1)
        ahead = self._waiting[:_LOOK_AHEAD]
        leader = ahead[self._tied[ahead].argmax()]
        zone = simulation.arrays["domain"][self._zone_key, simulation.home[leader]]
        nearby = simulation.arrays["offer_domain"][self._zone_key, offers] == zone
        for where in (nearby, ~nearby):
            best, best_value, seen = None, 0.0, set()
            for column in np.argsort(-hope * where, kind="stable").tolist():
                if hope[column] * where[column] <= best_value * _NO_BETTER:
                    break
                offer = simulation.offers[offers[column]]
                if (
                    kind := (
                        offer.instance_type,
                        simulation.arrays["offer_profile"][offers[column]],
                    )
                ) in seen:
                    continue
                seen.add(kind)
                pods = self._try(int(offers[column]))
                value = appeal[column] * (simulation.requests[pods, :2].sum(axis=0) @ rates + 1e-9)
                if len(pods) and pods[0] == first and value > best_value:
                    best, best_value = (column, pods), value
            if best:
                return best
        return None

    def _try(self, offer: int) -> Ints:
        with self._simulation.tentatively():
            return self._choose(self._simulation.add(offer), self._waiting, 1, 0.0)

    def _choose(self, node: int, pods: Ints, urgent: int, waste: float) -> Ints:
        count = _choose_pods(
            self._simulation.world,
            node,
            pods,
            len(pods),
            min(urgent, len(pods)),
            waste,
            self._tied,
            self._zone_key,
            self._chosen,
            self._homes,
        )
        chosen: Ints = self._chosen[:count].copy()
        return chosen

    def _commit(self, offer: int, pods: Ints) -> None:
        simulation = self._simulation
        simulation.place_all(pods, np.full(len(pods), simulation.add(offer)))
        self._demand -= simulation.requests[pods, :2].sum(axis=0)
        self._waiting = self._waiting[~simulation.arrays["replaced"][self._waiting]]
        self._moves += [operations(Op.ADD, [offer]), operations(Op.EVICT, pods)]


class _Market:
    """The pool's offers, as purchases use up the limits."""

    def __init__(self, pool: Pool, limits: Limits, start: Draft) -> None:
        self._prices = pool.problem.offer_prices[pool.offers]
        self._uses = limits.matrix[:, len(pool.candidates) :]
        self._slack = limits.bounds - limits.matrix @ limits.columns(start)
        # Pairs of rates for cpu and memory at which no offer is worth more than its price.
        room = pool.offer_room[:, :2].clip(min=1)
        mixes = np.linspace(0.02, 0.98, 49)
        pairs = np.column_stack([mixes, 1 - mixes]) / room.mean(axis=0)
        self._rates = pairs * (self._prices / (pairs @ room.T)).min(axis=1)[:, None]

    def rates(self, demand: Floats) -> Floats:
        """What cpu and memory are worth, given how much of each is still wanted."""
        rates: Floats = self._rates[(self._rates @ demand).argmax()]
        return rates

    def appeal(self) -> Floats:
        """Per dollar; 0 for an offer that a limit forbids."""
        after = self._slack[:, None] - self._uses
        forbidden = ((after < 0) & (self._uses > 0)).any(axis=0)
        settles = ((self._slack[:, None] < 0) & (after >= 0) & (self._uses == -1)).any(axis=0)
        appeal: Floats = np.where(settles, _REQUIRED, 1.0) * ~forbidden / self._prices
        return appeal

    def required(self) -> int:
        """The offer that does the most for the limits that are still broken, or -1."""
        relief = np.minimum(-self._uses, -self._slack[:, None]).clip(min=0).sum(axis=0)
        merit = relief * self.appeal()
        return int(merit.argmax()) if merit.any() else -1

    def buy(self, column: int) -> None:
        self._slack -= self._uses[:, column]


def _interleaved(added: Ints) -> Ints:
    """Mix zones and types evenly, so that each new node finds pods that suit it near the front."""
    _, first, counts = np.unique(added, return_index=True, return_counts=True)
    turn = (np.arange(len(added)) - np.repeat(first, counts) + 0.5) / np.repeat(counts, counts)
    return added[np.argsort(turn, kind="stable")]


def _by_source(pool: Pool, order: Ints) -> Ints:
    """Awkward pods first, then the others node by node, so that old nodes go as new ones come."""
    problem = pool.problem
    typical = np.median(problem.simulation.allocatable[:2, pool.nodes], axis=1)
    awkward = (pool.requests[order, :2] > _BULKY * typical).any(axis=1)
    awkward |= pool.has_rule((Kind.AVOID, Kind.SPREAD), per_node=True)[order]
    pay = (problem.node_prices / np.maximum(problem.evictions_by_node, 1))[pool.candidates]
    rank = np.argsort(np.argsort(-pay, kind="stable"))
    return order[np.argsort(np.where(awkward, -1, rank[pool.homes[order]]), kind="stable")]
