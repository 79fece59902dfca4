"""The data for the page's drawing of nodes and pods."""

from collections.abc import Mapping
from typing import Any

from kube_sunset.model.plan import Addition, Contents, NodeVerdict, Plan
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.model.units import counted
from kube_sunset.report import wording
from kube_sunset.report.text import printable
from kube_sunset.report.wording import monthly_dollars

_STAYS, _DIES_WITH_NODE, _HOLDS_NODE = range(3)
_NOWHERE = -1


def node_map(plan: Plan, contents: Contents) -> dict[str, Any]:
    """What `page/map.js` draws. Steps count from 1. Pods are lists, as there may be 150,000."""
    numbered = list(enumerate(plan.steps, 1))
    added = [(number, addition) for number, step in numbered for addition in step.add]
    nodes = [_existing(node, contents) for node in plan.nodes]
    nodes += [_new(addition, number) for number, addition in added]
    position = {node["name"]: index for index, node in enumerate(nodes)}
    for number, step in numbered:
        for name in step.cordon:
            nodes[position[name]].setdefault("cordoned", number)
        for name in step.retire:
            nodes[position[name]]["retired"] = number

    moves = {
        eviction.key: [number, position.get(eviction.to, _NOWHERE)]
        for number, step in numbered
        for eviction in step.evict
    }
    holding = {
        reason.pod
        for node in plan.nodes
        for reason in node.reasons
        if reason.code.verdict == "blocked"
    }
    pods = []
    for each in contents.pods:
        size = _amounts({CPU: each.cpu_m, MEMORY: each.memory_bytes})
        for name, home in each.nodes.items():
            key = f"{each.namespace}/{name}"
            role = _HOLDS_NODE if key in holding else _DIES_WITH_NODE * each.dies_with_node
            if home in position:
                pods.append([printable(key), position[home], *size, role, *moves.get(key, ())])
    pods += [
        ["DaemonSet pods", position[addition.name], *_amounts(addition.requested), _DIES_WITH_NODE]
        for _, addition in added
        if addition.requested
    ]
    for node in nodes:
        node |= {field: printable(node[field]) for field in ("name", "group", "zone", "type")}
    return {"nodes": nodes, "pods": pods, "captions": _captions(plan)}


def _amounts(resources: Mapping[str, int]) -> tuple[int, int]:
    """Return millicores and MiB."""
    return resources.get(CPU, 0), round(resources.get(MEMORY, 0) / 2**20)


def _existing(node: NodeVerdict, contents: Contents) -> dict[str, Any]:
    room = {CPU: contents.cpu_m.get(node.name, 0), MEMORY: contents.memory_bytes.get(node.name, 0)}
    return {
        "name": node.name,
        "group": node.node_group or "no group",
        "zone": node.zone or "no zone",
        "type": node.instance_type or "unknown type",
        "price": _per(monthly_dollars(node.hourly_price)),
        "room": _amounts(room),
    }


def _new(addition: Addition, number: int) -> dict[str, Any]:
    return {
        "name": addition.name,
        "group": addition.node_group,
        "zone": addition.zone or "no zone",
        "type": addition.instance_type,
        "price": _per(monthly_dollars(addition.hourly_price)),
        "room": _amounts(addition.allocatable),
        "added": number,
    }


def _per(amount: str, period: wording.Period = "month") -> str:
    """Return a phrase to append, which is empty if the amount is unknown."""
    return "" if amount == "unknown" else f", {amount} {wording.PER[period]}"


def _captions(plan: Plan) -> list[str]:
    start, *bills = (_per(each, wording.step_period(plan)) for each in wording.bills(plan))
    nodes = len(plan.nodes)
    captions = [f"{counted(nodes, 'node')}{start}. Nothing is done yet."]
    for step, bill in zip(plan.steps, bills, strict=True):
        nodes += len(step.add) - len(step.retire)
        captions.append(f"{counted(nodes, 'node')}{bill}. {wording.step_actions(step)}")
    return captions
