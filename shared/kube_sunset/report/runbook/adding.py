"""How each owner is made to start a node of a given type in a given zone.

Sizes are read and raised by one. A size written into the script could be stale, and setting
a group to less than it has terminates nodes without regard to budgets.
"""

import json
import re
from collections import Counter
from importlib.resources import files

from kube_sunset.model.autoscaling import CAPACITY_TYPE
from kube_sunset.model.node import INSTANCE_TYPE, NODE_POOL, ZONE
from kube_sunset.model.plan import PLACEHOLDER_PREFIX, Addition, GroupOwner, Plan
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.report.runbook.removing import Instruction, owners
from kube_sunset.report.runbook.shell import operand, quoted

# A placeholder asks for this share of the new node's room, so that no running node has it.
_PLACEHOLDER_SHARE = 0.8


def additions(plan: Plan) -> dict[str, Instruction]:
    """Return how to add each of the plan's new nodes, by its placeholder name."""
    owner_of = owners(plan)
    # A plan of the first release has no final groups.
    sizes = {group.name: group.size for group in plan.final_groups} or Counter(
        each.group for step in plan.steps for each in step.add
    )
    functions = files(__package__).joinpath("groups.sh").read_text(encoding="utf-8")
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
            arguments = [group, addition.instance_type, addition.zone, str(sizes[group])]
            if owner == "auto-scaling-group":
                arguments.append(_capacity_type(plan, group))
            instruction = Instruction(
                f"{wanted}. A new instance type means a new group: this creates {group} as a "
                f"copy of {addition.node_group}. Add it to your infrastructure code too.",
                _call(plan, "copy", owner, addition.node_group, *arguments),
                definitions=functions,
            )
        else:
            caveat = "" if addition.new_group else " AWS picks the group's emptiest zone: check it."
            instruction = Instruction(
                f"{wanted} to group {group}.{caveat}",
                _call(plan, "grow", owner, group),
                definitions=functions,
            )
        found[addition.name] = instruction
    return found


def _call(plan: Plan, verb: str, owner: GroupOwner, *arguments: str) -> tuple[str, ...]:
    """Call a function of groups.sh."""
    words = [f"{verb}_{owner.replace('-', '_')}", quoted(plan.cluster.region or "")]
    if owner == "managed-group":
        words.append(quoted(plan.cluster.name) if plan.cluster.name else '"${CLUSTER_NAME:?}"')
    return (" ".join([*words, *map(quoted, arguments)]),)


def _capacity_type(plan: Plan, group: str) -> str:
    """Return the capacity type of all the group's new nodes, or "" unless they have just one."""
    kinds = {each.capacity_type for step in plan.steps for each in step.add if each.group == group}
    return (kinds.pop() or "") if len(kinds) == 1 else ""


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
