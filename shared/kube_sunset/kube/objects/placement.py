"""The rules by which a pod chooses nodes: affinity, spread and tolerations."""

from sys import intern
from typing import Annotated, Literal

from msgspec import Meta, field

from kube_sunset.kube.objects.base import Int64, Wire
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.selectors import LabelSelector, NodeTerm, NodeTerms, selector_of
from kube_sunset.model import selectors
from kube_sunset.model.pod import PodAffinityTerm, SpreadConstraint

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

Weight = Annotated[int, Meta(ge=0, le=100)]
Positive = Annotated[int, Meta(ge=1, lt=2**31)]
InclusionPolicy = Literal["Honor", "Ignore"] | None


class PreferredNodeTerm(Wire):
    weight: Weight
    preference: NodeTerm


class NodeAffinity(Wire):
    required: NodeTerms | None = field(default=None, name=_REQUIRED)
    preferred: list[PreferredNodeTerm] | None = field(default=None, name=_PREFERRED)


class PodTerm(Wire):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: list[str] | None = None
    namespace_selector: LabelSelector | None = None
    match_label_keys: list[str] | None = None
    mismatch_label_keys: list[str] | None = None

    def record(self, pool: Pool, weight: int = 0) -> PodAffinityTerm:
        term = PodAffinityTerm(
            selector=selector_of(self.label_selector, pool),
            topology_key=intern(self.topology_key),
            namespaces=tuple(self.namespaces or ()),
            namespace_selector=selector_of(self.namespace_selector, pool),
            match_label_keys=tuple(self.match_label_keys or ()),
            mismatch_label_keys=tuple(self.mismatch_label_keys or ()),
            weight=weight,
        )
        return pool.share(term)


class PreferredPodTerm(Wire):
    weight: Weight
    pod_affinity_term: PodTerm


class PodAffinity(Wire):
    required: list[PodTerm] | None = field(default=None, name=_REQUIRED)
    preferred: list[PreferredPodTerm] | None = field(default=None, name=_PREFERRED)


class Affinity(Wire):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class Spread(Wire):
    topology_key: str
    max_skew: Positive
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    label_selector: LabelSelector | None = None
    min_domains: Positive | None = None
    node_affinity_policy: InclusionPolicy = None
    node_taints_policy: InclusionPolicy = None
    match_label_keys: list[str] | None = None


class Toleration(Wire):
    key: str | None = None
    operator: str | None = None
    value: str | None = None
    effect: str | None = None
    toleration_seconds: Int64 | None = None


Terms = tuple[PodAffinityTerm, ...]


def required_and_preferred(affinity: PodAffinity | None, pool: Pool) -> tuple[Terms, Terms]:
    if affinity is None:
        return (), ()
    required = (term.record(pool) for term in affinity.required or ())
    preferred = (t.pod_affinity_term.record(pool, t.weight) for t in affinity.preferred or ())
    return pool.share(tuple(required)), pool.share(tuple(preferred))


def spread_of(constraints: list[Spread], pool: Pool) -> tuple[SpreadConstraint, ...]:
    return tuple(
        SpreadConstraint(
            selector=selector_of(each.label_selector, pool),
            topology_key=intern(each.topology_key),
            max_skew=each.max_skew,
            hard=each.when_unsatisfiable == "DoNotSchedule",
            min_domains=each.min_domains or 1,
            honor_node_affinity=each.node_affinity_policy != "Ignore",
            honor_taints=each.node_taints_policy == "Honor",
            match_label_keys=tuple(each.match_label_keys or ()),
        )
        for each in constraints
    )


def tolerations_of(tolerations: list[Toleration], pool: Pool) -> tuple[selectors.Toleration, ...]:
    return tuple(
        selectors.Toleration(
            each.key or "",
            each.operator or "Equal",
            each.value or "",
            each.effect or "",
            each.toleration_seconds,
        )
        for each in tolerations
    )
