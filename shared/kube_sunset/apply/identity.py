"""Whether a plan is for this cluster, and whether its nodes are still the same machines."""

import hashlib

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.node import Node
from kube_sunset.model.plan import NodeVerdict, Plan


def refuse_hypothetical(plan: Plan) -> None:
    if plan.hypothetical or plan.assumed_fixed:
        raise BadInputError(
            "the plan is hypothetical, as it was made with --assume-fixed: "
            "make the fix, and plan again"
        )


def refuse_other_cluster(plan: Plan, cluster: Cluster) -> None:
    """A dump may lack the kube-system namespace. Its plan is then known by its nodes."""
    if plan.cluster.uid and cluster.uid:
        if plan.cluster.uid != cluster.uid:
            raise BadInputError(
                f"the plan was made for another cluster: its kube-system namespace has UID "
                f"{plan.cluster.uid}, and this one's has {cluster.uid}"
            )
    elif not surviving_nodes(plan, cluster):
        raise BadInputError("the plan was made for another cluster: none of its nodes is here")


def surviving_nodes(plan: Plan, cluster: Cluster) -> dict[str, Node]:
    """Return the plan's nodes that are still there. EC2 reuses addresses, and so node names."""
    found = ((verdict, cluster.node_by_name.get(verdict.name)) for verdict in plan.nodes)
    return {node.name: node for verdict, node in found if node and _is_same(verdict, node)}


def _is_same(verdict: NodeVerdict, node: Node) -> bool:
    return verdict.uid in ("", node.uid) and verdict.instance_id in (None, node.instance_id)


def cordon_mark(plan: Plan) -> str:
    """Return what tells this plan's cordons from those of any other, however it was saved."""
    actions = [(step.retire, [each.key for each in step.evict]) for step in plan.steps]
    return "plan-" + hashlib.blake2s(repr(actions).encode(), digest_size=6).hexdigest()
