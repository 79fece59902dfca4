"""What the page needs to draw every node and its pods at every step. `page/map.js` reads it."""

from collections.abc import Mapping
from typing import Any

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.plan import Addition, NodeVerdict, Plan
from kube_sunset.model.requests import CPU, MEMORY, held
from kube_sunset.model.units import counted
from kube_sunset.report import wording
from kube_sunset.report.text import monthly, printable

_STAYS, _DIES_WITH_NODE, _HOLDS_NODE = range(3)
_NOWHERE = -1


def node_map(plan: Plan, cluster: Cluster) -> dict[str, Any]:
    """Steps count from 1, and 0 is "never". Pods are lists, since there may be 150,000."""
    numbered = list(enumerate(plan.steps, 1))
    added = [(number, addition) for number, step in numbered for addition in step.add]
    nodes = [_existing(node, cluster) for node in plan.nodes]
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
    for pod in cluster.pods:
        if pod.node_name in cluster.node_by_name:
            key = pod.key
            role = _HOLDS_NODE if key in holding else _DIES_WITH_NODE * pod.dies_with_node
            place = position[pod.node_name]
            pods.append([printable(key), place, *_amounts(held(pod)), role, *moves.get(key, ())])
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


def _existing(node: NodeVerdict, cluster: Cluster) -> dict[str, Any]:
    return {
        "name": node.name,
        "group": node.node_group or "no group",
        "zone": node.zone or "no zone",
        "type": node.instance_type or "unknown type",
        "price": monthly(node.hourly_price),
        "room": _amounts(cluster.node_by_name[node.name].allocatable),
    }


def _new(addition: Addition, number: int) -> dict[str, Any]:
    return {
        "name": addition.name,
        "group": addition.node_group,
        "zone": addition.zone or "no zone",
        "type": addition.instance_type,
        "price": monthly(addition.hourly_price),
        "room": _amounts(addition.allocatable),
        "added": number,
    }


def _captions(plan: Plan) -> list[str]:
    start, *bills = wording.bills(plan)
    nodes = len(plan.nodes)
    captions = [f"{counted(nodes, 'node')}, {start} a month. Nothing is done yet."]
    for step, bill in zip(plan.steps, bills, strict=True):
        nodes += len(step.add) - len(step.retire)
        captions.append(f"{counted(nodes, 'node')}, {bill} a month. {wording.step_actions(step)}")
    return captions
