"""Each group's scale-down settings: its table in the config, else its tags, else everyone's."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.node import Node
from kube_sunset.model.policy.tables import GroupSettings, ScaleDownSettings
from kube_sunset.model.situation import Situation

TAG_PREFIX = "k8s.io/cluster-autoscaler/node-template/autoscaling-options/"
_TAG_BY_SETTING = {
    "utilization_threshold": "scaledownutilizationthreshold",
    "gpu_utilization_threshold": "scaledowngpuutilizationthreshold",
    "unneeded_time": "scaledownunneededtime",
    "unready_time": "scaledownunreadytime",
    "ignore_daemonsets_utilization": "ignoredaemonsetsutilization",
}


class Overrides:
    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self.warnings = list(_unknown_groups(situation))
        self._by_group = {name: self._resolve(group) for name, group in situation.groups.items()}

    def settings_for(self, node: Node) -> ScaleDownSettings:
        group = self._situation.group_by_node.get(node.name)
        return self._by_group[group.name] if group else self._situation.policy.scale_down

    def _resolve(self, group: NodeGroup) -> ScaleDownSettings:
        policy = self._situation.policy
        stated = tagged_settings(group, self.warnings)
        if configured := policy.groups.get(group.name):
            stated |= configured.model_dump(include=set(_TAG_BY_SETTING), exclude_none=True)
        return policy.scale_down.model_copy(update=stated) if stated else policy.scale_down


def tagged_settings(group: NodeGroup, warnings: list[str] | None = None) -> dict[str, Any]:
    """What Cluster Autoscaler reads from a group's tags. Invalid ones are added to `warnings`."""
    tags, found = group.cloud.tags if group.cloud else {}, {}
    for setting, key in _TAG_BY_SETTING.items():
        if (text := tags.get(TAG_PREFIX + key)) is None:
            continue
        try:
            found[setting] = getattr(GroupSettings.model_validate({setting: text}), setting)
        except ValidationError:
            if warnings is not None:
                warnings.append(
                    f"Node group {group.name} has the tag {TAG_PREFIX}{key}={text}, "
                    f"which is no valid {setting} and is ignored."
                )
    return found


def _unknown_groups(situation: Situation) -> Iterator[str]:
    known = situation.groups.keys() | situation.cloud.groups.keys()
    for name in sorted(situation.policy.groups.keys() - known):
        nearest = get_close_matches(name, sorted(known), n=1, cutoff=0)
        hint = f" The nearest name is {nearest[0]}." if nearest else ""
        yield f"The config has settings for node group {name}, which has no node.{hint}"
