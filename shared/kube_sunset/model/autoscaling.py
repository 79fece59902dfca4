"""VerticalPodAutoscalers, LimitRanges and Karpenter's pools. Amounts are in thousandths."""

from datetime import datetime
from typing import Literal

from kube_sunset.model.frozen import EMPTY, Record, Resources
from kube_sunset.model.selectors import Requirement

Consolidation = Literal["none", "empty", "underutilized"]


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


class LimitRange(Record, frozen=True):
    """One item of a LimitRange's `spec.limits`."""

    namespace: str
    name: str
    type: str = "Container"
    min: Resources = EMPTY
    max: Resources = EMPTY
    default: Resources = EMPTY


class NodePool(Record, frozen=True):
    name: str
    requirements: tuple[Requirement, ...] = ()
    limits: Resources = EMPTY
    consolidation: Consolidation = "underutilized"
