"""How each owner is made to start a node of a given type in a given zone.

Sizes are read and raised by one. A size written into the script could be stale, and setting
a group to less than it has terminates nodes without regard to budgets.
"""

import json
import re
from collections import Counter

from kube_sunset.model.autoscaling import CAPACITY_TYPE
from kube_sunset.model.node import INSTANCE_TYPE, NODE_POOL, ZONE
from kube_sunset.model.plan import Addition, Plan
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.report.runbook.removing import Instruction, owners, region_option
from kube_sunset.report.runbook.shell import CONTINUED, operand, quoted

PLACEHOLDER_PREFIX = "kube-sunset-"
# A placeholder asks for this share of the new node's room, so that no running node has it.
_PLACEHOLDER_SHARE = 0.8


def additions(plan: Plan) -> dict[str, Instruction]:
    """Return how to add each of the plan's new nodes, by its placeholder name."""
    owner_of = owners(plan)
    # A plan of the first release has no final groups.
    sizes = {group.name: group.size for group in plan.final_groups} or Counter(
        each.group for step in plan.steps for each in step.add
    )
    created = set()
    found = {}
    for addition in (addition for step in plan.steps for addition in step.add):
        owner, group = owner_of.get(addition.node_group, "unknown"), addition.group
        is_pool = owner in ("karpenter", "auto-mode")
        capacity = f"{addition.capacity_type} " if is_pool and addition.capacity_type else ""
        wanted = f"Add one {capacity}{addition.instance_type} in {addition.zone}"
        if owner == "unknown":
            instruction = Instruction(
                f"{wanted}, like the nodes of {addition.node_group}. Their owner is unknown, "
                "so there is no command for it."
            )
        elif is_pool:
            instruction = _through_placeholder(wanted, addition)
        elif addition.new_group and group not in created:
            created.add(group)
            create = _create_managed if owner == "managed-group" else _create_auto_scaling
            instruction = Instruction(
                f"{wanted}. A new instance type means a new group: this creates {group} as a "
                f"copy of {addition.node_group}. Add it to your infrastructure code too.",
                create(plan, addition, group, sizes[group]),
            )
        else:
            grow = _grow_managed if owner == "managed-group" else _grow_auto_scaling
            caveat = "" if addition.new_group else " AWS picks the group's emptiest zone: check it."
            instruction = Instruction(f"{wanted} to group {group}.{caveat}", grow(plan, group))
        found[addition.name] = instruction
    return found


def _eks(plan: Plan, action: str, group: str) -> str:
    cluster = quoted(plan.cluster.name) if plan.cluster.name else '"${CLUSTER_NAME:?}"'
    return (
        f"aws eks {action}{region_option(plan)} "
        f"--cluster-name={cluster} --nodegroup-name={quoted(group)}"
    )


def _auto_scaling(plan: Plan, action: str, group: str) -> str:
    option = "--auto-scaling-group-name" + ("s" if action.startswith("describe") else "")
    return f"aws autoscaling {action}{region_option(plan)} {option}={quoted(group)}"


def _read(variable: str, describe: str, query: str, output: str = "text") -> str:
    return f"{variable}=$({describe}{CONTINUED}--query {quoted(query)} --output {output})"


def _read_subnets(plan: Plan, zone: str) -> str:
    """Narrow `$subnets`, a JSON list, to those in one zone."""
    describe = (
        f'aws ec2 describe-subnets{region_option(plan)} --subnet-ids "${{subnets:?}}"{CONTINUED}'
        f"--filters {quoted(json.dumps([{'Name': 'availability-zone', 'Values': [zone]}]))}"
    )
    return _read("subnets", describe, "join(',', Subnets[].SubnetId)")


def _grow_managed(plan: Plan, group: str) -> tuple[str, ...]:
    describe = _eks(plan, "describe-nodegroup", group)
    return (
        _eks(plan, "wait nodegroup-active", group),
        _read("size", describe, "nodegroup.scalingConfig.desiredSize"),
        f"{_eks(plan, 'update-nodegroup-config', group)}{CONTINUED}"
        '--scaling-config "desiredSize=$((${size:?} + 1))"',
    )


def _grow_auto_scaling(plan: Plan, group: str) -> tuple[str, ...]:
    describe = _auto_scaling(plan, "describe-auto-scaling-groups", group)
    return (
        _read("size", describe, "AutoScalingGroups[0].DesiredCapacity"),
        f"{_auto_scaling(plan, 'set-desired-capacity', group)}{CONTINUED}"
        '--desired-capacity "$((${size:?} + 1))"',
    )


