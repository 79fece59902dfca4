"""What a VerticalPodAutoscaler gives its pods: who is matched, and the capped amounts."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime

from msgspec.structs import replace

from kube_sunset.model.autoscaling import (
    ContainerPolicy,
    LimitRange,
    Recommendation,
    VerticalAutoscaler,
)
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.pod import Container, Owner, Pod, PodSpec
from kube_sunset.model.requests import CPU
from kube_sunset.scheduler.successor import successor_spec

OBSERVED_ANNOTATION = "vpaObservedContainers"
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_NEVER = datetime.max.replace(tzinfo=UTC)

Controlled = list[tuple[VerticalAutoscaler, list[Pod]]]
Recommendations = Mapping[str, Recommendation]
_NO_POLICY = ContainerPolicy("*")
# From a container's request and its target to its next request.
_Choice = Callable[[int, int], int]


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


def container_policy(autoscaler: VerticalAutoscaler, container: str) -> ContainerPolicy:
    by_name = {policy.container: policy for policy in autoscaler.policies}
    return by_name.get(container) or by_name.get("*") or _NO_POLICY


class Capping:
    """Caps recommendations, once for all the replicas that have the same containers."""

    def __init__(self, limit_ranges: Iterable[LimitRange] = ()) -> None:
        self._ranges: dict[str, list[LimitRange]] = defaultdict(list)
        for limit_range in limit_ranges:
            if limit_range.type == "Container":
                self._ranges[limit_range.namespace].append(limit_range)
        self._known: dict[tuple[str, str, tuple[Container, ...]], Recommendations] = {}

    def apply(
        self, autoscaler: VerticalAutoscaler, containers: tuple[Container, ...]
    ) -> Recommendations:
        """Return the capped recommendations, by container name."""
        key = (autoscaler.namespace, autoscaler.name, containers)
        if key not in self._known:
            given = {each.container: each for each in autoscaler.recommendations}
            ranges = self._ranges.get(autoscaler.namespace, [])
            self._known[key] = {
                container.name: _capped(given[container.name], container, policy, ranges)
                for container in containers
                if container.name in given
                and not (policy := container_policy(autoscaler, container.name)).off
            }
        return self._known[key]


def _capped(
    given: Recommendation, container: Container, policy: ContainerPolicy, ranges: list[LimitRange]
) -> Recommendation:
    def cap(resource: str, amount: int) -> int:
        amount = _clamp(amount, *_range_bounds(resource, container, ranges))
        amount = _clamp(
            amount, policy.min_allowed.get(resource, 0), policy.max_allowed.get(resource, 0)
        )
        if policy.requests_only:
            amount = min(amount, container.milli_limits.get(resource, amount))
        return amount

    def cap_all(amounts: Resources) -> Resources:
        controlled = policy.controlled_resources
        return FrozenMap(
            {
                resource: cap(resource, amount)
                for resource, amount in sorted(amounts.items())
                if controlled is None or resource in controlled
            }
        )

    return Recommendation(
        container.name, cap_all(given.target), cap_all(given.lower), cap_all(given.upper)
    )


def _clamp(amount: int, least: int, most: int) -> int:
    """Zero is no cap, and the maximum wins a conflict."""
    amount = max(amount, least)
    return min(amount, most) if most else amount


def _range_bounds(resource: str, container: Container, ranges: list[LimitRange]) -> tuple[int, int]:
    """Return the requests whose limits, kept in proportion, stay within every LimitRange."""
    least = max((each.min.get(resource, 0) for each in ranges), default=0)
    most = min((each.max[resource] for each in ranges if each.max.get(resource)), default=0)
    defaults = [each.default[resource] for each in ranges if resource in each.default]
    limit = container.milli_limits.get(resource) or (defaults[-1] if defaults else 0)
    request = container.milli_requests.get(resource, 0)

    def request_for(boundary: int) -> int:
        if not limit:
            return 0
        if not request:
            return boundary
        unit = 1 if resource == CPU else 1000
        return request * boundary // (limit * unit) * unit

    return max(request_for(least), least), request_for(most)


def resized_successors(cluster: Cluster) -> dict[str, PodSpec]:
    """Return, by pod key, the successors that VPA's webhook will make larger.

    The webhook acts in every mode but `Off`. It fails open, so a plan counts on no shrinking.
    """
    controlled = [each for each in controlled_pods(cluster) if each[0].mode != "Off"]

    def from_template(pod: Pod) -> PodSpec:
        return successor_spec(pod, cluster.controller(pod.namespace, pod.owner))

    return _changed_specs(cluster, controlled, from_template, max)


def recommended_specs(cluster: Cluster) -> dict[str, PodSpec]:
    """Return, by pod key, the specs that differ once every recommendation is applied."""
    return _changed_specs(
        cluster, controlled_pods(cluster), lambda pod: pod.spec, lambda _, target: target
    )


def _changed_specs(
    cluster: Cluster, controlled: Controlled, spec_of: Callable[[Pod], PodSpec], choose: _Choice
) -> dict[str, PodSpec]:
    capping = Capping(cluster.limit_ranges)
    changed = {}
    for autoscaler, pods in controlled:
        resized: dict[PodSpec, PodSpec] = {}
        for pod in pods:
            if (spec := spec_of(pod)) not in resized:
                resized[spec] = _resized(spec, capping.apply(autoscaler, spec.containers), choose)
            if resized[spec] != spec:
                changed[pod.key] = resized[spec]
    return changed


def _resized(spec: PodSpec, recommendations: Recommendations, choose: _Choice) -> PodSpec:
    def resize(container: Container) -> Container:
        if container.name not in recommendations:
            return container
        requests = dict(container.milli_requests)
        for resource, target in recommendations[container.name].target.items():
            requests[resource] = choose(requests.get(resource, 0), target)
        return replace(container, milli_requests=FrozenMap(requests))

    return replace(spec, containers=tuple(map(resize, spec.containers)))
