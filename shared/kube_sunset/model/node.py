"""Nodes, and what their labels and provider IDs say about them."""

import re
from datetime import datetime

from kube_sunset.model.frozen import EMPTY, FrozenMap, Labels, Record, Resources
from kube_sunset.model.selectors import RETIRING_TAINT, Taint

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
BETA_INSTANCE_TYPE = "beta.kubernetes.io/instance-type"
MANAGED_GROUP = "eks.amazonaws.com/nodegroup"
NODE_POOL = "karpenter.sh/nodepool"
COMPUTE_TYPE = "eks.amazonaws.com/compute-type"
# Written in the same patch as a cordon, so that the cluster itself records whose it is.
CORDONED_BY = "kube-sunset.io/cordoned-by"
# Takes its place once the node may be shutting down, so that nothing counts on it again.
DRAINED_BY = "kube-sunset.io/drained-by"
GPU_LABEL = "k8s.amazonaws.com/accelerator"
GPU_RESOURCES = ("nvidia.com/gpu", "habana.ai/gaudi", "amd.com/gpu", "microsoft.com/directx")

_PROVIDER_ID = re.compile(r"(?:aws:///([a-z0-9-]*)/)?(i-[0-9a-z]+)")
_CONTROL_PLANE_ROLES = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_NOT_READY_TAINTS = {
    f"node.kubernetes.io/{state}" for state in ("not-ready", "disk-pressure", "network-unavailable")
}


class Node(Record, frozen=True):
    """Resources have cpu in millicores and everything else in whole units."""

    name: str
    allocatable: Resources
    capacity: Resources = EMPTY
    labels: Labels = EMPTY
    annotations: Labels = EMPTY
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False
    provider_id: str = ""
    # The types of the conditions whose status is True.
    conditions: frozenset[str] = frozenset({"Ready"})
    # Size in bytes, by each name of each image.
    images: FrozenMap[str, int] = EMPTY
    # The CSINode's attachment limit, by driver.
    volume_limits: FrozenMap[str, int] = EMPTY
    kubelet_version: str = ""
    os_image: str = ""
    uid: str = ""
    created: datetime | None = None
    deleted: datetime | None = None
    # How many volumes its kubelet reports as mounted for a pod.
    volumes_in_use: int = 0
    # The drivers in its CSINode. None if it has no CSINode.
    csi_drivers: frozenset[str] | None = None

    @property
    def instance_id(self) -> str | None:
        match = _PROVIDER_ID.fullmatch(self.provider_id)
        return match[2] if match else None

    @property
    def instance_type(self) -> str | None:
        return self.labels.get(INSTANCE_TYPE) or self.labels.get(BETA_INSTANCE_TYPE)

    @property
    def zone(self) -> str:
        match = _PROVIDER_ID.fullmatch(self.provider_id)
        return self.labels.get(ZONE) or self.labels.get(BETA_ZONE) or (match and match[1]) or ""

    @property
    def region(self) -> str:
        return self.labels.get(REGION) or self.labels.get(BETA_REGION, "")

    @property
    def arch(self) -> str:
        return self.labels.get("kubernetes.io/arch") or self.labels.get(
            "beta.kubernetes.io/arch", ""
        )

    @property
    def os(self) -> str:
        return self.labels.get("kubernetes.io/os") or self.labels.get("beta.kubernetes.io/os", "")

    @property
    def is_spot(self) -> bool:
        keys = ("eks.amazonaws.com/capacityType", "karpenter.sh/capacity-type")
        return any(self.labels.get(key, "").lower() == "spot" for key in keys)

    @property
    def is_ready(self) -> bool:
        """Cluster Autoscaler's test, which is stricter than the Ready condition."""
        return (
            "Ready" in self.conditions
            and self.conditions.isdisjoint(("DiskPressure", "NetworkUnavailable"))
            and not any(taint.key in _NOT_READY_TAINTS for taint in self.taints)
        )

    @property
    def own_taints(self) -> list[Taint]:
        """Those that say what the node is for, and not what state it is in."""
        taints = (each for each in self.taints if each != RETIRING_TAINT)
        return [each for each in taints if not each.key.startswith("node.kubernetes.io/")]

    @property
    def is_fargate(self) -> bool:
        return self.name.startswith("fargate") or self.labels.get(COMPUTE_TYPE) == "fargate"

    @property
    def is_karpenter(self) -> bool:
        """Auto Mode is Karpenter too."""
        return NODE_POOL in self.labels or self.labels.get(COMPUTE_TYPE) == "auto"

    @property
    def is_hybrid(self) -> bool:
        return (
            self.provider_id.startswith("eks-hybrid:") or self.labels.get(COMPUTE_TYPE) == "hybrid"
        )

    @property
    def is_control_plane(self) -> bool:
        return any(role in self.labels for role in _CONTROL_PLANE_ROLES)

    @property
    def gpu_resource(self) -> str | None:
        """Return the resource that this node's GPUs are counted in, if it is a GPU node."""
        present = next((name for name in GPU_RESOURCES if self.allocatable.get(name)), None)
        return present or (GPU_RESOURCES[0] if GPU_LABEL in self.labels else None)
