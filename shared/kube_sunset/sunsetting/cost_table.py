"""What each node costs, and how much of it no pod has requested."""

from collections.abc import Collection

from kube_sunset.model.advice import NodeAmounts, NodeRow, NodeTable
from kube_sunset.model.node import Node
from kube_sunset.model.plan import Plan
from kube_sunset.model.requests import CPU, MEMORY, requested_now
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted
from kube_sunset.pricing.prices import Prices


def cost_table(
    situation: Situation, retired: Collection[str], swapped: Collection[str] = ()
) -> NodeTable:
    rows = [
        _row(situation, node, node.name in retired, node.name in swapped)
        for node in situation.cluster.nodes
    ]
    rows.sort(key=lambda row: (-row.wasted.memory_bytes, row.name))
    return NodeTable(
        status="YELLOW" if retired else "GREEN", nodes=tuple(rows), warnings=_warnings(situation)
    )


def swapped_nodes(plan: Plan) -> set[str]:
    """The nodes that go only after their group has gained one, or whose pods land on a new one."""
    group_of = {node.name: node.node_group for node in plan.nodes}
    grown: set[str | None] = set()
    swapped: set[str] = set()
    for step in plan.steps:
        grown.update(each.node_group for each in step.add)
        swapped.update(name for name in step.retire if group_of[name] in grown)
        swapped.update(each.node for each in step.evict if each.to not in group_of)
    return swapped


def _row(situation: Situation, node: Node, sunset: bool, swapped: bool) -> NodeRow:
    requests = [requested_now(pod) for pod in situation.cluster.pods_by_node[node.name]]
    cpu, memory = (node.allocatable.get(name, 0) for name in (CPU, MEMORY))
    used_cpu, used_memory = (sum(each.get(name, 0) for each in requests) for name in (CPU, MEMORY))
    group = situation.group_by_node.get(node.name)
    price = Prices(situation).of_node(node)
    return NodeRow(
        name=node.name,
        node_group=group.name if group else None,
        instance_type=situation.instance_type(node),
        instance_id=node.instance_id,
        zone=node.zone or None,
        hourly_price=price,
        daily_price=None if price is None else round(price * 24, 9),
        allocatable=NodeAmounts(cpu_m=cpu, memory_bytes=memory),
        requested=NodeAmounts(cpu_m=used_cpu, memory_bytes=used_memory),
        wasted=NodeAmounts(cpu_m=cpu - used_cpu, memory_bytes=memory - used_memory),
        sunset=sunset,
        action="swap" if swapped else "retire" if sunset else "keep",
    )


def _warnings(situation: Situation) -> tuple[str, ...]:
    nodes = [node for node in situation.cluster.nodes if not (node.is_fargate or node.is_hybrid)]
    warnings = []
    if nameless := [node for node in nodes if node.instance_id is None]:
        warnings.append(
            f"The providerID of {counted(len(nameless), 'node')} names no EC2 instance, "
            f"such as {nameless[0].provider_id!r} on {nameless[0].name}."
        )
    if unpriced := [node for node in nodes if Prices(situation).of_node(node) is None]:
        types = sorted({situation.instance_type(node) or "no instance type" for node in unpriced})
        warnings.append(
            f"The price of {counted(len(unpriced), 'node')} is unknown: {', '.join(types)}."
        )
    return tuple(warnings)
