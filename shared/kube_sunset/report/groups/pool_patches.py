"""A NodePool's changes as a JSON merge patch, which leaves its other fields alone."""

import json

from kube_sunset.model.configuration import AdvisedGroup, GroupAdvice, PoolRequirement, PoolSettings
from kube_sunset.report.groups import wording
from kube_sunset.report.runbook.shell import operand, quoted


def pool_name(advice: GroupAdvice, group: AdvisedGroup) -> str:
    """A NodePool that shares its name with a node group has another in the advice."""
    return wording.present(advice, group.name).node_pool or group.name


def patched_spec(group: AdvisedGroup) -> dict[str, object]:
    before, after = group.node_pool_before or PoolSettings(), group.node_pool or PoolSettings()
    spec: dict[str, object] = {}
    if after.requirements != before.requirements:
        # The API replaces this list whole, so it has those that stay too.
        spec["template"] = {"spec": {"requirements": [*map(_requirement, after.requirements)]}}
    if disruption := wording.disruption_changes(before, after):
        spec["disruption"] = disruption
    return spec


def _requirement(requirement: PoolRequirement) -> dict[str, object]:
    fields = {
        "key": requirement.key,
        "operator": requirement.operator,
        "values": [*requirement.values],
        "minValues": requirement.min_values,
    }
    return {name: value for name, value in fields.items() if value}


def patch_command(advice: GroupAdvice, group: AdvisedGroup) -> str:
    patch = quoted(json.dumps({"spec": patched_spec(group)}))
    name = operand(pool_name(advice, group))
    return f"kubectl patch nodepools.karpenter.sh --type=merge --patch={patch} {name}"
