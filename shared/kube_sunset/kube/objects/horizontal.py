"""HorizontalPodAutoscalers of every version, and KEDA's ScaledObjects."""

import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

import msgspec
from msgspec import field
from msgspec.structs import replace

from kube_sunset.kube.objects.autoscaling import Target
from kube_sunset.kube.objects.base import Count, KubeObject, OwnerReference, Wire
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.resources import Quantity
from kube_sunset.model import autoscaling
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.units import parse_milli
from kube_sunset.model.workloads import Controller

# autoscaling/v1 keeps what it has no field for in annotations, as JSON.
_V1_METRICS = "autoscaling.alpha.kubernetes.io/metrics"
_V1_BEHAVIOR = "autoscaling.alpha.kubernetes.io/behavior"
_KEDA_PREFIX = "keda-hpa-"
_PAUSED = "autoscaling.keda.sh/paused"
_TRUE = ("1", "t", "true")
_KINDS = {kind.lower(): kind for kind in ("Deployment", "StatefulSet", "ReplicaSet")}


class MetricTarget(Wire):
    type: str = ""
    average_utilization: Count | None = None
    average_value: Quantity | None = None


class ResourceSource(Wire):
    name: str = ""
    container: str = ""
    target: MetricTarget | None = None
    # The target as v2beta1 and v1's annotation state it.
    target_average_utilization: Count | None = None
    target_average_value: Quantity | None = None


class Metric(Wire):
    type: str = ""
    resource: ResourceSource | None = None
    container_resource: ResourceSource | None = None

    def record(self) -> autoscaling.ScalingMetric:
        source = self.resource or self.container_resource
        if source is None:
            return autoscaling.ScalingMetric(self.type)
        target = source.target or MetricTarget(
            "", source.target_average_utilization, source.target_average_value
        )
        # Given both, the controller goes by the value.
        value = None if target.average_value is None else parse_milli(str(target.average_value))
        utilization = target.average_utilization if value is None else None
        return autoscaling.ScalingMetric(
            self.type, source.name, source.container, utilization, value
        )


class ScalingRules(Wire):
    stabilization_window_seconds: Count | None = None
    tolerance: Quantity | None = None

    @property
    def share(self) -> float:
        return 0.1 if self.tolerance is None else parse_milli(str(self.tolerance)) / 1000


class Behavior(Wire):
    scale_up: ScalingRules | None = None
    scale_down: ScalingRules | None = None

    def applied(self, to: autoscaling.HorizontalAutoscaler) -> autoscaling.HorizontalAutoscaler:
        up, down = self.scale_up or ScalingRules(), self.scale_down or ScalingRules()
        window = down.stabilization_window_seconds
        return replace(
            to,
            tolerance=up.share,
            scale_down_tolerance=down.share,
            scale_down_stabilization=timedelta(seconds=300 if window is None else window),
        )


class AutoscalerSpec(Wire):
    scale_target_ref: Target | None = None
    min_replicas: Count | None = None
    max_replicas: Count = 0
    metrics: list[Metric] | None = None
    behavior: Behavior | None = None
    v1_cpu: Count | None = field(default=None, name="targetCPUUtilizationPercentage")


class AutoscalerStatus(Wire):
    current_replicas: Count = 0


class Autoscaler(KubeObject):
    spec: AutoscalerSpec = field(default_factory=AutoscalerSpec)
    status: AutoscalerStatus | None = None

    def record(self, pool: Pool) -> autoscaling.HorizontalAutoscaler:
        self.strip(pool)
        spec, owners = self.spec, self.metadata.owner_references
        target = spec.scale_target_ref or Target()
        least = 1 if spec.min_replicas is None else spec.min_replicas
        record = autoscaling.HorizontalAutoscaler(
            namespace=self.metadata.namespace,
            name=self.metadata.name,
            target_kind=_KINDS.get(target.kind.lower(), target.kind),
            target_name=target.name,
            min_replicas=least,
            max_replicas=max(spec.max_replicas, least),
            current_replicas=self.status.current_replicas if self.status else 0,
            metrics=pool.share(tuple(each.record() for each in spec.metrics or [_cpu(80)])),
            scaled_object=owners[0].name if owners else "",
            min_active_replicas=max(least, 1),
        )
        return (spec.behavior or Behavior()).applied(record)

    def strip(self, pool: Pool) -> None:
        """Also move what v1 and KEDA say in annotations and names to where v2 has it."""
        metadata, spec = self.metadata, self.spec
        annotations = metadata.annotations or {}
        if spec.metrics is None:
            others = _decoded(annotations.get(_V1_METRICS, "[]"), list[Metric]) or []
            spec.metrics = [*others, *([_cpu(spec.v1_cpu)] if spec.v1_cpu else ())] or None
        if spec.behavior is None and (text := annotations.get(_V1_BEHAVIOR)):
            # Its keys are Go's field names, which begin with a capital.
            text = re.sub(r'"[A-Z]', lambda start: start[0].lower(), text)
            spec.behavior = _decoded(text, Behavior)
        owners = [each for each in metadata.owner_references or () if each.kind == "ScaledObject"]
        if not owners and metadata.name.startswith(_KEDA_PREFIX):
            owners = [OwnerReference("ScaledObject", metadata.name.removeprefix(_KEDA_PREFIX))]
        super().strip(pool)
        metadata.owner_references, spec.v1_cpu = owners or None, None


