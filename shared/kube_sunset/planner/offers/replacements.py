"""The nodes that a plan may add."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, islice
from operator import attrgetter

from msgspec.structs import replace

from kube_sunset.model.autoscaling import CAPACITY_TYPE, nodes_within
from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.node import ZONE, Node
from kube_sunset.model.offers import Offer, Offers
from kube_sunset.model.pod import Pod
from kube_sunset.model.requests import CPU, MEMORY, PODS, requested
from kube_sunset.model.selectors import NodeSelector, Requirement
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import amount_text, counted, listed
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.new_node.daemons import Daemons
from kube_sunset.scheduler.new_node.labels import depends_on_type, pool_allows_type
from kube_sunset.scheduler.new_node.permitted import permitted_types, unmatched_settings
from kube_sunset.scheduler.new_node.resources import catalog_shape
from kube_sunset.scheduler.new_node.template import GroupTemplate

_GROUPS_NAMED = 3
_DAEMON_SLOTS = 10
_PODS_SAMPLED = 500
# Variants of one size differ by a few percent, in what the kubelet reserves.
_MUCH_LARGER = 1.1
# What a pod that requests no cpu is taken to use, as in the scheduler's scoring.
_UNREQUESTED_CPU = 100

# Allocatable cpu, memory and pods.
Shape = tuple[int, int, int]


def replacement_offers(situation: Situation, drain: DrainReport) -> Offers:
    """Return the offers by group, zone and price, and why some groups have none."""
    if not situation.policy.plan.replace:
        return Offers()
    market = _Market(situation, drain)
    daemons = Daemons(situation.cluster)
    offers: list[Offer] = []
    refused: dict[str, list[str]] = {}
    for group in situation.groups.values():
        if not any(map(Prices(situation).of_node, group.nodes)):
            continue  # the missing prices have a warning of their own
        template = GroupTemplate(situation, group, daemons)
        if cause := _cannot_launch(situation, template):
            refused.setdefault(cause, []).append(group.name)
        elif found := list(market.offers(template)):
            offers += found
        else:
            refused.setdefault(market.why_none(template), []).append(group.name)
    warnings = [
        *unmatched_settings(situation.catalog, situation.policy.replacements),
        *(f"No node is added to {_named(groups)}: {cause}." for cause, groups in refused.items()),
    ]
    if market.short_of_addresses:
        warnings.append(
            "Subnets have too few addresses left for some instance types: "
            f"{listed(market.short_of_addresses, _GROUPS_NAMED)}."
        )
    return Offers(tuple(offers), tuple(warnings))


def _named(groups: Sequence[str]) -> str:
    rest = len(groups) - _GROUPS_NAMED
    return ", ".join(groups[:_GROUPS_NAMED]) + (f" or {counted(rest, 'other')}" if rest > 0 else "")


def _cannot_launch(situation: Situation, template: GroupTemplate) -> str | None:
    group, pool = template.group, template.pool
    if template.pool_refusal:
        return template.pool_refusal
    # A node is asked for by its type, zone and capacity type, which leaves each one value.
    if pool and any(
        least > 1 and (depends_on_type(key) or key in (ZONE, CAPACITY_TYPE))
        for key, least in pool.min_values.items()
    ):
        return "the NodePool's minValues makes Karpenter refuse a request for one particular type"
    if any(left <= 0 for name, left in template.room.items() if name in (CPU, MEMORY, "nodes")):
        return "the NodePool is at its limits, and a new node must run before an old one goes"
    if group.owner == "unknown":
        return "no node group, Auto Scaling group or NodePool is known to launch such nodes"
    if any(node.os == "windows" for node in group.nodes):
        return "the prices and the allocatable resources of Windows nodes are not modelled"
    if any(map(_is_reserved, group.nodes)):
        return "reserved capacity is paid for whether it is used or not"
    if "NodePool" in situation.cluster.forbidden_kinds and group.is_pool:
        return "NodePools may not be listed, so their requirements are unknown"
    spot = [node for node in group.nodes if situation.is_spot(node)]
    if len(spot) < len(group.nodes) and any(map(Prices(situation).lacks_spot_price, spot)):
        return "spot and on-demand nodes are mixed, and the spot prices are unknown"
    return None


def _is_reserved(node: Node) -> bool:
    return (
        node.labels.get(CAPACITY_TYPE) == "reserved"
        or node.labels.get("eks.amazonaws.com/capacityType") == "CAPACITY_BLOCK"
    )


class _Market:
    def __init__(self, situation: Situation, drain: DrainReport) -> None:
        self._situation = situation
        self._drain = drain
        requirements = _node_requirements(situation.cluster, drain)
        self._type_tests = [each for each in sorted(requirements) if depends_on_type(each.key)]
        self._repelling = _keys_that_repel(requirements)
        self._offered = {zone: set(names) for zone, names in situation.cloud.offerings.items()}
        self._bill = Bill.today(Prices(situation)).list_hourly
        catalog, settings = situation.catalog, situation.policy.replacements
        self._permitted = cache(lambda own, arches: permitted_types(catalog, settings, own, arches))
        self._shape = cache(lambda name: catalog_shape(catalog.types[name]))
        self._committed = {
            each.family or (each.type or "").partition(".")[0] for each in situation.commitments
        }
        self.short_of_addresses: list[str] = []

    def offers(self, template: GroupTemplate) -> Iterator[Offer]:
        group = template.group
        types = list(filter(template.pool_allows, self._types(template)))
        kinds = {entry.name: self._kind(template, entry) for entry in types}
        pod_cpu = _typical_cpu(self._drain.leaving[node.name] for node in group.nodes)
        for zone in filter(None, group.zones):
            free = group.cloud.free_addresses.get(zone) if group.cloud else None
            kept: dict[object, list[Shape]] = {}
            lacks_addresses = False
            for entry in self._by_price(template, types, zone):
                if template.failed_to_launch(entry.name, zone):
                    continue
                is_own = entry.name in template.own_types
                shape = self._shape(entry.name)
                rivals = kept.setdefault(kinds[entry.name], [])
                if not is_own and (shape is None or _is_dominated(shape, rivals, pod_cpu)):
                    continue
                offer = template.offer(entry.name, zone)
                if offer is None or offer.unknown_labels & self._repelling:
                    continue
                if not template.pool_allows(entry, zone) or self._may_pass_baseline(entry, offer):
                    continue
                if not nodes_within(template.room, offer.node.capacity, 1):
                    continue
                if free is not None and offer.addresses > free:
                    lacks_addresses = True
                    continue
                if shape:
                    rivals.append(shape)
                yield offer
            if lacks_addresses:
                self.short_of_addresses.append(f"{free} for {group.name} in {zone}")

    def why_none(self, template: GroupTemplate) -> str:
        """Name the first limit that leaves a group no type."""
        if not (types := self._types(template)):
            return "the catalogue and the replacements settings leave no type to add"
        if pool := template.pool:
            for each in pool.requirements:
                alone = replace(pool, requirements=(each,))
                types = [t for t in types if pool_allows_type(alone, t, template.labels.of_type(t))]
                if not types:
                    return f"no permitted type is known to meet the NodePool's {each.key}"
        zones = list(filter(None, template.group.zones))
        priced = [(each, zone) for zone in zones for each in self._by_price(template, types, zone)]
        if not priced:
            return "no permitted type has a price and is offered in its zones"
        priced = [(t, zone) for t, zone in priced if not template.failed_to_launch(t.name, zone)]
        if not priced:
            return "each permitted type has just failed to launch"
        allowed = [(each, zone) for each, zone in priced if template.pool_allows(each, zone)]
        if not allowed:
            return "the NodePool's requirements no longer allow the zones or labels of its nodes"
        made = [offer for each, zone in allowed if (offer := template.offer(each.name, zone))]
        if not made:
            return "no permitted type can run its DaemonSets and a pod beside them"
        for name, left in template.room.items():
            made = [each for each in made if nodes_within({name: left}, each.node.capacity, 1)]
            if not made:
                return (
                    f"the NodePool's limits.{name} leaves {amount_text(name, max(left, 0))}, too "
                    "little for a new node, which must run before an old one goes"
                )
        if all(each.unknown_labels & self._repelling for each in made):
            keys = listed(sorted(made[0].unknown_labels & self._repelling), 3)
            return f"pods avoid nodes by {keys}, which cannot be foretold for a new node"
        if any(f" for {template.group.name} in " in each for each in self.short_of_addresses):
            return "its subnets have too few addresses left"
        return "pods could pass the cpu baseline of each type left (replacements.allow_burstable)"

    def _types(self, template: GroupTemplate) -> list[InstanceType]:
        return self._permitted(template.own_types, frozenset(n.arch for n in template.nodes))

    def _may_pass_baseline(self, entry: InstanceType, offer: Offer) -> bool:
        """A burstable type's price holds only if no pods that fit it ask for more cpu than that."""
        baseline, settings = entry.baseline_cpu_m, self._situation.policy.replacements
        if baseline is None or settings.allow_burstable or entry.family in settings.allow_families:
            return False
        room, cpus = offer.node.allocatable, self._movable_cpu
        slots = room.get(PODS, 0) - len(offer.daemons)
        own = sum(requested(pod.spec).get(CPU, 0) for pod in offer.daemons)
        fitting = (cpu for cpu in cpus if cpu <= room.get(CPU, 0))
        return own + sum(islice(fitting, slots)) > baseline

    @cached_property
    def _movable_cpu(self) -> list[int]:
        """The cpu of each pod that may land on a new node, largest first."""
        specs = [pod.spec for pod in _movable(self._situation.cluster, self._drain)]
        distinct = {id(spec): spec for spec in specs}
        cpu = {key: requested(spec).get(CPU) or _UNREQUESTED_CPU for key, spec in distinct.items()}
        return sorted((cpu[id(spec)] for spec in specs), reverse=True)

    def _kind(self, template: GroupTemplate, entry: InstanceType) -> object:
        """Types of one kind differ only in price and size, to any pod and any commitment."""
        labels = template.labels.of_type(entry) if self._type_tests else {}
        tests = tuple(test.matches(labels) for test in self._type_tests)
        return entry.arch, entry.gpus, tests, entry.family in self._committed and entry.family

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


