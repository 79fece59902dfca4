"""Node groups: who owns a node, and how small or large its group may be."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from kube_sunset.model.autoscaling import NodePool
from kube_sunset.model.cloud import CloudFacts, CloudGroup
from kube_sunset.model.node import COMPUTE_TYPE, MANAGED_GROUP, NODE_POOL, Node
from kube_sunset.model.plan import GroupOwner, Scaler
from kube_sunset.model.policy.tables import GroupSettings

# Labels that differ between the nodes of one group.
_OWN_LABEL = re.compile(r"/(hostname|zone|zone-id|instance-id|node)$")
LONGEST_NAME = 63


def zonal_name(group: str, zone: str) -> str:
    return f"{group[: LONGEST_NAME - len(zone) - 1]}-{zone}"


@dataclass(frozen=True)
class NodeGroup:
    name: str
    owner: GroupOwner
    nodes: tuple[Node, ...]
    # The target size where AWS was asked, otherwise the number of nodes.
    size: int
    min_size: int
    max_size: int | None
    # False where neither AWS nor the config gave a minimum, so that 0 is assumed.
    minimum_known: bool
    cloud: CloudGroup | None = None
    scaled_by: Scaler = "nobody"
    # How that is known, as a phrase.
    scaled_by_evidence: str = ""

    @property
    def room_to_grow(self) -> int | None:
        return None if self.max_size is None else self.max_size - max(self.size, len(self.nodes))

    @property
    def is_pool(self) -> bool:
        return self.owner in ("karpenter", "auto-mode")

    def node_pool(self, pools: Iterable[NodePool]) -> NodePool | None:
        """Go by the nodes' label: a pool that shares its name with a group was renamed."""
        name = self.nodes[0].labels.get(NODE_POOL)
        return next((pool for pool in pools if pool.name == name), None)

    @property
    def zones(self) -> tuple[str, ...]:
        return tuple(sorted({node.zone for node in self.nodes}))


def find_groups(
    nodes: tuple[Node, ...], cloud: CloudFacts, settings: Mapping[str, GroupSettings]
) -> dict[str, NodeGroup]:
    """Group the nodes, by name. Fargate, hybrid and control-plane nodes are in no group."""
    members = defaultdict(list)
    owners: dict[str, GroupOwner] = {}
    for node in nodes:
        if not (node.is_fargate or node.is_hybrid or node.is_control_plane):
            name, owner = _identify(node, cloud)
            if owners.setdefault(name, owner) != owner:  # a pool and a group may share a name
                name = f"{name}-{owner}"
                owners[name] = owner
            members[name].append(node)
    return {
        name: _group(name, owners[name], tuple(members[name]), cloud, settings.get(name))
        for name in sorted(members)
    }


def _identify(node: Node, cloud: CloudFacts) -> tuple[str, GroupOwner]:
    if pool := node.labels.get(NODE_POOL):
        return pool, "auto-mode" if node.labels.get(COMPUTE_TYPE) == "auto" else "karpenter"
    if managed := node.labels.get(MANAGED_GROUP):
        return managed, "managed-group"
    instance = cloud.instances.get(node.instance_id or "")
    if instance and instance.group:
        return instance.group, "auto-scaling-group"
    labels = sorted(item for item in node.labels.items() if not _OWN_LABEL.search(item[0]))
    taints = sorted(map(str, node.own_taints))
    digest = zlib.crc32(repr((labels, taints)).encode())
    return f"{node.instance_type or 'nodes'}-{digest:08x}", "unknown"


def _group(
    name: str,
    owner: GroupOwner,
    nodes: tuple[Node, ...],
    cloud: CloudFacts,
    settings: GroupSettings | None,
) -> NodeGroup:
    is_pool = owner in ("karpenter", "auto-mode")
    facts = None if is_pool else cloud.groups.get(name)
    stated = [source for source in (facts, settings) if source]
    minimums = [source.min_size for source in stated if source.min_size is not None]
    maximums = [source.max_size for source in stated if source.max_size is not None]
    return NodeGroup(
        name=name,
        owner=owner,
        nodes=nodes,
        size=facts.desired_size if facts and facts.desired_size is not None else len(nodes),
        min_size=max(minimums, default=0),
        max_size=min(maximums, default=None),
        minimum_known=bool(minimums) or is_pool,
        cloud=facts,
    )
