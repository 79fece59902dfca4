"""The nodes that a plan may add."""

from collections.abc import Iterator, Sequence
from functools import cache

from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.node import Node
from kube_sunset.model.offers import Offer, Offers
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted
from kube_sunset.planner.offers.dominance import Shape, is_dominated, typical_cpu
from kube_sunset.planner.offers.permitted import permitted_types, unmatched_settings
from kube_sunset.planner.offers.selections import (
    keys_that_repel,
    node_requirements,
    pool_allows_node,
    pool_allows_type,
    room_in_pool,
)
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.new_node.daemons import Daemons
from kube_sunset.scheduler.new_node.labels import depends_on_type
from kube_sunset.scheduler.new_node.resources import catalog_shape
from kube_sunset.scheduler.new_node.template import GroupTemplate

_GROUPS_NAMED = 3
_POOLS = ("karpenter", "auto-mode")


def replacement_offers(situation: Situation, drain: DrainReport) -> Offers:
    """Return the offers by group, zone and price, and why some groups have none."""
    if not situation.policy.plan.replace:
        return Offers()
    market = _Market(situation, drain)
    offers: list[Offer] = []
    refused: dict[str, list[str]] = {}
    for group in situation.groups.values():
        if not any(map(Prices(situation).of_node, group.nodes)):
            continue  # the missing prices have a warning of their own
        if cause := _cannot_launch(situation, group):
            refused.setdefault(cause, []).append(group.name)
        elif found := list(market.offers(group)):
            offers += found
        else:
            cause = "the catalogue, the settings and the group's limits leave no type to add"
            refused.setdefault(cause, []).append(group.name)
    warnings = [
        *unmatched_settings(situation.catalog, situation.policy.replacements),
        *(f"No node is added to {_named(groups)}: {cause}." for cause, groups in refused.items()),
        *market.warnings,
    ]
    return Offers(tuple(offers), tuple(warnings))


def _named(groups: Sequence[str]) -> str:
    rest = len(groups) - _GROUPS_NAMED
    return ", ".join(groups[:_GROUPS_NAMED]) + (f" or {counted(rest, 'other')}" if rest > 0 else "")


def _cannot_launch(situation: Situation, group: NodeGroup) -> str | None:
    if group.owner == "unknown":
        return "no node group, Auto Scaling group or NodePool is known to launch such nodes"
    if any(node.os == "windows" for node in group.nodes):
        return "the prices and the allocatable resources of Windows nodes are not modelled"
    if any(map(_is_reserved, group.nodes)):
        return "reserved capacity is paid for whether it is used or not"
    if "NodePool" in situation.cluster.forbidden_kinds and group.owner in _POOLS:
        return "NodePools may not be listed, so their requirements are unknown"
    spot = [node for node in group.nodes if situation.is_spot(node)]
    if len(spot) < len(group.nodes) and any(map(Prices(situation).lacks_spot_price, spot)):
        return "spot and on-demand nodes are mixed, and the spot prices are unknown"
    return None


def _is_reserved(node: Node) -> bool:
    return (
        node.labels.get("karpenter.sh/capacity-type") == "reserved"
        or node.labels.get("eks.amazonaws.com/capacityType") == "CAPACITY_BLOCK"
    )


class _Market:
    def __init__(self, situation: Situation, drain: DrainReport) -> None:
        self._situation = situation
        self._drain = drain
        self._daemons = Daemons(situation.cluster)
        requirements = node_requirements(situation.cluster, drain)
        self._type_tests = [each for each in sorted(requirements) if depends_on_type(each.key)]
        self._repelling = keys_that_repel(requirements)
        self._pools = {pool.name: pool for pool in situation.cluster.node_pools}
        self._offered = {zone: set(names) for zone, names in situation.cloud.offerings.items()}
        self._bill = Bill.today(Prices(situation)).hourly
        catalog, settings = situation.catalog, situation.policy.replacements
        self._permitted = cache(lambda own, arches: permitted_types(catalog, settings, own, arches))
        self._shape = cache(lambda name: catalog_shape(catalog.types[name]))
        self.warnings: list[str] = []

    def offers(self, group: NodeGroup) -> Iterator[Offer]:
        template = GroupTemplate(self._situation, group, self._daemons)
        types = self._permitted(template.own_types, frozenset(n.arch for n in template.nodes))
        pool = self._pools.get(group.name) if group.owner in _POOLS else None
        room = {}
        if pool:
            types = [t for t in types if pool_allows_type(pool, t, template.labels.of_type(t))]
            room = room_in_pool(pool, (node.capacity for node in group.nodes))
        elif group.owner in _POOLS:
            self.warnings.append(
                f"NodePool {group.name} was not read: check that it allows any type that is added."
            )
        kinds = {entry.name: self._kind(template, entry) for entry in types}
        pod_cpu = typical_cpu(self._drain.leaving[node.name] for node in group.nodes)
        for zone in filter(None, group.zones):
            free = group.cloud.free_addresses.get(zone) if group.cloud else None
            kept: dict[object, list[Shape]] = {}
            lacks_addresses = False
            for entry in self._by_price(template, types, zone):
                is_own = entry.name in template.own_types
                shape = self._shape(entry.name)
                rivals = kept.setdefault(kinds[entry.name], [])
                if not is_own and (shape is None or is_dominated(shape, rivals, pod_cpu)):
                    continue
                offer = template.offer(entry.name, zone)
                if offer is None or offer.unknown_labels & self._repelling:
                    continue
                if pool and not (pool_allows_node(pool, offer) and _is_within(offer, room)):
                    continue
                if free is not None and offer.addresses > free:
                    lacks_addresses = True
                    continue
                if shape:
                    rivals.append(shape)
                yield offer
            if lacks_addresses:
                self.warnings.append(
                    f"The subnets of {group.name} in {zone} have too few addresses left for "
                    f"some instance types: {free}."
                )

    def _kind(self, template: GroupTemplate, entry: InstanceType) -> object:
        """Types of one kind differ only in price and size, as far as any pod can tell."""
        labels = template.labels.of_type(entry) if self._type_tests else {}
        return entry.arch, entry.gpus, tuple(test.matches(labels) for test in self._type_tests)

    def _by_price(
        self, template: GroupTemplate, types: Sequence[InstanceType], zone: str
    ) -> list[InstanceType]:
        """At one price the group's own types come first, then the larger, then the newer."""
        offered = self._offered.get(zone)
        priced = [
            (price, entry.name in template.own_types, self._shape(entry.name) or (), entry.name)
            for entry in types
            if (offered is None or entry.name in offered)
            and (price := template.price(entry, zone))
            and (price < self._bill or entry.name in template.own_types)
        ]
        priced.sort(key=lambda each: (-each[0], *each[1:]), reverse=True)
        return [self._situation.catalog.types[each[-1]] for each in priced]


def _is_within(offer: Offer, room: dict[str, int]) -> bool:
    return all(
        (1 if name == "nodes" else offer.node.capacity.get(name, 0)) <= max(left, 0)
        for name, left in room.items()
    )
