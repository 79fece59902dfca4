"""One reading of a cluster."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from kube_sunset.model.admission import Quota
from kube_sunset.model.autoscaling import (
    AutoscalerStatus,
    HorizontalAutoscaler,
    LimitRange,
    NodePool,
    VerticalAutoscaler,
)
from kube_sunset.model.frozen import Labels
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Owner, Pod
from kube_sunset.model.storage import Attachment, Claim, StorageCapacity, StorageClass, Volume
from kube_sunset.model.workloads import Budget, Controller, Service


@dataclass(frozen=True)
class Cluster:
    """Every tuple is sorted by namespace and name, so that input order cannot matter."""

    nodes: tuple[Node, ...]
    pods: tuple[Pod, ...]
    controllers: tuple[Controller, ...] = ()
    budgets: tuple[Budget, ...] = ()
    services: tuple[Service, ...] = ()
    namespace_labels: Mapping[str, Labels] = field(default_factory=dict)
    claims: tuple[Claim, ...] = ()
    volumes: tuple[Volume, ...] = ()
    storage_classes: tuple[StorageClass, ...] = ()
    storage_capacities: tuple[StorageCapacity, ...] = ()
    # CSI drivers whose CSIDriver has `storageCapacity: true`.
    capacity_drivers: frozenset[str] = frozenset()
    attachments: tuple[Attachment, ...] = ()
    autoscalers: tuple[VerticalAutoscaler, ...] = ()
    limit_ranges: tuple[LimitRange, ...] = ()
    node_pools: tuple[NodePool, ...] = ()
    # The UID of the kube-system namespace, which outlives every node. Empty if not read.
    uid: str = ""
    # Kinds of which a dump has no object and no list: there may be none, or nobody asked.
    absent_kinds: frozenset[str] = frozenset()
    # Kinds that the API server refused to list. They hold whatever depends on them.
    forbidden_kinds: frozenset[str] = frozenset()
    # Pods seem to be missing from it, and the user chose to go on.
    partial: bool = False
    # What the reader has to say about its input.
    warnings: tuple[str, ...] = ()
    quotas: tuple[Quota, ...] = ()
    horizontal_autoscalers: tuple[HorizontalAutoscaler, ...] = ()
    autoscaler_status: AutoscalerStatus | None = None
    # Millicores and bytes from metrics.k8s.io, by node name and by pod key.
    node_metrics: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    pod_metrics: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    # The time of the latest of those readings, if they have times.
    measured_at: datetime | None = None
    # It was read from an API server at one of EKS's addresses, and not from a dump.
    is_live_eks: bool = field(default=False, compare=False)

    def has_read(self, kind: str) -> bool:
        """Say whether having no object of a kind means that there is none."""
        return kind not in self.absent_kinds and kind not in self.forbidden_kinds

    @cached_property
    def node_by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def nodes_by_label(self) -> dict[tuple[str, str], list[str]]:
        found = defaultdict(list)
        for node in self.nodes:
            for label in node.labels.items():
                found[label].append(node.name)
        return dict(found)

    @cached_property
    def pod_by_key(self) -> dict[str, Pod]:
        return {pod.key: pod for pod in self.pods}

    @cached_property
    def pods_by_node(self) -> dict[str, tuple[Pod, ...]]:
        """Has every node, the empty ones too."""
        found = defaultdict(list)
        for pod in self.pods:
            found[pod.node_name].append(pod)
        return {node.name: tuple(found[node.name]) for node in self.nodes}

    @cached_property
    def running_alike(self) -> list[list[Pod]]:
        """The pods that are on a node, in sets with the same owner, labels and requests."""
        found, nodes = defaultdict(list), self.node_by_name
        for pod in self.pods:
            if pod.node_name in nodes:
                # A pod that is being resized has requests of its own.
                own = pod.name if pod.statuses else pod.dies_with_node
                found[pod.namespace, pod.owner, pod.spec, pod.labels, own].append(pod)
        return [*found.values()]

    @cached_property
    def pending_pods(self) -> tuple[Pod, ...]:
        """The pods that wait for a node."""
        return tuple(
            pod for pod in self.pods if not (pod.node_name or pod.deleted or pod.spec.gated)
        )

    @cached_property
    def claim_by_key(self) -> dict[str, Claim]:
        return {f"{claim.namespace}/{claim.name}": claim for claim in self.claims}

    @cached_property
    def volume_by_name(self) -> dict[str, Volume]:
        return {volume.name: volume for volume in self.volumes}

    @cached_property
    def minor_version(self) -> int | None:
        """The newest kubelet's minor version. The control plane is at least as new."""
        versions = (re.match(r"v?1\.(\d{1,3})", node.kubelet_version) for node in self.nodes)
        return max((int(match[1]) for match in versions if match), default=None)

    @cached_property
    def _controller_by_name(self) -> dict[tuple[str, str, str], Controller]:
        return {(each.kind, each.namespace, each.name): each for each in self.controllers}

    def controller(self, namespace: str, owner: Owner | None) -> Controller | None:
        if owner is None:
            return None
        return self._controller_by_name.get((owner.kind, namespace, owner.name))

    def workload_of(self, pod: Pod) -> Owner | None:
        """Return the topmost known owner of a pod, such as its Deployment."""
        owner, seen = pod.owner, set()
        while (parent := self.controller(pod.namespace, owner)) and parent.owner:
            if parent.owner in seen:
                break
            owner = parent.owner
            seen.add(owner)
        return owner
