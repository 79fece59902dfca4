"""Everything that a decision depends on."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from kube_sunset.model.catalog import Catalog
from kube_sunset.model.cloud import CloudFacts
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.groups import NodeGroup, find_groups
from kube_sunset.model.memory import Memory
from kube_sunset.model.node import Node
from kube_sunset.model.policy import Policy
from kube_sunset.model.scalers import with_scalers

if TYPE_CHECKING:  # the functions that only pass messages on have no numpy
    from kube_sunset.model.history import History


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
    history: "History | None" = None

    @cached_property
    def groups(self) -> dict[str, NodeGroup]:
        groups = find_groups(self.cluster.nodes, self.cloud, self.policy.groups)
        return with_scalers(groups, self.cluster, self.policy, self.now)

    @cached_property
    def group_by_node(self) -> dict[str, NodeGroup]:
        return {node.name: group for group in self.groups.values() for node in group.nodes}

    def instance_type(self, node: Node) -> str | None:
        instance = self.cloud.instances.get(node.instance_id or "")
        return node.instance_type or (instance.instance_type if instance else None)

    def is_spot(self, node: Node) -> bool:
        instance = self.cloud.instances.get(node.instance_id or "")
        return node.is_spot or bool(instance and instance.spot)
