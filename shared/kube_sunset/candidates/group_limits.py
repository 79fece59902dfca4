"""The pre-filter: a candidate is in a known group that may still shrink."""

from collections.abc import Collection, Iterator

from kube_sunset.candidates.reasons import group_reason, node_reason
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.node import Node
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted, listed

_MOST_NAMED = 5


class GroupLimits:
    def __init__(self, situation: Situation, departing: Collection[str]) -> None:
        self._situation = situation
        # How many more nodes each group may lose.
        self.spare = {
            name: max(
                0, group.size - sum(n.name in departing for n in group.nodes) - group.min_size
            )
            for name, group in situation.groups.items()
        }

    def reasons(self, node: Node) -> Iterator[Reason]:
        group = self._situation.group_by_node.get(node.name)
        if node.is_control_plane:
            yield node_reason(node, Code.CONTROL_PLANE, "The node is a control-plane node.")
        elif group is None:
            kind = "Fargate" if node.is_fargate else "hybrid"
            yield node_reason(
                node, Code.NOT_EC2, f"The node is a {kind} node, not an EC2 instance."
            )
        elif gap := self._gap(group):
            yield group_reason(group.name, Code.NO_GROUP, gap)
        elif self.spare[group.name] == 0:
            yield minimum_reached(group, max(0, group.size - group.min_size))

    def assumptions(self) -> list[str]:
        groups = self._situation.groups.values()
        names = [each.name for each in groups if not (each.minimum_known or self._gap(each))]
        if not names:
            return []
        return [
            f"A minimum size of 0 is assumed for {counted(len(names), 'node group')} "
            f"({listed(names, _MOST_NAMED)}). Set groups.NAME.min_size in the config."
        ]

    def _gap(self, group: NodeGroup) -> str | None:
        """Return what AWS should have said of a group and did not. A dump asks it nothing."""
        cloud = self._situation.cloud
        if not (cloud.groups or cloud.instances):
            return None
        if group.owner == "unknown":
            managed_only = self._situation.policy.preset == "cluster-autoscaler"
            return "The node is in no Auto Scaling group." if managed_only else None
        sized = group.cloud is not None and group.cloud.desired_size is not None
        if sized or (group.cloud is None and group.minimum_known):
            return None
        return f"AWS did not give the size of node group {group.name}."


def minimum_reached(group: NodeGroup, going: int) -> Reason:
    others = f", with {going} going already," if going else ""
    return group_reason(
        group.name,
        Code.GROUP_MINIMUM,
        f"Node group {group.name} has {counted(group.size, 'node')}{others} "
        f"and a minimum of {group.min_size}.",
    )
