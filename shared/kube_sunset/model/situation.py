"""Everything that a decision depends on."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from kube_sunset.model.catalog import Catalog
from kube_sunset.model.cloud import CloudFacts
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.groups import NodeGroup, find_groups
from kube_sunset.model.launches import FailedLaunch
from kube_sunset.model.memory import Memory
from kube_sunset.model.node import Node
from kube_sunset.model.plan import KeptRoom
from kube_sunset.model.policy import Policy
from kube_sunset.model.policy.commitments import Commitment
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
    # The peaks that a plan was made for. They stand in for a history that is too short.
    kept_room: KeptRoom | None = None

    @cached_property
    def groups(self) -> dict[str, NodeGroup]:
        groups = find_groups(self.cluster.nodes, self.cloud, self.policy.groups)
        return with_scalers(groups, self.cluster, self.policy, self.now)

    @cached_property
    def group_by_node(self) -> dict[str, NodeGroup]:
        return {node.name: group for group in self.groups.values() for node in group.nodes}

    @cached_property
    def failed_launches(self) -> tuple[FailedLaunch, ...]:
        """The latest of each kind that is recent, and that no later launch has belied."""
        status, memory = self.cluster.autoscaler_status, self.memory or Memory()
        is_ours = memory.cluster_uid in ("", self.cluster.uid) or not self.cluster.uid
        known = [each for g in memory.groups.values() if is_ours for each in g.failed_launches]
        known += (*self.cloud.failed_launches, *(status.failed_launches if status else ()))
        latest = {
            (each.node_group, each.instance_type, each.zone): each
            for each in sorted(known, key=lambda each: each.at)
            if self.now < each.until and not self._launched_since(each)
        }
        return tuple(latest[key] for key in sorted(latest))

    def _launched_since(self, failure: FailedLaunch) -> bool:
        group = self.groups.get(failure.node_group)
        return any(
            (node.created or failure.at) > failure.at
            and failure.zone in ("", node.zone)
            and failure.instance_type in ("", self.instance_type(node))
            for node in (group.nodes if group else ())
        )

    @cached_property
    def commitments(self) -> tuple[Commitment, ...]:
        """The config's or, if it has none, those that AWS listed."""
        stated = self.policy.commitments or self.cloud.commitments
        return tuple(each for each in stated if not each.ends or each.ends > self.now.date())

    def instance_type(self, node: Node) -> str | None:
        instance = self.cloud.instances.get(node.instance_id or "")
        return node.instance_type or (instance.instance_type if instance else None)

    def is_spot(self, node: Node) -> bool:
        instance = self.cloud.instances.get(node.instance_id or "")
        return node.is_spot or bool(instance and instance.spot)