def _cpu(utilization: int) -> Metric:
    return Metric("Resource", ResourceSource("cpu", "", MetricTarget("Utilization", utilization)))


def _decoded(text: str, shape: Any) -> Any:
    """The API server, too, passes over an annotation that it cannot read."""
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError):
        return None


class TriggerMetadata(Wire):
    # Where KEDA before 2.18 also took the metric's type.
    type: Any = None
    value: Any = None
    container_name: str = ""


class Trigger(Wire):
    type: str = ""
    metric_type: str = ""
    metadata: TriggerMetadata | None = None

    def stripped(self) -> "Trigger":
        """Keep only a cpu or memory target. Nothing validates it, and the rest may be secret."""
        if self.type not in ("cpu", "memory") or not (given := self.metadata):
            return Trigger(self.type)
        try:
            parse_milli(str(given.value))
        except BadInputError:
            return Trigger(self.type)
        is_value = "AverageValue" in (self.metric_type, given.type)
        kept = TriggerMetadata(None, str(given.value), given.container_name)
        return Trigger(self.type, "AverageValue" if is_value else "Utilization", kept)

    def record(self) -> autoscaling.ScalingMetric:
        if self.metadata is None:
            return autoscaling.ScalingMetric("External")
        container, milli = self.metadata.container_name, parse_milli(self.metadata.value)
        target = (None, milli) if self.metric_type == "AverageValue" else (milli // 1000, None)
        kind = "ContainerResource" if container else "Resource"
        return autoscaling.ScalingMetric(kind, self.type, container, *target)


class AutoscalerConfig(Wire):
    behavior: Behavior | None = None


class Advanced(Wire):
    horizontal_pod_autoscaler_config: AutoscalerConfig | None = None


class ScaledObjectSpec(Wire):
    scale_target_ref: Target | None = None
    idle_replica_count: Count | None = None
    min_replica_count: Count | None = None
    max_replica_count: Count | None = None
    advanced: Advanced | None = None
    triggers: list[Trigger] | None = None


class ScaledObject(KubeObject):
    spec: ScaledObjectSpec = field(default_factory=ScaledObjectSpec)

    def record(self, pool: Pool) -> autoscaling.HorizontalAutoscaler:
        self.strip(pool)
        spec, target = self.spec, self.spec.scale_target_ref or Target()
        least = spec.min_replica_count or 0
        most = 100 if spec.max_replica_count is None else spec.max_replica_count
        record = autoscaling.HorizontalAutoscaler(
            namespace=self.metadata.namespace,
            name=self.metadata.name,
            target_kind=_KINDS.get(target.kind.lower(), target.kind) or "Deployment",
            target_name=target.name,
            min_replicas=least if spec.idle_replica_count is None else spec.idle_replica_count,
            max_replicas=max(most, least),
            metrics=pool.share(tuple(each.record() for each in spec.triggers or ())),
            scaled_object=self.metadata.name,
            min_active_replicas=max(least, 1),
            paused=bool(self.metadata.annotations),
        )
        config = (spec.advanced or Advanced()).horizontal_pod_autoscaler_config
        return ((config and config.behavior) or Behavior()).applied(record)

    def strip(self, pool: Pool) -> None:
        annotations = self.metadata.annotations or {}
        paused = (
            annotations.get(_PAUSED, "").lower() in _TRUE or f"{_PAUSED}-replicas" in annotations
        )
        super().strip(pool)
        self.metadata.annotations = {_PAUSED: "true"} if paused else None
        self.spec.triggers = [each.stripped() for each in self.spec.triggers or ()] or None


def merged(
    plain: Sequence[autoscaling.HorizontalAutoscaler],
    scaled_objects: Sequence[autoscaling.HorizontalAutoscaler],
    controllers: Iterable[Controller],
) -> tuple[autoscaling.HorizontalAutoscaler, ...]:
    """Make one record of a ScaledObject and its HPA, which KEDA deletes during a pause."""
    if not scaled_objects:
        return tuple(plain)
    replicas = {(each.namespace, each.kind, each.name): each.replicas for each in controllers}
    owned = {(each.namespace, each.scaled_object): each for each in plain}
    stated = {(each.namespace, each.name) for each in scaled_objects}
    found = [each for each in plain if (each.namespace, each.scaled_object) not in stated]
    for each in scaled_objects:
        if own := owned.get((each.namespace, each.name)):
            found.append(replace(each, name=own.name, current_replicas=own.current_replicas))
        else:
            now = replicas.get((each.namespace, each.target_kind, each.target_name))
            found.append(replace(each, current_replicas=now or 0))
    return tuple(sorted(found, key=lambda each: (each.namespace, each.name)))
