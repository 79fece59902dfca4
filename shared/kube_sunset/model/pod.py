"""Pods, reduced to what decides where they can run and whether they may be evicted."""

from datetime import datetime, timedelta

from kube_sunset.model.frozen import EMPTY, Labels, Record, Resources
from kube_sunset.model.selectors import NodeSelector, NodeSelectorTerm, Selector, Toleration

DAEMON_ANNOTATION = "cluster-autoscaler.kubernetes.io/daemonset-pod"
MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
DEFAULT_SCHEDULER = "default-scheduler"


class Owner(Record, frozen=True):
    """An owner reference. An object's `owner` is the one that has `controller: true`."""

    kind: str
    name: str
    api_version: str = "apps/v1"
    uid: str = ""


class HostPort(Record, frozen=True):
    port: int
    protocol: str = "TCP"
    ip: str = "0.0.0.0"


class Container(Record, frozen=True, cache_hash=True):
    """Amounts are in thousandths of the unit, memory too, so that sums are exact."""

    name: str
    image: str = ""
    milli_requests: Resources = EMPTY
    milli_limits: Resources = EMPTY
    host_ports: tuple[HostPort, ...] = ()
    sidecar: bool = False


class PodAffinityTerm(Record, frozen=True):
    """`weight` is set on preferred terms only."""

    selector: Selector | None
    topology_key: str
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()
    weight: int = 0


class SpreadConstraint(Record, frozen=True):
    selector: Selector | None
    topology_key: str
    max_skew: int = 1
    hard: bool = True
    min_domains: int = 1
    honor_node_affinity: bool = True
    honor_taints: bool = False
    match_label_keys: tuple[str, ...] = ()


class InlineDisk(Record, frozen=True):
    """A disk named in the pod itself. `kind` is the volume's field, such as `iscsi`."""

    kind: str
    identity: str
    read_only: bool = False


class EphemeralClaim(Record, frozen=True):
    """A generic ephemeral volume: each successor gets a new claim from this template."""

    name: str
    storage_class: str | None = None
    size: int = 0
    access_modes: tuple[str, ...] = ()


class PodSpec(Record, frozen=True, cache_hash=True):
    """What replicas have in common. Equal specs should be one object."""

    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    pod_milli_requests: Resources = EMPTY
    milli_overhead: Resources = EMPTY
    node_selector: Labels = EMPTY
    required_nodes: NodeSelector = None
    preferred_nodes: tuple[tuple[int, NodeSelectorTerm], ...] = ()
    affinity: tuple[PodAffinityTerm, ...] = ()
    anti_affinity: tuple[PodAffinityTerm, ...] = ()
    preferred_affinity: tuple[PodAffinityTerm, ...] = ()
    preferred_anti_affinity: tuple[PodAffinityTerm, ...] = ()
    spread: tuple[SpreadConstraint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    priority: int | None = None
    may_preempt: bool = True
    scheduler_name: str = DEFAULT_SCHEDULER
    gated: bool = False
    # Names of hostPath volumes, and of emptyDir volumes that are not in memory.
    local_volumes: tuple[str, ...] = ()
    inline_disks: tuple[InlineDisk, ...] = ()
    ephemeral_claims: tuple[EphemeralClaim, ...] = ()
    image_volumes: tuple[str, ...] = ()
    # Fields that affect scheduling and are not simulated, such as `resourceClaims`.
    unmodelled: tuple[str, ...] = ()
    # Those of `local_volumes` that are hostPaths.
    host_paths: tuple[str, ...] = ()
    # The drivers of its inline CSI volumes.
    csi_drivers: tuple[str, ...] = ()
    # Only quotas read these three.
    pod_milli_limits: Resources = EMPTY
    priority_class: str = ""
    has_deadline: bool = False
    # Its restartPolicy is not Always, so it is meant to end.
    runs_once: bool = False


class ContainerStatus(Record, frozen=True):
    """Kept only where it says more than the spec: other resources, or an OOM kill."""

    name: str
    milli_requests: Resources | None = None
    milli_limits: Resources | None = None
    milli_allocated: Resources = EMPTY
    oom_killed_after: timedelta | None = None


class ResizeCondition(Record, frozen=True):
    """A `PodResizePending` or `PodResizeInProgress` condition that is true."""

    type: str
    reason: str = ""
    message: str = ""
    since: datetime | None = None


class Pod(Record, frozen=True):
    """A pod that has not finished.

    A Pending DaemonSet pod has the node that its affinity names as `node_name`, and no
    DaemonSet pod keeps that affinity in its spec.
    """

    namespace: str
    name: str
    spec: PodSpec
    node_name: str = ""
    labels: Labels = EMPTY
    annotations: Labels = EMPTY
    owner: Owner | None = None
    uid: str = ""
    phase: str = "Running"
    ready: bool = True
    created: datetime | None = None
    started: datetime | None = None
    deleted: datetime | None = None
    grace_seconds: int = 30
    nominated_node: str = ""
    claims: tuple[str, ...] = ()
    statuses: tuple[ContainerStatus, ...] = ()
    resizing: tuple[ResizeCondition, ...] = ()
    # An owner that is not marked as its controller, if it has no other.
    other_owner: Owner | None = None

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_daemon(self) -> bool:
        owned = self.owner is not None and self.owner.kind == "DaemonSet"
        return owned or self.annotations.get(DAEMON_ANNOTATION) == "true"

    @property
    def is_mirror(self) -> bool:
        return MIRROR_ANNOTATION in self.annotations

    @property
    def dies_with_node(self) -> bool:
        return self.is_daemon or self.is_mirror