def _create_managed(plan: Plan, addition: Addition, group: str, most: int) -> tuple[str, ...]:
    describe = _eks(plan, "describe-nodegroup", addition.node_group)
    # The CLI refuses a null, so each optional field is merged in only if the group has it.
    copied = (
        "nodegroup | merge({nodeRole: nodeRole, capacityType: capacityType, "
        "labels: labels || `{}`, taints: taints || `[]`}, "
        "amiType != 'CUSTOM' && {amiType: amiType} || `{}`, "
        "launchTemplate && {launchTemplate: launchTemplate.{id: id, version: version}} "
        "|| {diskSize: diskSize})"
    )
    return (
        _read("copied", describe, copied, "json"),
        _read("subnets", describe, "nodegroup.subnets", "json"),
        _read_subnets(plan, addition.zone),
        f"{_eks(plan, 'create-nodegroup', group)}{CONTINUED}"
        f'--cli-input-json "${{copied:?}}" --subnets "${{subnets%%,*}}"{CONTINUED}'
        f"--instance-types={quoted(addition.instance_type)} "
        f"--scaling-config minSize=0,maxSize={most},desiredSize=1",
    )


def _create_auto_scaling(plan: Plan, addition: Addition, group: str, most: int) -> tuple[str, ...]:
    describe = _auto_scaling(plan, "describe-auto-scaling-groups", addition.node_group)
    instance_type = json.dumps(addition.instance_type).replace("`", "\\`")
    copied = (
        "AutoScalingGroups[0].{"
        "Tags: Tags[?!starts_with(Key, 'aws:')].{Key: Key, Value: Value, "
        "PropagateAtLaunch: PropagateAtLaunch}, "
        "MixedInstancesPolicy: {"
        "InstancesDistribution: MixedInstancesPolicy.InstancesDistribution || `{}`, "
        "LaunchTemplate: {LaunchTemplateSpecification: "
        "(LaunchTemplate || MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification)"
        ".{LaunchTemplateId: LaunchTemplateId, Version: Version}, "
        f"Overrides: [{{InstanceType: `{instance_type}`}}]}}}}}}"
    )
    return (
        _read("copied", describe, copied, "json"),
        _read("subnets", describe, "AutoScalingGroups[0].VPCZoneIdentifier"),
        'subnets="[\\"${subnets//,/\\",\\"}\\"]"',
        _read_subnets(plan, addition.zone),
        f"{_auto_scaling(plan, 'create-auto-scaling-group', group)}{CONTINUED}"
        f'--cli-input-json "${{copied:?}}" --vpc-zone-identifier "${{subnets:?}}"{CONTINUED}'
        f"--min-size 0 --max-size {most} --desired-capacity 1",
    )


def _through_placeholder(wanted: str, addition: Addition) -> Instruction:
    """A pool launches nodes only for Pending pods, so one is made that fits nowhere else."""
    name = PLACEHOLDER_PREFIX + re.sub(r"[^a-z0-9]+", "-", addition.name.lower()).strip("-")
    cpu, memory = (
        int(
            (addition.allocatable.get(each, 0) - addition.requested.get(each, 0))
            * _PLACEHOLDER_SHARE
        )
        for each in (CPU, MEMORY)
    )
    container = {
        "name": "pause",
        "image": "registry.k8s.io/pause:3.10",
        "resources": {"requests": {CPU: f"{cpu}m", MEMORY: f"{memory >> 20}Mi"}},
    }
    spec = {
        "nodeSelector": {
            NODE_POOL: addition.node_group,
            INSTANCE_TYPE: addition.instance_type,
            ZONE: addition.zone,
            # Left to itself, Karpenter takes reserved capacity, then spot, then on-demand.
            **({CAPACITY_TYPE: addition.capacity_type} if addition.capacity_type else {}),
        },
        "tolerations": [{"operator": "Exists"}],
        "terminationGracePeriodSeconds": 0,
        "containers": [container],
    }
    metadata = {"name": name, "annotations": {"karpenter.sh/do-not-disrupt": "true"}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    return Instruction(
        f"{wanted} to node pool {addition.node_group}: a placeholder pod makes the pool launch "
        "it, and must be deleted once the node is Ready.",
        (f"kubectl apply --namespace=default --filename=- <<<{quoted(json.dumps(pod))}",),
        (f"kubectl delete pod --namespace=default --ignore-not-found {operand(name)}",),
    )
