"""Pod autoscalers, LimitRanges and Karpenter's pools. Amounts are in thousandths."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Literal

from kube_sunset.model.frozen import EMPTY, FrozenMap, Labels, Record, Resources
from kube_sunset.model.launches import FailedLaunch
from kube_sunset.model.selectors import Requirement, Taint

Consolidation = Literal["none", "empty", "underutilized"]

CAPACITY_TYPE = "karpenter.sh/capacity-type"

_MANAGED_ASG = re.compile(r"eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Recommendation(Record, frozen=True):
    container: str
    target: Resources
    lower: Resources = EMPTY
    upper: Resources = EMPTY


class ContainerPolicy(Record, frozen=True):
    container: str
    off: bool = False
    min_allowed: Resources = EMPTY
    max_allowed: Resources = EMPTY
    controlled_resources: tuple[str, ...] | None = None
    requests_only: bool = False


class EvictionRequirement(Record, frozen=True):
    resources: tuple[str, ...]
    change: str


class VerticalAutoscaler(Record, frozen=True):
    namespace: str
    name: str
    target_kind: str
    target_name: str
    mode: str = "Recreate"
    recommendations: tuple[Recommendation, ...] = ()
    policies: tuple[ContainerPolicy, ...] = ()
    eviction_requirements: tuple[EvictionRequirement, ...] = ()
    min_replicas: int | None = None
    evict_after_oom_seconds: int | None = None
    created: datetime | None = None


class ScalingMetric(Record, frozen=True):
    """Only the types Resource and ContainerResource have the other fields."""

    type: str
    resource: str = ""
    container: str = ""
    # A percentage of the requests.
    target_utilization: int | None = None
    target_average_value: int | None = None


class HorizontalAutoscaler(Record, frozen=True):
    """A HorizontalPodAutoscaler, or a KEDA ScaledObject together with the HPA that it owns."""

    namespace: str
    # The HPA's, or that of a ScaledObject which has none.
    name: str
    target_kind: str
    target_name: str
    min_replicas: int = 1
    max_replicas: int = 1
    current_replicas: int = 0
    metrics: tuple[ScalingMetric, ...] = ()
    # How far above 1, and how far below, the ratio to the target may be with no change.
    tolerance: float = 0.1
    scale_down_tolerance: float = 0.1
    scale_down_stabilization: timedelta = timedelta(minutes=5)
    scaled_object: str = ""
    # The floor of the HPA's formula. KEDA goes below it, to `min_replicas`, only when idle.
    min_active_replicas: int = 1
    # KEDA holds the replicas still. The range is the one that applies after the pause.
    paused: bool = False


class AutoscalerStatus(Record, frozen=True):
    """Cluster Autoscaler's status ConfigMap. Its groups are named by `group_of_asg`."""

    updated: datetime
    groups: frozenset[str]
    # The groups that it has backed off from.
    failed_launches: tuple[FailedLaunch, ...] = ()


def group_of_asg(name: str) -> str:
    """EKS names a managed group's Auto Scaling group `eks-NAME-UUID`."""
    return match[1] if (match := _MANAGED_ASG.fullmatch(name)) else name


class LimitRange(Record, frozen=True):
    """One item of a LimitRange's `spec.limits`."""

    namespace: str
    name: str
    type: str = "Container"
    min: Resources = EMPTY
    max: Resources = EMPTY
    default: Resources = EMPTY
    default_request: Resources = EMPTY
    max_ratio: Resources = EMPTY


class DisruptionBudget(Record, frozen=True):
    """How many of a NodePool's nodes may be going at once."""

    amount: int
    is_percentage: bool = False
    # None stands for every reason.
    reasons: tuple[str, ...] | None = None
    # It applies for `duration` after each hit of the cron schedule. With neither, always.
    schedule: str | None = None
    duration: timedelta | None = None

    def allows(self, nodes: int) -> int:
        return -(-nodes * self.amount // 100) if self.is_percentage else self.amount


class NodePool(Record, frozen=True):
    name: str
    requirements: tuple[Requirement, ...] = ()
    limits: Resources = EMPTY
    consolidation: Consolidation = "underutilized"
    # Set for a static pool, which keeps this many nodes whatever its pods need.
    replicas: int | None = None
    budgets: tuple[DisruptionBudget, ...] = ()
    # By label, how many values a launch must leave open.
    min_values: FrozenMap[str, int] = EMPTY
    labels: Labels = EMPTY
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    # Karpenter's own count against the limits, which includes nodes that have not registered.
    used: Resources = EMPTY
    # How long a node must have had no pod come or go before it is consolidated.
    consolidate_after: timedelta = timedelta()
    # Karpenter tries the heaviest pool first.
    weight: int = 0

    def allows(self, labels: Mapping[str, str]) -> bool:
        """Judge only the requirements on these labels."""
        return all(each.matches(labels) for each in self.requirements if each.key in labels)

    def launches(self, capacity_type: str) -> bool:
        return self.allows({CAPACITY_TYPE: capacity_type})


def room_in_pool(pool: NodePool, capacities: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """Return what the pool's limits leave, with cpu in millicores and the rest in whole units."""
    live = list(capacities)
    room = {}
    for name, limit in pool.limits.items():
        unit = 1 if name == "cpu" else 1000
        used = sum(_share_of_limit(name, capacity) for capacity in live)
        room[name] = limit // unit - max(used, pool.used.get(name, 0) // unit)
    return room


def nodes_within(room: Mapping[str, int], capacity: Mapping[str, int], most: int) -> int:
    """Return how many nodes of this capacity, up to `most`, fit in what the limits leave."""
    shares = ((max(left, 0), _share_of_limit(name, capacity)) for name, left in room.items())
    return min([most, *(left // share for left, share in shares if share)])


def _share_of_limit(name: str, capacity: Mapping[str, int]) -> int:
    return 1 if name == "nodes" else capacity.get(name, 0)
