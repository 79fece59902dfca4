"""Pods and their status."""

from sys import intern

from kube_sunset.kube.objects.base import (
    KubeObject,
    Time,
    Wire,
    annotations_of,
    check_time,
    labels_of,
    other_owner_of,
    owner_of,
)
from kube_sunset.kube.objects.pod_spec import PodSpec
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.resources import Quantities, Requirements, milli_amounts
from kube_sunset.model import pod
from kube_sunset.model.selectors import NODE_NAME_FIELD

_FINISHED = ("Succeeded", "Failed")
_RESIZING = ("PodResizePending", "PodResizeInProgress")
# The API takes any int64, which a date cannot hold.
_LONGEST_GRACE_SECONDS = 10**9


class Condition(Wire):
    type: str
    status: str = ""
    reason: str | None = None
    message: str | None = None
    last_transition_time: Time | None = None


class Termination(Wire):
    reason: str = ""
    started_at: Time | None = None
    finished_at: Time | None = None


class ContainerState(Wire):
    terminated: Termination | None = None


class ContainerStatus(Wire):
    name: str = ""
    resources: Requirements | None = None
    allocated_resources: Quantities | None = None
    last_state: ContainerState | None = None

    @property
    def oom_kill(self) -> Termination | None:
        last = self.last_state.terminated if self.last_state else None
        return last if last and last.reason == "OOMKilled" else None


class PodStatus(Wire):
    phase: str = ""
    start_time: Time | None = None
    nominated_node_name: str = ""
    conditions: list[Condition] | None = None
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None


class Pod(KubeObject, kw_only=True):
    spec: PodSpec
    status: PodStatus | None = None

    def record(self, pool: Pool) -> pod.Pod | None:
        metadata, wire, status = self.metadata, self.spec, self.status or PodStatus()
        if status.phase in _FINISHED:
            return None
        check_time(status.start_time)
        owner = owner_of(metadata, pool)
        node_name = wire.node_name or ""
        phase = status.phase or ("Running" if node_name else "Pending")
        if owner is not None and owner.kind == "DaemonSet":
            node_name = _take_daemon_node(wire, node_name)
        claims = wire.claims
        grace = wire.termination_grace_period_seconds
        spec = wire.record(pool)
        ready, resizing = phase == "Running" and not status.conditions, []
        for condition in status.conditions or ():
            if condition.type == "Ready":
                ready = condition.status == "True"
            elif condition.type in _RESIZING and condition.status == "True":
                resizing.append(_resize_condition(condition))
        return pod.Pod(
            namespace=intern(metadata.namespace),
            name=metadata.name,
            spec=spec,
            node_name=intern(node_name),
            labels=labels_of(metadata.labels, pool),
            annotations=annotations_of(metadata, pool),
            owner=owner,
            uid=metadata.uid,
            phase=intern(phase),
            ready=ready,
            created=metadata.creation_timestamp,
            started=status.start_time,
            deleted=metadata.deletion_timestamp,
            grace_seconds=30 if grace is None else min(max(grace, 0), _LONGEST_GRACE_SECONDS),
            nominated_node=status.nominated_node_name,
            claims=claims,
            statuses=_statuses(status, spec, pool),
            resizing=tuple(resizing),
            other_owner=None if owner else other_owner_of(metadata),
        )

    def strip(self, pool: Pool) -> None:
        self.metadata.annotations = pool.wanted_annotations(self.metadata.annotations) or None
        self.spec.strip()
        if self.status is None:
            return
        status = self.status
        if status.conditions:
            ready = any(c.type == "Ready" and c.status == "True" for c in status.conditions)
            resizing = [c for c in status.conditions if c.type in _RESIZING]
            status.conditions = [Condition("Ready", str(ready)), *resizing]
        status.container_statuses = _telling(status.container_statuses)
        status.init_container_statuses = _telling(status.init_container_statuses)


def _take_daemon_node(spec: PodSpec, node_name: str) -> str:
    """Remove the affinity that ties a DaemonSet's pod to one node, and return that node."""
    affinity = spec.affinity.node_affinity if spec.affinity else None
    if affinity and affinity.required:
        for term in affinity.required.node_selector_terms or ():
            for field in term.match_fields or ():
                if field.key == NODE_NAME_FIELD and field.operator == "In" and field.values:
                    affinity.required = None
                    return node_name or field.values[0]
    return node_name


def _resize_condition(condition: Condition) -> pod.ResizeCondition:
    reason, message = condition.reason or "", condition.message or ""
    return pod.ResizeCondition(condition.type, reason, message, condition.last_transition_time)


def _telling(statuses: list[ContainerStatus] | None) -> list[ContainerStatus] | None:
    kept = [status for status in statuses or () if status.resources or status.oom_kill]
    for status in kept:
        if not status.oom_kill:
            status.last_state = None
    return kept or None


def _statuses(status: PodStatus, spec: pod.PodSpec, pool: Pool) -> tuple[pod.ContainerStatus, ...]:
    found: tuple[pod.ContainerStatus, ...] = ()
    for statuses, containers in (
        (status.container_statuses, spec.containers),
        (status.init_container_statuses, spec.init_containers),
    ):
        for wire in statuses or ():
            if wire.resources or (wire.last_state and wire.last_state.terminated):
                record = pool.convert(_container_status, wire)
                if record.oom_killed_after is not None or _differs(record, containers):
                    found += (record,)
    return found


def _container_status(status: ContainerStatus, pool: Pool) -> pod.ContainerStatus:
    resources, kill = status.resources, status.oom_kill
    return pod.ContainerStatus(
        name=status.name,
        milli_requests=milli_amounts(resources.requests, pool) if resources else None,
        milli_limits=milli_amounts(resources.limits, pool) if resources else None,
        milli_allocated=milli_amounts(status.allocated_resources if resources else None, pool),
        oom_killed_after=kill.finished_at - kill.started_at
        if kill and kill.finished_at and kill.started_at
        else None,
    )


def _differs(status: pod.ContainerStatus, containers: tuple[pod.Container, ...]) -> bool:
    for container in containers:
        if container.name == status.name:
            return status.milli_requests is not None and (
                status.milli_requests != container.milli_requests
                or status.milli_limits != container.milli_limits
                or not status.milli_allocated.items() <= container.milli_requests.items()
            )
    return False
