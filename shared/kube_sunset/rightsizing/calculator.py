"""Which pods are due for an update, and in what order."""

from dataclasses import dataclass
from datetime import datetime

from kube_sunset.model.autoscaling import VerticalAutoscaler
from kube_sunset.model.pod import Pod
from kube_sunset.model.policy.rightsizing import RightsizingSettings
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.rightsizing.admissions import Admission
from kube_sunset.rightsizing.capping import Capping, Recommendations, container_policy
from kube_sunset.rightsizing.matching import counted_containers, current_containers
from kube_sunset.rightsizing.priority import PodPriority, PriorityFunction, pod_priority


@dataclass(frozen=True, slots=True)
class DuePod:
    pod: Pod
    autoscaler: VerticalAutoscaler
    recommendations: Recommendations
    priority: PodPriority
    quick_oom: bool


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
        return sorted(admitted, key=lambda due: due.priority.urgency, reverse=True)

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
