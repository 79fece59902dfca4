"""How each owner's nodes are removed, once they are drained."""

from dataclasses import dataclass

from kube_sunset.model.plan import GroupOwner, NodeVerdict, Plan
from kube_sunset.report.runbook.shell import CONTINUED, operand, quoted


@dataclass(frozen=True)
class Instruction:
    text: str
    # Lines for bash that need nothing but `definitions`. An unknown owner has none.
    commands: tuple[str, ...] = ()
    # What to run once the step's new nodes have joined.
    afterwards: tuple[str, ...] = ()
    # The bash functions that the commands call.
    definitions: str = ""


def owners(plan: Plan) -> dict[str | None, GroupOwner]:
    return {group.name: group.owner for group in plan.groups}


def region_option(plan: Plan) -> str:
    return f" --region={quoted(plan.cluster.region)}" if plan.cluster.region else ""


def removals(plan: Plan) -> dict[str, Instruction]:
    """Return how to remove each node that the plan retires, by name."""
    owner_of, verdicts = owners(plan), {node.name: node for node in plan.nodes}
    nodes = (
        verdicts.get(name) or NodeVerdict(name=name, verdict="retire")
        for step in plan.steps
        for name in step.retire
    )
    return {
        node.name: _removal(plan, node, owner_of.get(node.node_group, "unknown")) for node in nodes
    }


def _removal(plan: Plan, node: NodeVerdict, owner: GroupOwner) -> Instruction:
    delete = f"kubectl delete node --ignore-not-found {operand(node.name)}"
    if owner == "unknown" or not node.instance_id:
        instance = f", instance {node.instance_id}," if node.instance_id else ""
        return Instruction(
            f"The owner of {node.name}{instance} is unknown, so there is no command for it. "
            "Remove it with whatever created it, in a way that starts no replacement."
        )
    if owner in ("karpenter", "auto-mode"):
        who = "Karpenter" if owner == "karpenter" else "EKS Auto Mode"
        return Instruction(f"Delete {node.name}; {who} then terminates its instance.", (delete,))
    # Lowering a managed group's desiredSize cannot name the node, and ignores budgets.
    terminate = (
        f"aws autoscaling terminate-instance-in-auto-scaling-group{region_option(plan)}{CONTINUED}"
        f"--instance-id {quoted(node.instance_id)} --should-decrement-desired-capacity"
    )
    return Instruction(
        f"Terminate {node.name} and shrink group {node.node_group} by one.", (terminate, delete)
    )
