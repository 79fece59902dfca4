"""The spec of a pod or template, with the defaults that the API server gives a pod."""

import re
from collections.abc import Mapping
from itertools import chain
from sys import intern
from typing import Annotated, Any

from msgspec import Meta, field

from kube_sunset.kube.objects.base import Int32, Int64, Strings, Wire, labels_of
from kube_sunset.kube.objects.placement import (
    Affinity,
    NodeAffinity,
    Spread,
    Toleration,
    required_and_preferred,
    spread_of,
    tolerations_of,
)
from kube_sunset.kube.objects.pod_volumes import PodVolume
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.resources import Quantities, Requirements, milli_amounts
from kube_sunset.kube.objects.selectors import node_selector_of
from kube_sunset.model import pod
from kube_sunset.model.autoscaler_flags import stated_flags
from kube_sunset.model.frozen import EMPTY, FrozenMap, Labels, Resources
from kube_sunset.model.scalers import is_cluster_autoscaler
from kube_sunset.model.workloads import Runtime

_BUILT_IN_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}
_NO_AFFINITY, _NO_NODE_AFFINITY, _NO_RESOURCES = Affinity(), NodeAffinity(), Requirements()

# What gives a heap its size, in the text of a container's environment, command and arguments.
_HEAP_SETTINGS: dict[Runtime, re.Pattern[str]] = {
    "JVM": re.compile(r"-Xm[sx]|RAMPercentage|JAVA_\w*OPT|JVM_|HEAP_OPTS|['/ ]java[' ]"),
    "Node.js": re.compile(r"max[-_]old[-_]space"),
    "Go": re.compile(r"GOMEMLIMIT"),
    ".NET": re.compile(r"GCHeapHardLimit"),
    "program": re.compile(r"'requests\.memory'"),
}

PortNumber = Annotated[int, Meta(ge=0, le=65535)]


class Port(Wire):
    container_port: PortNumber = 0
    host_port: PortNumber = 0
    protocol: str = ""
    host_ip: str = field(default="", name="hostIP")


class Container(Wire):
    name: str = ""
    image: str = ""
    resources: Requirements | None = None
    ports: list[Port] | None = None
    restart_policy: str | None = None


class PodSpec(Wire):
    # Every pod has a container, so a pod with none was cut down and would seem to need no room.
    containers: Annotated[list[Container], Meta(min_length=1)]
    init_containers: list[Container] | None = None
    node_name: str | None = None
    resources: Requirements | None = None
    overhead: Quantities | None = None
    node_selector: Strings | None = None
    affinity: Affinity | None = None
    topology_spread_constraints: list[Spread] | None = None
    tolerations: list[Toleration] | None = None
    priority: Int32 | None = None
    priority_class_name: str | None = None
    preemption_policy: str | None = None
    restart_policy: str | None = None
    scheduler_name: str | None = None
    scheduling_gates: list[Wire] | None = None
    host_network: bool | None = None
    termination_grace_period_seconds: Int64 | None = None
    active_deadline_seconds: Int64 | None = None
    volumes: list[PodVolume] | None = None
    resource_claims: list[Wire] | None = None
    workload_ref: Wire | None = None
    scheduling_group: Wire | None = None

    @property
    def claims(self) -> tuple[str, ...]:
        """Ask before `record`, which drops them."""
        names = [
            volume.persistent_volume_claim.claim_name
            for volume in self.volumes or ()
            if volume.persistent_volume_claim
        ]
        return tuple(dict.fromkeys(names)) if names else ()

    def record(self, pool: Pool) -> pod.PodSpec:
        """Convert, after dropping from this struct what differs between replicas."""
        self.node_name = None
        if self.volumes is not None:
            self.volumes = [volume for volume in self.volumes if volume.shapes_spec] or None
        return pool.convert(_pod_spec, self)

    def strip(self) -> None:
        volumes = [v for v in self.volumes or () if v.shapes_spec or v.persistent_volume_claim]
        self.volumes = volumes or None
        for container in (*self.containers, *(self.init_containers or ())):
            ports = [port for port in container.ports or () if port.host_port or self.host_network]
            container.ports = ports or None


class AuthoredContainer(Container):
    """Its environment and command may hold secrets.

    Only what they say of the heap is kept, and Cluster Autoscaler's modelled flags.
    """

    env: Any = None
    command: Any = None
    args: Any = None
    heap: Runtime | None = None
    autoscaler_flags: Strings | None = None

    def __post_init__(self) -> None:
        parts = [each for each in (self.command, self.args) if isinstance(each, list)]
        if parts and "cluster-autoscaler" in self.name + self.image:
            self.autoscaler_flags = dict(stated_flags(chain(*parts)))
        elif self.autoscaler_flags:  # a stripped snapshot may have been edited
            stored = (f"--{name}={value}" for name, value in self.autoscaler_flags.items())
            self.autoscaler_flags = dict(stated_flags(stored))
        if self.env or self.command or self.args:
            text = repr((self.env, self.command, self.args))
            self.heap = next(
                (name for name, sign in _HEAP_SETTINGS.items() if sign.search(text)), None
            )
        self.env = self.command = self.args = None


