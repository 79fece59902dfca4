"""What would undo a step, or make its commands fail."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from kube_sunset.model.plan import GroupSummary, Plan, Step
from kube_sunset.model.units import counted, listed
from kube_sunset.report.runbook.removing import Instruction, region_option
from kube_sunset.report.runbook.shell import CONTINUED, quoted

_SCALED = ("managed-group", "auto-scaling-group")
_POOLS = ("karpenter", "auto-mode")
_POOLS_NAMED = 5


def autoscaler_warnings(plan: Plan) -> list[str]:
    """Karpenter is never to be paused: it works towards the same end, and heals the cluster."""
    warnings = [
        f"The autoscaler {name} runs in this cluster and can undo steps: it removes a new node "
        "that is still empty, and starts one if a pod is Pending. Pause it until the plan is done."
        for name in _to_pause(plan)
    ]
    retired = {name for step in plan.steps for name in step.retire}
    moving = {eviction.node for step in plan.steps for eviction in step.evict}
    touched = {node.node_group for node in plan.nodes if node.name in retired}
    emptied = {node.node_group for node in plan.nodes if node.name in moving}
    pools = [group for group in plan.groups if group.name in touched and group.owner in _POOLS]
    by_itself = [
        group.name
        for group in pools
        if group.consolidation == "underutilized"
        or (group.consolidation == "empty" and group.name not in emptied)
    ]
    if by_itself:
        warnings.append(
            f"Karpenter consolidates NodePool {listed(by_itself, _POOLS_NAMED)} by itself, so it "
            "may make these changes, or others as good, with no help. Leave it running. If the "
            "nodes stay, their Unconsolidatable and DisruptionBlocked events say why."
        )
    if unread := [group.name for group in pools if group.consolidation is None]:
        warnings.append(
            f"NodePool {listed(unread, _POOLS_NAMED)} was not read. If its consolidation is on, "
            "Karpenter may make these changes by itself."
        )
    return warnings


def _new_node_warnings(plan: Plan, step: Step) -> Iterator[str]:
    """Say what may remove a step's new nodes before their pods arrive."""
    if step.add and _to_pause(plan):
        yield "An autoscaler that is not paused may remove the new node again."
    grown = {addition.node_group for addition in step.add}
    if any(
        g.name in grown and g.owner in _POOLS and g.consolidation != "none" for g in plan.groups
    ):
        yield (
            "Karpenter removes a new node that stays empty for its NodePool's consolidateAfter. "
            "If it does, it launches another for the evicted pods, of a type that it chooses."
        )


def _to_pause(plan: Plan) -> list[str]:
    return [name for name in plan.cluster.autoscalers if name != "karpenter"]


def step_warnings(plan: Plan) -> Iterator[list[Instruction]]:
    """Yield each step's warnings. One about a group comes once, at the first step it affects."""
    groups = {group.name: group for group in plan.groups if group.owner in _SCALED}
    verdicts = {node.name: node for node in plan.nodes}
    zones: dict[str | None, Counter[str | None]] = defaultdict(Counter)
    for node in plan.nodes:
        zones[node.node_group][node.zone] += 1
    unbalanced: set[str] = set()
    too_small: set[str] = set()
    for step in plan.steps:
        for addition in step.add:
            zones[addition.node_group][addition.zone] += addition.new_group is None
        retired = [verdicts[name] for name in step.retire if name in verdicts]
        for node in retired:
            zones[node.node_group][node.zone] -= 1
        warnings = []
        for name in sorted(groups.keys() & {node.node_group for node in retired}):
            group, counts = groups[name], zones[name]
            uneven = max(counts.values()) - min(counts.values()) > 1
            if uneven and group.rebalances_zones is not False and name not in unbalanced:
                unbalanced.add(name)
                warnings.append(_rebalancing(plan, group, counts))
            if counts.total() < group.min_size and name not in too_small:
                too_small.add(name)
                warnings.append(
                    Instruction(
                        f"This step takes group {name} below its minimum of "
                        f"{counted(group.min_size, 'node')}, which AWS refuses. Lower it first."
                    )
                )
        yield [*warnings, *map(Instruction, _new_node_warnings(plan, step))]


def _rebalancing(plan: Plan, group: GroupSummary, counts: Counter[str | None]) -> Instruction:
    left = ", ".join(f"{counts[zone]} in {zone}" for zone in sorted(counts, key=str))
    state = "is on" if group.rebalances_zones else "is on by default"
    return Instruction(
        f"This step leaves group {group.name} with {left}. Zone rebalancing (AZRebalance) {state}: "
        "it would launch a node in the emptiest zone and terminate another, ignoring budgets. "
        "Suspend it on the group's Auto Scaling group first, and leave it suspended.",
        tuple(
            f"aws autoscaling suspend-processes{region_option(plan)}{CONTINUED}"
            f"--auto-scaling-group-name={quoted(name)} --scaling-processes AZRebalance"
            for name in group.auto_scaling_groups
        ),
    )
