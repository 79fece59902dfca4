"""Choose each new node's type when its turn comes, to suit the pods that are still waiting."""

import numpy as np

from kube_sunset.planner import tuning
from kube_sunset.planner.search.filling import Filling
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.patterns import Pattern, cheapest_patterns
from kube_sunset.planner.search.proposal import Proposal
from kube_sunset.scheduler.arrays import Amounts, Floats, Ints, Mask


class Buyer:
    """Offers are known by their position in `partition.offers`."""

    def __init__(self, filling: Filling) -> None:
        self._filling, self._partition = filling, filling.partition
        self._simulation = filling.partition.simulation
        self._market = _Market(filling.limits, filling.retired)
        offers = (self._simulation.offers[at] for at in self._partition.offers)
        self._new_groups = np.array([each.new_group or "" for each in offers])

    def buy(self, runs: int, *, cautious: bool, by_patterns: bool) -> Proposal:
        """Fill the nodes that stay, then buy for the pods that are left.

        A cautious packing first brings in enough nodes for the pods that might go to any zone.
        """
        filling = self._filling
        if cautious:
            self._add_room_in_any_zone()
        filling.fill_present_nodes(runs, tuning.CAUTION if cautious else 1)
        for pattern in cheapest_patterns(self._partition, filling.waiting) if by_patterns else ():
            for _ in range(pattern.nodes):
                if not (self._has_spare_node and self._buy_pattern(pattern)):
                    break
        self.buy_for_waiting()
        while self._has_spare_node and (extra := self._market.required()) >= 0:
            self._buy(extra, filling.waiting[:0])
        return filling.proposal()

    @property
    def _has_spare_node(self) -> bool:
        return self._simulation.spare_nodes > 0

    def _buy(self, column: int, pods: Ints) -> None:
        self._market.buy(column)
        self._filling.commit(int(self._partition.offers[column]), pods)

    def buy_for_waiting(self) -> None:
        while len(self._filling.waiting) and self._has_spare_node:
            if best := self._best_buy():
                self._buy(*best)
            else:
                self._filling.give_up_first()

    def _add_room_in_any_zone(self) -> None:
        """Buy for the pods of uncertain zone, twice over if other pods can take the rest."""
        with self._filling.rehearsal() as alone:
            copies = 2 if (3 * alone.demand < self._filling.demand).all() else 1
            Buyer(alone).buy_for_waiting()
            needed = alone.added
        for offer in np.tile(needed, copies).tolist():
            column = int(np.searchsorted(self._partition.offers, offer))
            if self._market.appeal()[column] and self._has_spare_node:
                self._market.buy(column)
                self._filling.add_first(offer)

    def _buy_pattern(self, pattern: Pattern) -> bool:
        """Say whether one of the pattern's offers took all of it."""
        replaced = self._simulation.moved
        parts = [
            (pods[~replaced[pods]][: tuning.LOOK_AHEAD], count) for pods, count in pattern.parts
        ]
        if any(len(pods) < count for pods, count in parts):
            return False
        nearby = self._near(np.concatenate([pods[:count] for pods, count in parts]))
        columns = pattern.offers[self._market.appeal()[pattern.offers] > 0]
        for column in columns[np.argsort(~nearby[columns], kind="stable")].tolist():
            if len(pods := self._filling.try_pattern(int(self._partition.offers[column]), parts)):
                self._buy(column, pods)
                return True
        return False

    def _near(self, pods: Ints) -> Mask:
        """The offers in the zone of the first pod that is tied to one, or else of the first."""
        constraints = self._simulation.constraints
        leader = pods[constraints.tied_to_zone[pods].argmax()]
        zone = constraints.zone[self._simulation.home[leader]]
        nearby: Mask = constraints.zone[self._partition.offer_hosts] == zone
        return nearby

    def _zones_ahead(self, column: int, appeal: Floats) -> Mask:
        """The offers in zones where this offer's new group has to wait for its other zones."""
        zones = self._simulation.constraints.zone[self._partition.offer_hosts]
        own = (self._new_groups == self._new_groups[column]) & (self._new_groups != "")
        return np.isin(zones, zones[own & (appeal == 0)])

    def _best_buy(self) -> tuple[int, Ints] | None:
        """The offer that takes the first waiting pod, and the most else for its price."""
        filling, simulation, offers = self._filling, self._simulation, self._partition.offers
        first = int(filling.waiting[0])
        node_classes = simulation.constraints.node_class[self._partition.offer_hosts]
        rates, appeal = self._market.rates(filling.demand), self._market.appeal()
        hope = appeal * (
            np.minimum(self._partition.offer_room[:, :2], filling.demand) @ rates + 1e-9
        )
        hope *= simulation.static_offers(first)[offers]
        hope *= (self._partition.offer_room >= simulation.request(first)).all(axis=1)
        nearby = self._near(filling.waiting[: tuning.LOOK_AHEAD])
        ahead = self._zones_ahead(int(hope.argmax()), appeal)
        # A zone that lags gets its node even if the first pod cannot go there.
        turns = (nearby & ~ahead, False), (~nearby & ~ahead, ahead.any()), (ahead, False)
        for where, for_any_pod in turns:
            best, best_value, seen = None, 0.0, set()
            for column in np.argsort(-hope * where, kind="stable").tolist():
                if hope[column] * where[column] <= best_value * tuning.NO_BETTER:
                    break
                offer = int(offers[column])
                kind = (simulation.offers[offer].instance_type, node_classes[column])
                if kind in seen:
                    continue
                seen.add(kind)
                pods = filling.try_offer(offer)
                value = appeal[column] * (simulation.requests[pods, :2].sum(axis=0) @ rates + 1e-9)
                if len(pods) and (for_any_pod or pods[0] == first) and value > best_value:
                    best, best_value = (column, pods), value
            if best:
                return best
        return None


class _Market:
    """The offers, as purchases use up the limits."""

    def __init__(self, limits: Limits, retired: Ints) -> None:
        partition = limits.partition
        self._prices = partition.problem.offer_prices[partition.offers]
        self._uses = limits.matrix[:, len(partition.candidates) :]
        self._slack = limits.bounds - limits.matrix @ limits.columns(retired, retired[:0])
        # Pairs of rates for cpu and memory at which no offer is worth more than its price.
        room = partition.offer_room[:, :2].clip(min=1)
        mixes = np.linspace(0.02, 0.98, 49)
        pairs = np.column_stack([mixes, 1 - mixes]) / room.mean(axis=0)
        self._rates = pairs * (self._prices / (pairs @ room.T)).min(axis=1)[:, None]

    def rates(self, demand: Amounts) -> Floats:
        """What cpu and memory are worth, given how much of each is still wanted."""
        rates: Floats = self._rates[(self._rates @ demand).argmax()]
        return rates

    def appeal(self) -> Floats:
        """Per dollar; 0 for an offer that a limit forbids."""
        after = self._slack[:, None] - self._uses
        forbidden = ((after < 0) & (self._uses > 0)).any(axis=0)
        settles = ((self._slack[:, None] < 0) & (after >= 0) & (self._uses == -1)).any(axis=0)
        appeal: Floats = np.where(settles, tuning.REQUIRED_NODE, 1.0) * ~forbidden / self._prices
        return appeal

    def required(self) -> int:
        """The offer that does the most for the limits that are still broken, or -1."""
        relief = np.minimum(-self._uses, -self._slack[:, None]).clip(min=0).sum(axis=0)
        merit = relief * self.appeal()
        return int(merit.argmax()) if merit.any() else -1

    def buy(self, column: int) -> None:
        self._slack -= self._uses[:, column]