class AuthoredSpec(PodSpec):
    """The template that a person edits. Pods and ReplicaSets are too many to read so closely."""

    containers: Annotated[list[AuthoredContainer], Meta(min_length=1)]  # type: ignore[assignment]
    init_containers: list[AuthoredContainer] | None = None  # type: ignore[assignment]

    @property
    def heaps(self) -> tuple[tuple[str, Runtime], ...]:
        every = (*self.containers, *(self.init_containers or ()))
        return tuple([(each.name, each.heap) for each in every if each.heap])

    def autoscaler_flags(self, labels: Mapping[str, str]) -> Labels | None:
        for each in self.containers:
            flags = each.autoscaler_flags
            if flags is not None and is_cluster_autoscaler(labels, each.name, each.image):
                return FrozenMap(flags)
        return None


def _pod_spec(spec: PodSpec, pool: Pool) -> pod.PodSpec:
    convert = _host_network_containers if spec.host_network else _containers
    containers = pool.convert(convert, spec.containers)
    init_containers = pool.convert(convert, spec.init_containers) if spec.init_containers else ()
    affinity = spec.affinity or _NO_AFFINITY
    nodes = affinity.node_affinity or _NO_NODE_AFFINITY
    attracting, rather_attracting = required_and_preferred(affinity.pod_affinity, pool)
    repelling, rather_repelling = required_and_preferred(affinity.pod_anti_affinity, pool)
    spread, volumes = spec.topology_spread_constraints, spec.volumes or ()
    return pod.PodSpec(
        containers=containers,
        init_containers=init_containers,
        pod_milli_requests=_pod_requests(spec.resources, containers + init_containers, pool),
        milli_overhead=milli_amounts(spec.overhead, pool),
        node_selector=labels_of(spec.node_selector, pool),
        required_nodes=node_selector_of(nodes.required, pool),
        preferred_nodes=pool.share(
            tuple([(term.weight, term.preference.record()) for term in nodes.preferred or ()])
        ),
        affinity=attracting,
        anti_affinity=repelling,
        preferred_affinity=rather_attracting,
        preferred_anti_affinity=rather_repelling,
        spread=pool.convert(spread_of, spread) if spread else (),
        tolerations=pool.convert(tolerations_of, spec.tolerations) if spec.tolerations else (),
        priority=_BUILT_IN_PRIORITIES.get(spec.priority_class_name or "")
        if spec.priority is None
        else spec.priority,
        may_preempt=spec.preemption_policy != "Never",
        scheduler_name=intern(spec.scheduler_name or pod.DEFAULT_SCHEDULER),
        runs_once=spec.restart_policy in ("Never", "OnFailure"),
        gated=bool(spec.scheduling_gates),
        local_volumes=tuple([volume.name for volume in volumes if volume.is_local]),
        inline_disks=tuple([disk for v in volumes if (disk := v.inline_disk())]),
        ephemeral_claims=tuple([claim for v in volumes if (claim := v.ephemeral_claim())]),
        image_volumes=tuple([volume.image.reference for volume in volumes if volume.image]),
        unmodelled=_unmodelled(spec),
        host_paths=tuple([volume.name for volume in volumes if volume.host_path]),
        csi_drivers=tuple([volume.csi.driver for volume in volumes if volume.csi]),
        pod_milli_limits=milli_amounts(spec.resources.limits if spec.resources else None, pool),
        priority_class=intern(spec.priority_class_name or ""),
        has_deadline=spec.active_deadline_seconds is not None,
    )


def _containers(containers: list[Container], pool: Pool) -> tuple[pod.Container, ...]:
    return tuple([pool.share(_container(container, pool)) for container in containers])


def _host_network_containers(containers: list[Container], pool: Pool) -> tuple[pod.Container, ...]:
    for container in containers:
        for port in container.ports or ():
            port.host_port = port.host_port or port.container_port
    return _containers(containers, pool)


def _container(container: Container, pool: Pool) -> pod.Container:
    resources = container.resources or _NO_RESOURCES
    requests, limits = resources.requests, resources.limits
    return pod.Container(
        name=intern(container.name),
        image=intern(container.image),
        milli_requests=milli_amounts(limits | (requests or {}) if limits else requests, pool),
        milli_limits=milli_amounts(limits, pool),
        host_ports=tuple(
            [
                pod.HostPort(port.host_port, port.protocol or "TCP", port.host_ip or "0.0.0.0")
                for port in container.ports or ()
                if port.host_port
            ]
        ),
        sidecar=container.restart_policy == "Always",
    )


def _pod_requests(
    resources: Requirements | None, containers: tuple[pod.Container, ...], pool: Pool
) -> Resources:
    """A pod-level limit is also the request, unless a container requests that resource."""
    if resources is None:
        return EMPTY
    defaults = {
        name: limit
        for name, limit in (resources.limits or {}).items()
        if name.startswith("hugepages-") or not any(name in c.milli_requests for c in containers)
    }
    return milli_amounts(defaults | (resources.requests or {}), pool)


def _unmodelled(spec: PodSpec) -> tuple[str, ...]:
    operators = {toleration.operator for toleration in spec.tolerations or ()}
    fields = {
        "resourceClaims": spec.resource_claims,
        "schedulingGroup": spec.scheduling_group,
        "tolerations with Gt or Lt": operators & {"Gt", "Lt"},
        "workloadRef": spec.workload_ref,
    }
    return tuple([name for name, present in fields.items() if present])
