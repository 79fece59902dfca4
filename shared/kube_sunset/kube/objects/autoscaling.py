"""VerticalPodAutoscalers, LimitRanges and Karpenter's NodePools."""

from msgspec import field

from kube_sunset.kube.objects.base import Int32, KubeObject, Wire
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.resources import Quantities, milli_amounts, milli_ceilings
from kube_sunset.kube.objects.selectors import Expression, requirements_of
from kube_sunset.model import autoscaling


class Target(Wire):
    kind: str = ""
    name: str = ""


class EvictionRequirement(Wire):
    resources: list[str]
    change_requirement: str


class UpdatePolicy(Wire):
    update_mode: str | None = None
    min_replicas: Int32 | None = None
    eviction_requirements: list[EvictionRequirement] | None = None
    evict_after_oom_seconds: Int32 | None = field(default=None, name="evictAfterOOMSeconds")


class ContainerPolicy(Wire):
    container_name: str = ""
    mode: str | None = None
    min_allowed: Quantities | None = None
    max_allowed: Quantities | None = None
    controlled_resources: list[str] | None = None
    controlled_values: str | None = None

    def record(self, pool: Pool) -> autoscaling.ContainerPolicy:
        controlled = self.controlled_resources
        return autoscaling.ContainerPolicy(
            container=self.container_name,
            off=self.mode == "Off",
            min_allowed=milli_amounts(self.min_allowed, pool),
            max_allowed=milli_ceilings(self.max_allowed),
            controlled_resources=None if controlled is None else tuple(controlled),
            requests_only=self.controlled_values == "RequestsOnly",
        )


class ResourcePolicy(Wire):
    container_policies: list[ContainerPolicy] | None = None


class AutoscalerSpec(Wire):
    target_ref: Target | None = None
    update_policy: UpdatePolicy | None = None
    resource_policy: ResourcePolicy | None = None


class ContainerRecommendation(Wire):
    container_name: str = ""
    target: Quantities | None = None
    lower_bound: Quantities | None = None
    upper_bound: Quantities | None = None

    def record(self, pool: Pool) -> autoscaling.Recommendation:
        return autoscaling.Recommendation(
            container=self.container_name,
            target=milli_amounts(self.target, pool),
            lower=milli_amounts(self.lower_bound, pool),
            upper=milli_ceilings(self.upper_bound),
        )


class Recommendation(Wire):
    container_recommendations: list[ContainerRecommendation] | None = None


class AutoscalerStatus(Wire):
    recommendation: Recommendation | None = None


class VerticalAutoscaler(KubeObject):
    spec: AutoscalerSpec | None = None
    status: AutoscalerStatus | None = None

    def record(self, pool: Pool) -> autoscaling.VerticalAutoscaler:
        spec = self.spec or AutoscalerSpec()
        target, update = spec.target_ref or Target(), spec.update_policy or UpdatePolicy()
        policies = (spec.resource_policy or ResourcePolicy()).container_policies
        recommendation = (self.status or AutoscalerStatus()).recommendation or Recommendation()
        return autoscaling.VerticalAutoscaler(
            namespace=self.metadata.namespace,
            name=self.metadata.name,
            target_kind=target.kind,
            target_name=target.name,
            mode=update.update_mode or "Recreate",
            recommendations=tuple(
                each.record(pool) for each in recommendation.container_recommendations or ()
            ),
            policies=tuple(policy.record(pool) for policy in policies or ()),
            eviction_requirements=tuple(
                autoscaling.EvictionRequirement(tuple(each.resources), each.change_requirement)
                for each in update.eviction_requirements or ()
            ),
            min_replicas=update.min_replicas,
            evict_after_oom_seconds=update.evict_after_oom_seconds,
            created=self.metadata.creation_timestamp,
        )


class LimitItem(Wire):
    type: str
    min: Quantities | None = None
    max: Quantities | None = None
    default: Quantities | None = None


class LimitRangeSpec(Wire):
    limits: list[LimitItem] | None = None


class LimitRange(KubeObject):
    spec: LimitRangeSpec | None = None

    def record(self, pool: Pool) -> tuple[autoscaling.LimitRange, ...]:
        return tuple(
            autoscaling.LimitRange(
                namespace=self.metadata.namespace,
                name=self.metadata.name,
                type=item.type,
                min=milli_amounts(item.min, pool),
                max=milli_ceilings(item.max),
                default=milli_ceilings(item.default),
            )
            for item in (self.spec or LimitRangeSpec()).limits or ()
        )


class NodeClaimSpec(Wire):
    requirements: list[Expression] | None = None


class NodeClaimTemplate(Wire):
    spec: NodeClaimSpec | None = None


class NodePoolSpec(Wire):
    template: NodeClaimTemplate | None = None
    limits: Quantities | None = None


class NodePool(KubeObject):
    spec: NodePoolSpec | None = None

    def record(self, pool: Pool) -> autoscaling.NodePool:
        spec = self.spec or NodePoolSpec()
        claim = (spec.template or NodeClaimTemplate()).spec or NodeClaimSpec()
        return autoscaling.NodePool(
            self.metadata.name, requirements_of(claim.requirements), milli_ceilings(spec.limits)
        )
