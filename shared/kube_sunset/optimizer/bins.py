"""Bring new nodes in one at a time, each followed by the pods that fill it.

A fresh node attracts whatever is evicted next, and a pod that goes elsewhere only leaves more
room. So a packing made this way survives the scheduler's greed.
"""

from collections.abc import Iterable

import numpy as np

from kube_sunset.model.node import ZONE
from kube_sunset.optimizer.fleet import Fleet
from kube_sunset.optimizer.limits import Limits
from kube_sunset.optimizer.market import Market
from kube_sunset.optimizer.pools import Pool
from kube_sunset.optimizer.problem import Draft
from kube_sunset.optimizer.wanderers import wanderers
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
_NO_BETTER = 1.002
_LOOK_AHEAD = 200
# The shares of each node that stays to leave free, tried in turn, and a cautious packing's margin.
_WASTES = (0.03, 0.06, 0.1, 0.16, 0.3, 1.0)
_SAFETY = 1.4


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
        self._demand: Amounts = pool.requests[order, :2].sum(axis=0)
        self._moves: list[Script] = []
        self._early: list[int] = []
        for node in retired.tolist():
            simulation.cordon(node)
        self._wanderers = wanderers(pool, order)
        self._first_nodes: list[int] = []

    def for_fleet(self, fleet: Fleet) -> Draft:
        """Fill the given nodes. The scheduler finds places for the pods that are left."""
        for offer in _interleaved(fleet.added).tolist():
            self._commit(offer, self._try(offer))
        return self._draft()

    def choosing_types(self, limits: Limits, *, cautious: bool, trials: int) -> Draft:
        """Fill the nodes that stay, then buy what suits the pods that are left.

        A cautious packing first brings in enough nodes for the pods that might go to any zone.
        """
        pool, simulation = self._pool, self._simulation
        market = Market(pool, limits, Draft(self._retired, script_of()))
        if cautious:
            self._add_room_for_wanderers(
                market, Market(pool, limits, Draft(self._retired, script_of()))
            )
        self._fill_present_nodes(trials, _SAFETY if cautious else 1)
        self._early += self._buy_for_waiting(market)
        while simulation.node_count < simulation.world.room and (extra := market.required()) >= 0:
            market.buy(extra)
            self._commit(int(pool.offers[extra]), self._waiting[:0])
        return self._draft()

    def _buy_for_waiting(self, market: Market) -> list[int]:
        """Return the pods that no offer would take."""
        refused = []
        while len(self._waiting) and self._simulation.node_count < self._simulation.world.room:
            if best := self._best_buy(market):
                market.buy(best[0])
                self._commit(int(self._pool.offers[best[0]]), best[1])
            else:
                refused.append(int(self._waiting[0]))
                self._waiting = self._waiting[1:]
        return refused

    def _add_room_for_wanderers(self, market: Market, rehearsal: Market) -> None:
        """Buy what they would fill, twice over if other pods are there to take the rest."""
        simulation, waiting, demand = self._simulation, self._waiting, self._demand
        self._waiting = self._wanderers
        self._demand = simulation.requests[self._wanderers, :2].sum(axis=0)
        copies = 2 if (3 * self._demand < demand).all() else 1
        with simulation.tentatively():
            self._buy_for_waiting(rehearsal)
        needed = subjects(script_of(*self._moves), Op.ADD)
        self._moves, self._waiting, self._demand = [], waiting, demand
        for offer in np.tile(needed, copies).tolist():
            column = int(np.searchsorted(self._pool.offers, offer))
            if market.appeal()[column] and simulation.node_count < simulation.world.room:
                market.buy(column)
                simulation.add(offer)
                self._first_nodes.append(offer)

    def _fill_present_nodes(self, trials: int, safety: float) -> None:
        """The scheduler places these pods as it likes, so trials decide how full nodes can get."""
        simulation, problem = self._simulation, self._pool.problem
        added = range(len(simulation.cluster.nodes), simulation.node_count)
        nodes = [*np.setdiff1d(self._pool.destinations, self._retired).tolist(), *added]
        for waste in _WASTES:
            with simulation.tentatively():
                self._reserve(nodes, waste)
                pods = self._waiting[simulation.arrays["replaced"][self._waiting]]
            script = operations(Op.EVICT, self._early_order(pods))
            if not run_trials(simulation, script, trials, problem.situation.seed).failures:
                break
        self._reserve(nodes, waste * safety)
        reserved = simulation.arrays["replaced"][self._waiting]
        self._early = self._waiting[reserved].tolist()
        self._demand = self._demand - simulation.requests[self._early, :2].sum(axis=0)
        self._waiting = self._waiting[~reserved]

    def _reserve(self, nodes: Iterable[int], waste: float) -> None:
        """Pods that can go only now come first, and then the least fussy."""
        simulation, waiting = self._simulation, self._waiting
        fussy = self._tied[waiting] | (simulation.requests[waiting, 3:] > 0).any(axis=1)
        urgent = np.concatenate(
            [self._wanderers, waiting[~self._welcome(waiting, self._pool.offers)]]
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

    def _draft(self) -> Draft:
        """Pods that are meant for old nodes go first, before others can take their room."""
        moves = script_of(*self._moves)
        rest = self._hardest_first[~np.isin(self._hardest_first, subjects(moves, Op.EVICT))]
        early = np.isin(rest, self._early) | ~self._welcome(rest, subjects(moves, Op.ADD))
        return Draft(
            self._retired,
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

    def _best_buy(self, market: Market) -> tuple[int, Ints] | None:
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
        self._demand = self._demand - simulation.requests[pods, :2].sum(axis=0)
        self._waiting = self._waiting[~simulation.arrays["replaced"][self._waiting]]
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
