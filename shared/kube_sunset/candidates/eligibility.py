"""What a node's own annotations, health, load and taints have against retiring it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from kube_sunset.candidates.processors import Filter
from kube_sunset.candidates.reasons import node_reason
from kube_sunset.candidates.utilization import Meter
from kube_sunset.model.cloud import Departure
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.node import Node
from kube_sunset.model.policy.tables import ScaleDownSettings
from kube_sunset.model.protection import protection
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.model.scalers import CANDIDATE_TAINT, DELETION_TAINT
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import amount_text

SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"


def ineligibility(
    node: Node, settings: ScaleDownSettings, meter: Meter, now: datetime
) -> Iterator[Reason]:
    if node.annotations.get(SCALE_DOWN_DISABLED) == "true":
        yield node_reason(node, Code.DISABLED, f"The node is annotated {SCALE_DOWN_DISABLED}=true.")
    if found := protection(node.annotations, node.created, now):
        code = Code.PROTECTED if found.until else Code.DISABLED
        yield node_reason(node, code, f"The node {found.text}.", found.until)
    if not (settings.unready_enabled or node.is_ready):
        message = "The node is not ready, and scale_down.unready_enabled is false."
        yield node_reason(node, Code.UNREADY_DISABLED, message)
    if reason := _load_reason(node, settings, meter):
        yield reason


def _load_reason(node: Node, settings: ScaleDownSettings, meter: Meter) -> Reason | None:
    if missing := [name for name in (CPU, MEMORY) if node.allocatable.get(name, 0) <= 0]:
        message = f"The node reports no allocatable {' or '.join(missing)}."
        return node_reason(node, Code.UNEXPECTED, message)
    is_gpu = node.gpu_resource is not None
    threshold = settings.gpu_utilization_threshold if is_gpu else settings.utilization_threshold
    # At 1 only what fits counts, even for a node that is overcommitted.
    if threshold == 1:
        return None
    usages = meter.usages(node, settings)
    if spent := [usage.resource for usage in usages if usage.available <= 0]:
        message = f"The pods that utilisation ignores request all of the node's {spent[0]}."
        return node_reason(node, Code.UNEXPECTED, message)
    busiest = max(usages, key=lambda usage: usage.share, default=None)
    if busiest is None or busiest.share <= threshold:
        return None
    name = busiest.resource
    return node_reason(
        node,
        Code.BUSY,
        f"Pods request {amount_text(name, busiest.requested)} of the node's "
        f"{amount_text(name, busiest.available)} {name}, which is {busiest.share:.1%} "
        f"and above the threshold of {threshold * 100:g}%.",
    )


# Its default, since its flags are not read.
_AUTOSCALER_THRESHOLD = 0.5
_AUTOSCALER_TAINT_SECONDS = 300
_KARPENTER_TAINTS = ("karpenter.sh/disrupted", "karpenter.sh/disruption")
# Those of aws-node-termination-handler, with what each tells of and whether that is imminent.
_HANDLER_TAINTS = {
    "aws-node-termination-handler/spot-itn": ("a spot interruption", True),
    "aws-node-termination-handler/asg-lifecycle-termination": ("its termination", True),
    "aws-node-termination-handler/scheduled-maintenance": ("a scheduled event", False),
}


class DepartureFilter(Filter):
    def __init__(self, departures: Mapping[str, Reason]) -> None:
        super().__init__(lambda node: [departures[node.name]] if node.name in departures else [])

    def destinations(self, nodes: Sequence[Node]) -> Sequence[Node]:
        return self.candidates(nodes)


def find_departures(situation: Situation) -> dict[str, Reason]:
    """Return, by node name, why each such node is on its way out, or at risk of it."""
    going, at_risk = going_nodes(situation), set(situation.cloud.interrupted)
    departures = {}
    for node in situation.cluster.nodes:
        if node.name in going:
            departures[node.name] = node_reason(node, Code.BEING_DELETED, going[node.name].message)
        elif node.instance_id in at_risk:
            message = f"EC2 may soon take back instance {node.instance_id}."
            departures[node.name] = node_reason(node, Code.BEING_DELETED, message)
    return departures


def going_nodes(situation: Situation) -> dict[str, Departure]:
    """Return, by name, the nodes that go whatever we do."""
    cloud, now = situation.cloud, situation.now.timestamp()
    noticed = cloud.departures
    if noticed is None:
        text = "EC2 is about to take back instance {}."
        noticed = {each: Departure(message=text.format(each)) for each in cloud.interrupted}
    going = {}
    for node in situation.cluster.nodes:
        signs = [noticed[node.instance_id]] if node.instance_id in noticed else []
        if node.deleted:
            signs.append(Departure(message="The node is being deleted."))
        if removal := _removal_taint(node, now):
            message = f"An autoscaler is removing the node: it has the taint {removal}."
            signs.append(Departure(message=message))
        for taint in node.taints:
            if cause := _HANDLER_TAINTS.get(taint.key):
                message = f"The node has notice of {cause[0]}: it has the taint {taint.key}."
                signs.append(Departure(message=message, is_imminent=cause[1]))
        if signs:
            going[node.name] = max(signs, key=lambda each: each.is_imminent)
    return going


def _removal_taint(node: Node, now: float) -> str | None:
    for taint in node.taints:
        # Cluster Autoscaler's taint holds the time, and an old one is left from a failed attempt.
        recent = taint.value.isdecimal() and now - float(taint.value) < _AUTOSCALER_TAINT_SECONDS
        if taint.key in _KARPENTER_TAINTS or (taint.key == DELETION_TAINT and recent):
            return taint.key
    return None


def about_to_go(situation: Situation, drain: DrainReport, names: Iterable[str]) -> list[str]:
    """Of nodes whose pods fit elsewhere, those that their own autoscaler would remove soon."""
    meter, cluster = Meter(situation, drain.expendable), situation.cluster

    def goes(node: Node, group: NodeGroup) -> bool:
        if group.scaled_by == "cluster-autoscaler":
            usages = meter.usages(node, situation.policy.scale_down)
            is_idle = all(u.requested < _AUTOSCALER_THRESHOLD * u.available for u in usages)
            return is_idle or any(taint.key == CANDIDATE_TAINT for taint in node.taints)
        pool = group.node_pool(cluster.node_pools)
        removes_empty = group.scaled_by != "nobody" and not (pool and pool.consolidation == "none")
        return removes_empty and not drain.leaving[node.name]

    return [n for n in names if goes(cluster.node_by_name[n], situation.group_by_node[n])]
