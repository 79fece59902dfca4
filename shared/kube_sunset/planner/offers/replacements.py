"""The nodes that a plan may add."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, islice
from operator import attrgetter

from kube_sunset.model.autoscaling import NodePool
from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.node import Node
from kube_sunset.model.offers import Offer, Offers
from kube_sunset.model.pod import Pod
from kube_sunset.model.requests import CPU, requested
from kube_sunset.model.selectors import NodeSelector, Requirement
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted
from kube_sunset.planner.offers.permitted import permitted_types, unmatched_settings
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.new_node.daemons import Daemons
from kube_sunset.scheduler.new_node.labels import depends_on_type, described_labels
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


# Allocatable cpu, memory and pods.
Shape = tuple[int, int, int]

# Variants of one size differ by a few percent, in what the kubelet reserves.
_MUCH_LARGER = 1.1
_DAEMON_SLOTS = 10
_PODS_SAMPLED = 500


def typical_cpu(pods_by_node: Iterable[Sequence[Pod]]) -> float:
    pods = list(islice(chain.from_iterable(pods_by_node), _PODS_SAMPLED))
    return sum(requested(pod.spec).get(CPU, 0) for pod in pods) / max(1, len(pods))


def is_dominated(shape: Shape, cheaper: Sequence[Shape], pod_cpu: float) -> bool:
    """Pod slots count only as far as pods of half the typical size could fill them."""
    cpu, memory, pods = shape
    useful = min(pods, _DAEMON_SLOTS + 2 * cpu / pod_cpu) if pod_cpu else pods
    least_cpu, least_memory, least_pods = (n / _MUCH_LARGER for n in (cpu, memory, useful))
    return any(
        other[0] >= least_cpu and other[1] >= least_memory and other[2] >= least_pods
        for other in reversed(cheaper)
    )


def node_requirements(cluster: Cluster, drain: DrainReport) -> frozenset[Requirement]:
    """Return every test of a node's labels by a pod that may move, a daemon or a volume."""
    pods = chain(chain.from_iterable(drain.leaving.values()), cluster.pending_pods)
    templates = (c.template for c in cluster.controllers if c.kind == "DaemonSet" and c.template)
    specs = [
        spec
        for spec in chain(map(attrgetter("spec"), pods), templates)
        if spec.node_selector or spec.required_nodes
    ]
    selectors: set[NodeSelector] = {spec.required_nodes for spec in specs}
    selectors.update(volume.required_nodes for volume in cluster.volumes)
    selectors.update(each.allowed_nodes for each in cluster.storage_classes)
    pairs = {pair for labels in {spec.node_selector for spec in specs} for pair in labels.items()}
    return frozenset(
        [Requirement(key, "In", (value,)) for key, value in pairs]
        + [each for terms in selectors for term in terms or () for each in term.expressions]
    )


def keys_that_repel(requirements: Iterable[Requirement]) -> frozenset[str]:
    """A node that is modelled without one of these labels would wrongly attract a pod."""
    return frozenset(r.key for r in requirements if r.operator in ("NotIn", "DoesNotExist"))


def pool_allows_type(pool: NodePool, entry: InstanceType, known: Mapping[str, str]) -> bool:
    """`known` has the type's labels as far as live nodes show them."""
    labels = described_labels(entry) | dict(known)
    return all(
        requirement.matches(labels) if requirement.key in labels else _is_absent(requirement, entry)
        for requirement in pool.requirements
        if depends_on_type(requirement.key)
    )


def pool_allows_node(pool: NodePool, offer: Offer) -> bool:
    labels = offer.node.labels
    return all(each.matches(labels) for each in pool.requirements if each.key in labels)


def room_in_pool(pool: NodePool, capacities: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """Return what the pool's limits leave, with cpu in millicores and the rest in whole units."""
    room = dict(_whole_limits(pool))
    for capacity in capacities:
        for name in room:
            room[name] -= 1 if name == "nodes" else capacity.get(name, 0)
    return room


def _whole_limits(pool: NodePool) -> Iterator[tuple[str, int]]:
    return ((name, n if name == "cpu" else n // 1000) for name, n in pool.limits.items())


def _is_absent(requirement: Requirement, entry: InstanceType) -> bool:
    """Of labels that we cannot derive, only a missing GPU's are known to be absent."""
    return "gpu" in requirement.key and not entry.gpus and requirement.matches({})
