"""What is left of a recommendation after LimitRanges and the autoscaler's resource policy."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from kube_sunset.model.autoscaling import (
    ContainerPolicy,
    LimitRange,
    Recommendation,
    VerticalAutoscaler,
)
from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.pod import Container
from kube_sunset.model.requests import CPU

Recommendations = Mapping[str, Recommendation]
_NO_POLICY = ContainerPolicy("*")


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
