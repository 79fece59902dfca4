"""How far a pod is from its recommendation."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from kube_sunset.model.pod import Pod
from kube_sunset.rightsizing.capping import Recommendations
from kube_sunset.rightsizing.matching import counted_containers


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
        resource: abs(max(requests[resource], 1) - target) / max(requests[resource], 1)
        for resource, target in sorted(targets.items())
    }
    return PodPriority(scale_up, outside, sum(diffs.values()), diffs, missing)
