"""How each owner is made to start a node of a given type in a given zone.

Sizes are read and raised by one. A size written into the script could be stale, and setting
a group to less than it has terminates nodes without regard to budgets.
"""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files

from kube_sunset.model.autoscaling import CAPACITY_TYPE
from kube_sunset.model.node import INSTANCE_TYPE, NODE_POOL, ZONE
from kube_sunset.model.plan import PLACEHOLDER_PREFIX, Addition, GroupOwner, Plan
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.model.units import listed
from kube_sunset.report.runbook.removing import Instruction, owners
from kube_sunset.report.runbook.shell import operand, quoted

# A placeholder asks for this share of the new node's room, so that no running node has it.
_PLACEHOLDER_SHARE = 0.8


def additions(plan: Plan) -> dict[str, Instruction]:
    """Return how to add each of the plan's new nodes, by its placeholder name."""
    owner_of = owners(plan)
    functions = files(__package__).joinpath("groups.sh").read_text(encoding="utf-8")
    added = [addition for step in plan.steps for addition in step.add]
    members = defaultdict(list)
    for addition in added:
        members[addition.group].append(addition)
    found = {}
    for addition in added:
        owner, alike = owner_of.get(addition.node_group, "unknown"), members[addition.group]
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
        elif addition.new_group and addition is alike[0]:
            zones = sorted({each.zone for each in alike})
            spanning = f" that spans {listed(zones, len(zones))}" if len(zones) > 1 else ""
            instruction = Instruction(
                f"{wanted}. A new instance type means a new group: this creates {addition.group} "
                f"as a copy of {addition.node_group}{spanning}. Add it to your infrastructure "
                "code too.",
                _copy(plan, owner, alike),
                definitions=functions,
            )
        else:
            resumes = addition.new_group and addition is alike[-1] and _evens_out(alike)
            instruction = Instruction(
                f"{wanted} to group {addition.group}.",
                _call(plan, "grow", owner, addition.group, addition.zone),
                _call(plan, "rebalance", owner, addition.node_group, addition.group)
                if resumes
                else (),
                definitions=functions,
            )
        found[addition.name] = instruction
    return found


def _copy(plan: Plan, owner: GroupOwner, members: Sequence[Addition]) -> tuple[str, ...]:
    """Create the group that will have these nodes, with the first of them."""
    first = members[0]
    arguments = [first.node_group, first.group, first.instance_type, first.zone, str(len(members))]
    if owner == "auto-scaling-group":
        kinds = {each.capacity_type for each in members}
        arguments.append((first.capacity_type or "") if len(kinds) == 1 else "")
    other_zones = sorted({each.zone for each in members} - {first.zone})
    return _call(plan, "copy", owner, *arguments, *other_zones)


def _evens_out(members: Sequence[Addition]) -> bool:
    """Say whether a new group's zones are uneven on the way, and even at the end."""
    counts = dict.fromkeys((each.zone for each in members), 0)
    spreads = []
    for addition in members:
        counts[addition.zone] += 1
        spreads.append(max(counts.values()) - min(counts.values()))
    return spreads[-1] <= 1 < max(spreads)


def _call(plan: Plan, verb: str, owner: GroupOwner, *arguments: str) -> tuple[str, ...]:
    """Call a function of groups.sh."""
    words = [f"{verb}_{owner.replace('-', '_')}", quoted(plan.cluster.region or "")]
    if owner == "managed-group":
        words.append(quoted(plan.cluster.name) if plan.cluster.name else '"${CLUSTER_NAME:?}"')
    return (" ".join([*words, *map(quoted, arguments)]),)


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
