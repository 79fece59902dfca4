"""Other instance types for the groups that Cluster Autoscaler scales, and groups to do without."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np

from kube_sunset.backtest.backtester import Backtester
from kube_sunset.backtest.run import Run
from kube_sunset.backtest.settings import BALANCE
from kube_sunset.groups.edits import Edit
from kube_sunset.model.configuration import GroupSpec
from kube_sunset.model.offers import Offer
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import listed
from kube_sunset.planner.new_groups import zone_bound_groups
from kube_sunset.pricing.commitments import Instance, Usage, settle
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.arrays import NOWHERE

# A new type has at most this many times the cpus of the old, or the old this many times its.
_MOST_TIMES = 4
_MOST_TYPES, _MOST_PAIRS = 6, 2
# For a first ranking, nodes are taken to be this full, beside a part of a node in each zone.
_FULLNESS, _IDLE_NODES_PER_ZONE = 0.92, 0.3


def possible_copies(situation: Situation, offers: Iterable[Offer]) -> dict[str, list[GroupSpec]]:
    """By present group, a new one for each type that a plan could add in all of its zones."""
    prices, found = Prices(situation), defaultdict(list)
    by_copy: dict[tuple[str, str], list[Offer]] = defaultdict(list)
    for offer in offers if situation.policy.plan.max_new_groups else ():
        if offer.new_group:
            by_copy[offer.group, offer.new_group].append(offer)
    for (like, name), (offer, *others) in by_copy.items():
        group = situation.groups[like]
        ratio = offer.node.capacity[CPU] / max(*(n.capacity.get(CPU, 0) for n in group.nodes), 1)
        is_everywhere = 1 + len(others) == len(group.zones)
        is_priced = not any(map(prices.lacks_spot_price, group.nodes))
        if is_everywhere and is_priced and 1 / _MOST_TIMES <= ratio <= _MOST_TIMES:
            found[like].append(
                GroupSpec(
                    name=name,
                    like=like,
                    instance_type=offer.instance_type,
                    zones=group.zones,
                    scaled_by="cluster-autoscaler",
                )
            )
    return found


class TypeEdits:
    """`today` is a run of `specs`, which are the groups to find edits for."""

    def __init__(
        self,
        backtester: Backtester,
        specs: Sequence[GroupSpec],
        copies: Mapping[str, Sequence[GroupSpec]],
        today: Run,
    ) -> None:
        self._backtester, self._situation, self._today = backtester, backtester.situation, today
        self._specs, self._copies = [each for each in specs if each.name in today.groups], copies
        self._zone_bound = zone_bound_groups(self._situation, backtester.simulation)
        # Why a group has to keep its type, by its name.
        self.obstacles: dict[str, str] = {}

    def __iter__(self) -> Iterator[list[Edit]]:
        """Yield the rivals for each group, the likeliest first and the dearest group first."""
        alike = defaultdict(list)
        for spec in self._specs:
            alike[
                self._kind(spec) if len(spec.zones) == 1 else spec.name, spec.instance_type
            ].append(spec)
        for specs in sorted(alike.values(), key=lambda each: -self._hourly(each[0], each[0])):
            if not any([*map(self._is_anchored, specs), *map(self._has_empty_zone, specs)]):
                yield [*self._other_types(specs), *self._removal(specs)]

    def _kind(self, spec: GroupSpec) -> tuple[object, ...]:
        """Groups of one kind and type, in a zone each, are one group to their team."""
        node = self._situation.groups[spec.name].nodes[0]
        return frozenset(node.own_taints), node.arch, node.os, self._situation.is_spot(node)

    def _is_anchored(self, spec: GroupSpec) -> bool:
        backtester = self._backtester
        if len(nodes := np.intersect1d(backtester.nodes_of(spec.name), backtester.anchored)):
            names = listed([*map(backtester.simulation.node_name, nodes.tolist())], 3)
            self.obstacles[spec.name] = f"Pods on {names} could run on no new node, so it stays."
        return len(nodes) > 0

    def _has_empty_zone(self, spec: GroupSpec) -> bool:
        """A copy has only the zones of the present nodes, and a volume may wait in another."""
        cloud, history = self._situation.groups[spec.name].cloud, self._situation.history
        zones = {
            node.zone for node in (history.nodes if history else ()) if node.group == spec.name
        }
        if empty := sorted(zones.union(cloud.free_addresses if cloud else ()) - {"", *spec.zones}):
            self.obstacles[spec.name] = (
                f"It has no node to copy in {listed(empty, 3)} now, and a new group would lack "
                "that zone, so it stays."
            )
        return bool(empty)

    def _other_types(self, specs: Sequence[GroupSpec]) -> Iterator[Edit]:
        names = tuple(spec.name for spec in specs)
        by_type = [{c.instance_type: c for c in self._copies.get(name, ())} for name in names]
        types = sorted(set.intersection(*map(set, by_type)) - {specs[0].instance_type})
        ranked = sorted(types, key=lambda name: self._hourly(specs[0], by_type[0][name]))
        sets = {
            name: [self._sized(spec, own[name]) for spec, own in zip(specs, by_type, strict=True)]
            for name in ranked
        }
        suiting = [name for name in ranked if self._suit_all(names, sets[name])]
        # A node of today's size is the least to get used to, so the best of those goes first.
        catalog = self._situation.catalog.types
        alike = [n for n in suiting if catalog[n].vcpu == catalog[specs[0].instance_type].vcpu]
        usable = [*dict.fromkeys([*alike[:1], *suiting])][:_MOST_TYPES]
        if usable:
            self.obstacles = {k: v for k, v in self.obstacles.items() if k not in names}
        choices = [[name] for name in usable]
        if self._situation.policy.plan.max_new_groups > 1:
            choices += [[usable[0], other] for other in usable[1 : 1 + _MOST_PAIRS]]
        for first, *others in choices:
            more = (c.model_copy(update={"min_size": 0}) for name in others for c in sets[name])
            new = (*sets[first], *more)
            needs_balance = len(new) > 1 or new[0].per_zone
            yield Edit(
                names[0],
                "groups",
                f"Replace {listed(names, 3)} ({specs[0].instance_type}) with "
                f"{' and '.join([first, *others])}.",
                {BALANCE: "true"} if needs_balance else {},
                names,
                new,
            )

    def _removal(self, specs: Sequence[GroupSpec]) -> Iterator[Edit]:
        """Only where a group of the same kind can take over, in the same zones."""
        names, zones = tuple(spec.name for spec in specs), {z for spec in specs for z in spec.zones}
        others = (each for each in self._specs if each.name not in names)
        heirs = [each for each in others if self._kind(each) == self._kind(specs[0])]
        # Nodes of no known owner may share an Auto Scaling group with their heirs.
        groups = self._situation.groups
        is_free = not any(spec.min_size or groups[spec.name].owner == "unknown" for spec in specs)
        if is_free and zones <= {zone for each in heirs for zone in each.zones}:
            summary = f"Remove {listed(names, 3)}, whose pods the other groups can take."
            yield Edit(
                names[0], "groups", summary, groups=names, heirs=tuple(h.name for h in heirs)
            )

    def _sized(self, old: GroupSpec, new: GroupSpec) -> GroupSpec:
        """Its minimum holds as much as the old one's, and keeps the zones that were never empty."""
        least = math.ceil(old.min_size * size_ratio(self._backtester, old, new))
        if self._today.groups[old.name].fewest_nodes >= len(old.zones):
            least = max(least, len(old.zones))
        per_zone = old.name in self._zone_bound and len(old.zones) > 1
        return new.model_copy(update={"min_size": least, "per_zone": per_zone})

    def _suit_all(self, old: Collection[str], new: Sequence[GroupSpec]) -> bool:
        """Whether every pod that had a node to go to still has one."""
        backtester = self._backtester
        rest = (spec for name, spec in backtester.present.items() if name not in old)
        if (pod := backtester.homeless_pod([*rest, *new])) != NOWHERE:
            reason = (
                f"Pod {backtester.simulation.pods[pod].key} could not run on "
                f"{new[0].instance_type} in a group of another name."
            )
            for name in old:
                self.obstacles.setdefault(name, reason)
        return pod == NOWHERE

    def _hourly(self, old: GroupSpec, new: GroupSpec) -> float:
        """A rough bill for the group's pods on this type, less what commitments to it cover."""
        backtester, zones = self._backtester, len(old.zones)
        position = backtester.stock.of(new)[0]
        offer, room = backtester.stock.offers[position], backtester.simulation.offer_room[position]
        filled = float((self._today.groups[old.name].requested / np.maximum(room, 1)).max())
        nodes = max(filled / _FULLNESS + _IDLE_NODES_PER_ZONE * zones, zones * (filled > 0))
        instance = Instance(offer.instance_type, offer.zone, offer.hourly_price, offer.is_spot)
        narrow = [
            each for each in backtester.prices.commitments if each.commitment.kind != "compute"
        ]
        return float(settle(Usage([instance], np.array([[nodes]])), narrow).left.spend[0])


def size_ratio(backtester: Backtester, old: GroupSpec, new: GroupSpec) -> float:
    """How many nodes of the new group have the cpu and the memory of one of the old."""
    one, other = (backtester.stock.offers[backtester.stock.of(each)[0]] for each in (old, new))
    ratios = (one.node.capacity[name] / other.node.capacity[name] for name in (CPU, MEMORY))
    # Rounding hides that a live node has a little less memory than a modelled one.
    ratio = max(ratios)
    return round(ratio, 1) if ratio >= 1 else 1 / round(1 / ratio, 1)
