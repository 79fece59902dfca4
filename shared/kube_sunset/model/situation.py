"""Everything that a decision depends on."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from kube_sunset.model.catalog import Catalog
from kube_sunset.model.cloud import CloudFacts
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.groups import NodeGroup, find_groups
from kube_sunset.model.memory import Memory
from kube_sunset.model.node import Node
from kube_sunset.model.policy import Policy


@dataclass(frozen=True)
class Situation:
    cluster: Cluster
    catalog: Catalog
    now: datetime
    policy: Policy = field(default_factory=Policy)
    seed: int = 0
    # None for a one-off run, to which waiting times do not apply.
    memory: Memory | None = None
    cloud: CloudFacts = field(default_factory=CloudFacts)

    @cached_property
    def groups(self) -> dict[str, NodeGroup]:
        return find_groups(self.cluster.nodes, self.cloud, self.policy.groups)

    @cached_property
    def group_by_node(self) -> dict[str, NodeGroup]:
        return {node.name: group for group in self.groups.values() for node in group.nodes}

    @cached_property
    def price_by_node(self) -> dict[str, float | None]:
        """Dollars an hour, or None where that is unknown."""
        return {node.name: self._node_price(node) for node in self.cluster.nodes}

    def instance_type(self, node: Node) -> str | None:
        instance = self.cloud.instances.get(node.instance_id or "")
        return node.instance_type or (instance.instance_type if instance else None)

    def is_spot(self, node: Node) -> bool:
        instance = self.cloud.instances.get(node.instance_id or "")
        return node.is_spot or bool(instance and instance.spot)

    def price(self, instance_type: str, zone: str = "", *, spot: bool = False) -> float | None:
        """Return dollars an hour. Spot capacity with no known price counts as on-demand."""
        entry = self.catalog.types.get(instance_type)
        if entry is None:
            return None
        if spot and (spot_price := entry.spot_hourly_usd.get(zone)):
            return spot_price
        if not entry.hourly_usd:
            return None
        return entry.hourly_usd * (1 - self.policy.prices.discounts.get(entry.family, 0) / 100)

    def _node_price(self, node: Node) -> float | None:
        instance_type = self.instance_type(node)
        if instance_type is None or node.is_fargate or node.is_hybrid:
            return None
        return self.price(instance_type, node.zone, spot=self.is_spot(node))
