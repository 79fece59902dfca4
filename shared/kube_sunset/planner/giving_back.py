"""Which of the nodes that we cordoned a Pending pod needs."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from msgspec import structs

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.node import Node
from kube_sunset.model.selectors import CORDON_TAINT, RETIRING_TAINT
from kube_sunset.scheduler.arrays import NOWHERE, positions
from kube_sunset.scheduler.simulation import Simulation


def reopened(cluster: Cluster, names: Collection[str]) -> Cluster:
    """The cluster without our taints, and without a cordon on these nodes."""

    def opened(node: Node) -> Node:
        opens = node.name in names and not node.deleted
        lifted = (RETIRING_TAINT, CORDON_TAINT) if opens else (RETIRING_TAINT,)
        taints = tuple(each for each in node.taints if each not in lifted)
        return structs.replace(node, taints=taints, unschedulable=node.unschedulable and not opens)

    return replace(cluster, nodes=tuple(map(opened, cluster.nodes)))


def needed_back(
    cluster: Cluster, closed: Sequence[str], pending: Collection[str], overdue: Collection[str]
) -> dict[str, str]:
    """Return the nodes to open, each with the key of a pod that needs it, the first of `closed`
    that will do.

    A pod that seems about to get an open node needs none, unless it is `overdue`: the scheduler
    may know of a rule that the simulation does not.
    """
    simulation = Simulation(reopened(cluster, {*closed}))
    shut = simulation.nodes_named(name for name in closed if name in simulation.node_index).tolist()
    simulation.lift_all(positions(simulation.terminating & (simulation.where != NOWHERE)))
    pods = [pod for pod in cluster.pending_pods if pod.key in pending]
    needed: dict[int, str] = {}
    for pod in sorted(pods, key=lambda pod: (-(pod.spec.priority or 0), pod.key not in overdue)):
        position = simulation.pod_index[pod.key]
        places = simulation.feasible(position) & simulation.usable
        ours = [node for node in shut if places[node]]
        places[shut] = False
        opened = [node for node in needed if places[node]]
        if ours and not opened and (pod.key in overdue or not places.any()):
            needed[ours[0]] = pod.key
            shut.remove(ours[0])
            simulation.place(position, ours[0])
        elif places.any():
            simulation.place(position, opened[0] if opened else int(places.argmax()))
    return {simulation.node_name(node): key for node, key in needed.items()}
