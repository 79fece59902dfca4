"""The node groups that a plan ends with. Every output takes their names from the plan."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from kube_sunset.model.groups import zonal_name
from kube_sunset.model.plan import Addition, FinalGroup, NodeVerdict, Plan, Step


def with_zonal_groups(steps: Sequence[Step], zonal: Collection[str | None]) -> tuple[Step, ...]:
    """Split these new groups into one for each zone."""
    zones = defaultdict(set)
    for addition in (addition for step in steps for addition in step.add):
        zones[addition.new_group].add(addition.zone)

    def named(addition: Addition) -> Addition:
        group = addition.new_group
        if not group or group not in zonal or len(zones[group]) == 1:
            return addition
        name = zonal_name(group, addition.zone)
        return addition.model_copy(update={"new_group": name})

    return tuple(step.model_copy(update={"add": tuple(map(named, step.add))}) for step in steps)


def final_groups(nodes: Sequence[NodeVerdict], steps: Sequence[Step]) -> tuple[FinalGroup, ...]:
    """Every present group, even one that ends empty, and then those to create."""
    retired = {name for step in steps for name in step.retire}
    members: dict[tuple[str, str], list[NodeVerdict | Addition]] = {}
    for node in sorted(nodes, key=lambda node: node.node_group or ""):
        if node.node_group:
            kept = members.setdefault((node.node_group, node.node_group), [])
            kept += [] if node.name in retired else [node]
    for addition in (addition for step in steps for addition in step.add):
        members.setdefault((addition.group, addition.node_group), []).append(addition)
    return tuple(
        FinalGroup(
            name=name,
            like=like,
            size=len(each),
            instance_types=Counter(sorted(node.instance_type or "unknown" for node in each)),
            zones=Counter(sorted(node.zone or "unknown" for node in each)),
        )
        for (name, like), each in members.items()
    )


def upgraded(plan: Plan) -> Plan:
    """The first release's plans have no final groups, and leave the zone out of a group's name."""
    if plan.final_groups:
        return plan
    steps = with_zonal_groups(plan.steps, {a.new_group for step in plan.steps for a in step.add})
    return plan.model_copy(update={"steps": steps, "final_groups": final_groups(plan.nodes, steps)})
