"""How much of a node is requested, as Cluster Autoscaler counts it."""

from collections.abc import Collection
from dataclasses import dataclass

from kube_sunset.model.drain import is_long_terminating
from kube_sunset.model.frozen import Resources
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Pod
from kube_sunset.model.policy.tables import ScaleDownSettings
from kube_sunset.model.requests import CPU, MEMORY, requested_now
from kube_sunset.model.situation import Situation


@dataclass(frozen=True)
class Usage:
    resource: str
    requested: int
    # Allocatable, less the requests that are ignored.
    available: int

    @property
    def share(self) -> float:
        return self.requested / self.available


class Meter:
    def __init__(self, situation: Situation, expendable: Collection[str]) -> None:
        self._situation = situation
        self._expendable = expendable
        self._by_spec: dict[int, Resources] = {}

    def wasted_memory(self) -> dict[str, int]:
        """Return, by node name, the bytes that no pod has requested."""
        cluster = self._situation.cluster
        wasted = {node.name: node.allocatable.get(MEMORY, 0) for node in cluster.nodes}
        for pod in self._visible(cluster.pods):
            if pod.node_name in wasted:
                wasted[pod.node_name] -= self._requests(pod).get(MEMORY, 0)
        return wasted

    def usages(self, node: Node, settings: ScaleDownSettings) -> list[Usage]:
        """Return the usages that judge a node: of its GPUs, or else of its cpu and memory."""
        gpu = node.gpu_resource
        if gpu and not node.allocatable.get(gpu):
            return []
        counted, ignored = [], []
        for pod in self._visible(self._situation.cluster.pods_by_node[node.name]):
            if (settings.ignore_daemonsets_utilization and pod.is_daemon) or (
                settings.ignore_mirror_pods_utilization and pod.is_mirror
            ):
                ignored.append(self._requests(pod))
            elif not is_long_terminating(pod, self._situation.now):
                counted.append(self._requests(pod))
        return [
            Usage(
                name,
                requested=sum(each.get(name, 0) for each in counted),
                available=node.allocatable.get(name, 0)
                - sum(each.get(name, 0) for each in ignored),
            )
            for name in ((gpu,) if gpu else (CPU, MEMORY))
        ]

    def _visible(self, pods: Collection[Pod]) -> Collection[Pod]:
        return (
            [pod for pod in pods if pod.key not in self._expendable] if self._expendable else pods
        )

    def _requests(self, pod: Pod) -> Resources:
        if pod.statuses:
            return requested_now(pod)
        requests = self._by_spec.get(id(pod.spec))
        if requests is None:
            requests = self._by_spec[id(pod.spec)] = requested_now(pod)
        return requests
