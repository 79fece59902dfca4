"""VerticalPodAutoscalers, LimitRanges, Karpenter's NodePools and Cluster Autoscaler's status."""

import re
from datetime import datetime, timedelta

from msgspec import field, structs

from kube_sunset.kube.objects.base import Int32, Int64, KubeObject, Strings, Time, Wire, labels_of
from kube_sunset.kube.objects.nodes import Taint
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.resources import Quantities, milli_amounts, milli_ceilings
from kube_sunset.kube.objects.selectors import Expression
from kube_sunset.model import autoscaling, selectors
from kube_sunset.model.duration import parse_duration
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.launches import FailedLaunch, LaunchFault

STATUS_NAME = "cluster-autoscaler-status"

# The status is YAML from 1.30 on, and was prose before. Both begin with the time.
_STATUS_TIME = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)[.\d]* ([+-]\d{4})")
_STATUS_GROUP = re.compile(r"^[ -]*[Nn]ame: +(\S.*)$", re.MULTILINE)
_BACKOFF = re.compile(r"(?:ScaleUp|status): +Backoff\b")
_BUDGET_NODES = re.compile(r"([0-9]{1,18})(%?)")
_INCLUSIVE = {"Gte": ("Gt", -1), "Lte": ("Lt", 1)}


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
    default_request: Quantities | None = None
    max_limit_request_ratio: Quantities | None = None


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
                default_request=milli_ceilings(item.default_request),
                max_ratio=milli_ceilings(item.max_limit_request_ratio),
            )
            for item in (self.spec or LimitRangeSpec()).limits or ()
        )


class PoolRequirement(Expression):
    min_values: Int32 | None = None

    def record(self) -> selectors.Requirement:
        """Gte and Lte become Gt and Lt, which are all that a node selector has."""
        values = tuple(self.values or ())
        if self.operator in _INCLUSIVE and re.fullmatch(r"[0-9]{1,18}", ",".join(values)):
            operator, shift = _INCLUSIVE[self.operator]
            return selectors.Requirement(self.key, operator, (str(int(values[0]) + shift),))
        return selectors.Requirement(self.key, self.operator, values)


class NodeClaimSpec(Wire):
    requirements: list[PoolRequirement] | None = None
    taints: list[Taint] | None = None
    startup_taints: list[Taint] | None = None


class NodeClaimMetadata(Wire):
    labels: Strings | None = None


class NodeClaimTemplate(Wire):
    metadata: NodeClaimMetadata | None = None
    spec: NodeClaimSpec | None = None


class DisruptionBudget(Wire):
    nodes: str | Int64 = "10%"
    reasons: list[str] | None = None
    schedule: str | None = None
    duration: str | None = None

    def record(self) -> autoscaling.DisruptionBudget:
        nodes = _BUDGET_NODES.fullmatch(str(self.nodes))
        if nodes is None:
            raise BadInputError(f"a budget's nodes is {self.nodes!r}, not a count or a percentage")
        try:
            duration = None if self.duration is None else parse_duration(self.duration)
        except ValueError as error:
            raise BadInputError(f"a budget's duration is {self.duration!r}: {error}") from None
        reasons = None if self.reasons is None else tuple(self.reasons)
        return autoscaling.DisruptionBudget(
            int(nodes[1]), bool(nodes[2]), reasons, self.schedule, duration
        )


class Disruption(Wire):
    consolidation_policy: str | None = None
    consolidate_after: str | None = None
    budgets: list[DisruptionBudget] | None = None


class NodePoolSpec(Wire):
    template: NodeClaimTemplate | None = None
    limits: Quantities | None = None
    replicas: Int64 | None = None
    disruption: Disruption | None = None
    weight: Int32 = 0

    @property
    def consolidate_after(self) -> timedelta:
        stated = (self.disruption or Disruption()).consolidate_after
        try:
            return parse_duration("0" if stated in (None, "Never") else str(stated))
        except ValueError as error:
            raise BadInputError(f"consolidateAfter is {stated!r}: {error}") from None

    @property
    def consolidation(self) -> autoscaling.Consolidation:
        """The other policies, v1beta1's WhenUnderutilized too, also move pods off nodes."""
        disruption = self.disruption or Disruption()
        if self.replicas is not None or disruption.consolidate_after == "Never":
            return "none"
        return "empty" if disruption.consolidation_policy == "WhenEmpty" else "underutilized"


class NodePoolStatus(Wire):
    resources: Quantities | None = None


class NodePool(KubeObject):
    spec: NodePoolSpec | None = None
    status: NodePoolStatus | None = None

    def record(self, pool: Pool) -> autoscaling.NodePool:
        spec = self.spec or NodePoolSpec()
        template = spec.template or NodeClaimTemplate()
        claim = template.spec or NodeClaimSpec()
        requirements = claim.requirements or []
        budgets = (spec.disruption or Disruption()).budgets or ()
        return autoscaling.NodePool(
            name=self.metadata.name,
            requirements=tuple(each.record() for each in requirements),
            limits=milli_ceilings(spec.limits),
            consolidation=spec.consolidation,
            consolidate_after=spec.consolidate_after,
            weight=spec.weight,
            replicas=spec.replicas,
            budgets=tuple(budget.record() for budget in budgets),
            min_values=FrozenMap(
                sorted((r.key, r.min_values) for r in requirements if r.min_values)
            ),
            labels=labels_of((template.metadata or NodeClaimMetadata()).labels, pool),
            taints=_taints(claim.taints),
            startup_taints=_taints(claim.startup_taints),
            used=milli_ceilings((self.status or NodePoolStatus()).resources),
        )


class StatusData(Wire):
    status: str = ""


class Backoff(Wire):
    group: str
    instance_type: str = ""
    zone: str = ""
    spot: bool = False
    reason: LaunchFault = "other"


class StatusMap(KubeObject):
    """The three last fields are not the API's: they stand for the text in a stripped snapshot."""

    data: StatusData | None = None
    updated: Time | None = None
    node_groups: list[str] | None = None
    backoffs: list[Backoff] | None = None

    def record(self, pool: Pool) -> autoscaling.AutoscalerStatus | None:
        if not self.updated:
            return None
        failed = tuple(
            FailedLaunch(node_group=each.group, at=self.updated, **structs.asdict(each))
            for each in self.backoffs or ()
        )
        return autoscaling.AutoscalerStatus(self.updated, frozenset(self.node_groups or ()), failed)

    def strip(self, pool: Pool) -> None:
        super().strip(pool)
        if self.data and (time := _STATUS_TIME.search(self.data.status)):
            self.updated = datetime.fromisoformat(time[1] + time[2])
            parts = _STATUS_GROUP.split(self.data.status)
            self.node_groups = [autoscaling.group_of_asg(n.strip("\"' ")) for n in parts[1::2]]
            # From 1.30 on, the group's `backoffInfo` has the cloud's message.
            failed = (
                FailedLaunch.of(name, self.updated, text)
                for name, text in zip(self.node_groups, parts[2::2], strict=True)
                if _BACKOFF.search(text)
            )
            self.backoffs = [
                Backoff(f.node_group, f.instance_type, f.zone, f.spot, f.reason) for f in failed
            ] or None
        self.data = None


def _taints(taints: list[Taint] | None) -> tuple[selectors.Taint, ...]:
    return tuple(selectors.Taint(each.key, each.value or "", each.effect) for each in taints or ())
