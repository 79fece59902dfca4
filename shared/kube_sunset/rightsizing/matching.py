"""Which VerticalPodAutoscaler a pod belongs to, and what its containers have now."""

import re
from collections import defaultdict
from datetime import UTC, datetime

from kube_sunset.model.autoscaling import VerticalAutoscaler
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import Resources
from kube_sunset.model.pod import Container, Owner, Pod

OBSERVED_ANNOTATION = "vpaObservedContainers"
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_NEVER = datetime.max.replace(tzinfo=UTC)

Controlled = list[tuple[VerticalAutoscaler, list[Pod]]]


def is_live(pod: Pod) -> bool:
    return bool(pod.node_name) and pod.deleted is None


def controlled_pods(cluster: Cluster) -> Controlled:
    """Return every autoscaler with its live pods. Of several for one pod, the oldest wins."""
    controlled: Controlled = [(autoscaler, []) for autoscaler in cluster.autoscalers]
    by_target: dict[tuple[str, str, str], Controlled] = defaultdict(list)
    for entry in sorted(controlled, key=lambda each: (each[0].created or _NEVER, each[0].name)):
        by_target[entry[0].namespace, entry[0].target_kind, entry[0].target_name].append(entry)
    if not by_target:
        return controlled

    workloads: dict[tuple[str, Owner], Owner | None] = {}
    for pod in cluster.pods:
        if pod.owner is None or not is_live(pod):
            continue
        if (pod.namespace, pod.owner) not in workloads:
            workloads[pod.namespace, pod.owner] = cluster.workload_of(pod)
        workload = workloads[pod.namespace, pod.owner] or pod.owner
        if rivals := by_target.get((pod.namespace, workload.kind, workload.name)):
            # A custom resource's selector is not read, and owning the pod implies a match.
            target = cluster.controller(pod.namespace, workload)
            if target is None or target.selector is None or target.selector.matches(pod.labels):
                rivals[0][1].append(pod)
    return controlled


def current_containers(pod: Pod) -> tuple[Container, ...]:
    """Return the app containers, with the resources that the kubelet reports if it does."""
    reported = {status.name: status for status in pod.statuses if status.milli_requests is not None}
    if not reported:
        return pod.spec.containers
    return tuple(
        Container(
            name=container.name,
            milli_requests=_first_given(status.milli_requests, container.milli_requests),
            milli_limits=_first_given(status.milli_limits, container.milli_limits),
        )
        if (status := reported.get(container.name))
        else container
        for container in pod.spec.containers
    )


def _first_given(reported: Resources | None, declared: Resources) -> Resources:
    return declared if reported is None else reported


def counted_containers(pod: Pod) -> tuple[Container, ...]:
    """Return the containers that count for priority and OOM: those that VPA saw at admission."""
    containers = current_containers(pod)
    value = pod.annotations.get(OBSERVED_ANNOTATION)
    if value is None:
        return containers
    names = value.split(", ") if value else []
    if not all(_DNS_LABEL.fullmatch(name) for name in names):
        return containers
    return tuple(container for container in containers if container.name in names)
