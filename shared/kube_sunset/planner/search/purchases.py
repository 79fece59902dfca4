"""Choose each new node's type when its turn comes, to suit the pods that are still waiting."""

import numpy as np

from kube_sunset.planner.search.bins import Bins
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.loads import Load, cheapest_loads
from kube_sunset.planner.search.market import Market
from kube_sunset.planner.search.problem import Draft
from kube_sunset.scheduler.kernel.native import Ints, Mask
from kube_sunset.scheduler.trials import script_of

_NO_BETTER = 1.002
_LOOK_AHEAD = 200
# A cautious packing leaves this many times the room that trials asked for on the nodes that stay.
_SAFETY = 1.4


class Buyer:
    """Offers are known by their position in `pool.offers`."""

    def __init__(self, bins: Bins, limits: Limits) -> None:
        self._bins, self._limits, self._pool = bins, limits, bins.pool
        self._simulation = bins.pool.problem.simulation
        self._market = Market(bins.pool, limits, Draft(bins.retired, script_of()))

    def draft(self, trials: int, *, cautious: bool, by_loads: bool) -> Draft:
        """Fill the nodes that stay, then buy for the pods that are left.

        A cautious packing first brings in enough nodes for the pods that might go to any zone.
        """
        bins = self._bins
        if cautious:
            self._add_room_for_wanderers()
        bins.fill_present_nodes(trials, _SAFETY if cautious else 1)
        for load in cheapest_loads(self._pool, bins.waiting) if by_loads else ():
            for _ in range(load.nodes):
                if not (self._has_spare_node and self._buy_load(load)):
                    break
        self._buy_for_waiting()
        while self._has_spare_node and (extra := self._market.required()) >= 0:
            self._buy(extra, bins.waiting[:0])
        return bins.draft()

    @property
    def _has_spare_node(self) -> bool:
        return bool(self._simulation.node_count < self._simulation.world.room)

    def _buy(self, column: int, pods: Ints) -> None:
        self._market.buy(column)
        self._bins.commit(int(self._pool.offers[column]), pods)

    def _buy_for_waiting(self) -> None:
        while len(self._bins.waiting) and self._has_spare_node:
            if best := self._best_buy():
                self._buy(*best)
            else:
                self._bins.give_up_first()

    def _add_room_for_wanderers(self) -> None:
        """Buy what they would fill, twice over if other pods are there to take the rest."""
        with self._bins.rehearsal() as alone:
            copies = 2 if (3 * alone.demand < self._bins.demand).all() else 1
            Buyer(alone, self._limits)._buy_for_waiting()
            needed = alone.added
        for offer in np.tile(needed, copies).tolist():
            column = int(np.searchsorted(self._pool.offers, offer))
            if self._market.appeal()[column] and self._has_spare_node:
                self._market.buy(column)
                self._bins.add_first(offer)

    def _buy_load(self, load: Load) -> bool:
        """Say whether one of the load's offers took all of it."""
        replaced = self._simulation.arrays["replaced"]
        parts = [(pods[~replaced[pods]][:_LOOK_AHEAD], count) for pods, count in load.parts]
        if any(len(pods) < count for pods, count in parts):
            return False
        nearby = self._near(np.concatenate([pods[:count] for pods, count in parts]))
        columns = load.offers[self._market.appeal()[load.offers] > 0]
        for column in columns[np.argsort(~nearby[columns], kind="stable")].tolist():
            if len(pods := self._bins.try_load(int(self._pool.offers[column]), parts)):
                self._buy(column, pods)
                return True
        return False

    def _near(self, pods: Ints) -> Mask:
        """The offers in the zone of the first pod that is tied to one, or else of the first."""
        bins, simulation = self._bins, self._simulation
        leader = pods[bins.tied[pods].argmax()]
        zone = simulation.arrays["domain"][bins.zone_key, simulation.home[leader]]
        nearby: Mask = simulation.arrays["offer_domain"][bins.zone_key, self._pool.offers] == zone
        return nearby

    def _best_buy(self) -> tuple[int, Ints] | None:
        """The offer that takes the first waiting pod, and the most else for its price."""
        bins, simulation, offers = self._bins, self._simulation, self._pool.offers
        first, profiles = int(bins.waiting[0]), simulation.arrays["offer_profile"]
        rates, appeal = self._market.rates(bins.demand), self._market.appeal()
        hope = appeal * (np.minimum(self._pool.offer_room[:, :2], bins.demand) @ rates + 1e-9)
        hope *= simulation.static_offers(first)[offers]
        hope *= (self._pool.offer_room >= simulation.request(first)).all(axis=1)
        nearby = self._near(bins.waiting[:_LOOK_AHEAD])
        for where in (nearby, ~nearby):
            best, best_value, seen = None, 0.0, set()
            for column in np.argsort(-hope * where, kind="stable").tolist():
                if hope[column] * where[column] <= best_value * _NO_BETTER:
                    break
                offer = int(offers[column])
                kind = (simulation.offers[offer].instance_type, profiles[offer])
                if kind in seen:
                    continue
                seen.add(kind)
                pods = bins.try_offer(offer)
                value = appeal[column] * (simulation.requests[pods, :2].sum(axis=0) @ rates + 1e-9)
                if len(pods) and pods[0] == first and value > best_value:
                    best, best_value = (column, pods), value
            if best:
                return best
        return None
