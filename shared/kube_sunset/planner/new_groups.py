"""The node groups that a plan's new nodes need, and whether the settings allow that many.

A new group spans its zones, where EC2 Auto Scaling keeps their sizes within one of each other.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from kube_sunset.model.offers import Offer
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.simulation import Simulation

# The limit leaves room for a group in each zone once it allows that for so many types.
_ZONAL_FROM = 2


def zone_bound_groups(situation: Situation, simulation: Simulation) -> set[str]:
    """The groups that run pods which a rule, a selector or a volume ties to a zone.

    Cluster Autoscaler cannot ask a group for a node in one zone, so these need a group for each.
    """
    constraints, bound = simulation.constraints, set()
    for name, group in situation.groups.items():
        members = simulation.nodes_named(node.name for node in group.nodes)
        pods = np.isin(simulation.home, members) & ~simulation.dies_with_node
        zones, classes = constraints.zone[members], constraints.node_class[members]
        lacks_a_zone = (
            {*zones[constraints.admits[reach, classes]]} != {*zones}
            for reach in np.unique(constraints.reach[pods])
        )
        if constraints.tied_to_zone[pods].any() or any(lacks_a_zone):
            bound.add(name)
    return bound


class NewGroups:
    def __init__(self, situation: Situation, simulation: Simulation) -> None:
        self.most = situation.policy.plan.max_new_groups
        self._groups = groups = situation.groups
        scaled = {name for name, each in groups.items() if each.scaled_by == "cluster-autoscaler"}
        # Their copies for each zone count as one.
        self.zone_bound = scaled and scaled & zone_bound_groups(situation, simulation)

    def may_be_zonal(self, group: str) -> bool:
        return self.most >= _ZONAL_FROM * len(self._groups[group].zones) > _ZONAL_FROM

    def allow(self, added: Iterable[Offer]) -> bool:
        for group, copies in _copies(added).items():
            if not self._are_zonal(group, copies) and (
                len(copies) > self.most
                or not all(self._is_even(group, zones) for zones in copies.values())
            ):
                return False
        return True

    def zonal(self, added: Iterable[Offer]) -> set[str]:
        """The new groups that are made once for each zone."""
        return {
            name
            for group, copies in _copies(added).items()
            for name, zones in copies.items()
            if group in self.zone_bound
            or self._are_zonal(group, copies)
            or not self._is_even(group, zones)
        }

    def _are_zonal(self, group: str, copies: Mapping[str, Counter[str]]) -> bool:
        return self.may_be_zonal(group) and sum(map(len, copies.values())) <= self.most

    def _is_even(self, group: str, zones: Counter[str]) -> bool:
        sizes = [zones[zone] for zone in self._groups[group].zones]
        return group in self.zone_bound or max(sizes) - min(sizes) <= 1


def _copies(added: Iterable[Offer]) -> dict[str, dict[str, Counter[str]]]:
    """By present group and new group, the nodes in each zone."""
    found: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for offer in added:
        if offer.new_group:
            found[offer.group][offer.new_group][offer.zone] += 1
    return found
