"""Nodes that something else is already taking away. They are no candidates and no destinations."""

from collections.abc import Mapping, Sequence

from kube_sunset.candidates.processors import Filter
from kube_sunset.candidates.reasons import node_reason
from kube_sunset.model.node import Node
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.situation import Situation

_AUTOSCALER_TAINT = "ToBeDeletedByClusterAutoscaler"
_AUTOSCALER_TAINT_SECONDS = 300
_KARPENTER_TAINTS = ("karpenter.sh/disrupted", "karpenter.sh/disruption")


class DepartureFilter(Filter):
    def __init__(self, departures: Mapping[str, Reason]) -> None:
        super().__init__(lambda node: [departures[node.name]] if node.name in departures else [])

    def destinations(self, nodes: Sequence[Node]) -> Sequence[Node]:
        return self.candidates(nodes)


def find_departures(situation: Situation) -> dict[str, Reason]:
    """Return, by node name, why each such node is on its way out."""
    interrupted = set(situation.cloud.interrupted)
    departures = {}
    for node in situation.cluster.nodes:
        if node.instance_id in interrupted:
            message = f"EC2 is about to take back instance {node.instance_id}."
        elif node.deleted:
            message = "The node is being deleted."
        elif taint := _removal_taint(node, situation.now.timestamp()):
            message = f"An autoscaler is removing the node: it has the taint {taint}."
        else:
            continue
        departures[node.name] = node_reason(node, Code.BEING_DELETED, message)
    return departures


def _removal_taint(node: Node, now: float) -> str | None:
    for taint in node.taints:
        # Cluster Autoscaler's taint holds the time, and an old one is left from a failed attempt.
        recent = taint.value.isdecimal() and now - float(taint.value) < _AUTOSCALER_TAINT_SECONDS
        if taint.key in _KARPENTER_TAINTS or (taint.key == _AUTOSCALER_TAINT and recent):
            return taint.key
    return None
