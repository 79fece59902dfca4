"""Which pods their VerticalPodAutoscaler is due to update, and in what order."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cmp_to_key

from kube_sunset.model.autoscaling import EvictionRequirement, VerticalAutoscaler
from kube_sunset.model.frozen import Resources
from kube_sunset.model.pod import Pod
from kube_sunset.model.policy.rightsizing import RightsizingSettings
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.rightsizing.targets import (
    Capping,
    Controlled,
    Recommendations,
    container_policy,
    counted_containers,
    current_containers,
)


@dataclass(frozen=True)
class PodPriority:
    scale_up: bool = False
    outside_recommended_range: bool = False
    resource_diff: float = 0.0
    diff_by_resource: Mapping[str, float] = field(default_factory=dict)
    # Then `resource_diff` is enormous: it orders pods, and means nothing as a percentage.
    request_missing: bool = False

    @property
    def urgency(self) -> tuple[bool, float]:
        """Growth comes before any shrinking, however large."""
        return self.scale_up, self.resource_diff

    def less(self, other: "PodPriority") -> bool:
        return self.urgency < other.urgency


PriorityFunction = Callable[[Pod, Recommendations], PodPriority]


def relative_change(request: int, target: int) -> float:
    return abs(max(request, 1) - target) / max(request, 1)


def pod_priority(pod: Pod, recommendations: Recommendations) -> PodPriority:
    scale_up = outside = missing = False
    requests: Counter[str] = Counter()
    targets: Counter[str] = Counter()
    for container in counted_containers(pod):
        recommendation = recommendations.get(container.name)
        if recommendation is None:
            continue
        for resource, target in recommendation.target.items():
            targets[resource] += target
            request = container.milli_requests.get(resource)
            missing |= not request
            if request is None:
                scale_up = outside = True
                continue
            requests[resource] += request
            scale_up |= target > request
            lower = recommendation.lower.get(resource, request)
            upper = recommendation.upper.get(resource, request)
            outside |= not lower <= request <= upper
    diffs = {
        resource: relative_change(requests[resource], target)
        for resource, target in sorted(targets.items())
    }
    return PodPriority(scale_up, outside, sum(diffs.values()), diffs, missing)


class Admission:
    """The default, which admits every pod."""

    def loop_init(self, live_pods: Sequence[Pod], controlled: Controlled) -> None:
        """Prepare for a run."""

    def admit(self, pod: Pod, recommendations: Recommendations) -> bool:
        return True

    def clean_up(self) -> None:
        """Forget what earlier runs left, as this one found no autoscaler."""


class SequentialAdmission(Admission):
    def __init__(self, members: Sequence[Admission]) -> None:
        self._members = tuple(members)

    def loop_init(self, live_pods: Sequence[Pod], controlled: Controlled) -> None:
        for member in self._members:
            member.loop_init(live_pods, controlled)

    def admit(self, pod: Pod, recommendations: Recommendations) -> bool:
        return all(member.admit(pod, recommendations) for member in self._members)

    def clean_up(self) -> None:
        for member in self._members:
            member.clean_up()


class DirectionAdmission(Admission):
    """Applies `updatePolicy.evictionRequirements`."""

    def __init__(self) -> None:
        self._requirements: dict[str, tuple[EvictionRequirement, ...]] = {}

    def loop_init(self, live_pods: Sequence[Pod], controlled: Controlled) -> None:
        self._requirements = {
            pod.key: autoscaler.eviction_requirements
            for autoscaler, pods in controlled
            if autoscaler.eviction_requirements
            for pod in pods
        }

    def admit(self, pod: Pod, recommendations: Recommendations) -> bool:
        requirements = self._requirements.get(pod.key)
        return not requirements or any(
            _passes(container.milli_requests, recommendations[container.name].target, requirements)
            for container in current_containers(pod)
            if container.name in recommendations
        )

    def clean_up(self) -> None:
        self._requirements = {}


def _passes(
    requests: Resources, target: Resources, requirements: Sequence[EvictionRequirement]
) -> bool:
    if CPU not in requests or MEMORY not in requests:
        return True

    def holds(change: str, resource: str) -> bool:
        growth = target.get(resource, 0) - requests.get(resource, 0)
        if change == "TargetHigherThanRequests":
            return growth > 0
        return change == "TargetLowerThanRequests" and growth < 0

    return all(
        any(holds(requirement.change, resource) for resource in requirement.resources)
        for requirement in requirements
    )


@dataclass(frozen=True, slots=True)
class DuePod:
    pod: Pod
    autoscaler: VerticalAutoscaler
    recommendations: Recommendations
    priority: PodPriority
    quick_oom: bool


def _by_priority(one: DuePod, other: DuePod) -> int:
    return one.priority.less(other.priority) - other.priority.less(one.priority)


class PriorityCalculator:
    def __init__(
        self,
        settings: RightsizingSettings,
        capping: Capping,
        now: datetime,
        priority_of: PriorityFunction = pod_priority,
    ) -> None:
        self._settings = settings
        self._capping = capping
        self._now = now
        self._priority_of = priority_of
        self._due: list[DuePod] = []

    def add_pod(self, pod: Pod, autoscaler: VerticalAutoscaler) -> None:
        """Keep the pod if it is due."""
        recommendations = self._capping.apply(autoscaler, current_containers(pod))
        priority = self._priority_of(pod, recommendations)
        if quick_oom := self._had_quick_oom(pod, autoscaler):
            due = priority.resource_diff != 0
        else:
            due = priority.outside_recommended_range or (
                self._is_long_lived(pod) and self._is_significant(priority)
            )
        if due:
            self._due.append(DuePod(pod, autoscaler, recommendations, priority, quick_oom))

    def sorted_pods(self, admission: Admission) -> list[DuePod]:
        """Return the admitted pods, the most urgent first."""
        admitted = [due for due in self._due if admission.admit(due.pod, due.recommendations)]
        admitted.sort(key=lambda due: due.pod.key)
        return sorted(admitted, key=cmp_to_key(_by_priority))

    def _had_quick_oom(self, pod: Pod, autoscaler: VerticalAutoscaler) -> bool:
        threshold: float | None = autoscaler.evict_after_oom_seconds
        if threshold is None:
            threshold = self._settings.quick_oom_threshold.total_seconds()
        killed = {
            status.name
            for status in pod.statuses
            if status.oom_killed_after is not None
            and status.oom_killed_after.total_seconds() < threshold
        }
        return bool(killed) and any(
            container.name in killed and not container_policy(autoscaler, container.name).off
            for container in counted_containers(pod)
        )

    def _is_long_lived(self, pod: Pod) -> bool:
        threshold = self._settings.lifetime_threshold
        return pod.started is not None and self._now - pod.started >= threshold

    def _is_significant(self, priority: PodPriority) -> bool:
        settings = self._settings
        given = {CPU: settings.min_cpu_change, MEMORY: settings.min_memory_change}
        minimums = {resource: least for resource, least in given.items() if least is not None}
        if not minimums:
            return priority.resource_diff >= settings.min_change_priority
        return any(
            diff >= minimums.get(resource, settings.min_change_priority)
            for resource, diff in priority.diff_by_resource.items()
        )
