"""Admissions, which may each refuse to let a pod be updated."""

from collections.abc import Sequence

from kube_sunset.model.autoscaling import EvictionRequirement
from kube_sunset.model.frozen import Resources
from kube_sunset.model.pod import Pod
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.rightsizing.capping import Recommendations
from kube_sunset.rightsizing.matching import Controlled, current_containers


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
