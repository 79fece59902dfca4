"""Pods on a node that is not Ready, whose controllers have yet to make them again."""

from collections.abc import Iterator

from kube_sunset.drain.cohorts import REPLICA_KINDS
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.pod import Pod


def returning_pods(cluster: Cluster) -> Iterator[Pod]:
    """No kubelet confirms that such a pod has ended. A ReplicaSet does not wait for that, but a
    StatefulSet or a Job may make the successor only once the node is deleted.
    """
    for node in cluster.nodes:
        for pod in () if "Ready" in node.conditions else cluster.pods_by_node[node.name]:
            controller = cluster.controller(pod.namespace, pod.owner)
            unwanted = controller and (controller.deleting or controller.replicas == 0)
            replaced = pod.deleted and pod.owner and pod.owner.kind in REPLICA_KINDS
            if pod.owner and not (pod.dies_with_node or unwanted or replaced):
                yield pod