def _typical_cpu(pods_by_node: Iterable[Sequence[Pod]]) -> float:
    pods = list(islice(chain.from_iterable(pods_by_node), _PODS_SAMPLED))
    return sum(requested(pod.spec).get(CPU, 0) for pod in pods) / max(1, len(pods))


def _is_dominated(shape: Shape, cheaper: Sequence[Shape], pod_cpu: float) -> bool:
    """Pod slots count only as far as pods of half the typical size could fill them."""
    cpu, memory, pods = shape
    useful = min(pods, _DAEMON_SLOTS + 2 * cpu / pod_cpu) if pod_cpu else pods
    least_cpu, least_memory, least_pods = (n / _MUCH_LARGER for n in (cpu, memory, useful))
    return any(
        other[0] >= least_cpu and other[1] >= least_memory and other[2] >= least_pods
        for other in reversed(cheaper)
    )


def _movable(cluster: Cluster, drain: DrainReport) -> Iterator[Pod]:
    return chain(chain.from_iterable(drain.leaving.values()), cluster.pending_pods)


def _node_requirements(cluster: Cluster, drain: DrainReport) -> frozenset[Requirement]:
    """Return every test of a node's labels by a pod that may move, a daemon or a volume."""
    pods = _movable(cluster, drain)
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


def _keys_that_repel(requirements: Iterable[Requirement]) -> frozenset[str]:
    """A node that is modelled without one of these labels would wrongly attract a pod."""
    return frozenset(r.key for r in requirements if r.operator in ("NotIn", "DoesNotExist"))
