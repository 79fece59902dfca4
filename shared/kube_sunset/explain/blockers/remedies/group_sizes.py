"""A node group's minimum and maximum. AWS or the config file sets them, so there is no patch."""

from collections.abc import Iterable
from dataclasses import replace

from kube_sunset.explain.blockers.remedy import Remedy
from kube_sunset.explain.blockers.subjects import Inventory, Subject
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.plan import Cause
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted


def group_subject(group: NodeGroup) -> Subject:
    return Subject("NodeGroup", "", group.name)


class GroupMinimum(Remedy):
    prefix = "minimum"
    kind = "group-minimum"

    @classmethod
    def subjects(cls, inventory: Inventory) -> Iterable[Subject]:
        groups = inventory.situation.groups.values()
        return (group_subject(group) for group in groups if group.min_size)

    def _describe(self, inventory: Inventory) -> Cause:
        group = inventory.situation.groups[self.subject.name]
        return self._cause(
            message=f"Node group {group.name} may not go below {counted(group.min_size, 'node')}.",
            pattern="a group's minimum size",
            fix=f"Lower its minimum size to 0 {_where(inventory, group, 'min_size')}.",
            risk="No spare node is waiting when load returns, so new pods wait for one to start.",
        )

    def fixed(self, inventory: Inventory) -> Situation:
        return _resized(inventory.situation, self.subject.name, {"min_size": 0})


class GroupMaximum(Remedy):
    prefix = "maximum"
    kind = "group-maximum"

    @classmethod
    def subjects(cls, inventory: Inventory) -> Iterable[Subject]:
        groups = inventory.situation.groups.values()
        return (group_subject(group) for group in groups if group.max_size is not None)

    def _describe(self, inventory: Inventory) -> Cause:
        group = inventory.situation.groups[self.subject.name]
        return self._cause(
            message=f"Node group {group.name} has {counted(group.size, 'node')} and may not go "
            f"above {group.max_size}, which limits the cheaper nodes that can be added.",
            pattern="a group's maximum size",
            fix=f"Raise its maximum size to {_raised(group)} "
            f"{_where(inventory, group, 'max_size')}.",
            risk="An autoscaler may grow the group that far too.",
        )

    def fixed(self, inventory: Inventory) -> Situation:
        group = inventory.situation.groups[self.subject.name]
        return _resized(inventory.situation, group.name, {"max_size": _raised(group)})


def _raised(group: NodeGroup) -> int:
    """Leave room to replace every node."""
    return max(group.size, group.max_size or 0) + group.size


def _where(inventory: Inventory, group: NodeGroup, limit: str) -> str:
    sources = {
        "in AWS": group.cloud,
        "in the config file": inventory.situation.policy.groups.get(group.name),
    }
    return " and ".join(
        place for place, source in sources.items() if getattr(source, limit, None) is not None
    )


def _resized(situation: Situation, name: str, limit: dict[str, int]) -> Situation:
    policy, cloud = situation.policy, situation.cloud
    if name in policy.groups:
        settings = {**policy.groups, name: policy.groups[name].model_copy(update=limit)}
        policy = policy.model_copy(update={"groups": settings})
    if name in cloud.groups:
        facts = {**cloud.groups, name: cloud.groups[name].model_copy(update=limit)}
        cloud = cloud.model_copy(update={"groups": facts})
    return replace(situation, policy=policy, cloud=cloud)
