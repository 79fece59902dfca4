"""The nodes that each group of a configuration can launch."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from msgspec import structs
from pydantic import ValidationError

from kube_sunset.model.autoscaling import DisruptionBudget, NodePool
from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.configuration import MOST_NODES, GroupSpec, PoolRequirement, PoolSettings
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import EMPTY
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.instance_name import parse_instance_name
from kube_sunset.model.offers import Offer
from kube_sunset.model.pod import Pod
from kube_sunset.model.selectors import Requirement
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.new_node.daemons import Daemons
from kube_sunset.scheduler.new_node.labels import pool_allows_type
from kube_sunset.scheduler.new_node.permitted import permitted_types
from kube_sunset.scheduler.new_node.resources import catalog_shape
from kube_sunset.scheduler.new_node.template import GroupTemplate

POOL_SCALERS = ("karpenter", "auto-mode")
_DEFAULT_BUDGET = DisruptionBudget(10, is_percentage=True)


def present_spec(situation: Situation, group: NodeGroup) -> GroupSpec:
    types = Counter(situation.instance_type(node) or "unknown" for node in group.nodes)
    is_fixed, pool = group.scaled_by == "nobody", group.node_pool(situation.cluster.node_pools)
    least = min(len(group.nodes) if is_fixed else group.min_size, MOST_NODES)
    most = least if is_fixed else group.max_size
    return GroupSpec(
        name=group.name,
        like=group.name,
        instance_type=min(types, key=lambda name: (-types[name], name)),
        zones=tuple(filter(None, group.zones)),
        min_size=least,
        max_size=None if most is None else min(max(most, least), MOST_NODES),
        scaled_by=group.scaled_by,
        node_pool=_settings_of(pool) if pool and group.scaled_by in POOL_SCALERS else None,
    )


def _settings_of(pool: NodePool) -> PoolSettings:
    try:
        requirements = [
            PoolRequirement(**structs.asdict(each), min_values=pool.min_values.get(each.key))
            for each in pool.requirements
        ]
    except ValidationError as error:
        stated = error.errors()[0]["input"]
        raise BadInputError(f"NodePool {pool.name} has the invalid operator {stated!r}.") from None
    return PoolSettings(
        requirements=tuple(requirements),
        consolidation=pool.consolidation,
        consolidate_after_seconds=min(int(pool.consolidate_after.total_seconds()), 10**9),
    )


class Stock:
    """It makes the offers of the groups that it is asked about, until a simulation takes them."""

    def __init__(self, situation: Situation) -> None:
        self._situation, self._daemons = situation, Daemons(situation.cluster)
        self._templates: dict[str, GroupTemplate] = {}
        self._positions: dict[tuple[str, str, str, str], int | None] = {}
        self._by_requirements: dict[tuple[str, str, object], list[int]] = {}
        self.offers: list[Offer] = []

    def template(self, like: str) -> GroupTemplate:
        if like not in self._templates:
            group = self._situation.groups[like]
            self._templates[like] = GroupTemplate(self._situation, group, self._daemons)
        return self._templates[like]

    def of(self, spec: GroupSpec, zones: Sequence[str] = ()) -> list[int]:
        """Positions in `offers`: one for each zone or, of a pool, every type that it may use."""
        if spec.scaled_by not in POOL_SCALERS:
            return self._listed(spec, [spec.instance_type], zones or spec.zones)
        key = spec.name, spec.like, spec.node_pool and spec.node_pool.requirements
        if key not in self._by_requirements:
            pool, template = self.pool(spec), self.template(spec.like)
            names = [each.name for each in self.worthwhile(spec.like, self.allowed_types(spec))]
            self._by_requirements[key] = [
                at
                for at in self._listed(spec, names, spec.zones)
                if pool.allows(self.offers[at].node.labels) or not template.pool
            ]
        return self._by_requirements[key]

    def pool(self, spec: GroupSpec) -> NodePool:
        """One that was not read has Karpenter's defaults."""
        pool = self.template(spec.like).pool or NodePool(spec.name, budgets=(_DEFAULT_BUDGET,))
        if not (settings := spec.node_pool):
            return structs.replace(pool, used=EMPTY)
        return structs.replace(
            pool,
            used=EMPTY,
            requirements=tuple(
                Requirement(r.key, r.operator, r.values) for r in settings.requirements
            ),
            consolidation=settings.consolidation,
            consolidate_after=timedelta(seconds=settings.consolidate_after_seconds),
        )

    def allowed_types(self, spec: GroupSpec) -> list[InstanceType]:
        """Of the architectures that it runs. With no requirements known, those a plan may add."""
        situation, template, pool = self._situation, self.template(spec.like), self.pool(spec)
        arches = {node.arch for node in template.nodes}
        if not (template.pool or spec.node_pool):
            settings = situation.policy.replacements
            return permitted_types(situation.catalog, settings, template.own_types, arches)
        has_devices = any(parse_instance_name(n).is_accelerated for n in template.own_types)
        return [
            entry
            for entry in situation.catalog.types.values()
            if entry.arch in arches
            and (has_devices or not parse_instance_name(entry.name).is_accelerated)
            and pool_allows_type(pool, entry, template.labels.of_type(entry))
        ]

    def worthwhile(self, like: str, types: Iterable[InstanceType]) -> Iterator[InstanceType]:
        """Leave out those that a cheaper one is as large as. Pods may ask for a running family."""
        template = self.template(like)
        families = {name.partition(".")[0] for name in template.own_types}
        zones = template.group.zones
        priced = (
            (min(prices), entry.name, shape, entry)
            for entry in types
            if (shape := catalog_shape(entry))
            and (prices := [*filter(None, (template.price(entry, zone) for zone in zones))])
        )
        kept: dict[object, list[tuple[int, int, int]]] = {}
        for _, name, shape, entry in sorted(priced, key=lambda each: each[:2]):
            kind = entry.arch, entry.gpus, entry.family in families and entry.family
            cheaper = kept.setdefault(kind, [])
            beaten = any(
                all(a >= b for a, b in zip(other, shape, strict=True)) for other in cheaper
            )
            if name in template.own_types or not beaten:
                cheaper.append(shape)
                yield entry

    def lost_daemons(self, spec: GroupSpec) -> list[Pod]:
        """The DaemonSets that run on every node of today's group, and not on every one of this."""
        template = self.template(spec.like)
        if spec.scaled_by in POOL_SCALERS:
            offers = [self.offers[at] for at in self.of(spec)]
        else:
            made = (template.offer(spec.instance_type, zone, spec.name) for zone in spec.zones)
            offers = [*filter(None, made)]
        return [
            daemon.pod
            for daemon in self._daemons.for_group(template.nodes, ())
            if daemon.runs_in_group
            and all(daemon.selects(node.labels) for node in template.nodes)
            and not all(daemon.selects(offer.node.labels) for offer in offers)
        ]

    def _listed(self, spec: GroupSpec, types: Iterable[str], zones: Sequence[str]) -> list[int]:
        found = (self._position(spec, name, zone) for name in types for zone in zones)
        return [position for position in found if position is not None]

    def _position(self, spec: GroupSpec, instance_type: str, zone: str) -> int | None:
        key = spec.name, spec.like, instance_type, zone
        if key not in self._positions:
            offered = self._situation.cloud.offerings.get(zone)
            offer = self.template(spec.like).offer(instance_type, zone, spec.name)
            self._positions[key] = None
            if offer and (offered is None or instance_type in offered):
                self._positions[key] = len(self.offers)
                self.offers.append(offer)
        return self._positions[key]
