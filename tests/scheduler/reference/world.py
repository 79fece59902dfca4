"""The state that the reference scheduler reads, and the changes that a plan makes to it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.node import HOSTNAME, Node
from kube_sunset.model.pod import Pod
from kube_sunset.model.selectors import CORDON_TAINT


@dataclass(frozen=True)
class World:
    """Immutable: each change returns a new one. `cluster` has what does not change."""

    cluster: Cluster
    nodes: dict[str, Node]
    pods: dict[str, Pod]

    @classmethod
    def of(cls, cluster):
        return cls(cluster, cluster.node_by_name, cluster.pod_by_key)

    def on(self, node):
        return self._by_node[node.name]

    @cached_property
    def _by_node(self):
        found = defaultdict(list)
        for pod in self.pods.values():
            found[pod.node_name].append(pod)
        return found

    def residents(self):
        return [(pod, node) for node in self.nodes.values() for pod in self.on(node)]

    def with_pod(self, pod):
        return World(self.cluster, self.nodes, self.pods | {pod.key: pod})

    def lift(self, key):
        """Replace a pod with its successor, which has no node and no history."""
        fresh = {"node_name": "", "deleted": None, "statuses": (), "resizing": ()}
        return self.with_pod(replace(self.pods[key], nominated_node="", **fresh))

    def place(self, key, name):
        return self.with_pod(replace(self.pods[key], node_name=name, nominated_node=""))

    def cordon(self, name):
        node = self.nodes[name]
        cordoned = replace(node, unschedulable=True, taints=(*node.taints, CORDON_TAINT))
        return World(self.cluster, self.nodes | {name: cordoned}, self.pods)

    def delete(self, name):
        nodes = {key: node for key, node in self.nodes.items() if key != name}
        pods = {key: pod for key, pod in self.pods.items() if pod.node_name != name}
        return World(self.cluster, nodes, pods)

    def add(self, offer, name):
        node = replace(
            offer.node, name=name, labels=FrozenMap(offer.node.labels | {HOSTNAME: name})
        )
        daemons = [replace(pod, name=f"{pod.name}-{name}", node_name=name) for pod in offer.daemons]
        pods = self.pods | {pod.key: pod for pod in daemons}
        return World(self.cluster, self.nodes | {name: node}, pods)
